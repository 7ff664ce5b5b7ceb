//! The jobs that evaluate rules without a new reading: after a change, and periodically to detect
//! silence.

use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use shared::{access::System, jobs::JobOutcome};
use store::{Name, Result};

use super::{silence, steps::evaluate_rule, threshold};
use crate::{
    coverage::{CoveredThing, RuleCoverage},
    rule::Rule,
    stored_rule::rule_names,
    tasks::{ApplyRule, queue_urgent},
};

/// Every change is checked a second time after this delay. By then, no worker that read the state
/// from before the change is still running.
const RECHECK_DELAY: SignedDuration = SignedDuration::from_secs(70);
const MIN_PAUSE_BETWEEN_PASSES: SignedDuration = SignedDuration::from_secs(1);
const MAX_CONCURRENT_EVALUATIONS: usize = 16;

/// The progress of one pass over a rule's things, which is stored as the job's cursor. A change to
/// the rule queues the job again without a cursor.
#[derive(Default, Serialize, Deserialize)]
struct Pass {
    /// When the second pass after a change is due. `None` once that pass has run.
    #[serde(rename = "quiet")]
    recheck_at: Option<Timestamp>,
    /// When this pass started. `None` between passes.
    started: Option<Timestamp>,
    /// Whether the rule's stored states need no more checking. Only the passes that follow a change
    /// check them.
    #[serde(rename = "is_tidy")]
    are_states_checked: bool,
    /// The thing after which the next page starts.
    after: Option<String>,
    /// For a silence rule: the earliest time at which a thing seen so far becomes overdue.
    #[serde(rename = "next")]
    first_overdue_at: Option<Timestamp>,
}

#[derive(PartialEq)]
enum Progress {
    MorePages,
    Finished,
}

/// Runs an [`ApplyRule`] job: evaluates a rule for all its things. If the deadline `until` comes
/// first, the job continues later from `cursor`.
pub async fn apply_rule(
    system: &System,
    domain: &Name,
    name: &Name,
    cursor: &mut Option<String>,
    until: Timestamp,
) -> Result<JobOutcome> {
    let now = || system.store().now();
    let saved = cursor
        .as_deref()
        .and_then(|cursor| serde_json::from_str(cursor).ok());
    let mut pass = saved.unwrap_or(Pass {
        recheck_at: Some(now() + RECHECK_DELAY),
        ..Pass::default()
    });
    let started = *pass.started.get_or_insert_with(now);
    let Some(coverage) = RuleCoverage::read(system, domain, name).await? else {
        return Ok(JobOutcome::Done);
    };
    while pass.check_page(system, domain, name, &coverage).await? == Progress::MorePages {
        *cursor = serde_json::to_string(&pass).ok();
        if now() >= until {
            return Ok(JobOutcome::RunAgainAt(now()));
        }
    }

    let recheck_at = pass.recheck_at.filter(|recheck_at| started < *recheck_at);
    // A thing that was created or has reported during this pass cannot be overdue before
    // `started + silence`.
    let first_overdue_at = pass.first_overdue_at.unwrap_or(Timestamp::MAX);
    let overdue_at = coverage
        .rule()
        .and_then(Rule::silence_duration)
        .map(|silence| first_overdue_at.min(started + silence));
    let Some(due) = recheck_at.into_iter().chain(overdue_at).min() else {
        return Ok(JobOutcome::Done);
    };
    let next_pass = Pass {
        recheck_at,
        are_states_checked: recheck_at.is_none(),
        ..Pass::default()
    };
    *cursor = serde_json::to_string(&next_pass).ok();
    Ok(JobOutcome::RunAgainAt(
        due.max(now() + MIN_PAUSE_BETWEEN_PASSES),
    ))
}

impl Pass {
    /// Checks the next page. A pass goes through the stored states first, and then through the
    /// things that are not firing.
    async fn check_page(
        &mut self,
        system: &System,
        domain: &Name,
        name: &Name,
        coverage: &RuleCoverage,
    ) -> Result<Progress> {
        if self.are_states_checked {
            return self.check_things(system, coverage).await;
        }
        self.check_states(system, domain, name, coverage).await?;
        Ok(Progress::MorePages)
    }

