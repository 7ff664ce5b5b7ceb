//! The ways in which a send can fail, and how long to pause after each.

use std::time::Duration;

use jiff::SignedDuration;

use crate::mail_lease::MAX_SMTP_CONNECTIONS;

/// The timeout of one send. The worker's time budget plus this timeout must fit in the Lambda
/// function's timeout.
pub const TIMEOUT: Duration = Duration::from_secs(10);
/// How long a channel is paused when its receiver times out or is overloaded. Its queued notices
/// are postponed without an attempt.
pub(super) const OVERLOAD_PAUSE: SignedDuration = SignedDuration::from_secs(5);
/// The shortest back-off for a mail that finds no free connection.
const BUSY_PAUSE: SignedDuration = SignedDuration::from_secs(2);

/// A failed attempt to send a notice.
#[derive(Debug)]
pub struct SendError {
    /// Shown to users, so it quotes neither the URL nor any text from the receiver.
    pub cause: String,
    /// How long to wait before sending to this channel again.
    pub retry_after: SignedDuration,
    /// Whether a retry would fail in the same way.
    pub is_permanent: bool,
    /// Whether nothing was sent because all connections to the SMTP server are in use. This is not
    /// the channel's fault.
    pub is_busy: bool,
}

impl SendError {
    pub(super) fn new(cause: impl ToString) -> Self {
        Self {
            cause: cause.to_string(),
            retry_after: SignedDuration::ZERO,
            is_permanent: false,
            is_busy: false,
        }
    }

    pub(super) fn permanent(cause: impl ToString) -> Self {
        Self {
            is_permanent: true,
            ..Self::new(cause)
        }
    }

    pub(super) fn busy() -> Self {
        let cause = format!("all {MAX_SMTP_CONNECTIONS} connections to the SMTP server are in use");
        Self {
            is_busy: true,
            retry_after: BUSY_PAUSE,
            ..Self::new(cause)
        }
    }

    pub(super) fn internal() -> Self {
        Self::new("sending failed within Thingstead; see its log")
    }

    pub(super) fn timeout() -> Self {
        Self {
            retry_after: OVERLOAD_PAUSE,
            ..Self::new(format!("no answer within {} seconds", TIMEOUT.as_secs()))
        }
    }
}
