//! Rules on a field's value: when they fire and resolve. Breaches that are long over are left to [`super::late`].

use jiff::{SignedDuration, Timestamp};
use series::{Range, time::just_after};
use shared::metrics::{
    Order, ThingReadings,
    skew::{MAX_AGE, MAX_AHEAD},
};
use store::Result;
use telemetry::{FieldFilter, ReadingScan};

use super::{
    LATE_AFTER, PAGE, StreamRow, Verdict,
    delayed::DelayedRow,
    replay::{Replay, StartFinder, turns},
    samples::{Sample, walk_back},
};
use crate::{ApplicableRule, CoveredThing, Evaluation, Rule, RuleState, Transition};

/// How long an alert on old readings waits for the rest of their upload, which may show that the breach is over.
const UPLOAD_WAIT: SignedDuration = SignedDuration::from_secs(3);
/// The same, while a large upload is seen to be under way. No request takes longer.
const LARGE_UPLOAD_WAIT: SignedDuration = SignedDuration::from_secs(30);
/// On AWS a timer can run this long after it was due.
const TIMER_DELAY: SignedDuration = SignedDuration::from_mins(2);

/// The readings that can bring about a transition.
fn window(rule: &Rule, is_firing: bool, thing_readings: &ThingReadings) -> Range {
    let now = thing_readings.now();
    let range = Range {
        from: now - MAX_AGE - rule.transition_delay(is_firing),
        to: just_after(now + MAX_AHEAD),
    };
    range.intersection(thing_readings.retained_range())
}

