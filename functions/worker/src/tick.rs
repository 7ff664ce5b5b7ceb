//! Takes due jobs in turns, so that one bad job or one huge tenant holds up no other.

use std::collections::HashSet;

use futures_util::{StreamExt, future::join_all, stream};
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use shared::{
    Result,
    access::System,
    jobs::{self, Job, SHARDS, Task},
};

use crate::{purge, upkeep};

const AT_ONCE: usize = 8;
const PER_SHARD: usize = 32;
/// How long a job runs before it goes to the back of the queue.
pub(crate) const TURN: SignedDuration = SignedDuration::from_secs(3);

/// What a job's turn came to.
pub(crate) enum Step {
    Done,
    /// Go on then, from the job's cursor.
    Again(Timestamp),
}

#[derive(Debug, Default, Serialize)]
pub struct Ticked {
    /// Turns that jobs were given.
    pub ran: usize,
    pub failed: usize,
}

/// Works until no job is due or the budget is spent. Fails only if the queue cannot be read.
pub async fn tick(system: &System) -> Result<Ticked> {
    let (mut ticked, mut unread) = (Ticked::default(), None);
    // Jobs that could not be taken. A lagging index would offer them again and again.
    let mut passed = HashSet::new();
    let mut shards: Vec<u8> = (0..SHARDS).collect();
    while !shards.is_empty() && !system.store().time_is_up() {
        let found = join_all(shards.iter().map(|shard| jobs::due(system, *shard, PER_SHARD))).await;
        let mut queue = Vec::new();
        for (shard, names) in std::mem::take(&mut shards).into_iter().zip(found) {
            let names = names.unwrap_or_else(|error| {
                unread = Some(error);
                Vec::new()
            });
            let before = queue.len();
            queue.extend(names.into_iter().filter(|name| !passed.contains(name)).enumerate());
            shards.extend((queue.len() > before).then_some(shard));
        }
        // Each shard's longest due job first, so that no shard waits for all of another's.
        queue.sort();
        let turns: Vec<_> = queue.into_iter().map(|(_, name)| turn(system, name)).collect();
        for (name, outcome) in stream::iter(turns).buffer_unordered(AT_ONCE).collect::<Vec<_>>().await {
            ticked.ran += usize::from(!matches!(outcome, Ok(false)));
            if let Err(error) = &outcome {
                ticked.failed += 1;
                tracing::error!(job = name, %error, "a job failed");
            }
            if !matches!(outcome, Ok(true)) {
                passed.insert(name);
            }
        }
    }
    unread.map_or(Ok(ticked), Err)
}

/// The result says whether the job ran.
async fn turn(system: &System, name: String) -> (String, Result<bool>) {
    let outcome = Box::pin(lease_and_run(system, &name)).await;
    (name, outcome)
}

async fn lease_and_run(system: &System, name: &str) -> Result<bool> {
    let store = system.store();
    if store.time_is_up() {
        return Ok(false);
    }
    let Some(mut job) = jobs::lease(system, name).await? else { return Ok(false) };
    match run(system, &mut job, store.now() + TURN).await {
        Ok(Step::Done) => job.finish(system).await?,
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

async fn run(system: &System, job: &mut Job, until: Timestamp) -> Result<Step> {
    match &job.task {
        Task::PurgeUser { username, id } => purge::user(system, username, id, until).await,
        Task::PurgeDomain { domain, id } => purge::domain(system, domain, id, &mut job.cursor, until).await,
        Task::PurgeThing { domain, thing, id } => purge::thing(system, domain, thing, id, until).await,
        Task::Pack { domain, thing, days } => upkeep::pack(system, domain, thing, *days, until).await,
        Task::Checkpoint { domain, thing } => upkeep::checkpoint(system, domain, thing, until).await,
        Task::RestampDomain { domain } => upkeep::restamp_domain(system, domain, &mut job.cursor).await,
        Task::RestampThing { domain, thing } => {
            upkeep::restamp_thing(system, domain, thing, &mut job.cursor, until).await
        }
    }
}
