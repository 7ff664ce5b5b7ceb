//! Evaluates threshold rules. Breaches that ended long ago are left to [`super::late`].

use jiff::{SignedDuration, Timestamp};
use series::{Range, time::just_after};
use shared::metrics::{
    Order, ThingReadings,
    skew::{MAX_AGE, MAX_AHEAD},
};
use store::Result;
use telemetry::{FieldFilter, ReadingScan};

use super::{
    delayed::DelayedRow,
    limits::{LATE_AFTER, next_page_size},
    replay::{Replay, StartFinder},
    samples::{Sample, walk_back},
    stream_row::StreamRow,
    suppression::Suppression,
};
use crate::{
    coverage::{ApplicableRule, CoveredThing},
    evaluation::Evaluation,
    rule::Rule,
    rule_state::RuleState,
    transition::{Transition, Verdict},
};

/// How long an alert on old readings waits for the rest of their upload, which may show that the
/// breach is over.
const UPLOAD_WAIT: SignedDuration = SignedDuration::from_secs(3);
/// Replaces [`UPLOAD_WAIT`] while a large upload is in progress. No request takes longer than this.
const LARGE_UPLOAD_WAIT: SignedDuration = SignedDuration::from_secs(30);
/// On AWS a timer can run this long after it was due.
const TIMER_DELAY: SignedDuration = SignedDuration::from_mins(2);

/// The time range of the readings that can cause a transition.
fn window(rule: &Rule, is_firing: bool, thing_readings: &ThingReadings) -> Range {
    let now = thing_readings.now();
    let range = Range {
        from: now - MAX_AGE - rule.transition_delay(is_firing),
        to: just_after(now + MAX_AHEAD),
    };
    range.intersection(thing_readings.retained_range())
}

/// The samples in `range` that the rule can compare, from the newest back to the first for which
/// `is_start` holds.
pub(super) async fn values_back_to(
    rule: &Rule,
    thing_readings: &ThingReadings,
    range: Range,
    mut is_start: impl FnMut(&Sample) -> bool,
) -> Result<Vec<Sample>> {
    let mut samples = Vec::new();
    let mut start = Timestamp::MIN;
    walk_back(rule.field.as_ref(), thing_readings, range, |sample| {
        if sample.would_change_state(rule, false).is_none() {
            return true;
        }
        let is_last = is_start(&sample);
        if is_last {
            start = sample.time();
        }
        samples.push(sample);
        !is_last
    })
    .await?;
    // The correction for a fast clock can move a sample to before the start. Drop such samples,
    // since their neighbours there were not read.
    samples.retain(|sample| sample.time() >= start);
    Ok(samples)
}

/// A breach that ended before the returned time raises no alert. This restricts only the first
/// alert after a change to the rule or the thing.
fn floor(covered_thing: &CoveredThing, state: &RuleState, new_rows: &[StreamRow]) -> Timestamp {
    if state.is_firing() || state.effective_since == Some(covered_thing.effective_since) {
        return Timestamp::MIN;
    }
    // Rows that were written after the change count even if their timestamps are earlier: a thing's
    // first upload can be older than the thing.
    let written_since = new_rows
        .iter()
        .filter(|row| row.written_before > covered_thing.effective_since)
        .map(StreamRow::time);
    written_since
        .fold(covered_thing.effective_since, Timestamp::min)
        .max(covered_thing.covered_since)
        .min(covered_thing.readings.now())
}

/// What a worker keeps between consecutive transitions of one rule and thing.
#[derive(Default)]
pub(super) struct Run {
    backlog: Option<Backlog>,
    /// The times of transitions between which the rows were not read again. A row written meanwhile
    /// could have been missed.
    pub unread_between: Vec<Timestamp>,
}

/// The samples that led to a transition, kept for finding the next. Without this, a batch of
/// readings that keep crossing the threshold would take quadratic time.
struct Backlog {
    samples: Vec<Sample>,
    suppression: Suppression,
    rule: Rule,
    effective_since: Timestamp,
    /// The time of the transition.
    from: Timestamp,
    /// The state after the transition.
    is_firing: bool,
}