/// The values of `range`, from the newest back to the first for which `is_start` holds.
pub(super) async fn values_back_to(
    rule: &Rule,
    thing_readings: &ThingReadings,
    range: Range,
    mut is_start: impl FnMut(&Sample) -> bool,
) -> Result<Vec<Sample>> {
    let mut samples = Vec::new();
    let mut start = Timestamp::MIN;
    walk_back(rule, thing_readings, range, |sample| {
        if turns(rule, false, &sample).is_none() {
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
    // Correcting a fast clock can put a value before the start, where the values around it were not read.
    samples.retain(|sample| sample.time() >= start);
    Ok(samples)
}

/// A breach that ended before this time raises no alert.
fn floor(covered_thing: &CoveredThing, watch: &RuleState, news: &[StreamRow]) -> Timestamp {
    if watch.effective_since == Some(covered_thing.effective_since) {
        return Timestamp::MIN;
    }
    // A thing's first upload can be older than the thing.
    let written_since = news
        .iter()
        .filter(|row| row.written_before > covered_thing.effective_since)
        .map(StreamRow::time);
    written_since
        .fold(covered_thing.effective_since, Timestamp::min)
        .max(covered_thing.covered_since)
        .min(covered_thing.readings.now())
}

/// What one worker keeps during a run of transitions of one rule and thing.
#[derive(Default)]
pub(super) struct Run {
    backlog: Option<Backlog>,
    /// The times of the transitions between which it did not read the rows again, and so would miss a new one.
    pub unread_between: Vec<Timestamp>,
}

/// The values that led to a transition, kept for the next. Reading them again for each transition would take time with
/// the square of a batch whose readings keep crossing the limit.
struct Backlog {
    samples: Vec<Sample>,
    rule: Rule,
    floor: Timestamp,
    /// The transition's time and the state after it.
    from: Timestamp,
    is_firing: bool,
}

impl Backlog {
    fn after(
        verdict: &Verdict,
        replay: Replay<'_>,
        covered: &ApplicableRule<'_>,
        watch: &RuleState,
    ) -> Option<Self> {
        let Verdict::Transition(turn) = verdict else {
            return None;
        };
        Some(Self {
            samples: replay.into_samples(),
            rule: covered.rule.clone(),
            floor: covered.thing.effective_since,
            from: turn.reading_time,
            is_firing: !watch.is_firing(),
        })
    }

    /// Whether its transition was made, and nothing else has changed since.
    fn leads_to(&self, covered: &ApplicableRule<'_>, watch: &RuleState) -> bool {
        watch.from == Some(self.from)
            && watch.is_firing() == self.is_firing
            && watch.effective_since == Some(self.floor)
            && covered.thing.effective_since == self.floor
            && *covered.rule == self.rule
    }
}

/// Replays the values since the last transition, up to the next. `run` carries them from one call to the next.
pub(super) async fn judge(
    covered: &ApplicableRule<'_>,
    evaluation: &Evaluation,
    news: &[StreamRow],
    run: &mut Run,
) -> Result<Verdict> {
    let ApplicableRule {
        rule,
        thing: covered_thing,
    } = covered;
    let watch = &evaluation.state;
    let is_firing = watch.is_firing();
    let now = covered_thing.readings.now();
    if let Some(kept) = run
        .backlog
        .take()
        .filter(|kept| kept.leads_to(covered, watch))
    {
        let mut replay = Replay::resume(rule, kept.samples, kept.from, now);
        let verdict = next_verdict(&mut replay, evaluation, Timestamp::MIN, None, now);
        if !replay.is_at_end() {
            run.backlog = Backlog::after(&verdict, replay, covered, watch);
            run.unread_between
                .extend(run.backlog.iter().flat_map(|next| [kept.from, next.from]));
            return Ok(verdict);
        }
    }
    let floor = if is_firing {
        Timestamp::MIN
    } else {
        floor(covered_thing, watch, news)
    };
    let late_before = now - LATE_AFTER;
    let horizon = if is_firing {
        news.iter()
            .map(StreamRow::time)
            .fold(late_before, Timestamp::min)
    } else {
        late_before
    };

    // An alert that a change ended, and not a reading, left a time of the server's clock in the watch.
    let is_server_time = !is_firing && watch.effective_since.is_none();
    let last_transition = watch.from.unwrap_or_default();
    let mut from = None;
    let mut finder = StartFinder::new(rule, horizon);
    let mut samples = values_back_to(
        rule,
        &covered_thing.readings,
        window(rule, is_firing, &covered_thing.readings),
        |sample| {
            let from = *from.get_or_insert(if is_server_time {
                last_transition - sample.lag()
            } else {
                last_transition
            });
            let is_good_at_floor = sample.at <= floor && turns(rule, false, sample) == Some(false);
            finder.is_start(is_firing, sample) || is_good_at_floor || sample.at <= from
        },
    )
    .await?;
    if !is_firing
        && samples
            .first()
            .is_some_and(|newest| newest.at < covered_thing.effective_since - MAX_AGE)
    {
        return Ok(Verdict::Unchanged(None));
    }

    let mut wait = None;
    if let Some(newest) = samples.first_mut().filter(|_| !news.is_empty()) {
        let delayed = DelayedRow::find(news, rule, now);
        delayed
            .iter()
            .for_each(|delayed| delayed.apply_to(newest, now));
        wait = upload_wait(delayed, newest).filter(|_| !has_waited(watch, now));
    }

    let mut replay = Replay::new(rule, samples, from.unwrap_or(last_transition), now);
    let verdict = next_verdict(&mut replay, evaluation, floor, wait, now);
    run.backlog = Backlog::after(&verdict, replay, covered, watch);
    Ok(verdict)
}

/// `wait` puts off an alert for a breach that lasts up to the newest value.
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
        let turn = match replay.next_transition(is_firing, floor) {
            Verdict::Transition(turn) => turn,
            stay => return stay,
        };
        let by_server_clock = (turn.at + lag).min(now);
        if is_firing {
            let at = if evaluation.fired_at().is_some_and(|fired| turn.at < fired) {
                by_server_clock
            } else {
                turn.at
            };
            return Verdict::Transition(Transition { at, ..turn });
        }
        let at = match (replay.end_of_breach(), wait) {
            (Some(end), _) if end <= late_before => continue,
            (None, Some(wait)) => return Verdict::Unchanged(Some(now + wait)),
            (None, None) if lag > LATE_AFTER => by_server_clock,
            _ => turn.at,
        };
        return Verdict::Transition(Transition {
            at: at.max(floor),
            ..turn
        });
    }
}

/// How long a breach that lasts up to the newest value waits for further readings. `None` if that value is recent.
fn upload_wait(delayed: Option<DelayedRow>, newest: &Sample) -> Option<SignedDuration> {
    match delayed.filter(|delayed| delayed.is_late(newest)) {
        Some(delayed) if delayed.is_part_of_upload => Some(LARGE_UPLOAD_WAIT),
        Some(_) => Some(UPLOAD_WAIT),
        None => (newest.lag() > LATE_AFTER).then_some(UPLOAD_WAIT),
    }
}

/// Whether the timer has just run out. Readings that keep coming must not put it off again.
fn has_waited(watch: &RuleState, now: Timestamp) -> bool {
    watch
        .timer
        .is_some_and(|timer| (now - TIMER_DELAY..=now).contains(&timer))
}

/// Whether a value was wrong at any time since the rule began to apply. It reads far less than [`judge`].
pub(super) async fn is_suspect(rule: &Rule, covered_thing: &CoveredThing) -> Result<bool> {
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
        // The checkpoint saves reading a week of a thing that has no such field.
        if !has_field {
            let latest = telemetry::latest(&covered_thing.readings, &fields).await?;
            if latest.fields.is_empty() && latest.warnings.is_empty() {
                return Ok(false);
            }
            has_field = true;
        }
        page_size = (page_size * 8).min(PAGE);
    }
    Ok(false)
}
