//! Watches for steps of the system clock.

use std::time::Duration;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use shared::access::System;
use thingstead_worker::clock_recovery;
use tokio::time::{Instant, sleep};

use super::Shutdown;

const POLL: Duration = Duration::from_millis(500);
/// Work that read the clock just before a step has ended by then, so the recovery sees what it wrote.
const SETTLE: Duration = Duration::from_millis(500);
const RETRY: Duration = Duration::from_secs(10);
/// TTLs have a week to spare, so a smaller step does them no harm.
const LARGE_STEP: SignedDuration = SignedDuration::from_hours(24);

pub async fn recover_from_steps_back(system: System, stop: Shutdown) -> Result<()> {
    let watch = async {
        loop {
            sleep(POLL).await;
            if !clock_recovery::has_stepped_back(&system) {
                continue;
            }
            tracing::warn!(
                "the clock has stepped back; jobs and day blocks are being brought in line with it"
            );
            sleep(SETTLE).await;
            while let Err(error) = clock_recovery::recover(&system).await {
                tracing::error!(%error, "the recovery from the clock's step failed, and will be tried again");
                sleep(RETRY).await;
            }
        }
    };
    tokio::select! {
        () = watch => {}
        () = stop.requested() => {}
    }
    Ok(())
}

/// Compares the system clock with the monotonic one.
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
        now.duration_since(last.wall + last.monotonic.elapsed()) > LARGE_STEP
    }
}
