//! Decides which of a thing's rules must be evaluated after new rows. If no rule is affected, this
//! costs two reads and no write.

use futures_util::FutureExt;
use jiff::{SignedDuration, Timestamp};
use series::{Range, Reading, time::just_after};
use shared::{
    access::{Edit, System},
    metrics::{
        Order, ThingAccess, ThingReadings,
        skew::{self, MAX_AGE, MAX_AHEAD},
    },
    models::marks::TRANSFERRED,
};
use store::Result;
use telemetry::{FieldFilter, ReadingScan, digest::Digests};

use super::{
    late,
    limits::{LATE_AFTER, MAX_PAGE_SIZE},
    silence,
    steps::evaluate_rule,
    stream_row::StreamRow,
    suppression::Suppression,
};
use crate::{
    rule::is_equal,
    rule_state::{ArrivalRun, RuleWithState, rules_with_state},
};

/// A timer that is due this soon may already have run, on a machine whose clock is ahead.
const TIMER_MARGIN: SignedDuration = SignedDuration::from_secs(2);
/// Storing a skew on another tool's row costs a write. A row that is less far ahead than this gets
/// no skew, and counts once its time has come.
const MIN_FOREIGN_SKEW: SignedDuration = SignedDuration::from_mins(1);
/// A timer that was due this recently may be running now, on rows that it read earlier.
const TIMER_RUN_TIME: SignedDuration = SignedDuration::from_mins(5);
/// A value for `unless` that is older than this may change the verdict on a breach that is over.
const MAX_STATE_DELAY: SignedDuration = SignedDuration::from_mins(1);

/// What a scan of the new rows has found for one rule.
struct RuleScan {
    rule_with_state: RuleWithState,
    /// The time of the first scanned row that would make the rule fire or resolve.
    first_trigger: Option<Timestamp>,
    /// The earliest time at which a scanned value for `unless` could let the rule fire.
    first_release: Option<Timestamp>,
}

impl RuleScan {
    fn inspect(&mut self, reading: &Reading) {
        let RuleWithState { rule, state, .. } = &self.rule_with_state;
        let is_trigger = match rule.field.as_ref().map(|field| reading.fields.get(field)) {
            None => true,
            Some(value) if rule.silence_duration().is_some() => value.is_some(),
            Some(value) => {
                value.and_then(|value| rule.would_change_state(state.is_firing(), value))
                    == Some(true)
            }
        };
        self.first_trigger = self.first_trigger.or(is_trigger.then_some(reading.at));
    }

    /// Notes a value of the field of `unless`. While no breach waits for a timer, a punctual value
    /// changes nothing, so it costs no evaluation.
    fn inspect_unless(&mut self, reading: &Reading, now: Timestamp) {
        let RuleWithState { rule, state, .. } = &self.rule_with_state;
        let Some(unless) = &rule.unless else {
            return;
        };
        let Some(value) = reading.fields.get(&unless.field) else {
            return;
        };
        let is_waiting = !state.is_firing() && state.timer > Some(now - TIMER_RUN_TIME);
        let release = if reading.at < now - MAX_STATE_DELAY {
            Some(reading.at)
        } else {
            (is_waiting && !is_equal(value, &unless.equals))
                .then(|| reading.at + unless.grace_duration())
        };
        self.first_release = self.first_release.or(release);
    }

    /// Whether later rows can change the result of the scan.
    fn needs_more_rows(&self) -> bool {
        self.first_trigger.is_none() || self.rule_with_state.rule.unless.is_some()
    }

    /// Whether a row could cause a transition, and no timer will evaluate the rule in time.
    /// `max_skew` is the most by which the clock of a new row was fast.
    fn needs_evaluation(&self, now: Timestamp, max_skew: SignedDuration) -> bool {
        let RuleWithState { rule, state, zone } = &self.rule_with_state;
        let has_timer_by = |mut due: Timestamp| {
            if !state.is_firing() {
                due = Suppression::by_windows(rule, zone).first_allowed(due);
            }
            state
                .timer
                .is_some_and(|timer| now + TIMER_MARGIN < timer && timer <= due)
        };
        let delay = rule.transition_delay(state.is_firing());
        let triggered = self.first_trigger.map(|trigger| trigger + delay);
        let earliest = triggered.into_iter().chain(self.first_release).min();
        earliest.is_some_and(|due| !has_timer_by(due - max_skew))
    }

    /// Whether new rows from `earliest` on can be part of a breach that is over.
    fn may_be_late(&self, now: Timestamp, earliest: Timestamp) -> bool {
        let RuleWithState { rule, state, .. } = &self.rule_with_state;
        // A timer after the last transition means that a breach was waiting out its `for`. A normal
        // value among the new rows may have ended that breach.
        let was_waiting = !state.is_firing() && state.timer > state.from.max(Some(now - MAX_AGE));
        let is_old = earliest <= now - LATE_AFTER;
        let is_backfill = state.from.is_some_and(|from| earliest < from);
        let has_trigger = self.first_trigger.or(self.first_release).is_some();
        rule.silence_duration().is_none()
            && (is_backfill || (is_old && (has_trigger || was_waiting)))
    }
}

