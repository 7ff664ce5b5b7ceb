//! The further invocations that a tick starts when it falls behind.
//!
//! Every function of the account shares Lambda's concurrency quota, which can be as low as 10. So helpers are
//! capped, and they stop when their tick does, which keeps them from overlapping those of the next tick.

use futures_util::future::join_all;
use jiff::{SignedDuration, Timestamp};
use runtime::aws::setting;
use serde::{Deserialize, Serialize};
use shared::{access::System, jobs::Lane};
use store::Budget;

use crate::{Relay, lease};

/// The stack's `TickWorkers`, which counts the scheduled invocation too.
const TICK_WORKERS: &str = "THINGSTEAD_TICK_WORKERS";
const DEFAULT_TICK_WORKERS: usize = 2;

pub struct Helpers {
    relay: Relay,
    /// How many one tick may start.
    pub(crate) max: usize,
}

/// The event that a helper is invoked with.
#[derive(Serialize, Deserialize)]
pub struct Assignment {
    pub shards: Vec<u8>,
    /// The deadline of the tick that sent it.
    pub until: Timestamp,
}

/// What came of asking for help.
pub(crate) struct Handover {
    /// Includes the calls that failed, since one that timed out may still have started a helper.
    pub invocations: usize,
    pub shards: Vec<u8>,
}

impl Helpers {
    /// `None` where there is no [`Relay`].
    pub fn from_env() -> Option<Self> {
        Self::new(setting)
    }

    pub fn new(setting: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let workers = setting(TICK_WORKERS).and_then(|workers| workers.parse().ok()).unwrap_or(DEFAULT_TICK_WORKERS);
        Some(Self { relay: Relay::new(setting)?, max: workers.saturating_sub(1) })
    }

    /// Divides the shards of each lane between the tick and at most `available` helpers, which go to the earlier lanes first.
    ///
    /// Leases keep it right if two invocations go for one job. A shard that cannot be passed on stays with the tick.
    pub(crate) async fn hand_over(&self, system: &System, lanes: Vec<Lane>, available: usize) -> Handover {
        let until = system.store().deadline();
        let mut assignments = Vec::new();
        for lane in lanes {
            let shards = shards_with_work(system, lane).await;
            let workers = shards.len().min(1 + available - assignments.len());
            // The tick is worker 0.
            for worker in 1..workers {
                let shards = shards.iter().copied().skip(worker).step_by(workers).collect();
                assignments.push(Assignment { shards, until });
            }
        }
        let taken = join_all(assignments.iter().map(|assignment| self.relay.pass(assignment))).await;
        let mut handover = Handover { invocations: assignments.len(), shards: Vec::new() };
        for (assignment, is_taken) in assignments.into_iter().zip(taken) {
            if is_taken {
                handover.shards.extend(assignment.shards);
            }
        }
        handover
    }
}

impl Assignment {
    /// What is left of its tick's budget. Lambda may have kept the event queued until nothing is.
    pub(crate) fn budget(&self, now: Timestamp) -> Budget {
        let mut budget = Budget::WORKER;
        let spent = budget.work - self.until.duration_since(now).clamp(SignedDuration::ZERO, budget.work);
        budget.work -= spent;
        budget.calls -= spent;
        budget
    }
}

async fn shards_with_work(system: &System, lane: Lane) -> Vec<u8> {
    let with_work = move |shard| async move {
        let has_work = lease::due(system, shard, 1).await.is_ok_and(|due| !due.is_empty());
        has_work.then_some(shard)
    };
    join_all(lane.shards().map(with_work)).await.into_iter().flatten().collect()
}
