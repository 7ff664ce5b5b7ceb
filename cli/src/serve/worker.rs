//! The worker's two handlers, driven by loops in place of Lambda's triggers.

use std::time::Duration;

use anyhow::Result;
use embedded::{Embedded, Stream};
use jiff::SignedDuration;
use notify::Courier;
use shared::{Budget, Store, access::System, usernames};
use tokio::{
    task::JoinSet,
    time::{Instant, sleep, timeout},
};

use super::{Stop, clock::ForwardSteps};

/// Short, so that Ctrl-C need not wait long for a turn.
const TURN: Budget = Budget::seconds(2, 50);
const TICK: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(250);
const SWEEP: Duration = Duration::from_secs(3_600);
/// A sweep by a clock that is far ahead would delete readings, so a jump gets this long to be corrected.
const SWEEP_AFTER_JUMP: Duration = Duration::from_secs(86_400);
/// How often the embedded store's users are indexed by name, which costs nothing there.
const LOCAL_INDEX_INTERVAL: SignedDuration = SignedDuration::from_secs(10);
/// As in the template.
const BATCH: usize = 1_000;
const MOST_TRIES: u32 = 100;

async fn pause(length: Duration, stop: &Stop) {
    tokio::select! {
        () = sleep(length) => {}
        () = stop.requested() => {}
    }
}

/// Ticks, and does for the embedded store what DynamoDB does by itself: remove what has expired.
pub async fn run_jobs(store: Store, courier: Courier, embedded: Option<Embedded>, stop: Stop) -> Result<()> {
    let (mut next_sweep, mut overdue) = (Instant::now() + SWEEP, JoinSet::new());
    let index_interval = if embedded.is_some() { LOCAL_INDEX_INTERVAL } else { usernames::INDEX_INTERVAL };
    let mut steps = ForwardSteps::new(store.now());
    while !stop.is_requested() {
        let (started, system, courier) = (Instant::now(), System::new(store.begin(TURN)), courier.clone());
        let mut tick = tokio::spawn(async move {
            usernames::index_if_due(&system, index_interval).await;
            let ticked = thingstead_worker::tick_with(&system, &courier).await;
            ticked.inspect_err(|error| tracing::error!(%error, "the tick failed")).ok()
        });
        let outcome = timeout(TURN.work.unsigned_abs(), &mut tick).await;
        if steps.has_jumped(store.now()) {
            next_sweep = started + SWEEP_AFTER_JUMP;
        }
        match (outcome, &embedded) {
            // It starts no more jobs, and the next tick need not wait for its slowest.
            (Err(_), _) => drop(overdue.spawn(tick)),
            // Not while jobs are waiting: after a long stop, one may be about to lengthen those TTLs.
            (Ok(Ok(Some(ticked))), Some(embedded)) if ticked.ran == 0 && started >= next_sweep => {
                next_sweep = started + SWEEP;
                embedded.sweep_ttl().await.unwrap_or_else(|error| tracing::error!(%error, "the TTL sweep failed"));
            }
            _ => {}
        }
        while overdue.try_join_next().is_some() {}
        pause(TICK.saturating_sub(started.elapsed()), &stop).await;
    }
    overdue.join_all().await;
    Ok(())
}

pub async fn follow_stream(store: Store, stream: Stream, stop: Stop) -> Result<()> {
    let mut tries = 0;
    while !stop.is_requested() {
        let batch = next_batch(&System::new(store.begin(TURN)), &stream, tries == MOST_TRIES).await;
        let wait = match batch {
            Ok(Batch::Full) => Duration::ZERO,
            Ok(Batch::Last) => POLL,
            Ok(Batch::Stuck) => TICK * tries.min(30),
            Err(ref error) => {
                tracing::error!(%error, "the stream cannot be read");
                TICK * 10
            }
        };
        tries = if matches!(batch, Ok(Batch::Stuck)) { tries + 1 } else { 0 };
        pause(wait, &stop).await;
    }
    Ok(())
}

#[derive(Debug, PartialEq, Eq)]
pub enum Batch {
    /// More records may be waiting.
    Full,
    Last,
    /// Its first record failed.
    Stuck,
}

/// Hands the next records to the worker, and consumes those that it dealt with. With `give_up`, a
/// first record that fails is consumed too, so that it holds up the others no longer.
pub async fn next_batch(system: &System, stream: &Stream, give_up: bool) -> Result<Batch> {
    let batch = stream.read(BATCH).await?;
    let records = batch.iter().map(|record| serde_json::from_str(&record.json)).collect::<Result<Vec<_>, _>>()?;
    let done = match thingstead_worker::stream::handle(system, &records).await {
        Some(0) if !give_up => return Ok(Batch::Stuck),
        Some(0) => {
            tracing::error!("a stream record is skipped; run `thingstead rebuild` for the thing named above");
            1
        }
        failed => failed.unwrap_or(batch.len()),
    };
    if let Some(last) = batch[..done].last() {
        stream.consume(last.position).await?;
    }
    let bytes: usize = batch.iter().map(|record| record.json.len()).sum();
    Ok(if done == batch.len() && done < BATCH && bytes < Stream::MOST_BYTES { Batch::Last } else { Batch::Full })
}