/// Evaluates the rules that a thing's newly written rows can affect, and records late alerts for
/// breaches that are already over.
pub async fn evaluate_new_rows(
    system: &System,
    thing_access: &ThingAccess<Edit>,
    written: &[StreamRow],
) -> Result<()> {
    let now = thing_access.readings().now();
    // A transfer's copies have no skew, while a device's row from before the transfer has one.
    let transferred = thing_access
        .readings()
        .stored_thing()
        .time_attribute(TRANSFERRED);
    let transferred = transferred.filter(|time| !skew::is_from_wrong_clock(*time, now));
    let is_copy = |row: &StreamRow| {
        row.skew.is_none() && transferred.is_some_and(|time| row.at + skew::TOLERANCE < time)
    };
    let mut new_rows = Vec::from_iter(
        written
            .iter()
            .filter(|row| row.at >= now - MAX_AGE && !is_copy(row))
            .cloned(),
    );
    if new_rows.is_empty() {
        return Ok(());
    }
    let thing = thing_access.thing();
    let rules = rules_with_state(system, &thing.domain, &thing.thing).await?;
    if rules.is_empty() {
        return Ok(());
    }
    correct_fast_clock(thing_access, &mut new_rows).await?;
    for rule_with_state in &rules {
        record_delayed_arrival(system, thing_access.readings(), rule_with_state, &new_rows)
            .boxed()
            .await?;
    }

    // A reading can resolve a silence rule, but never makes it fire.
    let affected = rules.into_iter().filter(|covering| {
        covering.rule.silence_duration().is_none() || covering.state.is_firing()
    });
    let mut rule_scans = Vec::from_iter(affected.map(|rule_with_state| RuleScan {
        rule_with_state,
        first_trigger: None,
        first_release: None,
    }));
    scan_new_rows(thing_access.readings(), &mut rule_scans, &new_rows).await?;
    let max_skew = new_rows
        .iter()
        .filter_map(|row| row.skew)
        .fold(SignedDuration::ZERO, SignedDuration::max);
    let earliest = new_rows.iter().map(StreamRow::time).min().unwrap_or(now);
    for rule_scan in &rule_scans {
        let rule = &rule_scan.rule_with_state.rule.name;
        if rule_scan.needs_evaluation(thing_access.readings().now(), max_skew) {
            evaluate_rule(system, &thing.domain, rule, &thing.thing, &new_rows)
                .boxed()
                .await?;
        }
        if rule_scan.may_be_late(thing_access.readings().now(), earliest) {
            let times = Vec::from_iter(new_rows.iter().map(late::RowTime::from));
            late::record_breaches(system, &thing.domain, rule, &thing.thing, &times)
                .boxed()
                .await?;
        }
    }
    Ok(())
}

/// Reads the rows from the earliest new row on, until every rule has found a trigger.
async fn scan_new_rows(
    thing_readings: &ThingReadings,
    rule_scans: &mut [RuleScan],
    new_rows: &[StreamRow],
) -> Result<()> {
    let now = thing_readings.now();
    let from = new_rows.iter().map(|row| row.at).min().unwrap_or(now);
    let last = new_rows.iter().map(|row| row.at).max().unwrap_or(now);
    // Scan up to now, because the stream records of later rows may have come first, when those rows
    // triggered nothing. Old rows are an exception: an import would read all later rows again for
    // each batch.
    let to = just_after(if last > now - LATE_AFTER {
        now.max(last)
    } else {
        last
    });
    let fields = rule_scans
        .iter()
        .flat_map(|rule_scan| {
            let rule = &rule_scan.rule_with_state.rule;
            let excepting = rule
                .unless
                .as_ref()
                .map(|unless| Some(unless.field.clone()));
            [rule.field.clone()].into_iter().chain(excepting)
        })
        .collect::<Option<FieldFilter>>();
    let fields = fields.unwrap_or_default();
    let mut scan = ReadingScan::new(thing_readings, Range { from, to }, Order::Asc, &fields);
    while rule_scans.iter().any(RuleScan::needs_more_rows)
        && let Some(readings) = scan.next_readings(MAX_PAGE_SIZE).await?
    {
        for reading in &readings {
            for rule_scan in rule_scans.iter_mut() {
                rule_scan.inspect(reading);
                rule_scan.inspect_unless(reading, now);
            }
        }
    }
    Ok(())
}

/// Gives rows that another tool wrote with a fast clock the skew that the API would have given
/// them.
async fn correct_fast_clock(
    thing_access: &ThingAccess<Edit>,
    new_rows: &mut [StreamRow],
) -> Result<()> {
    let now = thing_access.readings().now();
    let is_forecast = new_rows.iter().any(|row| row.at > now + MAX_AHEAD);
    if is_forecast {
        return Ok(());
    }
    let mut corrections = Vec::new();
    for row in new_rows.iter_mut().filter(|row| row.skew.is_none()) {
        row.skew = skew::measure(row.at, row.written_before.min(now))
            .filter(|skew| *skew >= MIN_FOREIGN_SKEW);
        corrections.extend(row.skew.map(|skew| (row.sort_key.as_str(), skew)));
    }
    Digests::of(thing_access).record_skew(&corrections).await
}

/// For a silence rule, stores the arrival time of the new rows if the thing's newest row suggests
/// an earlier time.
async fn record_delayed_arrival(
    system: &System,
    thing_readings: &ThingReadings,
    rule_with_state: &RuleWithState,
    new_rows: &[StreamRow],
) -> Result<()> {
    let RuleWithState { rule, state, .. } = rule_with_state;
    let Some(silence) = rule.silence_duration() else {
        return Ok(());
    };
    let now = thing_readings.now();
    let model = thing_readings.field_model().await?;
    let reports = new_rows.iter().filter(|row| {
        rule.field
            .as_ref()
            .is_none_or(|field| row.has_field(field, model))
    });
    let Some(arrival) = reports.filter_map(|row| row.delayed_arrival(now)).max() else {
        return Ok(());
    };
    if ArrivalRun::extended(state.arrivals, arrival, silence).is_none()
        || silence::rows_show_arrival(rule, thing_readings, silence, arrival).await?
    {
        return Ok(());
    }
    let thing = thing_readings.thing();
    silence::record_arrival(system, &thing.domain, &rule.name, &thing.thing, arrival).await
}
