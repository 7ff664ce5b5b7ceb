//! How long a transfer may take.

use std::time::{Duration, Instant};

/// The slowest lasting rate is 25 bytes a second, which is slower than a 300-baud modem.
const TIME_PER_BYTE: Duration = Duration::from_millis(40);
/// How many timeouts a transfer may fall behind that rate.
const MAX_LAG_TIMEOUTS: u32 = 4;

/// Ends a transfer that is silent for the timeout, or that only trickles. A fixed time for the whole transfer would
/// either cut off a device on a poor link, or leave a stalled client for hours.
#[derive(Clone, Copy)]
pub struct Deadline {
    timeout: Duration,
    last_progress: Instant,
    /// When the transfer is too slow, unless more bytes come.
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

    /// Notes that `bytes` were transferred. A fast start buys no time for a trickle afterwards.
    pub fn advance(&mut self, now: Instant, bytes: usize) {
        let earned = TIME_PER_BYTE * u32::try_from(bytes).unwrap_or(u32::MAX);
        self.last_progress = now;
        self.too_slow_at = (self.too_slow_at + earned).min(now + self.timeout * MAX_LAG_TIMEOUTS);
    }

    pub fn last_progress(&self) -> Instant {
        self.last_progress
    }

    pub fn at(&self) -> Instant {
        self.too_slow_at.min(self.last_progress + self.timeout)
    }
}
