//! Finds breaches that were already over when their readings arrived, as in a logger's upload.

use jiff::Timestamp;
use series::{Range, time::just_after};
use shared::{
    access::System,
    metrics::{
        Order, ThingReadings,
        skew::{MAX_AGE, MAX_AHEAD},
    },
};
use store::{Backoff, Name, Result};
use telemetry::{FieldFilter, ReadingScan};

use super::{
    LATE_AFTER, PAGE, StreamRow, Verdict,
    replay::{Replay, StartFinder},
    threshold::values_back_to,
};
use crate::{ApplicableRule, Breach, Evaluation, Rule, Transition};

/// A place in a thing's rows near which a breach may have no alert.
pub(super) struct Place {
    at: Timestamp,
    /// `at`, corrected if the sender's clock was fast.
    time: Timestamp,
}

impl From<&StreamRow> for Place {
    fn from(row: &StreamRow) -> Self {
        Self {
            at: row.at,
            time: row.time(),
        }
    }
}

impl From<Timestamp> for Place {
    fn from(time: Timestamp) -> Self {
        Self { at: time, time }
    }
}

/// Records the breaches at and between `places` that are too old to fire, and have no alert. It is safe to repeat.
pub(super) async fn report(
    system: &System,
    domain: &Name,
    rule: &Name,
    thing: &Name,
    places: &[Place],
) -> Result<()> {
    let mut backoff = Backoff::default();
    while let Some(evaluation) = Evaluation::read(system, domain, rule, thing).await? {
        let Some(covered) = evaluation
            .coverage()
            .ok()
            .filter(|_| !evaluation.is_paused())
        else {
            break;
        };
        // Readings from before the last transition are not replayed for firing, however recent they are.
        let cutoff =
            (system.store().now() - LATE_AFTER).max(evaluation.state.from.unwrap_or_default());
        let breaches = find(&covered, places, cutoff).await?;
        if evaluation.record_late_alerts(&covered, breaches).await? {
            break;
        }
        backoff.wait().await?;
    }
    Ok(())
}

/// The breaches around the places that ended by `cutoff`, in time order.
async fn find(
    ApplicableRule {
        rule,
        thing: covered_thing,
    }: &ApplicableRule<'_>,
    places: &[Place],
    cutoff: Timestamp,
) -> Result<Vec<Breach>> {
    let now = covered_thing.readings.now();
    let window = Range {
        from: now - MAX_AGE,
        to: just_after(now + MAX_AHEAD),
    }
    .intersection(covered_thing.readings.retained_range());
    let old_places = || {
        places
            .iter()
            .filter(|place| window.contains(place.at) && place.time <= cutoff)
    };
    let first = old_places().map(|place| place.time).min();
    let last = old_places().map(|place| place.at).max();
    let Some((first, last)) = first
        .zip(last)
        .filter(|_| rule.silence_duration().is_none())
    else {
        return Ok(Vec::new());
    };

    let end = recovery(rule, &covered_thing.readings, window.since(last)).await?;
    if end <= covered_thing.covered_since {
        return Ok(Vec::new());
    }
    // The search starts before the first place, which may be the good value that ends a breach.
    let mut finder = StartFinder::new(rule, first);
    let samples = values_back_to(
        rule,
        &covered_thing.readings,
        window.before(end),
        |sample| finder.is_start(false, sample) && sample.at < first,
    )
    .await?;
    let mut replay = Replay::new(rule, samples, Timestamp::MIN, now);
    let mut breaches = Vec::new();
    while let Verdict::Transition(start) =
        replay.next_transition(false, covered_thing.covered_since)
        && let Some(end) = replay.end_of_breach().filter(|end| *end <= cutoff)
    {
        breaches.push(Breach {
            start: Transition {
                at: start.at.max(covered_thing.covered_since).min(end),
                ..start
            },
            end,
        });
    }
    Ok(breaches)
}

/// The end of the first part of `range` after which the rule is certain not to be firing.
async fn recovery(rule: &Rule, thing_readings: &ThingReadings, range: Range) -> Result<Timestamp> {
    let fields = FieldFilter::from_iter(rule.field.clone());
    let mut scan = ReadingScan::new(thing_readings, range, Order::Asc, &fields);
    let mut page_size = 4;
    let mut clear_since = None;
    while let Some(readings) = scan.next_readings(page_size).await? {
        for reading in readings {
            match reading
                .fields
                .values()
                .find_map(|value| rule.would_change_state(true, value))
            {
                Some(true)
                    if *clear_since.get_or_insert(reading.at) + rule.transition_delay(true)
                        <= reading.at =>
                {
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
