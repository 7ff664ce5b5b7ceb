//! What new rows mean for a thing's rules. While nothing changes that is two reads and no write.

use futures_util::FutureExt;
use jiff::{SignedDuration, Timestamp};
use series::{Range, Reading, time::just_after};
use shared::{
    access::{Edit, System},
    metrics::{
        Order, ThingAccess, ThingReadings,
        skew::{self, MAX_AGE, MAX_AHEAD},
    },
};
use store::Result;
use telemetry::{FieldFilter, ReadingScan, digest::Digests};

use super::{LATE_AFTER, PAGE, StreamRow, evaluate_rule, late, silence};
use crate::{ArrivalRun, RuleWithState, rule_state::rules_with_state};

/// A timer this near may have run already, by another machine's clock.
const SKEW: SignedDuration = SignedDuration::from_secs(2);
/// Another tool's row that is less far ahead waits for its time, since adding its skew costs a write.
const MIN_FOREIGN_SKEW: SignedDuration = SignedDuration::from_mins(1);

struct RuleScan {
    rule_with_state: RuleWithState,
    /// The first row from the earliest new one on that speaks against the present state.
    found: Option<Timestamp>,
}

impl RuleScan {
    fn inspect(&mut self, reading: &Reading) {
        let RuleWithState { rule, state: watch } = &self.rule_with_state;
        let turns = match rule.field.as_ref().map(|field| reading.fields.get(field)) {
            None => true,
            Some(value) if rule.silence_duration().is_some() => value.is_some(),
            Some(value) => {
                value.and_then(|value| rule.would_change_state(watch.is_firing(), value))
                    == Some(true)
            }
        };
        self.found = self.found.or(turns.then_some(reading.at));
    }

    /// Not if a timer will see the row before it can matter. `ahead` is the most that a new row's clock was fast by.
    fn is_alarmed(&self, now: Timestamp, ahead: SignedDuration) -> bool {
        let RuleWithState { rule, state: watch } = &self.rule_with_state;
        let will_do = |due: Timestamp| {
            watch
                .timer
                .is_some_and(|timer| now + SKEW < timer && timer <= due)
        };
        self.found
            .is_some_and(|found| !will_do(found - ahead + rule.transition_delay(watch.is_firing())))
    }

    /// Whether new rows from `earliest` on can be part of a breach that is over.
    fn may_be_late(&self, now: Timestamp, earliest: Timestamp) -> bool {
        let RuleWithState { rule, state: watch } = &self.rule_with_state;
        // A timer since the last transition was set for wrong values, and a good one can have ended their breach.
        let was_waiting = !watch.is_firing() && watch.timer > watch.from.max(Some(now - MAX_AGE));
        let is_old = earliest <= now - LATE_AFTER;
        let is_backfill = watch.from.is_some_and(|from| earliest < from);
        rule.silence_duration().is_none()
            && (is_backfill || (is_old && (self.found.is_some() || was_waiting)))
    }
}

pub async fn evaluate_new_rows(
    system: &System,
    thing_access: &ThingAccess<Edit>,
    written: &[StreamRow],
) -> Result<()> {
    let now = thing_access.readings().now();
    let mut news = Vec::from_iter(
        written
            .iter()
            .filter(|row| row.at >= now - MAX_AGE)
            .cloned(),
    );
    if news.is_empty() {
        return Ok(());
    }
    let thing = thing_access.thing();
    let lookouts = rules_with_state(system, &thing.domain, &thing.thing).await?;
    if lookouts.is_empty() {
        return Ok(());
    }
    correct_fast_clock(thing_access, &mut news).await?;
    for rule_with_state in &lookouts {
        note_arrival(system, thing_access.readings(), rule_with_state, &news)
            .boxed()
            .await?;
    }

    let concerned = lookouts
        .into_iter()
        .filter(|it| it.rule.silence_duration().is_none() || it.state.is_firing());
    let mut rule_scans = Vec::from_iter(concerned.map(|rule_with_state| RuleScan {
        rule_with_state,
        found: None,
    }));
    scan_new_rows(thing_access.readings(), &mut rule_scans, &news).await?;
    let ahead = news
        .iter()
        .filter_map(|row| row.skew)
        .fold(SignedDuration::ZERO, SignedDuration::max);
    let earliest = news.iter().map(StreamRow::time).min().unwrap_or(now);
    for rule_scan in &rule_scans {
        let rule = &rule_scan.rule_with_state.rule.name;
        if rule_scan.is_alarmed(thing_access.readings().now(), ahead) {
            evaluate_rule(system, &thing.domain, rule, &thing.thing, &news)
                .boxed()
                .await?;
        }
        if rule_scan.may_be_late(thing_access.readings().now(), earliest) {
            let places = Vec::from_iter(news.iter().map(late::Place::from));
            late::report(system, &thing.domain, rule, &thing.thing, &places)
                .boxed()
                .await?;
        }
    }
    Ok(())
}

