//! Purges. Each sweeps at once, and again when no request that saw the entity alive can still be
//! writing. Only then is the name freed.

mod pending;

use alerting::evaluate;
use jiff::{SignedDuration, Timestamp};
use shared::{access::System, jobs::Step};
use store::{Entity, Name, Result, Username};

use self::pending::Doomed;

/// How often a domain looks whether its things are gone.
const POLL: SignedDuration = SignedDuration::from_secs(5);

pub async fn user(system: &System, username: &Username, id: &str, until: Timestamp) -> Result<Step> {
    let started = system.store().now();
    let Some(user) = Doomed::user(system, username, id).await? else { return Ok(Step::Done) };
    let swept = user.sweep(until).await?;
    conclude(system, user, started, swept).await
}

pub async fn thing(system: &System, domain: &Name, thing: &Name, id: &str, until: Timestamp) -> Result<Step> {
    let started = system.store().now();
    let Some(doomed) = Doomed::thing(system, domain, thing, id).await? else { return Ok(Step::Done) };
    // Whoever heard of its alerts hears of their end, before the sweep takes them.
    evaluate::review_thing(system, domain, thing).await?;
    let swept = doomed.sweep(until).await?;
    conclude(system, doomed, started, swept).await
}

/// Each thing gets a purge of its own, and the domain goes when none is left.
pub async fn domain(
    system: &System,
    name: &Name,
    id: &str,
    cursor: &mut Option<String>,
    until: Timestamp,
) -> Result<Step> {
    let started = system.store().now();
    let Some(domain) = Doomed::domain(system, name, id).await? else { return Ok(Step::Done) };
    let (left, next) = domain.doom_things(cursor.as_deref()).await?;
    let from_start = std::mem::replace(cursor, next).is_none();
    if cursor.is_some() {
        return Ok(Step::Again(system.store().now()));
    }
    let swept = domain.sweep(until).await?;
    if left > 0 || !from_start {
        return Ok(Step::Again(domain.quiet_from().max(system.store().now()) + POLL));
    }
    conclude(system, domain, started, swept).await
}

async fn conclude<T: Entity>(system: &System, doomed: Doomed<T>, started: Timestamp, swept: bool) -> Result<Step> {
    if !swept {
        return Ok(Step::Again(system.store().now()));
    }
    if started < doomed.quiet_from() {
        return Ok(Step::Again(doomed.quiet_from()));
    }
    doomed.remove().await.map(|()| Step::Done)
}
