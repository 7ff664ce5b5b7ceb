//! Carries an absorbed thing's corrections over, so that its readings keep their corrected values.

use fields::Correction;
use jiff::Timestamp;
use series::{Range, quote};
use shared::{
    metrics::{Order, ThingReadings},
    models::Thing,
};
use store::Result;

use crate::source::conflict;

const ADVICE: &str = "give a later `from`, or remove the corrections of one of the things";

/// The target's corrections, with those of `source` that affect its readings from `start` on.
/// Refuses if they would also change the target's own readings, or contradict its calibrations.
pub async fn merge(
    source: &Thing,
    target: &ThingReadings,
    start: Timestamp,
) -> Result<Vec<Correction>> {
    let mut merged = target.thing().corrections.clone();
    let mut carried = in_effect_from(&source.corrections, start);
    carried.retain(|correction| !merged.contains(correction));
    let Some(earliest) = carried.iter().filter_map(time_of).min() else {
        return Ok(merged);
    };
    let source_name = &source.thing;
    let target_name = &target.thing().thing;
    let affected = Range::ALL.since(earliest);
    if let Some(reading) = target.first_row(affected, Order::Desc).await? {
        let detail = format!(
            "the corrections of `{source_name}` would also change the readings that `{target_name}` has up to {}; {ADVICE}",
            reading.at
        );
        return Err(conflict("different_corrections", detail));
    }
    for correction in &carried {
        // A neutral calibration only ends the old sensor's, and the carried one does that too.
        merged.retain(|own| {
            !(is_neutral(own) && own.field == correction.field && own.from == correction.from)
        });
        if merged.iter().any(|own| overrules(own, correction)) {
            let detail = format!(
                "`{target_name}` has a correction of {} that would overrule one of `{source_name}`; {ADVICE}",
                quote(&correction.field)
            );
            return Err(conflict("different_corrections", detail));
        }
    }
    merged.extend(carried);
    Ok(merged)
}

/// The corrections that affect readings from `start` on. A calibration that began earlier begins at
/// `start` instead.
fn in_effect_from(corrections: &[Correction], start: Timestamp) -> Vec<Correction> {
    let is_ended = |calibration: &Correction| {
        corrections.iter().any(|later| {
            later.field == calibration.field
                && calibration.from < later.from
                && later.from <= Some(start)
        })
    };
    let is_in_effect = |correction: &&Correction| match correction.at {
        Some(at) => at >= start,
        None => !is_ended(correction),
    };
    let from_start = |correction: &Correction| Correction {
        from: correction.from.map(|from| from.max(start)),
        ..correction.clone()
    };
    corrections
        .iter()
        .filter(is_in_effect)
        .map(from_start)
        .collect()
}

/// Whether `own` would end the calibration `carried`, or is another replacement at the same time.
fn overrules(own: &Correction, carried: &Correction) -> bool {
    own.field == carried.field
        && match carried.from {
            Some(from) => own.from >= Some(from),
            None => own.at == carried.at,
        }
}

fn is_neutral(correction: &Correction) -> bool {
    let calibration = correction.as_calibration();
    calibration.is_some_and(|calibration| calibration.is_neutral())
}

fn time_of(correction: &Correction) -> Option<Timestamp> {
    correction.from.or(correction.at)
}
