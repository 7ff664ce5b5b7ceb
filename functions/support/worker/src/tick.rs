//! The tick: runs due jobs concurrently and in time slices, so that a failing job, a slow receiver
//! or a huge tenant delays no other.

use std::{collections::BTreeSet, time::Duration};

use alerting::notify::Notifier;
use futures_util::{
    FutureExt, StreamExt,
    future::{BoxFuture, join_all},
    stream::FuturesUnordered,
};
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use shared::{
    access::System,
    jobs::{self, Lane},
};
use store::{Error, Result};
use tokio::time::timeout;

use crate::{
    Helpers,
    helpers::DelegatedShards,
    lease,
    queue::Queue,
    run_job::{RunStatus, run_job},
};

/// How many due jobs a poll reads from each shard of a lane that has no backlog.
const JOBS_PER_SHARD: usize = 32;
/// How far a poll may read into a shard, to get past the deliveries that wait for slow channels.
const MAX_JOBS_PER_SHARD: usize = 5_000;
/// How often the tick looks for new jobs while others are running.
const POLL_INTERVAL: SignedDuration = SignedDuration::from_secs(1);
/// How long the scheduler waits for an event before it checks the time and the urgent jobs again.
const MAX_EVENT_WAIT: Duration = Duration::from_millis(250);
/// A lane that is overloaded this long after the start of the tick, or later, gets helpers.
const HELPER_DELAY: SignedDuration = SignedDuration::from_secs(10);
const LANES: [Lane; 3] = [Lane::Upkeep, Lane::Rules, Lane::Deliveries];
/// Alerts get helpers before upkeep does, because queries are correct even when upkeep is late.
const LANES_BY_PRIORITY: [Lane; 3] = [Lane::Deliveries, Lane::Rules, Lane::Upkeep];

/// What a tick has done.
#[derive(Debug, Default, Serialize)]
pub struct TickSummary {
    /// The number of job runs, including the failed runs. A job can run several times in a tick.
    pub ran: usize,
    pub failed: usize,
}

/// The shards that a tick works on.
#[derive(Clone, Copy)]
pub enum ShardScope<'a> {
    /// All shards. With helpers, the shards of an overloaded lane are divided between the helpers
    /// and this invocation.
    All(Option<&'a Helpers>),
    /// Only these shards. Such a tick starts no helpers.
    Assigned(&'a [u8]),
}

/// Runs jobs until none is due or the time budget is spent.
///
/// Fails only if the list of due jobs cannot be read. Jobs that fail are counted in the summary.
pub async fn tick(
    system: &System,
    notifier: &Notifier,
    scope: ShardScope<'_>,
) -> Result<TickSummary> {
    Scheduler::new(system, notifier, scope).run().await
}

/// The result of polling one shard: the names of its due jobs, longest due first.
type ShardPoll = (u8, Result<Vec<String>>);

/// The completion of an operation that the scheduler started.
enum Event {
    Delegated(DelegatedShards),
    Polled(Vec<ShardPoll>),
    JobEnded(String, Result<RunStatus>),
}

/// The state of one tick.
struct Scheduler<'a> {
    system: &'a System,
    notifier: &'a Notifier,
    /// The shards of the tick's scope that no helper has taken over.
    shards: BTreeSet<u8>,
    queue: Queue,
    /// The running jobs, polls and calls that start helpers.
    in_flight: FuturesUnordered<BoxFuture<'a, Event>>,
    polling: Polling,
    delegation: Delegation<'a>,
    summary: TickSummary,
}

/// The state of a tick's search for due jobs.
#[derive(Default)]
struct Polling {
    is_in_flight: bool,
    /// When the last poll started that was not limited to `active_shards`.
    last_full_poll: Option<Timestamp>,
    /// The shards in which a recent poll found new jobs, and which so may have more.
    active_shards: BTreeSet<u8>,
    /// The latest failure to read a shard. The tick goes on, and returns the error at its end.
    error: Option<Error>,
}

/// The state of a tick's use of helpers.
struct Delegation<'a> {
    helpers: Option<&'a Helpers>,
    is_in_flight: bool,
    not_before: Timestamp,
    helpers_left: usize,
    /// Each lane is divided at most once in a tick.
    undivided_lanes: Vec<Lane>,
}

impl<'a> Scheduler<'a> {
    fn new(system: &'a System, notifier: &'a Notifier, scope: ShardScope<'a>) -> Self {
        let (shards, helpers) = match scope {
            ShardScope::All(helpers) => (BTreeSet::from_iter(0..jobs::SHARDS), helpers),
            ShardScope::Assigned(shards) => (shards.iter().copied().collect(), None),
        };
        Self {
            system,
            notifier,
            shards,
            queue: Queue::default(),
            in_flight: FuturesUnordered::new(),
            polling: Polling::default(),
            delegation: Delegation {
                helpers,
                is_in_flight: false,
                not_before: system.store().now() + HELPER_DELAY,
                helpers_left: helpers.map_or(0, |helpers| helpers.max),
                undivided_lanes: LANES_BY_PRIORITY.to_vec(),
            },
            summary: TickSummary::default(),
        }
    }

