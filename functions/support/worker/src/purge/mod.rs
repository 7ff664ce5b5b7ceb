//! The jobs that purge a deleted user, domain or thing.
//!
//! A purge deletes the entity's data at once, and again after a grace period, when no request that
//! saw the entity alive can still be writing. Only then does it delete the entity, which frees the
//! name.

mod pending;

use alerting::evaluate;
use jiff::{SignedDuration, Timestamp};
use shared::{access::System, jobs::JobOutcome};
use store::{Entity, Name, Result, Username};

use self::pending::{PendingPurge, Progress};

/// How often a domain's purge checks whether the purges of its things have finished.
const POLL_INTERVAL: SignedDuration = SignedDuration::from_secs(5);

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
    let progress = user.delete_dependents(until).await?;
    finish_if_final_pass(system, user, started, progress).await
}

pub async fn thing(
    system: &System,
    domain: &Name,
    thing: &Name,
    id: &str,
    cursor: &mut Option<String>,
    until: Timestamp,
) -> Result<JobOutcome> {
    let started = system.store().now();
    let Some(pending_purge) = PendingPurge::thing(system, domain, thing, id).await? else {
        return Ok(JobOutcome::Done);
    };
    // Resolve the thing's alerts before they are deleted, so that their channels are notified.
    evaluate::review_thing(system, domain, thing).await?;
    if !usage::close_thing(system, domain, thing, cursor, until).await? {
        return Ok(JobOutcome::RunAgainAt(system.store().now()));
    }
    let progress = pending_purge.delete_dependents(until).await?;
    finish_if_final_pass(system, pending_purge, started, progress).await
}

/// Queues a purge for each of the domain's things, and deletes the domain when no thing is left.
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
    // The cursor is a thing's name while things are left. Then it is the JSON of the last count.
    let mut usage_cursor = cursor.take_if(|cursor| cursor.starts_with('{'));
    let page = domain.mark_things_deleted(cursor.as_deref()).await?;
    let is_first_page = cursor.is_none();
    *cursor = page.next;
    if cursor.is_some() {
        return Ok(JobOutcome::RunAgainAt(system.store().now()));
    }
    let mut progress = domain.delete_dependents(until).await?;
    // Only an empty first page shows that all things are gone.
    if page.thing_count > 0 || !is_first_page {
        return Ok(JobOutcome::RunAgainAt(
            domain.grace_ends_at().max(system.store().now()) + POLL_INTERVAL,
        ));
    }
    if progress == Progress::Finished && started >= domain.grace_ends_at() {
        progress = domain.close_usage(&mut usage_cursor, until).await?;
        *cursor = usage_cursor;
    }
    finish_if_final_pass(system, domain, started, progress).await
}

/// Deletes the entity if this pass was complete and `started` after the grace period. Otherwise
/// schedules another pass.
async fn finish_if_final_pass<T: Entity>(
    system: &System,
    pending_purge: PendingPurge<T>,
    started: Timestamp,
    progress: Progress,
) -> Result<JobOutcome> {
    if progress == Progress::OutOfTime {
        return Ok(JobOutcome::RunAgainAt(system.store().now()));
    }
    if started < pending_purge.grace_ends_at() {
        return Ok(JobOutcome::RunAgainAt(pending_purge.grace_ends_at()));
    }
    if pending_purge.delete_entity().await? {
        return Ok(JobOutcome::Done);
    }
    // Another job has changed the item meanwhile, as a transfer does when it ends. Without a further
    // pass, the name would never become free.
    Ok(JobOutcome::RunAgainAt(system.store().now()))
}