impl Backlog {
    fn after(
        verdict: &Verdict,
        replay: Replay<'_>,
        covered: &ApplicableRule<'_>,
        state: &RuleState,
    ) -> Option<Self> {
        let Verdict::Transition(transition) = verdict else {
            return None;
        };
        let (samples, suppression) = replay.into_parts();
        Some(Self {
            samples,
            suppression,
            rule: covered.rule.clone(),
            effective_since: covered.thing.effective_since,
            from: transition.reading_time,
            is_firing: !state.is_firing(),
        })
    }

    /// Whether the backlog's transition was committed, and nothing else has changed since.
    fn is_current(&self, covered: &ApplicableRule<'_>, state: &RuleState) -> bool {
        state.from == Some(self.from)
            && state.is_firing() == self.is_firing
            && state.effective_since == Some(self.effective_since)
            && covered.thing.effective_since == self.effective_since
            && *covered.rule == self.rule
    }
}

/// Decides whether a threshold rule fires or resolves, by replaying the values since the last
/// transition. `run` carries the values from one call to the next.
pub(super) async fn judge(
    covered: &ApplicableRule<'_>,
    evaluation: &Evaluation,
    new_rows: &[StreamRow],
    run: &mut Run,
) -> Result<Verdict> {
    let rule = covered.rule;
    let state = &evaluation.state;
    let now = covered.thing.readings.now();
    if let Some(verdict) = judge_from_backlog(covered, evaluation, run, now) {
        return Ok(verdict);
    }

    let floor = floor(&covered.thing, state, new_rows);
    let (mut samples, from) = read_samples(covered, state, new_rows, floor, now).await?;
    let is_stale = samples
        .first()
        .is_some_and(|newest| newest.at < covered.thing.effective_since - MAX_AGE);
    if is_stale && !state.is_firing() {
        return Ok(Verdict::Unchanged(None));
    }

    // The last event has been deleted, or is too old to be read.
    if samples.is_empty() && state.is_firing() && rule.resolve_after.is_some() {
        return Ok(Verdict::Transition(Transition::new(now, now, None)));
    }

    let mut wait = None;
    if !new_rows.is_empty()
        && let Some(newest) = samples.first_mut()
    {
        let model = covered.thing.readings.field_model().await?;
        let delayed = DelayedRow::find(new_rows, rule, model, now);
        if let Some(delayed) = &delayed {
            delayed.apply_to(newest, now);
        }
        wait = upload_wait(delayed, newest).filter(|_| !has_waited(state, now));
    }

    let suppression = Suppression::read(rule, &covered.thing, &samples).await?;
    let mut replay = Replay::new(rule, samples, suppression, from, now);
    let verdict = next_verdict(&mut replay, evaluation, floor, wait, now);
    run.backlog = Backlog::after(&verdict, replay, covered, state);
    Ok(verdict)
}

/// Judges by the samples that were kept from the last transition. `None` if the rows must be read
/// again.
fn judge_from_backlog(
    covered: &ApplicableRule<'_>,
    evaluation: &Evaluation,
    run: &mut Run,
    now: Timestamp,
) -> Option<Verdict> {
    let state = &evaluation.state;
    let backlog = run
        .backlog
        .take()
        .filter(|backlog| backlog.is_current(covered, state))?;
    let mut replay = Replay::resume(
        covered.rule,
        backlog.samples,
        backlog.suppression,
        backlog.from,
        now,
    );
    let verdict = next_verdict(&mut replay, evaluation, Timestamp::MIN, None, now);
    if replay.is_at_end() {
        return None;
    }
    run.backlog = Backlog::after(&verdict, replay, covered, state);
    if let Some(next) = &run.backlog {
        run.unread_between.extend([backlog.from, next.from]);
    }
    Some(verdict)
}

