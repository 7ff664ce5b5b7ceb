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
use store::{Attempt, Name, Result, retry_on_conflict};
use telemetry::{FieldFilter, ReadingScan};

use super::{
    limits::{LATE_AFTER, next_page_size},
    replay::{Replay, StartFinder},
    stream_row::StreamRow,
    suppression::Suppression,
    threshold::values_back_to,
};
use crate::{
    coverage::ApplicableRule,
    evaluation::Evaluation,
    exceptions::Unless,
    rule::Rule,
    transition::{Breach, Transition, Verdict},
};

/// A time in a thing's rows near which a breach may lack an alert.
pub(super) struct RowTime {
    at: Timestamp,
    /// `at`, corrected if the sender's clock was fast.
    corrected: Timestamp,
}

impl From<&StreamRow> for RowTime {
    fn from(row: &StreamRow) -> Self {
        Self {
            at: row.at,
            corrected: row.time(),
        }
    }
}

impl From<Timestamp> for RowTime {
    fn from(time: Timestamp) -> Self {
        Self {
            at: time,
            corrected: time,
        }
    }
}

/// Records late alerts for the breaches at and between `times` that are too old to fire and have no
/// alert yet. Repeating the call changes nothing.
pub(super) async fn record_breaches(
    system: &System,
    domain: &Name,
    rule: &Name,
    thing: &Name,
    times: &[RowTime],
) -> Result<()> {
    retry_on_conflict(|| async {
        let Some(evaluation) = Evaluation::read(system, domain, rule, thing).await? else {
            return Ok(Attempt::Done(()));
        };
        let covered = match evaluation.coverage() {
            Ok(covered) if !evaluation.is_paused() => covered,
            _ => return Ok(Attempt::Done(())),
        };
        // Readings from before the last transition can no longer fire an alert, so they count as
        // late however recent they are.
        let last_transition = evaluation.state.from.unwrap_or_default();
        let cutoff = (evaluation.now() - LATE_AFTER).max(last_transition);
        let breaches = find_breaches(&covered, times, cutoff).await?;
        evaluation.record_late_alerts(&covered, breaches).await
    })
    .await
}

/// The breaches around `times` that ended by `cutoff`, in time order.
async fn find_breaches(
    ApplicableRule {
        rule,
        thing: covered_thing,
    }: &ApplicableRule<'_>,
    times: &[RowTime],
    cutoff: Timestamp,
) -> Result<Vec<Breach>> {
    let now = covered_thing.readings.now();
    let window = Range {
        from: now - MAX_AGE,
        to: just_after(now + MAX_AHEAD),
    }
    .intersection(covered_thing.readings.retained_range());
    let old_times = || {
        times
            .iter()
            .filter(|row| window.contains(row.at) && row.corrected <= cutoff)
    };
    let first = old_times().map(|row| row.corrected).min();
    let last = old_times().map(|row| row.at).max();
    let Some((first, last)) = first
        .zip(last)
        .filter(|_| rule.silence_duration().is_none())
    else {
        return Ok(Vec::new());
    };

    // A row with the field of `unless` also decides about the breaches that follow it.
    let reach = rule.unless.as_ref().map(Unless::max_duration);
    let last = (last + reach.unwrap_or_default()).min(last.max(now));
    let end = recovered_at(rule, &covered_thing.readings, window.since(last)).await?;
    if end <= covered_thing.covered_since {
        return Ok(Vec::new());
    }
    // Start before the first row, since that row may be the normal value that ends a breach.
    let mut finder = StartFinder::new(rule, first);
    let samples = values_back_to(
        rule,
        &covered_thing.readings,
        window.before(end),
        |sample| finder.is_start(false, sample) && sample.at < first,
    )
    .await?;
    let suppression = Suppression::read(rule, covered_thing, &samples).await?;
    let mut replay = Replay::new(rule, samples, suppression, Timestamp::MIN, now);
    let mut breaches = Vec::new();
    while let Verdict::Transition(start) =
        replay.next_transition(false, covered_thing.covered_since)
        && let Some(end) = replay.end_of_breach().filter(|end| *end <= cutoff)
    {
        // The replay can start at an event that had expired by `first`. The events before it were
        // not read, so the start of its breach is not known.
        if rule.resolve_after.is_some() && end < first {
            continue;
        }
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

/// The first time in `range` by which any alert would certainly have resolved, or else the end of
/// `range`.
async fn recovered_at(
    rule: &Rule,
    thing_readings: &ThingReadings,
    range: Range,
) -> Result<Timestamp> {
    let fields = FieldFilter::from_iter(rule.field.clone());
    let mut scan = ReadingScan::new(thing_readings, range, Order::Asc, &fields);
    let mut page_size = 4;
    let mut clear_since = None;
    while let Some(readings) = scan.next_readings(page_size).await? {
        for reading in readings {
            let mut values = reading.fields.values();
            match values.find_map(|value| rule.would_change_state(true, value)) {
                Some(true) => {
                    let since = *clear_since.get_or_insert(reading.at);
                    if since + rule.transition_delay(true) <= reading.at {
                        return Ok(just_after(reading.at));
                    }
                }
                Some(false) => clear_since = None,
                None => {}
            }
        }
        page_size = next_page_size(page_size);
    }
    Ok(range.to)
}
