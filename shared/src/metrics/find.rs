//! Finds the things whose readings a request or a job is about.

use std::collections::BTreeMap;

use store::{Entity, Error, Freshness, Name, Result, Stored};

use super::Series;
use crate::{
    access::{Access, Edit, Reads, System},
    models::{Domain, Thing},
};

/// Those of the things that have an item. Any that is not `usable` has been read consistently.
pub async fn find_things<N>(
    access: &Access<N>,
    names: &[Name],
    usable: fn(&Stored<Thing>) -> bool,
) -> Result<BTreeMap<Name, Stored<Thing>>> {
    names.iter().try_for_each(|name| access.reach(name))?;
    let mut found = BTreeMap::new();
    for freshness in [Freshness::Recent, Freshness::Consistent] {
        found.retain(|_, thing| usable(thing));
        let wanted = names.iter().filter(|name| !found.contains_key(*name));
        let items =
            access.store().get_many(wanted.map(|name| Thing::key(access.name(), name)).collect(), freshness).await?;
        let things = items.into_values().filter_map(Stored::<Thing>::decode);
        found.extend(things.map(|thing| (thing.value.thing.clone(), thing)));
    }
    Ok(found)
}

/// As [`series`], also for a caller who may only write. The thing may be disabled.
pub async fn live_series<N>(access: &Access<N>, thing: &Name) -> Result<Series<N>> {
    let found = find_things(access, std::slice::from_ref(thing), Stored::is_live).await?.remove(thing);
    let found = found.filter(Stored::is_live).ok_or(Error::NotFound(Thing::KIND))?;
    Ok(Series::new(access.store(), &access.domain, found).strict())
}

/// The readings of a live thing, for a caller who may read.
pub async fn series<N: Reads>(access: &Access<N>, thing: &Name) -> Result<Series<N>> {
    live_series(access, thing).await
}

/// The domain if it is live, and the thing in whatever state.
pub async fn find_thing(
    system: &System,
    domain: &Name,
    thing: &Name,
    freshness: Freshness,
) -> Result<(Option<Stored<Domain>>, Option<Stored<Thing>>)> {
    let (domain, thing) = (Domain::key(domain), Thing::key(domain, thing));
    let mut found = system.store.get_many(vec![domain.clone(), thing.clone()], freshness).await?;
    let domain = found.remove(&domain).and_then(Stored::decode).filter(Stored::is_live);
    Ok((domain, found.remove(&thing).and_then(Stored::decode)))
}

/// As [`find_thing`], from the cache if both are live there, and by a consistent read otherwise.
pub async fn find_current_thing(
    system: &System,
    domain: &Name,
    thing: &Name,
) -> Result<(Option<Stored<Domain>>, Option<Stored<Thing>>)> {
    let found = find_thing(system, domain, thing, Freshness::Recent).await?;
    if matches!(&found, (Some(_), Some(thing)) if thing.is_live()) {
        return Ok(found);
    }
    find_thing(system, domain, thing, Freshness::Consistent).await
}

/// The readings of a thing, for the worker. `None` unless the thing and its domain are live.
pub async fn system_series(system: &System, domain: &Name, thing: &Name) -> Result<Option<Series<Edit>>> {
    let (domain, thing) = find_current_thing(system, domain, thing).await?;
    Ok(domain.zip(thing.filter(Stored::is_live)).map(|(domain, thing)| Series::new(system.store(), &domain, thing)))
}
