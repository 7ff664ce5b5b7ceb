//! Helpers: further invocations of the worker, which a tick starts when it falls behind.
//!
//! All functions of an AWS account share Lambda's concurrency quota, which can be as low as 10. So
//! the number of helpers is capped. Helpers also stop at their tick's deadline, so that they do not
//! overlap the next tick's helpers.

use futures_util::future::join_all;
use runtime::aws::env_var;
use shared::{access::System, jobs::Lane};

use crate::{WorkerInvoker, assignment::ShardAssignment, lease};

/// The variable for the stack's `TickWorkers` parameter, which counts the scheduled invocation too.
const TICK_WORKERS_VARIABLE: &str = "THINGSTEAD_TICK_WORKERS";
const DEFAULT_TICK_WORKERS: usize = 2;

/// Starts the helpers of a tick.
pub struct Helpers {
    invoker: WorkerInvoker,
    /// How many helpers one tick may start.
    pub(crate) max: usize,
}

/// The result of starting helpers.
pub(crate) struct DelegatedShards {
    /// The number of calls to Lambda. Failed calls count too, because a call that timed out may
    /// still have started a helper.
    pub invocations: usize,
    /// The shards that helpers have taken over.
    pub shards: Vec<u8>,
}

impl Helpers {
    /// Returns `None` where the worker cannot invoke itself; see [`WorkerInvoker::new`].
    pub fn from_env() -> Option<Self> {
        Self::new(env_var)
    }

    /// Like [`Self::from_env`], with `setting` to look up the environment variables.
    pub fn new(setting: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let workers = setting(TICK_WORKERS_VARIABLE)
            .and_then(|workers| workers.parse().ok())
            .unwrap_or(DEFAULT_TICK_WORKERS);
        Some(Self {
            invoker: WorkerInvoker::new(setting)?,
            max: workers.saturating_sub(1),
        })
    }

    /// Divides the shards of each lane between the tick and at most `available` helpers. Lanes that
    /// come earlier in `lanes` get helpers first.
    ///
    /// If a helper cannot be started, its shards stay with the tick. Two invocations may then try
    /// to run the same job, and the job's lease lets only one of them do so.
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
        let started = join_all(
            assignments
                .iter()
                .map(|assignment| self.invoker.invoke(assignment)),
        )
        .await;
        let mut delegated = DelegatedShards {
            invocations: assignments.len(),
            shards: Vec::new(),
        };
        for (assignment, is_started) in assignments.into_iter().zip(started) {
            if is_started {
                delegated.shards.extend(assignment.shards);
            }
        }
        delegated
    }
}

async fn shards_with_work(system: &System, lane: Lane) -> Vec<u8> {
    let if_has_work = move |shard| async move {
        let has_work = lease::list_due(system, shard, 1)
            .await
            .is_ok_and(|due| !due.is_empty());
        has_work.then_some(shard)
    };
    join_all(lane.shards().map(if_has_work))
        .await
        .into_iter()
        .flatten()
        .collect()
}
