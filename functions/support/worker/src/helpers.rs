//! The further invocations that a tick starts when it falls behind.
//!
//! Every function of the account shares Lambda's concurrency quota, which can be as low as 10. So helpers are
//! capped, and they stop when their tick does, which keeps them from overlapping those of the next tick.

use futures_util::future::join_all;
use jiff::{SignedDuration, Timestamp};
use runtime::aws::env_var;
use serde::{Deserialize, Serialize};
use shared::{access::System, jobs::Lane};
use store::TimeBudget;

use crate::{WorkerInvoker, lease};

/// The stack's `TickWorkers`, which counts the scheduled invocation too.
const TICK_WORKERS: &str = "THINGSTEAD_TICK_WORKERS";
const DEFAULT_TICK_WORKERS: usize = 2;

pub struct Helpers {
    relay: WorkerInvoker,
    /// How many one tick may start.
    pub(crate) max: usize,
}

/// The event that a helper is invoked with.
#[derive(Serialize, Deserialize)]
pub struct ShardAssignment {
    pub shards: Vec<u8>,
    /// The deadline of the tick that sent it.
    pub until: Timestamp,
}

/// What came of asking for help.
pub(crate) struct DelegatedShards {
    /// Includes the calls that failed, since one that timed out may still have started a helper.
    pub invocations: usize,
    pub shards: Vec<u8>,
}

impl Helpers {
    /// `None` where there is no [`WorkerInvoker`].
    pub fn from_env() -> Option<Self> {
        Self::new(env_var)
    }

    pub fn new(setting: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let workers = setting(TICK_WORKERS)
            .and_then(|workers| workers.parse().ok())
            .unwrap_or(DEFAULT_TICK_WORKERS);
        Some(Self {
            relay: WorkerInvoker::new(setting)?,
            max: workers.saturating_sub(1),
        })
    }

    /// Divides the shards of each lane between the tick and at most `available` helpers, which go to the earlier lanes first.
    ///
    /// Leases keep it right if two invocations go for one job. A shard that cannot be passed on stays with the tick.
    pub(crate) async fn delegate_shards(
        &self,
        system: &System,
        lanes: Vec<Lane>,
        available: usize,
    ) -> DelegatedShards {
        let until = system.store().deadline();
        let mut assignments = Vec::new();
        for lane in lanes {
            let shards = shards_with_work(system, lane).await;
            let workers = shards.len().min(1 + available - assignments.len());
            // The tick is worker 0.
            for worker in 1..workers {
                let shards = shards
                    .iter()
                    .copied()
                    .skip(worker)
                    .step_by(workers)
                    .collect();
                assignments.push(ShardAssignment { shards, until });
            }
        }
        let taken = join_all(
            assignments
                .iter()
                .map(|assignment| self.relay.invoke(assignment)),
        )
        .await;
        let mut handover = DelegatedShards {
            invocations: assignments.len(),
            shards: Vec::new(),
        };
        for (assignment, is_taken) in assignments.into_iter().zip(taken) {
            if is_taken {
                handover.shards.extend(assignment.shards);
            }
        }
        handover
    }
}

impl ShardAssignment {
    /// What is left of its tick's budget. Lambda may have kept the event queued until nothing is.
    pub(crate) fn budget(&self, now: Timestamp) -> TimeBudget {
        let mut budget = TimeBudget::WORKER;
        let spent = budget.soft_limit
            - self
                .until
                .duration_since(now)
                .clamp(SignedDuration::ZERO, budget.soft_limit);
        budget.soft_limit -= spent;
        budget.hard_limit -= spent;
        budget
    }
}

async fn shards_with_work(system: &System, lane: Lane) -> Vec<u8> {
    let with_work = move |shard| async move {
        let has_work = lease::list_due(system, shard, 1)
            .await
            .is_ok_and(|due| !due.is_empty());
        has_work.then_some(shard)
    };
    join_all(lane.shards().map(with_work))
        .await
        .into_iter()
        .flatten()
        .collect()
}