    /// Evaluates the firing things in a page of states, since a change may close their alerts. If
    /// the rule is deleted or suspended, all things in the page are evaluated.
    async fn check_states(
        &mut self,
        system: &System,
        domain: &Name,
        name: &Name,
        coverage: &RuleCoverage,
    ) -> Result<()> {
        let page = coverage.rule_states(self.after.as_deref()).await?;
        let evaluations = page
            .states
            .iter()
            .filter(|(_, state)| state.is_firing() || coverage.rule().is_none())
            .map(|(thing, _)| Box::pin(evaluate_rule(system, domain, name, thing, &[])))
            .collect();
        run_concurrently(evaluations).await?;
        self.are_states_checked = page.next.is_none();
        self.after = page.next;
        Ok(())
    }

    /// Checks a page of the things that the rule covers and is not firing for.
    async fn check_things(&mut self, system: &System, coverage: &RuleCoverage) -> Result<Progress> {
        let Some(rule) = coverage.rule() else {
            return Ok(Progress::Finished);
        };
        let (things, next) = coverage.things_not_firing(self.after.as_deref()).await?;
        let checks = things
            .iter()
            .map(|covered_thing| Box::pin(check_thing(system, rule, covered_thing)))
            .collect();
        let overdue_times = run_concurrently(checks).await?;
        self.first_overdue_at = overdue_times
            .into_iter()
            .flatten()
            .chain(self.first_overdue_at)
            .min();
        self.after = next;
        Ok(match self.after {
            Some(_) => Progress::MorePages,
            None => Progress::Finished,
        })
    }
}

async fn run_concurrently<T>(futures: Vec<impl Future<Output = Result<T>>>) -> Result<Vec<T>> {
    stream::iter(futures)
        .buffer_unordered(MAX_CONCURRENT_EVALUATIONS)
        .try_collect()
        .await
}

/// Evaluates the rule for the thing if a cheaper check shows that it may fire. For a silence rule
/// whose thing is not overdue yet, returns when the thing will be.
async fn check_thing(
    system: &System,
    rule: &Rule,
    covered_thing: &CoveredThing,
) -> Result<Option<Timestamp>> {
    if let Some(silence) = rule.silence_duration() {
        let overdue_at = silence::next_firing(rule, covered_thing, silence).await?.at;
        if overdue_at > covered_thing.readings.now() {
            return Ok(Some(overdue_at));
        }
    } else if !threshold::may_be_breached(rule, covered_thing).await? {
        return Ok(None);
    }
    let thing = covered_thing.readings.thing();
    evaluate_rule(system, &thing.domain, &rule.name, &thing.thing, &[]).await?;
    Ok(None)
}

/// Evaluates every rule of the domain for one thing, which may have been deleted.
pub async fn review_thing(system: &System, domain: &Name, thing: &Name) -> Result<()> {
    let rules = rule_names(system, domain).await?;
    let evaluations = rules
        .iter()
        .map(|rule| Box::pin(evaluate_rule(system, domain, rule, thing, &[])))
        .collect();
    run_concurrently(evaluations).await?;
    Ok(())
}

/// Runs the job that follows a change to a thing or, if `thing` is `None`, to a whole domain. A
/// thing is evaluated now and once more after a delay. For a domain, each rule's own job is queued.
pub async fn review(
    system: &System,
    domain: &Name,
    thing: Option<&Name>,
    cursor: &mut Option<String>,
) -> Result<JobOutcome> {
    let Some(thing) = thing else {
        queue_rule_jobs(system, domain).await?;
        return Ok(JobOutcome::Done);
    };
    review_thing(system, domain, thing).await?;
    let is_first_run = cursor.is_none();
    *cursor = Some("again".into());
    Ok(if is_first_run {
        JobOutcome::RunAgainAt(system.store().now() + RECHECK_DELAY)
    } else {
        JobOutcome::Done
    })
}

async fn queue_rule_jobs(system: &System, domain: &Name) -> Result<()> {
    let rules = rule_names(system, domain).await?;
    let tasks = Vec::from_iter(rules.into_iter().map(|rule| ApplyRule {
        domain: domain.clone(),
        rule,
    }));
    queue_urgent(system, &tasks).await
}
