//! A rate limit for log messages.

use std::time::{Duration, Instant};

const LOG_INTERVAL: Duration = Duration::from_secs(10);

/// Keeps a message that clients can provoke from flooding the log.
#[derive(Default)]
pub struct LogLimit {
    last_logged: Option<Instant>,
}

impl LogLimit {
    /// Whether the message may be logged now. A `true` result starts the next interval.
    pub fn allow(&mut self) -> bool {
        let is_allowed = self
            .last_logged
            .is_none_or(|last| last.elapsed() >= LOG_INTERVAL);
        if is_allowed {
            self.last_logged = Some(Instant::now());
        }
        is_allowed
    }
}
