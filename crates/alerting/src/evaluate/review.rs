//! The jobs that apply rules where no reading calls for it: after a change, and to find silence.

use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use shared::{access::System, jobs::JobOutcome};
use store::{Name, Result};

use super::{evaluate_rule, silence, threshold};
use crate::{
    CoveredThing, Rule, RuleCoverage,
    coverage::{queue_rule_jobs, rule_coverage},
    rule_state::rule_names,
};

/// By then no worker that saw things as they were before a change is still running. So each change gets a second look.
const QUIET: SignedDuration = SignedDuration::from_secs(70);
/// Between two passes over a rule's things.
const REST: SignedDuration = SignedDuration::from_secs(1);
const AT_ONCE: usize = 16;

/// A job's cursor. A change to the rule queues the job anew, without one.
#[derive(Default, Serialize, Deserialize)]
struct Pass {
    /// When the second look is due. `None` once it has been taken.
    quiet: Option<Timestamp>,
    /// `None` between passes.
    started: Option<Timestamp>,
    /// Whether it is through the watches, which only the two looks after a change go through.
    is_tidy: bool,
    after: Option<String>,
    /// When the first thing could be overdue.
    next: Option<Timestamp>,
}

pub async fn rule(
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
        quiet: Some(now() + QUIET),
        ..Pass::default()
    });
    let started = *pass.started.get_or_insert_with(now);
    let Some(coverage) = rule_coverage(system, domain, name).await? else {
        return Ok(JobOutcome::Done);
    };
    while !pass.page(system, domain, name, &coverage).await? {
        *cursor = serde_json::to_string(&pass).ok();
        if now() >= until {
            return Ok(JobOutcome::RunAgainAt(now()));
        }
    }
    let quiet = pass.quiet.filter(|quiet| started < *quiet);
    // A thing that is created or reports from now on cannot be overdue before the first of these.
    let overdue = coverage
        .rule()
        .and_then(Rule::silence_duration)
        .map(|silence| pass.next.unwrap_or(Timestamp::MAX).min(started + silence));
    let Some(due) = quiet.into_iter().chain(overdue).min() else {
        return Ok(JobOutcome::Done);
    };
    *cursor = serde_json::to_string(&Pass {
        quiet,
        is_tidy: quiet.is_none(),
        ..Pass::default()
    })
    .ok();
    Ok(JobOutcome::RunAgainAt(due.max(now() + REST)))
}

impl Pass {
    /// Returns whether that was the last.
    async fn page(
        &mut self,
        system: &System,
        domain: &Name,
        name: &Name,
        coverage: &RuleCoverage,
    ) -> Result<bool> {
        if !self.is_tidy {
            let (watched, next) = coverage.rule_states(self.after.as_deref()).await?;
            let open = watched
                .iter()
                .filter(|(_, watch)| watch.is_firing() || coverage.rule().is_none());
            each(
                open.map(|(thing, _)| Box::pin(evaluate_rule(system, domain, name, thing, &[])))
                    .collect(),
            )
            .await?;
            (self.is_tidy, self.after) = (next.is_none(), next);
            return Ok(false);
        }
        let Some(rule) = coverage.rule() else {
            return Ok(true);
        };
        let (calm, next) = coverage.things_not_firing(self.after.as_deref()).await?;
        let dues = each(
            calm.iter()
                .map(|covered_thing| Box::pin(look(system, rule, covered_thing)))
                .collect(),
        )
        .await?;
        (self.next, self.after) = (dues.into_iter().flatten().chain(self.next).min(), next);
        Ok(self.after.is_none())
    }
}

async fn each<T>(work: Vec<impl Future<Output = Result<T>>>) -> Result<Vec<T>> {
    stream::iter(work)
        .buffer_unordered(AT_ONCE)
        .try_collect()
        .await
}

/// Returns when the thing would be overdue.
async fn look(
    system: &System,
    rule: &Rule,
    covered_thing: &CoveredThing,
) -> Result<Option<Timestamp>> {
    let is_suspect = match rule.silence_duration() {
        Some(silence) => match silence::deadline(rule, covered_thing, silence).await?.at {
            due if due > covered_thing.readings.now() => return Ok(Some(due)),
            _ => true,
        },
        None => threshold::is_suspect(rule, covered_thing).await?,
    };
    let thing = covered_thing.readings.thing();
    if is_suspect {
        evaluate_rule(system, &thing.domain, &rule.name, &thing.thing, &[]).await?;
    }
    Ok(None)
}

/// Applies every rule to one thing, which may be deleted.
pub async fn review_thing(system: &System, domain: &Name, thing: &Name) -> Result<()> {
    let rules = rule_names(system, domain).await?;
    each(
        rules
            .iter()
            .map(|rule| Box::pin(evaluate_rule(system, domain, rule, thing, &[])))
            .collect(),
    )
    .await
    .map(drop)
}

pub async fn review(
    system: &System,
    domain: &Name,
    thing: Option<&Name>,
    cursor: &mut Option<String>,
) -> Result<JobOutcome> {
    let Some(thing) = thing else {
        return queue_rule_jobs(system, domain)
            .await
            .map(|()| JobOutcome::Done);
    };
    review_thing(system, domain, thing).await?;
    Ok(if cursor.replace("again".into()).is_none() {
        JobOutcome::RunAgainAt(system.store().now() + QUIET)
    } else {
        JobOutcome::Done
    })
}
