//! Takes due jobs in turns, so that one bad job, one slow receiver or one huge tenant holds up no other.

use std::{collections::BTreeSet, time::Duration};

use alerting::notify::Notifier;
use futures_util::{
    FutureExt, StreamExt,
    future::{BoxFuture, join_all},
    stream::FuturesUnordered,
};
use jiff::SignedDuration;
use serde::Serialize;
use shared::{
    access::System,
    jobs::{self, Lane},
};
use store::Result;

use crate::{Helpers, helpers::DelegatedShards, lease, queue::Queue, run_job};

const PER_SHARD: usize = 32;
/// How far into a shard it reads to get past the deliveries that wait for slow channels.
const DEEPEST: usize = 5_000;
/// While jobs run, it looks for new ones this often.
const POLL: SignedDuration = SignedDuration::from_secs(1);
/// A lane whose jobs still wait for room after this is behind.
const PATIENCE: SignedDuration = SignedDuration::from_secs(10);
const LANES: [Lane; 3] = [Lane::Upkeep, Lane::Rules, Lane::Deliveries];
/// Alerts get helpers before upkeep does, since answers are right without upkeep.
const HELPED_FIRST: [Lane; 3] = [Lane::Deliveries, Lane::Rules, Lane::Upkeep];

#[derive(Debug, Default, Serialize)]
pub struct TickSummary {
    /// Turns that jobs were given.
    pub ran: usize,
    pub failed: usize,
}

/// The shards that a tick works on.
#[derive(Clone, Copy)]
pub enum ShardScope<'a> {
    /// With helpers, the shards of a lane that is behind are divided between them and this invocation.
    All(Option<&'a Helpers>),
    /// A helper's shards. A helper starts no other.
    Assigned(&'a [u8]),
}

enum Event {
    HandedOver(DelegatedShards),
    Found(Vec<(u8, Result<Vec<String>>)>),
    Ended(String, Result<bool>),
}

/// As [`tick_with`], for public addresses and without mail.
pub async fn tick(system: &System) -> Result<TickSummary> {
    tick_with(system, &Notifier::default()).await
}

/// As [`tick_share`], for all jobs.
pub async fn tick_with(system: &System, notifier: &Notifier) -> Result<TickSummary> {
    tick_share(system, notifier, ShardScope::All(None)).await
}

/// Works until no job is due or the budget is spent. Fails only if the queue cannot be read.
pub async fn tick_share(
    system: &System,
    notifier: &Notifier,
    share: ShardScope<'_>,
) -> Result<TickSummary> {
    let (mut own, helpers) = match share {
        ShardScope::All(helpers) => (BTreeSet::from_iter(0..jobs::SHARDS), helpers),
        ShardScope::Assigned(shards) => (shards.iter().copied().collect(), None),
    };
    let patient_until = system.store().now() + PATIENCE;
    let mut unhelped_lanes = HELPED_FIRST.to_vec();
    let mut helpers_left = helpers.map_or(0, |helpers| helpers.max);
    let mut is_handing_over = false;
    let store = system.store();
    let mut queue = Queue::default();
    let mut ticked = TickSummary::default();
    let mut unread = None;
    // The shards that had something when last asked, and so may have more.
    let mut busy = BTreeSet::new();
    let mut polled = None;
    let mut is_polling = false;
    let mut events = FuturesUnordered::<BoxFuture<'_, Event>>::new();
    loop {
        if !store.is_budget_spent() {
            system
                .take_urgent_jobs()
                .into_iter()
                .for_each(|job| queue.push_due(job));
            while let Some(job) = queue.start() {
                events.push(Box::pin(async move {
                    let outcome = run_job::run_job(system, notifier, &job).await;
                    Event::Ended(job, outcome)
                }));
            }
            if let Some(helpers) = helpers
                && helpers_left > 0
                && !is_handing_over
                && store.now() >= patient_until
            {
                let behind: Vec<_> = unhelped_lanes
                    .extract_if(.., |lane| queue.is_overloaded(*lane))
                    .collect();
                if !behind.is_empty() {
                    is_handing_over = true;
                    events.push(
                        helpers
                            .delegate_shards(system, behind, helpers_left)
                            .map(Event::HandedOver)
                            .boxed(),
                    );
                }
            }
            let is_time = polled.is_none_or(|polled| store.now() >= polled + POLL);
            if !is_polling
                && if events.is_empty() {
                    polled.is_none() || !busy.is_empty()
                } else {
                    is_time
                }
            {
                events.push(poll(system, &queue, |shard| {
                    own.contains(&shard) && (is_time || busy.contains(&shard))
                }));
                (polled, is_polling) = (if is_time { Some(store.now()) } else { polled }, true);
            }
        }
        match tokio::time::timeout(Duration::from_millis(250), events.next()).await {
            Err(_) => {}
            Ok(None) => return unread.map_or(Ok(ticked), Err),
            Ok(Some(Event::HandedOver(handover))) => {
                own.retain(|shard| !handover.shards.contains(shard));
                helpers_left -= handover.invocations;
                is_handing_over = false;
            }
            Ok(Some(Event::Found(shards))) => {
                let mut found = Vec::new();
                for (shard, jobs) in shards {
                    let jobs = jobs.unwrap_or_else(|error| {
                        unread = Some(error);
                        Vec::new()
                    });
                    found.extend(
                        jobs.into_iter()
                            .enumerate()
                            .map(|(rank, job)| (rank, job, shard)),
                    );
                }
                // Each shard's longest due job first, so that no shard waits for all of another's.
                found.sort();
                // A job that is running now may be due again when it ends.
                busy.retain(|_| !events.is_empty());
                busy.extend(
                    found
                        .into_iter()
                        .filter_map(|(_, job, shard)| queue.push(job).then_some(shard)),
                );
                is_polling = false;
            }
            Ok(Some(Event::Ended(job, outcome))) => {
                ticked.ran += usize::from(!matches!(outcome, Ok(false)));
                if let Err(error) = &outcome {
                    ticked.failed += 1;
                    tracing::error!(job, %error, "a job failed");
                }
                queue.end(&job, matches!(outcome, Ok(true)));
            }
        }
    }
}

fn poll<'a>(
    system: &'a System,
    queue: &Queue,
    is_wanted: impl Fn(u8) -> bool,
) -> BoxFuture<'a, Event> {
    let mut reads = Vec::new();
    for (lane, backlog) in LANES.map(|lane| (lane, queue.backlog(lane))) {
        let limit = if backlog == 0 {
            PER_SHARD
        } else {
            (PER_SHARD + 2 * backlog).min(DEEPEST)
        };
        let shards = lane
            .shards()
            .filter(|shard| is_wanted(*shard) && (backlog == 0 || lane == Lane::Deliveries));
        reads.extend(
            shards.map(|shard| async move { (shard, lease::list_due(system, shard, limit).await) }),
        );
    }
    join_all(reads).map(Event::Found).boxed()
}
