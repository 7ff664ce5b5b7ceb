//! One job's turn: lease it, run it, and finish it or give it back.

use jiff::{SignedDuration, Timestamp};
use notify::Courier;
use shared::{
    Result,
    access::System,
    jobs::{self, Job, Task},
};

use crate::{alerts, purge, upkeep};

/// How long a job runs before it goes to the back of the queue.
pub(crate) const TURN: SignedDuration = SignedDuration::from_secs(3);

/// What a job's turn came to.
pub(crate) enum Step {
    Done,
    /// Go on then, from the job's cursor.
    Again(Timestamp),
    /// The same, or as soon as the delivery before it has ended.
    Behind(Timestamp),
}

/// Returns whether the job ran.
pub(crate) async fn take(system: &System, courier: &Courier, name: &str) -> Result<bool> {
    let store = system.store();
    if store.time_is_up() {
        return Ok(false);
    }
    let Some(mut job) = jobs::lease(system, name).await? else { return Ok(false) };
    let delivery = if let Task::Deliver(delivery) = &job.task { Some(delivery.clone()) } else { None };
    match run(system, courier, &mut job, store.now() + TURN).await {
        Ok(Step::Done) => {
            job.finish(system).await?;
            for follower in delivery.map(|delivery| delivery.followers()).unwrap_or_default() {
                jobs::hasten(system, &follower).await?;
            }
        }
        Ok(Step::Behind(due)) => {
            job.parked = true;
            job.release(system, due).await?;
            // The one before it may have ended meanwhile, and found it not yet parked.
            if let Some(delivery) = delivery
                && !delivery.is_early(system).await?
            {
                jobs::hasten(system, name).await?;
            }
        }
        Ok(Step::Again(due)) => {
            job.failures = 0;
            job.release(system, due).await?;
        }
        Err(error) => {
            // 10 seconds, doubling up to about an hour and a half.
            let due = store.now() + SignedDuration::from_secs(10 << job.failures.min(9));
            job.failures += 1;
            // If this fails too, the end of the lease brings the job back.
            job.release(system, due).await.ok();
            return Err(error);
        }
    }
    Ok(true)
}

async fn run(system: &System, courier: &Courier, job: &mut Job, until: Timestamp) -> Result<Step> {
    match &job.task {
        Task::PurgeUser { username, id } => purge::user(system, username, id, until).await,
        Task::PurgeDomain { domain, id } => purge::domain(system, domain, id, &mut job.cursor, until).await,
        Task::PurgeThing { domain, thing, id } => purge::thing(system, domain, thing, id, until).await,
        Task::Pack { domain, thing, days } => upkeep::pack(system, domain, thing, *days, until).await,
        Task::Checkpoint { domain, thing } => upkeep::checkpoint(system, domain, thing, until).await,
        Task::Rule { domain, rule } => alerts::rule(system, domain, rule, &mut job.cursor, until).await,
        Task::Review { domain, thing } => alerts::review(system, domain, thing.as_ref(), &mut job.cursor).await,
        Task::Watch { domain, rule, thing } => {
            alerts::settle(system, domain, rule, thing, &[]).await.map(|()| Step::Done)
        }
        Task::Deliver(delivery) => alerts::deliver(system, courier, delivery, &job.cursor).await,
        Task::FindRows { domain, thing } => upkeep::find_rows(system, domain, thing, &mut job.cursor, until).await,
        Task::FillTimeIndex { domain } => upkeep::fill_time_index(system, domain, &mut job.cursor, until).await,
        Task::RestampDomain { domain } => upkeep::restamp_domain(system, domain, &mut job.cursor).await,
        Task::RestampThing { domain, thing } => {
            upkeep::restamp_thing(system, domain, thing, &mut job.cursor, until).await
        }
    }
}
