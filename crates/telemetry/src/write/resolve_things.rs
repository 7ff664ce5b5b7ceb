//! Finds the things that senders mean by the names in their readings, and records what a protocol says about them.

use std::collections::{BTreeMap, BTreeSet};

use shared::{
    access::{Access, WriteReadings},
    models::{HardwareAddress, Thing, hardware_address},
    things,
};
use store::{Name, ReadConsistency, Result, Stored, entity};

/// What a name in a reading stands for.
#[derive(Debug, Clone)]
pub enum ResolvedThing {
    /// A thing that exists, under this name or another spelling of its hardware address. It may be disabled.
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

/// Answers for each of `names`. A thing of exactly that name comes first, and costs no more than any lookup.
pub async fn resolve_thing_names(
    access: &Access<WriteReadings>,
    names: &[Name],
) -> Result<BTreeMap<Name, ResolvedThing>> {
    names.iter().try_for_each(|name| access.check_thing(name))?;
    let only_itself: fn(&Name) -> BTreeSet<Name> = |_| BTreeSet::new();
    let rounds = [
        (only_itself, ReadConsistency::Cached),
        (
            hardware_address::in_either_case,
            ReadConsistency::Consistent,
        ),
        (
            hardware_address::in_any_notation,
            ReadConsistency::Consistent,
        ),
    ];
    let mut senders = BTreeMap::new();
    for (round, (spellings, freshness)) in rounds.into_iter().enumerate() {
        let mut candidates = BTreeMap::new();
        for name in names.iter().filter(|name| !senders.contains_key(*name)) {
            // The exact name is read twice: from the cache, and then consistently, in case it was just created.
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
        let items = access.store().get_many(keys, freshness).await?;
        let stored = items
            .into_values()
            .filter_map(Stored::<Thing>::decode)
            .filter(Stored::is_live);
        let things: BTreeMap<Name, Thing> = stored
            .map(|thing| (thing.value.thing.clone(), thing.value))
            .collect();
        for (name, wanted) in candidates {
            if let Some(thing) = wanted.iter().find_map(|spelling| things.get(spelling)) {
                senders.insert(name.clone(), ResolvedThing::Known(Box::new(thing.clone())));
            }
        }
    }
    // Two spellings of a new address make one thing.
    let mut first_spellings = BTreeMap::new();
    for name in names {
        senders.entry(name.clone()).or_insert_with(|| {
            let first = HardwareAddress::parse(name)
                .map(|address| *first_spellings.entry(address).or_insert(name));
            ResolvedThing::New(first.unwrap_or(name).clone())
        });
    }
    Ok(senders)
}

/// Gives the stored thing the display name, labels, units and retention policies of `sketch` that it lacks.
/// Returns the thing as it is then, with whatever another request gave it first.
pub async fn add_missing_metadata(access: &Access<WriteReadings>, sketch: &Thing) -> Result<Thing> {
    access.check_thing(&sketch.thing)?;
    let fill = |old: &Stored<Thing>| {
        let mut new = old.value.clone();
        new.name = new.name.or_else(|| sketch.name.clone());
        for (key, value) in &sketch.labels {
            new.labels
                .entry(key.clone())
                .or_insert_with(|| value.clone());
        }
        for (field, unit) in &sketch.units {
            new.units
                .entry(field.clone())
                .or_insert_with(|| unit.clone());
        }
        for policy in &sketch.influx_policies {
            new.add_influx_policy(policy);
        }
        Ok(new)
    };
    let complete =
        |old: &_, new: &mut _| things::on_thing_change(access, access.stored_domain(), old, new);
    let updated = entity::update(
        access.store(),
        &Thing::key(access.domain_name(), &sketch.thing),
        fill,
        complete,
    )
    .await?;
    Ok(updated.value)
}
