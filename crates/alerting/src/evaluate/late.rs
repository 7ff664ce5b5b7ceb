//! Finds breaches that were already over when their readings arrived, as in a logger's upload.

use jiff::Timestamp;
use series::{Range, time::just_after};
use shared::{
    access::System,
    metrics::{
        History, Order,
        skew::{MAX_AGE, MAX_AHEAD},
    },
};
use store::{Backoff, Name, Result};
use telemetry::{Scan, Selection};

use super::{
    LATE_AFTER, PAGE, Verdict, Written,
    replay::{Replay, StartFinder},
    threshold::values_back_to,
};
use crate::{Breach, Case, Covered, Rule, Turn};

/// A place in a thing's rows near which a breach may have no alert.
pub(super) struct Place {
    at: Timestamp,
    /// `at`, corrected if the sender's clock was fast.
    time: Timestamp,
}

impl From<&Written> for Place {
    fn from(row: &Written) -> Self {
        Self { at: row.at, time: row.time() }
    }
}

impl From<Timestamp> for Place {
    fn from(time: Timestamp) -> Self {
        Self { at: time, time }
    }
}

/// Records the breaches at and between `places` that are too old to fire, and have no alert. It is safe to repeat.
pub(super) async fn report(system: &System, domain: &Name, rule: &Name, thing: &Name, places: &[Place]) -> Result<()> {
    let mut backoff = Backoff::default();
    while let Some(case) = Case::read(system, domain, rule, thing).await? {
        let Some(covered) = case.covered().ok().filter(|_| !case.is_paused()) else { break };
        // Readings from before the last transition are not replayed for firing, however recent they are.
        let cutoff = (system.store().now() - LATE_AFTER).max(case.watch.from.unwrap_or_default());
        let breaches = find(&covered, places, cutoff).await?;
        if case.record_late(&covered, breaches).await? {
            break;
        }
        backoff.wait().await?;
    }
    Ok(())
}

/// The breaches around the places that ended by `cutoff`, in time order.
async fn find(Covered { rule, ward }: &Covered<'_>, places: &[Place], cutoff: Timestamp) -> Result<Vec<Breach>> {
    let now = ward.history.now();
    let window = Range { from: now - MAX_AGE, to: just_after(now + MAX_AHEAD) }.within(ward.history.kept());
    let old_places = || places.iter().filter(|place| window.contains(place.at) && place.time <= cutoff);
    let first = old_places().map(|place| place.time).min();
    let last = old_places().map(|place| place.at).max();
    let Some((first, last)) = first.zip(last).filter(|_| rule.silence().is_none()) else { return Ok(Vec::new()) };

    let end = recovery(rule, &ward.history, window.since(last)).await?;
    if end <= ward.covered_since {
        return Ok(Vec::new());
    }
    // The search starts before the first place, which may be the good value that ends a breach.
    let mut finder = StartFinder::new(rule, first);
    let samples = values_back_to(rule, &ward.history, window.before(end), |sample| {
        finder.is_start(false, sample) && sample.at < first
    })
    .await?;
    let mut replay = Replay::new(rule, samples, Timestamp::MIN, now);
    let mut breaches = Vec::new();
    while let Verdict::Turn(start) = replay.next_turn(false, ward.covered_since)
        && let Some(end) = replay.end_of_breach().filter(|end| *end <= cutoff)
    {
        breaches.push(Breach { start: Turn { at: start.at.max(ward.covered_since).min(end), ..start }, end });
    }
    Ok(breaches)
}

/// The end of the first part of `range` after which the rule is certain not to be firing.
async fn recovery(rule: &Rule, history: &History, range: Range) -> Result<Timestamp> {
    let fields = Selection::from_iter(rule.field.clone());
    let mut scan = Scan::new(history, range, Order::Asc, &fields);
    let mut page_size = 4;
    let mut clear_since = None;
    while let Some(readings) = scan.readings(page_size).await? {
        for reading in readings {
            match reading.fields.values().find_map(|value| rule.turns(true, value)) {
                Some(true) if *clear_since.get_or_insert(reading.at) + rule.delay(true) <= reading.at => {
                    return Ok(just_after(reading.at));
                }
                Some(false) => clear_since = None,
                _ => {}
            }
        }
        page_size = (page_size * 8).min(PAGE);
    }
    Ok(range.to)
}
