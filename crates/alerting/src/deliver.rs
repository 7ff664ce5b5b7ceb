//! One try at one delivery. A receiver's failure is no failure of the job, and raises no alarm.

use jiff::SignedDuration;
use shared::{access::System, jobs::Step};
use store::Result;

use crate::{Address, Delivery, Outlet, notify::Courier};

const PATIENCE: SignedDuration = SignedDuration::from_hours(24);
const SHORTEST_WAIT: SignedDuration = SignedDuration::from_secs(5);
const LONGEST_WAIT: SignedDuration = SignedDuration::from_hours(1);
/// For a mail that found all connections to the SMTP server in use.
const MAX_BUSY_WAIT: SignedDuration = SignedDuration::from_mins(1);

fn with_jitter(wait: SignedDuration) -> SignedDuration {
    wait.mul_f64(1.0 - fastrand::f64() / 4.0)
}

/// Only a job that release 0.1.0 queued has a cursor: the recipients whom its mail has reached.
pub async fn deliver(system: &System, courier: &Courier, delivery: &Delivery, cursor: &Option<String>) -> Result<Step> {
    let Some(outlet) = Outlet::for_delivery(system, delivery).await? else { return Ok(Step::Done) };
    let (now, notice) = (system.store().now(), &delivery.notice);
    let age = now.duration_since(notice.at);
    if delivery.is_early(system).await? {
        return Ok(Step::Behind(now + age.clamp(SHORTEST_WAIT, LONGEST_WAIT)));
    }
    if let Address::Email(people) = &outlet.address
        && delivery.recipient.is_none()
        && !people.is_empty()
    {
        let reached = Vec::from_iter(cursor.iter().flat_map(|names| names.split(' ')));
        let waiting = people.keys().filter(|username| !reached.contains(&&***username)).cloned().collect();
        return delivery.split(system, waiting).await.map(|()| Step::Done);
    }
    let mut resume = outlet.resume();
    if resume.is_none() {
        let Err(failure) = courier.send(&outlet, notice, now).await else {
            // Failing the job now would send it again.
            outlet.succeeded().await.unwrap_or_else(|error| tracing::warn!(%error, "a channel's last error stays"));
            return Ok(Step::Done);
        };
        if failure.is_busy && age < PATIENCE {
            // An old backlog comes back less often than a new notice, which so gets its turn sooner.
            return Ok(Step::Again(system.store().now() + with_jitter(age.clamp(failure.pause, MAX_BUSY_WAIT))));
        }
        outlet.failed(&failure.cause, *resume.insert(system.store().now() + failure.pause)).await?;
        if failure.is_final {
            return outlet.give_up(notice, Some(&failure.cause)).await.map(|()| Step::Done);
        }
    }
    if age >= PATIENCE {
        return outlet.give_up(notice, None).await.map(|()| Step::Done);
    }
    // Waiting as long as it has waited doubles the time between tries.
    let wait = with_jitter(age.clamp(SHORTEST_WAIT, LONGEST_WAIT));
    let now = system.store().now();
    // A longer pause is that of a receiver that is gone, which an admin can end at any time.
    Ok(Step::Again((now + wait).max(resume.filter(|resume| *resume <= now + LONGEST_WAIT).unwrap_or(now))))
}
