//! Evaluates silence rules. A reading counts at the time of its arrival, whatever its timestamp
//! says.
//!
//! A rule fires only for a silence that still lasts, and resolves only while readings keep
//! arriving. In this module, `silence` is the rule's `silent_for`.

use jiff::{SignedDuration, Timestamp};
use series::{Range, time::just_after};
use shared::{
    access::System,
    metrics::{
        Order, ThingReadings,
        skew::{self, MAX_AHEAD},
    },
};
use store::{Attempt, Name, Result, retry_on_conflict};
use telemetry::FieldFilter;

use super::{
    samples::{Sample, walk_back},
    suppression::Suppression,
};
use crate::{
    coverage::{ApplicableRule, CoveredThing},
    evaluation::Evaluation,
    rule::Rule,
    rule_state::{ArrivalRun, RuleState},
    transition::{Transition, Verdict},
};

fn counts_as_report(rule: &Rule, sample: &Sample) -> bool {
    rule.field.is_none() || sample.value.is_some()
}

/// All times up to the latest timestamp that a fast clock can have given a reading.
fn up_to_fastest_clock(thing_readings: &ThingReadings) -> Range {
    Range::ALL.before(just_after(thing_readings.now() + MAX_AHEAD))
}

/// When the last reading arrived. To save reads, this may return an earlier arrival if that is
/// recent enough to show that the thing is not overdue.
async fn last_arrival(
    rule: &Rule,
    thing_readings: &ThingReadings,
    silence: SignedDuration,
) -> Result<Option<Timestamp>> {
    let now = thing_readings.now();
    let mut range = up_to_fastest_clock(thing_readings);
    if let Some(field) = &rule.field {
        let latest =
            telemetry::latest(thing_readings, &FieldFilter::from_iter([field.clone()])).await?;
        let recent = now - silence - silence;
        range = match latest.fields.get(field).map(|newest| newest.timestamp) {
            Some(newest) => range.since(newest.min(recent)).before(just_after(newest)),
            None if latest.warnings.is_empty() => return Ok(None),
            None => range.since(recent),
        };
    }
    let mut last = None;
    walk_back(rule.field.as_ref(), thing_readings, range, |sample| {
        let arrival = sample.arrival();
        if !counts_as_report(rule, &sample) || arrival > now {
            return true;
        }
        last = last.max(Some(arrival));
        // A row from a fast clock can sort after rows that arrived later, so keep looking if such
        // rows could change the result.
        sample.skew.is_positive() && arrival + silence <= now && now < sample.at + silence
    })
    .await?;
    Ok(last)
}

/// The transition by which the rule fires unless another reading arrives, judged by the rows alone.
/// Its time can be in the past.
pub(super) async fn next_firing(
    rule: &Rule,
    covered_thing: &CoveredThing,
    silence: SignedDuration,
) -> Result<Transition> {
    let last = last_arrival(rule, &covered_thing.readings, silence).await?;
    let start = last
        .unwrap_or(covered_thing.rule_changed_at)
        .max(covered_thing.enabled_at);
    Ok(Transition::new(
        last.unwrap_or(start),
        (start + silence).max(covered_thing.effective_since),
        None,
    ))
}

/// Stores an arrival that the rows do not show in the rule state. The row may come from another
/// tool, or from a sender whose clock was set back.
pub(super) async fn record_arrival(
    system: &System,
    domain: &Name,
    rule: &Name,
    thing: &Name,
    arrival: Timestamp,
) -> Result<()> {
    retry_on_conflict(|| async {
        let Some(evaluation) = Evaluation::read(system, domain, rule, thing).await? else {
            return Ok(Attempt::Done(()));
        };
        match arrivals_to_save(&evaluation, arrival) {
            Some(arrivals) => evaluation.save_arrivals(arrivals).await,
            None => Ok(Attempt::Done(())),
        }
    })
    .await
}

/// The stored run of arrivals with `arrival` added. `None` if no write is needed.
fn arrivals_to_save(evaluation: &Evaluation, arrival: Timestamp) -> Option<ArrivalRun> {
    let covered = evaluation.coverage().ok()?;
    let silence = covered.rule.silence_duration()?;
    if arrival < covered.thing.effective_since {
        return None;
    }
    ArrivalRun::extended(evaluation.state.arrivals, arrival, silence)
}

