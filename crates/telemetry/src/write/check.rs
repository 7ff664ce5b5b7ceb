//! Holds each reading against its domain's rules, dates those that have no time, and sorts the good ones by thing.

use std::collections::BTreeMap;

use formats::{
    ParsedEntries,
    entry::{TimeHint, TimestampSpacer},
};
use jiff::{Timestamp, TimestampRound, Unit};
use series::{InputError, InputErrorCode, InputLocation, Reading, quote};
use shared::{
    access::{Access, WriteReadings},
    models::Domain,
    retention::EffectiveRetention,
};
use store::Name;

pub(super) type Placed = (InputLocation, Reading);

#[derive(Default)]
pub(super) struct Checked {
    /// In the order of the body.
    pub by_thing: BTreeMap<Name, Vec<Placed>>,
    pub errors: Vec<InputError>,
    pub warnings: Vec<String>,
}

/// The time that a reading gets which comes now without one.
pub fn arrival_time(now: Timestamp) -> Timestamp {
    now.round(
        TimestampRound::new()
            .smallest(Unit::Microsecond)
            .mode(jiff::RoundMode::Floor),
    )
    .unwrap_or(now)
}

/// `things` has the thing of each reading that was parsed, or the reason to refuse it.
pub(super) fn check(
    access: &Access<WriteReadings>,
    parsed: ParsedEntries,
    things: Vec<Result<Name, InputError>>,
    arrival: Timestamp,
) -> Checked {
    let domain = access.domain();
    let latest = domain.max_future.after(access.now(), &domain.timezone);
    let mut checked = Checked::default();
    let mut entries = Vec::with_capacity(things.len());
    for entry in parsed {
        match entry {
            Ok(entry) => entries.push(entry),
            Err(flaw) => checked.errors.push(flaw),
        }
    }
    let mut spacings = BTreeMap::<Name, TimestampSpacer>::new();
    let mut empty = 0;
    let mut doubtful = None;
    let mut has_dated = false;
    let mut first_undated = None;
    for (entry, thing) in entries.into_iter().zip(things) {
        let thing = match check_time(entry.at.unwrap_or(arrival), domain, latest).and(thing) {
            Ok(thing) => thing,
            Err(flaw) => {
                checked.errors.push(flaw.at(entry.place));
                continue;
            }
        };
        if entry.fields.is_empty() {
            empty += 1;
            continue;
        }
        doubtful = doubtful.or_else(|| entry.possible_time_field().map(quote));
        has_dated |= entry.at.is_some();
        if entry.time_hint == TimeHint::MaybeInFields {
            first_undated.get_or_insert(entry.place);
        }
        let at = match entry.at {
            Some(at) => at,
            None => spacings
                .entry(thing.clone())
                .or_default()
                .next_free(arrival, &entry.fields),
        };
        checked.by_thing.entry(thing).or_default().push((
            entry.place,
            Reading {
                at,
                fields: entry.fields,
            },
        ));
    }
    if let Some(place) = first_undated.filter(|_| has_dated) {
        checked.warnings.push(format!(
            "{place} has no time, though other readings do; it got the time of arrival"
        ));
    }
    if empty > 0 {
        checked.warnings.push(format!(
            "readings not stored because all their values are null: {empty}"
        ));
    }
    if let Some(key) = doubtful {
        checked.warnings.push(format!(
            "{key} was not taken as the time: it is a field, and the reading got the time of arrival. \
             `time_field` names the time"
        ));
    }
    checked
}

/// The rest go to `errors`.
pub(super) fn within_retention(
    mut entries: Vec<Placed>,
    keep: EffectiveRetention,
    now: Timestamp,
    errors: &mut Vec<InputError>,
) -> Vec<Placed> {
    entries.retain(|(place, reading)| {
        let refusal = keep.rejection_reason(reading.at, now);
        let flaw = refusal.as_ref().map(|detail| {
            InputError::for_field("timestamp", detail).with_code(InputErrorCode::PastRetention)
        });
        errors.extend(flaw.map(|flaw| flaw.at(*place)));
        refusal.is_none()
    });
    entries
}

fn check_time(at: Timestamp, domain: &Domain, latest: Timestamp) -> Result<(), InputError> {
    let Some(detail) = domain.rejection_reason(at, latest) else {
        return Ok(());
    };
    let code = if at < domain.earliest {
        InputErrorCode::TooEarly
    } else {
        InputErrorCode::TooFarAhead
    };
    let detail =
        format!("{detail}; check the sender's clock, `tz` and `precision`, or change the setting");
    Err(InputError::for_field("timestamp", detail).with_code(code))
}
