//! Runs a delivery job: one attempt to send, and the decision when to retry.
//!
//! A receiver's failure does not count as a failure of the job, so it raises no alarm for the
//! operator.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use shared::{access::System, jobs::JobOutcome};
use store::{Result, Username};

use crate::{
    delivery::Delivery,
    notify::Notifier,
    open_channel::{Destination, OpenChannel},
};

/// A notice that is still undelivered at this age is dropped.
const MAX_NOTICE_AGE: SignedDuration = SignedDuration::from_hours(24);
const MIN_BACKOFF: SignedDuration = SignedDuration::from_secs(5);
const MAX_BACKOFF: SignedDuration = SignedDuration::from_hours(1);
/// The longest back-off for a mail that found all connections to the SMTP server in use.
const MAX_BUSY_WAIT: SignedDuration = SignedDuration::from_mins(1);

/// The result of one attempt at a delivery.
pub enum DeliveryOutcome {
    /// The receiver has accepted the notice, so the job is done.
    Sent,
    /// Nothing was sent. The job may run again.
    Unsent(JobOutcome),
}

/// Tries once to send a delivery's notice.
///
/// Only a job that release 0.1.0 queued has a `cursor`. It lists the recipients who already have
/// the mail.
pub async fn deliver(
    system: &System,
    notifier: &Notifier,
    delivery: &Delivery,
    cursor: &Option<String>,
) -> Result<DeliveryOutcome> {
    if delivery.is_withdrawn(system).await? {
        return Ok(DeliveryOutcome::Unsent(JobOutcome::Done));
    }
    let Some(channel) = OpenChannel::for_delivery(system, delivery).await? else {
        return Ok(DeliveryOutcome::Unsent(JobOutcome::Done));
    };
    let store = system.store();
    let now = store.now();
    let notice = &delivery.notice;
    let age = now.duration_since(notice.at);
    if delivery.must_wait_for_earlier(system).await? {
        return Ok(DeliveryOutcome::Unsent(JobOutcome::Parked(
            now + backoff(age),
        )));
    }
    if let Destination::Email(addresses) = &channel.destination
        && delivery.recipient.is_none()
        && !addresses.is_empty()
    {
        let recipients = remaining_recipients(addresses, cursor);
        delivery.queue_per_recipient(system, recipients).await?;
        return Ok(DeliveryOutcome::Unsent(JobOutcome::Done));
    }

    let paused_until = match channel.paused_until() {
        Some(paused_until) => paused_until,
        None => {
            let Err(failure) = notifier.send(&channel, notice, now).await else {
                // Only log this error: failing the job would send the notice a second time.
                if let Err(error) = channel.record_success().await {
                    tracing::warn!(%error, "a channel's last error could not be cleared");
                }
                return Ok(DeliveryOutcome::Sent);
            };
            if failure.is_busy && age < MAX_NOTICE_AGE {
                // Old notices retry less often than new ones, so a backlog delays new notices less.
                let wait = with_jitter(age.clamp(failure.retry_after, MAX_BUSY_WAIT));
                return Ok(DeliveryOutcome::Unsent(JobOutcome::RunAgainAt(
                    store.now() + wait,
                )));
            }
            let retry_at = store.now() + failure.retry_after;
            channel.record_failure(&failure.cause, retry_at).await?;
            if failure.is_permanent {
                channel
                    .log_dropped_notice(notice, Some(&failure.cause))
                    .await?;
                return Ok(DeliveryOutcome::Unsent(JobOutcome::Done));
            }
            retry_at
        }
    };
    if age >= MAX_NOTICE_AGE {
        channel.log_dropped_notice(notice, None).await?;
        return Ok(DeliveryOutcome::Unsent(JobOutcome::Done));
    }
    let retry_at = next_attempt_at(store.now(), age, paused_until);
    Ok(DeliveryOutcome::Unsent(JobOutcome::RunAgainAt(retry_at)))
}

/// The recipients whom the cursor does not list.
fn remaining_recipients(
    addresses: &BTreeMap<Username, String>,
    cursor: &Option<String>,
) -> Vec<Username> {
    let is_reached = |username: &str| {
        cursor
            .as_ref()
            .is_some_and(|names| names.split(' ').any(|name| name == username))
    };
    addresses
        .keys()
        .filter(|username| !is_reached(username))
        .cloned()
        .collect()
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
fn backoff(age: SignedDuration) -> SignedDuration {
    age.clamp(MIN_BACKOFF, MAX_BACKOFF)
}

fn with_jitter(wait: SignedDuration) -> SignedDuration {
    wait.mul_f64(1.0 - fastrand::f64() / 4.0)
}
