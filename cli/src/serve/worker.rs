//! The worker's tick, driven by a loop in place of Lambda's schedule.

use std::time::Duration;

use alerting::notify::Notifier;
use anyhow::Result;
use embedded::{Account, Embedded};
use jiff::SignedDuration;
use shared::{access::System, jobs::Lane};
use store::{Store, TimeBudget};
use thingstead_worker::{ShardScope, username_index};
use tokio::{
    task::JoinSet,
    time::{Instant, sleep, timeout},
};

use super::{Shutdown, clock::ClockJumpDetector};

/// Short, so that Ctrl-C need not wait long for a turn.
pub(super) const TURN: TimeBudget = TimeBudget::seconds(2, 50);
const TICK: Duration = Duration::from_secs(1);
const SWEEP: Duration = Duration::from_secs(3_600);
/// A sweep by a clock that is far ahead would delete readings, so a jump gets this long to be corrected.
const SWEEP_AFTER_JUMP: Duration = Duration::from_secs(86_400);
/// How often all users are scanned for their names while other tools can add some through `--dynamodb-listen`.
const LOCAL_INDEX_INTERVAL: SignedDuration = SignedDuration::from_secs(10);

async fn pause(length: Duration, stop: &Shutdown) {
    tokio::select! {
        () = sleep(length) => {}
        () = stop.requested() => {}
    }
}

/// Each lane needs a loop of its own. A tick is one task, so in a shared one every step of a notification would
/// wait while another tenant's days are packed.
pub const LANES: [Lane; 3] = [Lane::Upkeep, Lane::Rules, Lane::Deliveries];

/// Ticks for one lane. The loop for upkeep also does for the embedded store what DynamoDB does by itself: remove
/// what has expired.
pub async fn run_jobs(
    lane: Lane,
    store: Store,
    notifier: Notifier,
    embedded: Option<Embedded>,
    has_dynamodb_port: bool,
    stop: Shutdown,
) -> Result<()> {
    let mut next_sweep = Instant::now() + SWEEP;
    let mut overdue = JoinSet::new();
    let index_interval = if has_dynamodb_port {
        LOCAL_INDEX_INTERVAL
    } else {
        username_index::INDEX_INTERVAL
    };
    let embedded = embedded.filter(|_| lane == Lane::Upkeep);
    let mut steps = ClockJumpDetector::new(store.now());
    while !stop.is_requested() {
        let started = Instant::now();
        let system = System::new(store.with_budget(TURN));
        let notifier = notifier.clone();
        let mut tick = tokio::spawn(Account::background(&format!("jobs {lane:?}")).scope(
            async move {
                if lane == Lane::Upkeep {
                    username_index::index_if_due(&system, index_interval).await;
                }
                let shards = Vec::from_iter(lane.shards());
                let ticked = thingstead_worker::tick_share(
                    &system,
                    &notifier,
                    ShardScope::Assigned(&shards),
                )
                .await;
                ticked
                    .inspect_err(|error| tracing::error!(%error, "the tick failed"))
                    .ok()
            },
        ));
        let outcome = timeout(TURN.soft_limit.unsigned_abs(), &mut tick).await;
        if steps.has_jumped(store.now()) {
            next_sweep = started + SWEEP_AFTER_JUMP;
        }
        match (outcome, &embedded) {
            // It starts no more jobs, and the next tick need not wait for its slowest.
            (Err(_), _) => drop(overdue.spawn(tick)),
            // Not while jobs are waiting: after a long stop, one may be about to lengthen those TTLs.
            (Ok(Ok(Some(ticked))), Some(embedded)) if ticked.ran == 0 && started >= next_sweep => {
                next_sweep = started + SWEEP;
                embedded.start_sweep();
            }
            _ => {}
        }
        while overdue.try_join_next().is_some() {}
        pause(TICK.saturating_sub(started.elapsed()), &stop).await;
    }
    overdue.join_all().await;
    Ok(())
}
