//! Runs the worker's tick in a loop, in place of Lambda's schedule.

use std::time::Duration;

use alerting::notify::Notifier;
use anyhow::Result;
use embedded::{Account, Embedded};
use jiff::SignedDuration;
use shared::{access::System, jobs::Lane};
use store::{Store, TimeBudget};
use thingstead_worker::{ShardScope, TickSummary, username_index};
use tokio::{
    task::JoinSet,
    time::{Instant, timeout},
};

use super::{Shutdown, clock::ClockJumpDetector};

/// The time budget of one tick or one batch of stream records. It is short, so that a shutdown need
/// not wait long.
pub(super) const WORK_BUDGET: TimeBudget = TimeBudget::seconds(2, 50);
const TICK_INTERVAL: Duration = Duration::from_secs(1);
/// How often expired items are deleted from the embedded store.
const SWEEP_INTERVAL: Duration = Duration::from_secs(3_600);
/// A TTL sweep with a clock that is far ahead would delete readings too early. So after a forward
/// jump, the operator gets this long to correct the clock.
const SWEEP_DELAY_AFTER_JUMP: Duration = Duration::from_secs(86_400);
/// How often the usernames are indexed while other tools can add users through `--dynamodb-listen`.
const LOCAL_INDEX_INTERVAL: SignedDuration = SignedDuration::from_secs(10);

/// Each lane gets a loop of its own. A tick is a single task, so in a shared tick every step of a
/// notification would wait while another tenant's days are packed.
pub const LANES: [Lane; 3] = [Lane::Upkeep, Lane::Rules, Lane::Deliveries];

/// Runs ticks for one lane until the shutdown. The loop of the upkeep lane also starts the embedded
/// store's TTL sweeps, which DynamoDB would do by itself.
pub async fn run_jobs(
    lane: Lane,
    store: Store,
    notifier: Notifier,
    embedded: Option<Embedded>,
    has_dynamodb_port: bool,
    shutdown: Shutdown,
) -> Result<()> {
    let mut next_sweep = Instant::now() + SWEEP_INTERVAL;
    let mut slow_ticks = JoinSet::new();
    let index_interval = if has_dynamodb_port {
        LOCAL_INDEX_INTERVAL
    } else {
        username_index::INDEX_INTERVAL
    };
    let embedded = embedded.filter(|_| lane == Lane::Upkeep);
    let mut jump_detector = ClockJumpDetector::new(store.now());
    while !shutdown.is_requested() {
        let started = Instant::now();
        let system = System::new(store.with_budget(WORK_BUDGET));
        let account = Account::background(&format!("jobs {lane:?}"));
        let work = tick_lane(lane, system, notifier.clone(), index_interval);
        let mut tick = tokio::spawn(account.scope(work));
        let outcome = timeout(WORK_BUDGET.soft_limit.unsigned_abs(), &mut tick).await;
        if jump_detector.has_jumped(store.now()) {
            next_sweep = started + SWEEP_DELAY_AFTER_JUMP;
        }
        let was_idle = matches!(&outcome, Ok(Ok(Some(summary))) if summary.ran == 0);
        if outcome.is_err() {
            // This tick starts no more jobs, and the next tick need not wait for its slowest job.
            slow_ticks.spawn(tick);
        }
        // Sweep only when no job is due. After a long downtime, a due job may be about to extend
        // the TTLs of items that look expired.
        if let Some(embedded) = &embedded
            && was_idle
            && started >= next_sweep
        {
            next_sweep = started + SWEEP_INTERVAL;
            embedded.start_sweep();
        }
        while slow_ticks.try_join_next().is_some() {}
        shutdown
            .sleep(TICK_INTERVAL.saturating_sub(started.elapsed()))
            .await;
    }
    slow_ticks.join_all().await;
    Ok(())
}

/// Runs one tick on the lane's shards. If the tick fails, this logs the error and returns `None`.
async fn tick_lane(
    lane: Lane,
    system: System,
    notifier: Notifier,
    index_interval: SignedDuration,
) -> Option<TickSummary> {
    if lane == Lane::Upkeep {
        username_index::index_if_due(&system, index_interval).await;
        usage::start_counting(&system).await;
    }
    let shards = Vec::from_iter(lane.shards());
    thingstead_worker::tick(&system, &notifier, ShardScope::Assigned(&shards))
        .await
        .inspect_err(|error| tracing::error!(%error, "the tick failed"))
        .ok()
}
