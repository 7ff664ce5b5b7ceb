//! One try at one delivery. A receiver's failure is no failure of the job, and raises no alarm.

use std::collections::BTreeSet;

use jiff::SignedDuration;
use notify::Courier;
use shared::{
    Result,
    access::System,
    alerts::{Delivery, Outlet},
};

use crate::turn::Step;

const PATIENCE: SignedDuration = SignedDuration::from_hours(24);
const SHORTEST_WAIT: SignedDuration = SignedDuration::from_secs(5);
const LONGEST_WAIT: SignedDuration = SignedDuration::from_hours(1);

/// The cursor has those whom a mail has reached.
pub(crate) async fn deliver(
    system: &System,
    courier: &Courier,
    delivery: &Delivery,
    cursor: &mut Option<String>,
) -> Result<Step> {
    let Some(outlet) = Outlet::for_delivery(system, delivery).await? else { return Ok(Step::Done) };
    let (now, notice) = (system.store().now(), &delivery.notice);
    let age = now.duration_since(notice.at);
    if delivery.is_early(system).await? {
        return Ok(Step::Behind(now + age.clamp(SHORTEST_WAIT, LONGEST_WAIT)));
    }
    let mut resume = outlet.resume();
    if resume.is_none() {
        let mut reached = BTreeSet::from_iter(cursor.iter().flat_map(|names| names.split(' ')).map(str::to_owned));
        let sent = courier.send(&outlet.address, notice, now, &mut reached).await;
        *cursor = Some(Vec::from_iter(reached).join(" "));
        let Err(failure) = sent else {
            // Failing the job now would send it again.
            outlet.succeeded().await.unwrap_or_else(|error| tracing::warn!(%error, "a channel's last error stays"));
            return Ok(Step::Done);
        };
        outlet.failed(&failure.cause, *resume.insert(system.store().now() + failure.pause)).await?;
    }
    if age >= PATIENCE {
        return outlet.give_up(notice).await.map(|()| Step::Done);
    }
    // Waiting as long as it has waited doubles the time between tries.
    let wait = age.clamp(SHORTEST_WAIT, LONGEST_WAIT).mul_f64(1.0 - fastrand::f64() / 4.0);
    let now = system.store().now();
    // A longer pause is that of a receiver that is gone, which an admin can end at any time.
    Ok(Step::Again((now + wait).max(resume.filter(|resume| *resume <= now + LONGEST_WAIT).unwrap_or(now))))
}