    async fn run(mut self) -> Result<TickSummary> {
        loop {
            if !self.system.store().is_budget_spent() {
                self.start_jobs();
                self.start_helpers_if_behind();
                self.start_poll_if_due();
            }
            let Ok(event) = timeout(MAX_EVENT_WAIT, self.in_flight.next()).await else {
                continue;
            };
            match event {
                Some(Event::Delegated(delegated)) => self.on_delegated(&delegated),
                Some(Event::Polled(polls)) => self.on_polled(polls),
                Some(Event::JobEnded(job, result)) => self.on_job_ended(&job, &result),
                None => return self.polling.error.map_or(Ok(self.summary), Err),
            }
        }
    }

    /// Starts as many jobs as the queue's limits allow.
    fn start_jobs(&mut self) {
        let system = self.system;
        let notifier = self.notifier;
        for job in system.take_urgent_jobs() {
            self.queue.push_due(job);
        }
        while let Some(job) = self.queue.start() {
            self.in_flight.push(Box::pin(async move {
                let result = run_job(system, notifier, &job).await;
                Event::JobEnded(job, result)
            }));
        }
    }

    fn start_helpers_if_behind(&mut self) {
        let delegation = &mut self.delegation;
        let Some(helpers) = delegation.helpers else {
            return;
        };
        if delegation.helpers_left == 0
            || delegation.is_in_flight
            || self.system.store().now() < delegation.not_before
        {
            return;
        }
        let overloaded: Vec<_> = delegation
            .undivided_lanes
            .extract_if(.., |lane| self.queue.is_overloaded(*lane))
            .collect();
        if overloaded.is_empty() {
            return;
        }
        delegation.is_in_flight = true;
        let delegating = helpers.delegate_shards(self.system, overloaded, delegation.helpers_left);
        self.in_flight
            .push(delegating.map(Event::Delegated).boxed());
    }

    /// A tick that has jobs running polls once in each [`POLL_INTERVAL`]. An idle tick polls at
    /// once if it has just started or has active shards. Otherwise it starts nothing, and so ends.
    fn start_poll_if_due(&mut self) {
        let store = self.system.store();
        let polling = &mut self.polling;
        let is_full_poll_due = polling
            .last_full_poll
            .is_none_or(|last| store.now() >= last + POLL_INTERVAL);
        let is_due = if self.in_flight.is_empty() {
            polling.last_full_poll.is_none() || !polling.active_shards.is_empty()
        } else {
            is_full_poll_due
        };
        if polling.is_in_flight || !is_due {
            return;
        }
        let is_wanted = |shard| {
            self.shards.contains(&shard)
                && (is_full_poll_due || polling.active_shards.contains(&shard))
        };
        self.in_flight
            .push(poll_shards(self.system, &self.queue, is_wanted));
        polling.is_in_flight = true;
        if is_full_poll_due {
            polling.last_full_poll = Some(store.now());
        }
    }

    fn on_delegated(&mut self, delegated: &DelegatedShards) {
        self.shards
            .retain(|shard| !delegated.shards.contains(shard));
        self.delegation.helpers_left -= delegated.invocations;
        self.delegation.is_in_flight = false;
    }

    fn on_polled(&mut self, polls: Vec<ShardPoll>) {
        let mut found = Vec::new();
        for (shard, result) in polls {
            match result {
                Ok(jobs) => {
                    let ranked = jobs.into_iter().enumerate();
                    found.extend(ranked.map(|(rank, name)| FoundJob { rank, name, shard }));
                }
                Err(error) => self.polling.error = Some(error),
            }
        }
        // Sorting by rank interleaves the shards, so that no shard waits for all jobs of another.
        found.sort();
        // Shards stay active while jobs are running, because a job may be due again when it ends.
        if self.in_flight.is_empty() {
            self.polling.active_shards.clear();
        }
        for job in found {
            let is_new = self.queue.push(job.name);
            if is_new {
                self.polling.active_shards.insert(job.shard);
            }
        }
        self.polling.is_in_flight = false;
    }

    fn on_job_ended(&mut self, job: &str, result: &Result<RunStatus>) {
        match result {
            Ok(RunStatus::Skipped) => {}
            Ok(RunStatus::Ran) => self.summary.ran += 1,
            Err(error) => {
                self.summary.ran += 1;
                self.summary.failed += 1;
                tracing::error!(job, %error, "a job failed");
            }
        }
        let may_run_again = matches!(result, Ok(RunStatus::Ran));
        self.queue.end(job, may_run_again);
    }
}

/// A due job that a poll has found. The order of the fields is the sort order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct FoundJob {
    /// The job's position among the due jobs of its shard.
    rank: usize,
    name: String,
    shard: u8,
}

/// Lists the due jobs of the wanted shards.
///
/// A lane with a backlog has enough to do and is skipped. Deliveries are the exception: their
/// backlog may belong to a few slow channels, so the poll reads further to find other channels'
/// jobs.
fn poll_shards<'a>(
    system: &'a System,
    queue: &Queue,
    is_wanted: impl Fn(u8) -> bool,
) -> BoxFuture<'a, Event> {
    let mut reads = Vec::new();
    for lane in LANES {
        let backlog = queue.backlog(lane);
        if backlog > 0 && lane != Lane::Deliveries {
            continue;
        }
        let limit = (JOBS_PER_SHARD + 2 * backlog).min(MAX_JOBS_PER_SHARD);
        for shard in lane.shards().filter(|shard| is_wanted(*shard)) {
            reads.push(async move { (shard, lease::list_due(system, shard, limit).await) });
        }
    }
    join_all(reads).map(Event::Polled).boxed()
}