async fn scan_new_rows(
    thing_readings: &ThingReadings,
    rule_scans: &mut [RuleScan],
    news: &[StreamRow],
) -> Result<()> {
    let now = thing_readings.now();
    let from = news.iter().map(|row| row.at).min().unwrap_or(now);
    let last = news.iter().map(|row| row.at).max().unwrap_or(now);
    // Up to now, since the later rows' records may have come first, and meant nothing then. An import's old rows
    // would have all later ones read again for each batch.
    let to = just_after(if last > now - LATE_AFTER {
        now.max(last)
    } else {
        last
    });
    let fields = rule_scans
        .iter()
        .map(|it| it.rule_with_state.rule.field.clone())
        .collect::<Option<FieldFilter>>();
    let fields = fields.unwrap_or_default();
    let mut scan = ReadingScan::new(thing_readings, Range { from, to }, Order::Asc, &fields);
    while rule_scans.iter().any(|rule_scan| rule_scan.found.is_none())
        && let Some(readings) = scan.next_readings(PAGE).await?
    {
        readings.iter().for_each(|reading| {
            rule_scans
                .iter_mut()
                .for_each(|rule_scan| rule_scan.inspect(reading))
        });
    }
    Ok(())
}

/// Gives rows that another tool wrote with a fast clock the skew that the API would have given them.
async fn correct_fast_clock(
    thing_access: &ThingAccess<Edit>,
    news: &mut [StreamRow],
) -> Result<()> {
    let now = thing_access.readings().now();
    let is_forecast = news.iter().any(|row| row.at > now + MAX_AHEAD);
    if is_forecast {
        return Ok(());
    }
    let mut corrections = Vec::new();
    for row in news.iter_mut().filter(|row| row.skew.is_none()) {
        row.skew = skew::measure(row.at, row.written_before.min(now))
            .filter(|skew| *skew >= MIN_FOREIGN_SKEW);
        corrections.extend(row.skew.map(|skew| (row.sort_key.as_str(), skew)));
    }
    Digests::of(thing_access).record_skew(&corrections).await
}

/// Tells a rule of silence of new rows that arrived later than the newest row suggests.
async fn note_arrival(
    system: &System,
    thing_readings: &ThingReadings,
    rule_with_state: &RuleWithState,
    news: &[StreamRow],
) -> Result<()> {
    let RuleWithState { rule, state: watch } = rule_with_state;
    let Some(silence) = rule.silence_duration() else {
        return Ok(());
    };
    let now = thing_readings.now();
    let heard = news
        .iter()
        .filter(|row| rule.field.as_ref().is_none_or(|field| row.has_field(field)));
    let Some(arrival) = heard.filter_map(|row| row.delayed_arrival(now)).max() else {
        return Ok(());
    };
    if ArrivalRun::extended(watch.arrivals, arrival, silence).is_none()
        || silence::rows_show(rule, thing_readings, silence, arrival).await?
    {
        return Ok(());
    }
    let thing = thing_readings.thing();
    silence::note_arrival(system, &thing.domain, &rule.name, &thing.thing, arrival).await
}
