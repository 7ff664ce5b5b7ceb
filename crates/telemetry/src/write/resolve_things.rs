//! Finds the things that the names in readings refer to, and adds metadata to stored things.

use std::collections::{BTreeMap, BTreeSet};

use shared::{
    access::{Access, WriteReadings},
    models::{HardwareAddress, Thing, hardware_address},
    things,
};
use store::{Name, ReadConsistency, Result, Stored, entity};

/// The thing that a name in a reading refers to.
#[derive(Debug, Clone)]
pub enum ResolvedThing {
    /// A thing that exists, under this name or another spelling of its hardware address. It may be
    /// disabled.
    Known(Box<Thing>),
    /// The name that a new thing would get.
    New(Name),
}

impl ResolvedThing {
    pub fn name(&self) -> &Name {
        match self {
            Self::Known(thing) => &thing.thing,
            Self::New(name) => name,
        }
    }
}

/// Returns an entry for each name. A thing with exactly that name is preferred, and costs one
/// cached lookup. Other spellings of a hardware address are tried only for the names that remain.
pub async fn resolve_thing_names(
    access: &Access<WriteReadings>,
    names: &[Name],
) -> Result<BTreeMap<Name, ResolvedThing>> {
    names.iter().try_for_each(|name| access.check_thing(name))?;
    let no_other_spellings: fn(&Name) -> BTreeSet<Name> = |_| BTreeSet::new();
    let rounds = [
        (no_other_spellings, ReadConsistency::Cached),
        (
            hardware_address::in_either_case,
            ReadConsistency::Consistent,
        ),
        (
            hardware_address::in_any_notation,
            ReadConsistency::Consistent,
        ),
    ];
    let mut resolved = BTreeMap::new();
    for (round, (spellings, consistency)) in rounds.into_iter().enumerate() {
        let mut candidates = BTreeMap::new();
        for name in names.iter().filter(|name| !resolved.contains_key(*name)) {
            // The exact name is read twice: from the cache, and then consistently, in case it was
            // just created.
            let mut wanted = Vec::from_iter((round < 2).then(|| name.clone()));
            if access.own_thing().is_none() {
                wanted.extend(spellings(name));
            }
            candidates.insert(name, wanted);
        }
        let keys = candidates
            .values()
            .flatten()
            .map(|name| Thing::key(access.domain_name(), name))
            .collect();
        let items = access.store().get_many(keys, consistency).await?;
        let stored = items
            .into_values()
            .filter_map(Stored::<Thing>::decode)
            .filter(Stored::is_live);
        let things: BTreeMap<Name, Thing> = stored
            .map(|thing| (thing.value.thing.clone(), thing.value))
            .collect();
        for (name, wanted) in candidates {
            if let Some(thing) = wanted.iter().find_map(|spelling| things.get(spelling)) {
                resolved.insert(name.clone(), ResolvedThing::Known(Box::new(thing.clone())));
            }
        }
    }
    // If a request spells a new address in two ways, the first spelling names the new thing.
    let mut first_spellings = BTreeMap::new();
    for name in names {
        resolved.entry(name.clone()).or_insert_with(|| {
            let first = HardwareAddress::parse(name)
                .map(|address| *first_spellings.entry(address).or_insert(name));
            ResolvedThing::New(first.unwrap_or(name).clone())
        });
    }
    Ok(resolved)
}

/// Copies the display name, labels, units and retention policies of `update` to the stored thing,
/// where it has none yet. Returns the thing as it is stored afterwards.
pub async fn add_missing_metadata(access: &Access<WriteReadings>, update: &Thing) -> Result<Thing> {
    access.check_thing(&update.thing)?;
    let add_missing = |old: &Stored<Thing>| {
        let mut new = old.value.clone();
        new.name = new.name.or_else(|| update.name.clone());
        for (key, value) in &update.labels {
            new.labels
                .entry(key.clone())
                .or_insert_with(|| value.clone());
        }
        for (field, unit) in &update.units {
            new.units
                .entry(field.clone())
                .or_insert_with(|| unit.clone());
        }
        for policy in &update.influx_policies {
            new.add_influx_policy(policy);
        }
        Ok(new)
    };
    let on_change =
        |old: &_, new: &mut _| things::on_thing_change(access, access.stored_domain(), old, new);
    let updated = entity::update(
        access.store(),
        &Thing::key(access.domain_name(), &update.thing),
        add_missing,
        on_change,
    )
    .await?;
    Ok(updated.value)
}
