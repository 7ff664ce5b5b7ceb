//! Rules on the absence of readings. A reading counts when it arrived, whatever the sender's clock said.
//!
//! Only a silence that still lasts fires, and only readings that still come resolve.

use jiff::{SignedDuration, Timestamp};
use series::{Range, time::just_after};
use shared::{
    access::System,
    metrics::{
        Order, ThingReadings,
        skew::{self, MAX_AHEAD},
    },
};
use store::{Backoff, Name, Result};
use telemetry::FieldFilter;

use super::{
    Verdict,
    samples::{Sample, walk_back},
};
use crate::{ApplicableRule, ArrivalRun, CoveredThing, Evaluation, Rule, RuleState, Transition};

fn is_heard(rule: &Rule, sample: &Sample) -> bool {
    rule.field.is_none() || sample.value.is_some()
}

/// Up to the latest time that a fast clock can have given a reading.
fn up_to_now(thing_readings: &ThingReadings) -> Range {
    Range::ALL.before(just_after(thing_readings.now() + MAX_AHEAD))
}

/// When the newest reading arrived. While the thing is not overdue, the answer can be an earlier arrival.
pub(super) async fn last_heard(
    rule: &Rule,
    thing_readings: &ThingReadings,
    silence: SignedDuration,
) -> Result<Option<Timestamp>> {
    let now = thing_readings.now();
    let mut range = up_to_now(thing_readings);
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
    walk_back(rule, thing_readings, range, |sample| {
        let arrival = sample.at - sample.skew;
        if !is_heard(rule, &sample) || arrival > now {
            return true;
        }
        last = last.max(Some(arrival));
        // A row from a fast clock can lie after rows that arrived later.
        sample.skew.is_positive() && arrival + silence <= now && now < sample.at + silence
    })
    .await?;
    Ok(last)
}

/// The silence that a thing is in by its rows, and when it becomes too long.
pub(super) async fn deadline(
    rule: &Rule,
    covered_thing: &CoveredThing,
    silence: SignedDuration,
) -> Result<Transition> {
    let last = last_heard(rule, &covered_thing.readings, silence).await?;
    let start = last
        .unwrap_or(covered_thing.rule_changed_at)
        .max(covered_thing.enabled_at);
    Ok(Transition::new(
        last.unwrap_or(start),
        (start + silence).max(covered_thing.effective_since),
        None,
    ))
}

/// Notes an arrival that the rows do not show: one of another tool's row, or from a clock that was set back.
pub(super) async fn note_arrival(
    system: &System,
    domain: &Name,
    rule: &Name,
    thing: &Name,
    arrival: Timestamp,
) -> Result<()> {
    let mut backoff = Backoff::default();
    while let Some(evaluation) = Evaluation::read(system, domain, rule, thing).await? {
        let Ok(ApplicableRule {
            rule,
            thing: covered_thing,
        }) = evaluation.coverage()
        else {
            break;
        };
        let Some(silence) = rule
            .silence_duration()
            .filter(|_| arrival >= covered_thing.effective_since)
        else {
            break;
        };
        let Some(arrivals) = ArrivalRun::extended(evaluation.state.arrivals, arrival, silence)
        else {
            break;
        };
        if evaluation.save_arrivals(arrivals).await? {
            break;
        }
        backoff.wait().await?;
    }
    Ok(())
}

/// Whether the rows give an arrival time that is close enough to `arrival` for this rule.
pub(super) async fn rows_show(
    rule: &Rule,
    thing_readings: &ThingReadings,
    silence: SignedDuration,
    arrival: Timestamp,
) -> Result<bool> {
    let tolerance = (silence / 10).max(skew::TOLERANCE);
    Ok(last_heard(rule, thing_readings, silence)
        .await?
        .is_some_and(|heard| heard + tolerance >= arrival))
}

/// Since when readings have come without a gap of `silence`, looking back no further than `clear_for` needs.
async fn reporting_since(
    rule: &Rule,
    covered_thing: &CoveredThing,
    silence: SignedDuration,
) -> Result<Option<Timestamp>> {
    let now = covered_thing.readings.now();
    let delay = rule.transition_delay(true);
    let mut start = None::<Timestamp>;
    let range = up_to_now(&covered_thing.readings).since(now - delay - silence - skew::MAX_AGE);
    walk_back(rule, &covered_thing.readings, range, |sample| {
        // Old readings that arrived before the rule applied, as a restore's do, are no sign of life.
        let arrival = Some(sample.at - sample.skew)
            .filter(|at| *at >= covered_thing.effective_since)
            .unwrap_or_else(|| sample.time());
        let is_unbroken = start.unwrap_or(now) < arrival + silence;
        if is_unbroken && arrival <= now && is_heard(rule, &sample) {
            start = Some(start.map_or(arrival, |start| start.min(arrival)));
        }
        // As in `last_heard`, a row from a fast clock does not end the search.
        let may_continue = is_unbroken || start.unwrap_or(now) < sample.at + silence;
        may_continue && start.is_none_or(|start| now < start + delay)
    })
    .await?;
    Ok(start)
}

pub(super) async fn judge(
    ApplicableRule {
        rule,
        thing: covered_thing,
    }: &ApplicableRule<'_>,
    watch: &RuleState,
    silence: SignedDuration,
) -> Result<Verdict> {
    let now = covered_thing.readings.now();
    if !watch.is_firing() {
        let mut turn = deadline(rule, covered_thing, silence).await?;
        if let Some(noted) = watch.arrivals.filter(|noted| noted.last > turn.since) {
            turn = Transition::new(noted.last, noted.overdue_at(silence).max(turn.at), None);
        }
        // The rule's own job passes over a thing that is firing or not covered, and may not be back before this.
        let unwatched = watch
            .from
            .unwrap_or_default()
            .max(covered_thing.effective_since)
            + silence;
        return Ok(if turn.at <= now {
            Verdict::Transition(turn)
        } else {
            Verdict::Unchanged(Some(turn.at).filter(|due| *due < unwatched))
        });
    }
    let delay = rule.transition_delay(true);
    let noted = watch
        .arrivals
        .filter(|noted| now < noted.overdue_at(silence))
        .map(|noted| noted.first);
    Ok(
        match reporting_since(rule, covered_thing, silence)
            .await?
            .into_iter()
            .chain(noted)
            .min()
        {
            Some(since) if since + delay <= now => {
                Verdict::Transition(Transition::new(since, now, None))
            }
            Some(since) => Verdict::Unchanged(Some(since + delay)),
            None => {
                let next = covered_thing
                    .readings
                    .first_row(Range::ALL.since(just_after(now)), Order::Asc)
                    .await?;
                Verdict::Unchanged(next.map(|reading| reading.at))
            }
        },
    )
}
