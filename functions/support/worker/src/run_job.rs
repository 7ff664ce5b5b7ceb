//! Runs one job for one time slice: leases the job, runs its task, and then deletes or reschedules
//! the job.

use alerting::{Delivery, DeliveryOutcome, evaluate, notify::Notifier};
use jiff::{SignedDuration, Timestamp};
use shared::{
    access::System,
    jobs::{Job, JobOutcome, TIME_SLICE},
};
use store::{Result, Write};

use crate::{lease, purge, task::AnyTask, upkeep};

/// Whether [`run_job`] ran the job.
pub(crate) enum RunStatus {
    /// The job ran. It may have more to do in a later run.
    Ran,
    /// The time budget is spent, or the job could not be leased.
    Skipped,
}

/// How one run of a task has ended.
enum RunResult {
    Outcome(JobOutcome),
    /// The job is done, and this write must be applied once, however often the job has run.
    DoneWith(Write),
}

pub(crate) async fn run_job(system: &System, notifier: &Notifier, name: &str) -> Result<RunStatus> {
    let store = system.store();
    if store.is_budget_spent() {
        return Ok(RunStatus::Skipped);
    }
    let Some(mut job) = lease::lease(system, name).await? else {
        return Ok(RunStatus::Skipped);
    };
    let delivery = match &job.task {
        AnyTask::Deliver(delivery) => Some(delivery.clone()),
        _ => None,
    };
    match run_task(system, notifier, &mut job, store.now() + TIME_SLICE).await {
        Ok(RunResult::Outcome(JobOutcome::Done)) => {
            lease::finish(job, system).await?;
            wake_dependents(system, delivery).await?;
        }
        Ok(RunResult::DoneWith(write)) => {
            lease::finish_with(job, system, write).await?;
            wake_dependents(system, delivery).await?;
        }
        Ok(RunResult::Outcome(JobOutcome::Parked(due))) => {
            job.parked = true;
            lease::release(job, system, due).await?;
            // If the earlier delivery ended before this job was parked, nothing else will wake this
            // job.
            if let Some(delivery) = delivery
                && !delivery.must_wait_for_earlier(system).await?
            {
                lease::run_now(system, name).await?;
            }
        }
        Ok(RunResult::Outcome(JobOutcome::RunAgainAt(due))) => {
            job.failures = 0;
            lease::release(job, system, due).await?;
        }
        Err(error) => {
            let due = store.now() + retry_delay(job.failures);
            job.failures += 1;
            // If the release fails too, the job becomes due when its lease expires.
            lease::release(job, system, due).await.ok();
            return Err(error);
        }
    }
    Ok(RunStatus::Ran)
}

/// Runs the deliveries that waited for this one.
async fn wake_dependents(system: &System, delivery: Option<Box<Delivery>>) -> Result<()> {
    for dependent in delivery
        .map(|delivery| delivery.dependent_jobs())
        .unwrap_or_default()
    {
        lease::run_now(system, &dependent).await?;
    }
    Ok(())
}

/// Retries back off from 10 seconds to about an hour and a half.
fn retry_delay(earlier_failures: u32) -> SignedDuration {
    SignedDuration::from_secs(10 << earlier_failures.min(9))
}

async fn run_task(
    system: &System,
    notifier: &Notifier,
    job: &mut Job<AnyTask>,
    until: Timestamp,
) -> Result<RunResult> {
    let cursor = &mut job.cursor;
    let outcome = match &job.task {
        AnyTask::PurgeUser(task) => purge::user(system, &task.username, &task.id, until).await,
        AnyTask::PurgeDomain(task) => {
            purge::domain(system, &task.domain, &task.id, cursor, until).await
        }
        AnyTask::PurgeThing(task) => {
            purge::thing(system, &task.domain, &task.thing, &task.id, cursor, until).await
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
        AnyTask::Transfer(task) => transfer::run(system, task, cursor, until).await,
        AnyTask::Pack(task) => {
            upkeep::pack(system, &task.domain, &task.thing, task.days, until).await
        }
        AnyTask::Checkpoint(task) => {
            upkeep::checkpoint(system, &task.domain, &task.thing, until).await
        }
        AnyTask::CountThing(task) => usage::count_thing(system, task, cursor, until).await,
        AnyTask::CountAllThings(_) => usage::count_all_things(system, cursor).await,
        AnyTask::SumUsage(task) => usage::sum_usage(system, task, cursor, until).await,
        AnyTask::Review(task) => {
            evaluate::review(system, &task.domain, task.thing.as_ref(), cursor).await
        }
        AnyTask::Rule(task) => {
            evaluate::apply_rule(system, &task.domain, &task.rule, cursor, until).await
        }
        AnyTask::Watch(task) => {
            evaluate::evaluate_rule(system, &task.domain, &task.rule, &task.thing, &[])
                .await
                .map(|()| JobOutcome::Done)
        }
        AnyTask::Send(task) => {
            let count = usage::count_notice(&task.domain, &task.channel, system.store().now());
            alerting::send_outbox(system, notifier, task, count, until).await
        }
        AnyTask::Deliver(delivery) => {
            return Ok(
                match alerting::deliver(system, notifier, delivery, cursor).await? {
                    DeliveryOutcome::Sent => {
                        let count = usage::count_notice(
                            &delivery.domain,
                            &delivery.channel,
                            system.store().now(),
                        );
                        RunResult::DoneWith(count)
                    }
                    DeliveryOutcome::Unsent(outcome) => RunResult::Outcome(outcome),
                },
            );
        }
    };
    outcome.map(RunResult::Outcome)
}
