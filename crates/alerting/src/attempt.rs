//! Makes one attempt to send a message, and decides when to retry.
//!
//! A receiver's failure does not count as a failure of the job, so it raises no alarm for the
//! operator.

use jiff::{SignedDuration, Timestamp};
use store::{Result, Store};

use crate::{notice::Notice, notify::Notifier, open_channel::OpenChannel};

/// A notice that is still undelivered at this age is dropped.
const MAX_NOTICE_AGE: SignedDuration = SignedDuration::from_hours(24);
const MIN_BACKOFF: SignedDuration = SignedDuration::from_secs(5);
const MAX_BACKOFF: SignedDuration = SignedDuration::from_hours(1);
/// The longest back-off for a mail that found all connections to the SMTP server in use.
const MAX_BUSY_WAIT: SignedDuration = SignedDuration::from_mins(1);

pub(crate) enum AttemptOutcome {
    Sent,
    /// The receiver will never accept the message, for this reason.
    Rejected(String),
    RetryAt(Timestamp),
}

/// Sends the notices as one message, unless the channel is paused. The message has been due since
/// `due_since`.
pub(crate) async fn attempt(
    store: &Store,
    notifier: &Notifier,
    channel: &OpenChannel,
    notices: &[Notice],
    due_since: Timestamp,
) -> Result<AttemptOutcome> {
    let age = store.now().duration_since(due_since);
    let retry_after = |pause| AttemptOutcome::RetryAt(next_attempt_at(store.now(), age, pause));
    if let Some(paused_until) = channel.paused_until() {
        return Ok(retry_after(paused_until));
    }
    let Err(failure) = notifier.send(channel, notices, store.now()).await else {
        // Only log this error: failing the job would send the message a second time.
        if let Err(error) = channel.record_success().await {
            tracing::warn!(%error, "a channel's last error could not be cleared");
        }
        return Ok(AttemptOutcome::Sent);
    };
    if failure.is_busy {
        // Old messages retry less often than new ones, so a backlog delays new messages less.
        let wait = with_jitter(age.clamp(failure.retry_after, MAX_BUSY_WAIT));
        return Ok(AttemptOutcome::RetryAt(store.now() + wait));
    }
    let paused_until = store.now() + failure.retry_after;
    channel.record_failure(&failure.cause, paused_until).await?;
    Ok(if failure.is_permanent {
        AttemptOutcome::Rejected(failure.cause)
    } else {
        retry_after(paused_until)
    })
}

/// Whether the notice is too old for another retry.
pub(crate) fn is_expired(notice: &Notice, now: Timestamp) -> bool {
    now.duration_since(notice.at) >= MAX_NOTICE_AGE
}

fn next_attempt_at(now: Timestamp, age: SignedDuration, paused_until: Timestamp) -> Timestamp {
    let after_backoff = now + with_jitter(backoff(age));
    if paused_until <= now + MAX_BACKOFF {
        after_backoff.max(paused_until)
    } else {
        // Only a receiver that is gone is paused for this long. An admin can end that pause at any
        // time, so the job keeps checking.
        after_backoff
    }
}

/// Waiting for as long as the notice has already waited doubles the time between attempts.
pub(crate) fn backoff(age: SignedDuration) -> SignedDuration {
    age.clamp(MIN_BACKOFF, MAX_BACKOFF)
}

fn with_jitter(wait: SignedDuration) -> SignedDuration {
    wait.mul_f64(1.0 - fastrand::f64() / 4.0)
}
