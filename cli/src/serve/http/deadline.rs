//! The timeout of a transfer, which is extended as long as bytes keep moving.

use std::time::{Duration, Instant};

/// The time that each byte adds. It sets a minimum rate of 25 bytes a second, which is slower than
/// a 300-baud modem.
const TIME_PER_BYTE: Duration = Duration::from_millis(40);
/// How far a transfer may fall behind the minimum rate, as a multiple of the timeout.
const MAX_LAG_TIMEOUTS: u32 = 4;

/// The time at which a transfer is cut off for being silent or too slow. A fixed limit for the
/// whole transfer would either cut off a device on a poor link, or keep a stalled client for hours.
#[derive(Clone, Copy)]
pub struct Deadline {
    timeout: Duration,
    last_progress: Instant,
    /// When the transfer will count as too slow, unless more bytes are transferred.
    too_slow_at: Instant,
}

impl Deadline {
    pub fn new(now: Instant, timeout: Duration) -> Self {
        Self {
            timeout,
            last_progress: now,
            too_slow_at: now + timeout * MAX_LAG_TIMEOUTS,
        }
    }

    /// Records that `bytes` were transferred. The time gained is capped, so a fast start does not
    /// allow a long trickle afterwards.
    pub fn advance(&mut self, now: Instant, bytes: usize) {
        let earned = TIME_PER_BYTE * u32::try_from(bytes).unwrap_or(u32::MAX);
        self.last_progress = now;
        self.too_slow_at = (self.too_slow_at + earned).min(now + self.timeout * MAX_LAG_TIMEOUTS);
    }

    pub fn last_progress(&self) -> Instant {
        self.last_progress
    }

    /// When the transfer times out unless it makes progress.
    pub fn at(&self) -> Instant {
        self.too_slow_at.min(self.last_progress + self.timeout)
    }
}