/// Whether the rows give an arrival time that is close enough to `arrival` for this rule.
pub(super) async fn rows_show_arrival(
    rule: &Rule,
    thing_readings: &ThingReadings,
    silence: SignedDuration,
    arrival: Timestamp,
) -> Result<bool> {
    let tolerance = (silence / 10).max(skew::TOLERANCE);
    Ok(last_arrival(rule, thing_readings, silence)
        .await?
        .is_some_and(|shown| shown + tolerance >= arrival))
}

/// Since when readings have been arriving without a gap of `silence`. The search goes back only as
/// far as `clear_for` needs. `None` if the thing is still silent.
async fn reporting_since(
    rule: &Rule,
    covered_thing: &CoveredThing,
    silence: SignedDuration,
) -> Result<Option<Timestamp>> {
    let now = covered_thing.readings.now();
    let clear_for = rule.transition_delay(true);
    let mut start = None::<Timestamp>;
    let range = up_to_fastest_clock(&covered_thing.readings)
        .since(now - clear_for - silence - skew::MAX_AGE);
    walk_back(
        rule.field.as_ref(),
        &covered_thing.readings,
        range,
        |sample| {
            // A reading that arrived before the rule applied, as in a restore, does not show that the
            // thing is reporting. It counts at its timestamp.
            let arrival = Some(sample.arrival())
                .filter(|at| *at >= covered_thing.effective_since)
                .unwrap_or_else(|| sample.time());
            let is_unbroken = start.unwrap_or(now) < arrival + silence;
            if is_unbroken && arrival <= now && counts_as_report(rule, &sample) {
                start = Some(start.map_or(arrival, |start| start.min(arrival)));
            }
            // As in `last_arrival`, a row from a fast clock does not end the search.
            let may_continue = is_unbroken || start.unwrap_or(now) < sample.at + silence;
            may_continue && start.is_none_or(|start| now < start + clear_for)
        },
    )
    .await?;
    Ok(start)
}

/// Decides whether a silence rule fires or resolves now.
pub(super) async fn judge(
    covered: &ApplicableRule<'_>,
    state: &RuleState,
    silence: SignedDuration,
) -> Result<Verdict> {
    if state.is_firing() {
        judge_resolving(covered, state, silence).await
    } else {
        judge_firing(covered, state, silence).await
    }
}

/// Decides whether the thing has been silent for long enough to fire.
async fn judge_firing(
    covered: &ApplicableRule<'_>,
    state: &RuleState,
    silence: SignedDuration,
) -> Result<Verdict> {
    let now = covered.thing.readings.now();
    let mut transition = next_firing(covered.rule, &covered.thing, silence).await?;
    if let Some(run) = state.arrivals.filter(|run| run.last > transition.since) {
        let due = run.overdue_at(silence).max(transition.at);
        transition = Transition::new(run.last, due, None);
    }
    if transition.at <= now {
        let windows = Suppression::by_windows(covered.rule, &covered.thing.zone);
        let at = windows.first_allowed(transition.at);
        return Ok(if at <= now {
            Verdict::Transition(Transition::new(transition.since, at, None))
        } else {
            Verdict::Unchanged(Some(at))
        });
    }
    // The rule's periodic job skips things that are firing or not covered, so it may not check this
    // thing until a whole `silence` after that ended. An earlier deadline needs a timer.
    let checked_since = state
        .from
        .unwrap_or_default()
        .max(covered.thing.effective_since);
    let needs_timer = transition.at < checked_since + silence;
    Ok(Verdict::Unchanged(needs_timer.then_some(transition.at)))
}

/// Decides whether the thing has been reporting again for long enough to resolve.
async fn judge_resolving(
    covered: &ApplicableRule<'_>,
    state: &RuleState,
    silence: SignedDuration,
) -> Result<Verdict> {
    let readings = &covered.thing.readings;
    let now = readings.now();
    let clear_for = covered.rule.transition_delay(true);
    let since_by_state = state
        .arrivals
        .filter(|run| now < run.overdue_at(silence))
        .map(|run| run.first);
    let since_by_rows = reporting_since(covered.rule, &covered.thing, silence).await?;
    Ok(
        match since_by_rows.into_iter().chain(since_by_state).min() {
            Some(since) if since + clear_for <= now => {
                Verdict::Transition(Transition::new(since, now, None))
            }
            Some(since) => Verdict::Unchanged(Some(since + clear_for)),
            None => {
                // A row with a future timestamp counts as an arrival once its time has come.
                let future = Range::ALL.since(just_after(now));
                let next = readings.first_row(future, Order::Asc).await?;
                Verdict::Unchanged(next.map(|reading| reading.at))
            }
        },
    )
}
