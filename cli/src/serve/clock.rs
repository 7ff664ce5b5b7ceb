//! Detects backward and forward steps of the system clock while the server runs.

use std::time::Duration;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use shared::access::System;
use thingstead_worker::clock_recovery;
use tokio::time::{Instant, sleep};

use super::Shutdown;

const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// Lets work that read the clock just before a step finish, so that the recovery sees its writes.
const RECOVERY_DELAY: Duration = Duration::from_millis(500);
const RETRY_INTERVAL: Duration = Duration::from_secs(10);
/// Rows are deleted a week after their retention ends, so a smaller forward jump loses no data.
const MAX_HARMLESS_JUMP: SignedDuration = SignedDuration::from_hours(24);

/// Runs the worker's clock recovery each time the clock steps back, until the shutdown.
pub async fn recover_from_steps_back(system: System, shutdown: Shutdown) -> Result<()> {
    let watch = async {
        loop {
            sleep(POLL_INTERVAL).await;
            if !clock_recovery::has_stepped_back(&system) {
                continue;
            }
            tracing::warn!(
                "the clock has stepped back; jobs and day blocks are being brought in line with it"
            );
            sleep(RECOVERY_DELAY).await;
            while let Err(error) = clock_recovery::recover(&system).await {
                tracing::error!(%error, "the recovery from the clock's step failed, and will be tried again");
                sleep(RETRY_INTERVAL).await;
            }
        }
    };
    tokio::select! {
        () = watch => {}
        () = shutdown.requested() => {}
    }
    Ok(())
}

/// Detects forward jumps of the system clock by comparing it with the monotonic clock.
pub struct ClockJumpDetector {
    wall: Timestamp,
    monotonic: Instant,
}

impl ClockJumpDetector {
    pub fn new(now: Timestamp) -> Self {
        Self {
            wall: now,
            monotonic: Instant::now(),
        }
    }

    /// Whether the clock has jumped far ahead since the last call.
    pub fn has_jumped(&mut self, now: Timestamp) -> bool {
        let last = std::mem::replace(self, Self::new(now));
        let expected = last.wall + last.monotonic.elapsed();
        now.duration_since(expected) > MAX_HARMLESS_JUMP
    }
}
