//! One try at one delivery. A receiver's failure is no failure of the job, and raises no alarm.

use jiff::SignedDuration;
use shared::{access::System, jobs::JobOutcome};
use store::Result;

use crate::{Delivery, Destination, OpenChannel, notify::Notifier};

const PATIENCE: SignedDuration = SignedDuration::from_hours(24);
const MIN_BACKOFF: SignedDuration = SignedDuration::from_secs(5);
const MAX_BACKOFF: SignedDuration = SignedDuration::from_hours(1);
/// For a mail that found all connections to the SMTP server in use.
const MAX_BUSY_WAIT: SignedDuration = SignedDuration::from_mins(1);

fn with_jitter(wait: SignedDuration) -> SignedDuration {
    wait.mul_f64(1.0 - fastrand::f64() / 4.0)
}

/// Only a job that release 0.1.0 queued has a cursor: the recipients whom its mail has reached.
pub async fn deliver(
    system: &System,
    notifier: &Notifier,
    delivery: &Delivery,
    cursor: &Option<String>,
) -> Result<JobOutcome> {
    let Some(open_channel) = OpenChannel::for_delivery(system, delivery).await? else {
        return Ok(JobOutcome::Done);
    };
    let now = system.store().now();
    let notice = &delivery.notice;
    let age = now.duration_since(notice.at);
    if delivery.must_wait_for_earlier(system).await? {
        return Ok(JobOutcome::Parked(
            now + age.clamp(MIN_BACKOFF, MAX_BACKOFF),
        ));
    }
    if let Destination::Email(people) = &open_channel.address
        && delivery.recipient.is_none()
        && !people.is_empty()
    {
        let reached = Vec::from_iter(cursor.iter().flat_map(|names| names.split(' ')));
        let waiting = people
            .keys()
            .filter(|username| !reached.contains(&&***username))
            .cloned()
            .collect();
        return delivery
            .queue_per_recipient(system, waiting)
            .await
            .map(|()| JobOutcome::Done);
    }
    let mut resume = open_channel.paused_until();
    if resume.is_none() {
        let Err(failure) = notifier.send(&open_channel, notice, now).await else {
            // Failing the job now would send it again.
            open_channel
                .record_success()
                .await
                .unwrap_or_else(|error| tracing::warn!(%error, "a channel's last error stays"));
            return Ok(JobOutcome::Done);
        };
        if failure.is_busy && age < PATIENCE {
            // An old backlog comes back less often than a new notice, which so gets its turn sooner.
            return Ok(JobOutcome::RunAgainAt(
                system.store().now() + with_jitter(age.clamp(failure.retry_after, MAX_BUSY_WAIT)),
            ));
        }
        open_channel
            .record_failure(
                &failure.cause,
                *resume.insert(system.store().now() + failure.retry_after),
            )
            .await?;
        if failure.is_permanent {
            return open_channel
                .log_dropped_notice(notice, Some(&failure.cause))
                .await
                .map(|()| JobOutcome::Done);
        }
    }
    if age >= PATIENCE {
        return open_channel
            .log_dropped_notice(notice, None)
            .await
            .map(|()| JobOutcome::Done);
    }
    // Waiting as long as it has waited doubles the time between tries.
    let wait = with_jitter(age.clamp(MIN_BACKOFF, MAX_BACKOFF));
    let now = system.store().now();
    // A longer pause is that of a receiver that is gone, which an admin can end at any time.
    Ok(JobOutcome::RunAgainAt(
        (now + wait).max(
            resume
                .filter(|resume| *resume <= now + MAX_BACKOFF)
                .unwrap_or(now),
        ),
    ))
}
