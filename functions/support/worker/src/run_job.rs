//! One job's turn: lease it, run it, and finish it or give it back.

use alerting::{evaluate, notify::Notifier};
use jiff::{SignedDuration, Timestamp};
use shared::{
    access::System,
    jobs::{Job, JobOutcome, TIME_SLICE},
};
use store::Result;

use crate::{lease, purge, task::AnyTask, upkeep};

/// Returns whether the job ran.
pub(crate) async fn run_job(system: &System, notifier: &Notifier, name: &str) -> Result<bool> {
    let store = system.store();
    if store.is_budget_spent() {
        return Ok(false);
    }
    let Some(mut job) = lease::lease(system, name).await? else {
        return Ok(false);
    };
    let delivery = if let AnyTask::Deliver(delivery) = &job.task {
        Some(delivery.clone())
    } else {
        None
    };
    match run(system, notifier, &mut job, store.now() + TIME_SLICE).await {
        Ok(JobOutcome::Done) => {
            lease::finish(job, system).await?;
            for follower in delivery
                .map(|delivery| delivery.dependent_jobs())
                .unwrap_or_default()
            {
                lease::run_now(system, &follower).await?;
            }
        }
        Ok(JobOutcome::Parked(due)) => {
            job.parked = true;
            lease::release(job, system, due).await?;
            // The one before it may have ended meanwhile, and found it not yet parked.
            if let Some(delivery) = delivery
                && !delivery.must_wait_for_earlier(system).await?
            {
                lease::run_now(system, name).await?;
            }
        }
        Ok(JobOutcome::RunAgainAt(due)) => {
            job.failures = 0;
            lease::release(job, system, due).await?;
        }
        Err(error) => {
            // 10 seconds, doubling up to about an hour and a half.
            let due = store.now() + SignedDuration::from_secs(10 << job.failures.min(9));
            job.failures += 1;
            // If this fails too, the end of the lease brings the job back.
            lease::release(job, system, due).await.ok();
            return Err(error);
        }
    }
    Ok(true)
}

async fn run(
    system: &System,
    notifier: &Notifier,
    job: &mut Job<AnyTask>,
    until: Timestamp,
) -> Result<JobOutcome> {
    let cursor = &mut job.cursor;
    match &job.task {
        AnyTask::PurgeUser(task) => purge::user(system, &task.username, &task.id, until).await,
        AnyTask::PurgeDomain(task) => {
            purge::domain(system, &task.domain, &task.id, cursor, until).await
        }
        AnyTask::PurgeThing(task) => {
            purge::thing(system, &task.domain, &task.thing, &task.id, until).await
        }
        AnyTask::FindRows(task) => {
            upkeep::find_rows(system, &task.domain, &task.thing, cursor, until).await
        }
        AnyTask::RestampDomain(task) => upkeep::restamp_domain(system, &task.domain, cursor).await,
        AnyTask::RestampThing(task) => {
            upkeep::restamp_thing(system, &task.domain, &task.thing, cursor, until).await
        }
        AnyTask::FillTimeIndex(task) => {
            upkeep::fill_time_index(system, &task.domain, cursor, until).await
        }
        AnyTask::Pack(task) => {
            upkeep::pack(system, &task.domain, &task.thing, task.days, until).await
        }
        AnyTask::Checkpoint(task) => {
            upkeep::checkpoint(system, &task.domain, &task.thing, until).await
        }
        AnyTask::Review(task) => {
            evaluate::review(system, &task.domain, task.thing.as_ref(), cursor).await
        }
        AnyTask::Rule(task) => {
            evaluate::rule(system, &task.domain, &task.rule, cursor, until).await
        }
        AnyTask::Watch(task) => {
            evaluate::evaluate_rule(system, &task.domain, &task.rule, &task.thing, &[])
                .await
                .map(|()| JobOutcome::Done)
        }
        AnyTask::Deliver(delivery) => alerting::deliver(system, notifier, delivery, cursor).await,
    }
}
