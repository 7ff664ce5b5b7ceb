//! Purges. Each sweeps at once, and again when no request that saw the entity alive can still be
//! writing. Only then is the name freed.

mod pending;

use alerting::evaluate;
use jiff::{SignedDuration, Timestamp};
use shared::{access::System, jobs::JobOutcome};
use store::{Entity, Name, Result, Username};

use self::pending::PendingPurge;

/// How often a domain looks whether its things are gone.
const POLL: SignedDuration = SignedDuration::from_secs(5);

pub async fn user(
    system: &System,
    username: &Username,
    id: &str,
    until: Timestamp,
) -> Result<JobOutcome> {
    let started = system.store().now();
    let Some(user) = PendingPurge::user(system, username, id).await? else {
        return Ok(JobOutcome::Done);
    };
    let swept = user.delete_dependents(until).await?;
    conclude(system, user, started, swept).await
}

pub async fn thing(
    system: &System,
    domain: &Name,
    thing: &Name,
    id: &str,
    until: Timestamp,
) -> Result<JobOutcome> {
    let started = system.store().now();
    let Some(pending_purge) = PendingPurge::thing(system, domain, thing, id).await? else {
        return Ok(JobOutcome::Done);
    };
    // Whoever heard of its alerts hears of their end, before the sweep takes them.
    evaluate::review_thing(system, domain, thing).await?;
    let swept = pending_purge.delete_dependents(until).await?;
    conclude(system, pending_purge, started, swept).await
}

/// Each thing gets a purge of its own, and the domain goes when none is left.
pub async fn domain(
    system: &System,
    name: &Name,
    id: &str,
    cursor: &mut Option<String>,
    until: Timestamp,
) -> Result<JobOutcome> {
    let started = system.store().now();
    let Some(domain) = PendingPurge::domain(system, name, id).await? else {
        return Ok(JobOutcome::Done);
    };
    let (left, next) = domain.mark_things_deleted(cursor.as_deref()).await?;
    let from_start = std::mem::replace(cursor, next).is_none();
    if cursor.is_some() {
        return Ok(JobOutcome::RunAgainAt(system.store().now()));
    }
    let swept = domain.delete_dependents(until).await?;
    if left > 0 || !from_start {
        return Ok(JobOutcome::RunAgainAt(
            domain.grace_ends_at().max(system.store().now()) + POLL,
        ));
    }
    conclude(system, domain, started, swept).await
}

async fn conclude<T: Entity>(
    system: &System,
    pending_purge: PendingPurge<T>,
    started: Timestamp,
    swept: bool,
) -> Result<JobOutcome> {
    if !swept {
        return Ok(JobOutcome::RunAgainAt(system.store().now()));
    }
    if started < pending_purge.grace_ends_at() {
        return Ok(JobOutcome::RunAgainAt(pending_purge.grace_ends_at()));
    }
    pending_purge
        .delete_entity()
        .await
        .map(|()| JobOutcome::Done)
}