/// Reads the samples that a replay needs, newest first. Also returns the time of the last
/// transition by the sender's clock, where the replay starts.
async fn read_samples(
    covered: &ApplicableRule<'_>,
    state: &RuleState,
    new_rows: &[StreamRow],
    floor: Timestamp,
    now: Timestamp,
) -> Result<(Vec<Sample>, Timestamp)> {
    let rule = covered.rule;
    let readings = &covered.thing.readings;
    let is_firing = state.is_firing();
    let late_before = now - LATE_AFTER;
    let horizon = if is_firing {
        new_rows
            .iter()
            .map(StreamRow::time)
            .fold(late_before, Timestamp::min)
    } else {
        late_before
    };

    // If a change closed the last alert, the state has a time of the server's clock. The lag of the
    // newest sample converts that to the sender's clock.
    let is_server_time = !is_firing && state.effective_since.is_none();
    let last_transition = state.from.unwrap_or_default();
    let mut from = None;
    let mut finder = StartFinder::new(rule, horizon);
    let is_start = |sample: &Sample| {
        let from = *from.get_or_insert(if is_server_time {
            last_transition - sample.lag()
        } else {
            last_transition
        });
        let is_normal_at_floor =
            sample.at <= floor && sample.would_change_state(rule, false) == Some(false);
        finder.is_start(is_firing, sample) || is_normal_at_floor || sample.at <= from
    };
    let range = window(rule, is_firing, readings);
    let samples = values_back_to(rule, readings, range, is_start).await?;
    Ok((samples, from.unwrap_or(last_transition)))
}

/// Replays to the next transition, skips breaches that are long over, and chooses the time that the
/// alert shows. `wait` postpones the alert for a breach that lasts up to the newest value.
fn next_verdict(
    replay: &mut Replay<'_>,
    evaluation: &Evaluation,
    floor: Timestamp,
    wait: Option<SignedDuration>,
    now: Timestamp,
) -> Verdict {
    let is_firing = evaluation.state.is_firing();
    let late_before = now - LATE_AFTER;
    let lag = replay.lag();
    loop {
        let transition = match replay.next_transition(is_firing, floor) {
            Verdict::Transition(transition) => transition,
            unchanged => return unchanged,
        };
        let by_server_clock = (transition.at + lag).min(now);
        if is_firing {
            let at = if evaluation
                .fired_at()
                .is_some_and(|fired| transition.at < fired)
            {
                by_server_clock
            } else {
                transition.at
            };
            return Verdict::Transition(Transition { at, ..transition });
        }
        let at = match (replay.end_of_breach(), wait) {
            (Some(end), _) if end <= late_before => continue,
            (None, Some(wait)) => return Verdict::Unchanged(Some(now + wait)),
            (None, None) if lag > LATE_AFTER => by_server_clock,
            _ => transition.at,
        };
        return Verdict::Transition(Transition {
            at: at.max(floor),
            ..transition
        });
    }
}

/// How long a breach that lasts up to the newest value waits for further readings. `None` if that
/// value is recent.
fn upload_wait(delayed: Option<DelayedRow>, newest: &Sample) -> Option<SignedDuration> {
    match delayed.filter(|delayed| delayed.is_late(newest)) {
        Some(delayed) if delayed.is_part_of_upload => Some(LARGE_UPLOAD_WAIT),
        Some(_) => Some(UPLOAD_WAIT),
        None => (newest.lag() > LATE_AFTER).then_some(UPLOAD_WAIT),
    }
}

/// Whether the timer has just expired. If so, further readings must not postpone the alert again.
fn has_waited(state: &RuleState, now: Timestamp) -> bool {
    state
        .timer
        .is_some_and(|timer| (now - TIMER_DELAY..=now).contains(&timer))
}

/// Whether any value has met the condition since the rule began to apply. This reads far less than
/// [`judge`].
pub(super) async fn may_be_breached(rule: &Rule, covered_thing: &CoveredThing) -> Result<bool> {
    let fields = FieldFilter::from_iter(rule.field.clone());
    let mut scan = ReadingScan::new(
        &covered_thing.readings,
        window(rule, false, &covered_thing.readings),
        Order::Desc,
        &fields,
    );
    let mut page_size = 4;
    let mut has_field = false;
    while let Some(readings) = scan.next_readings(page_size).await? {
        for reading in readings {
            has_field |= !reading.fields.is_empty();
            match reading
                .fields
                .values()
                .find_map(|value| rule.would_change_state(false, value))
            {
                Some(true) => return Ok(true),
                Some(false) if reading.at <= covered_thing.effective_since => return Ok(false),
                _ => {}
            }
        }
        // Ask for the field's latest value, to avoid scanning a week of rows of a thing that does
        // not have the field.
        if !has_field {
            let latest = telemetry::latest(&covered_thing.readings, &fields).await?;
            if latest.fields.is_empty() && latest.warnings.is_empty() {
                return Ok(false);
            }
            has_field = true;
        }
        page_size = next_page_size(page_size);
    }
    Ok(false)
}
