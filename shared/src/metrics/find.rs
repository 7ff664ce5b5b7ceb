//! Finds the things whose readings a request or a job is about.

use std::collections::BTreeMap;

use store::{Entity, Error, Name, ReadConsistency, Result, Stored};

use super::{ThingAccess, ThingReadings};
use crate::{
    access::{Access, CanRead, Edit, System},
    models::{Domain, Thing},
};

/// Reads those of the named things that have an item and that the caller can see. A thing that is missing from the cache,
/// or is not usable according to the cache, is read again consistently.
pub async fn load_things<N>(
    access: &Access<N>,
    names: &[Name],
    is_usable: fn(&Stored<Thing>) -> bool,
) -> Result<BTreeMap<Name, Stored<Thing>>> {
    names.iter().try_for_each(|name| access.check_thing(name))?;
    let mut found = BTreeMap::new();
    for consistency in [ReadConsistency::Cached, ReadConsistency::Consistent] {
        found.retain(|_, thing| is_usable(thing));
        let wanted = names.iter().filter(|name| !found.contains_key(*name));
        let keys = wanted
            .map(|name| Thing::key(access.domain_name(), name))
            .collect();
        let items = access.store().get_many(keys, consistency).await?;
        let things = items.into_values().filter_map(Stored::<Thing>::decode);
        let visible = things.filter(|thing| access.can_see(&thing.value));
        found.extend(visible.map(|thing| (thing.value.thing.clone(), thing)));
    }
    Ok(found)
}

/// Like [`thing_access`], but also for a caller who may only write. The thing may be disabled.
pub async fn live_thing_access<N>(access: &Access<N>, thing: &Name) -> Result<ThingAccess<N>> {
    let thing = access.own_thing_for(thing);
    let found = load_things(access, std::slice::from_ref(thing), Stored::is_live)
        .await?
        .remove(thing);
    let found = found
        .filter(Stored::is_live)
        .ok_or(Error::NotFound(Thing::KIND))?;
    let readings = ThingReadings::for_caller(access, found);
    Ok(ThingAccess::from_readings(&access.domain, readings))
}

/// The readings of a live thing, for a caller who may read.
pub async fn thing_access<N: CanRead>(access: &Access<N>, thing: &Name) -> Result<ThingAccess<N>> {
    live_thing_access(access, thing).await
}

/// Reads the domain if it is live, and the thing even if it is marked as deleted.
pub async fn find_domain_and_thing(
    system: &System,
    domain: &Name,
    thing: &Name,
    consistency: ReadConsistency,
) -> Result<(Option<Stored<Domain>>, Option<Stored<Thing>>)> {
    let domain_key = Domain::key(domain);
    let thing_key = Thing::key(domain, thing);
    let keys = vec![domain_key.clone(), thing_key.clone()];
    let mut found = system.store.get_many(keys, consistency).await?;
    let domain = found.remove(&domain_key).and_then(Stored::decode);
    let thing = found.remove(&thing_key).and_then(Stored::decode);
    Ok((domain.filter(Stored::is_live), thing))
}

/// Like [`find_domain_and_thing`]. Uses the cache if both are live there, and a consistent read otherwise.
pub async fn find_live_domain_and_thing(
    system: &System,
    domain: &Name,
    thing: &Name,
) -> Result<(Option<Stored<Domain>>, Option<Stored<Thing>>)> {
    let found = find_domain_and_thing(system, domain, thing, ReadConsistency::Cached).await?;
    if matches!(&found, (Some(_), Some(thing)) if thing.is_live()) {
        return Ok(found);
    }
    find_domain_and_thing(system, domain, thing, ReadConsistency::Consistent).await
}

/// The readings of a thing, for the worker. `None` unless the thing and its domain are live.
pub async fn system_thing_access(
    system: &System,
    domain: &Name,
    thing: &Name,
) -> Result<Option<ThingAccess<Edit>>> {
    let (domain, thing) = find_live_domain_and_thing(system, domain, thing).await?;
    Ok(domain
        .zip(thing.filter(Stored::is_live))
        .map(|(domain, thing)| ThingAccess::new(system.store(), &domain, thing)))
}
