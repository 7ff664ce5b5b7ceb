//! Finds the things that the names in readings refer to, and adds metadata to stored things.

use std::collections::{BTreeMap, BTreeSet};

use shared::{
    access::{Access, WriteReadings},
    metrics,
    models::{Thing, marks::may_have_aliases},
    things,
};
use store::{
    Entity, Error, Name, ReadConsistency, Result, Stored, alias_index, entity,
    hardware_address::{self, HardwareAddress},
};

use super::sender_name::SenderName;

/// The thing that a name in a reading refers to.
#[derive(Debug, Clone)]
pub enum ResolvedThing {
    /// A thing that exists, under this name, another spelling of its hardware address, or an alias.
    /// It may be disabled.
    Known(Box<Stored<Thing>>),
    /// The name that a new thing would get.
    New(Name),
}

impl ResolvedThing {
    pub fn name(&self) -> &Name {
        match self {
            Self::Known(thing) => &thing.value.thing,
            Self::New(name) => name,
        }
    }
}

/// Returns an entry for each name. A thing with exactly that name is preferred, and costs one
/// cached lookup. Aliases, and then other spellings of a hardware address, are tried only for the
/// names that remain. A thing outside the caller's scope counts as missing.
pub async fn resolve_thing_names(
    access: &Access<WriteReadings>,
    names: &[Name],
) -> Result<BTreeMap<Name, ResolvedThing>> {
    if let Some(own) = access.own_thing() {
        return resolve_for_thing_key(access, own, names).await;
    }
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
            wanted.extend(spellings(name));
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
            .filter(|thing| thing.is_live() && access.can_see(&thing.value));
        let things: BTreeMap<Name, Stored<Thing>> = stored
            .map(|thing| (thing.value.thing.clone(), thing))
            .collect();
        for (name, wanted) in candidates {
            if let Some(thing) = wanted.iter().find_map(|spelling| things.get(spelling)) {
                resolved.insert(name.clone(), ResolvedThing::Known(Box::new(thing.clone())));
            }
        }
        if round == 0 && may_have_aliases(access.stored_domain()) {
            let unknown = names.iter().filter(|name| !resolved.contains_key(*name));
            for (alias, thing) in find_by_alias(access, unknown.cloned().collect()).await? {
                resolved.insert(alias, ResolvedThing::Known(Box::new(thing)));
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

/// The things of those names that are aliases, as far as the caller can see them.
pub(super) async fn find_by_alias(
    access: &Access<WriteReadings>,
    names: Vec<Name>,
) -> Result<BTreeMap<Name, Stored<Thing>>> {
    let entries = Box::pin(alias_index::look_up::<Thing>(&access.records(), &names)).await?;
    let found = names.into_iter().zip(entries);
    Ok(found
        .filter_map(|(name, entry)| Some((name, entry.owner?)))
        .filter(|(_, owner)| access.can_see(&owner.value))
        .collect())
}

/// Refuses any name that is not one of the key's own thing. No other thing is read, so the refusal
/// tells nothing about other things.
async fn resolve_for_thing_key(
    access: &Access<WriteReadings>,
    own: &Name,
    names: &[Name],
) -> Result<BTreeMap<Name, ResolvedThing>> {
    let thing = load_own_thing(access, own, names).await?;
    let mut resolved = BTreeMap::new();
    for name in names {
        if !thing.value.is_called(name) {
            access.check_thing(name)?;
        }
        resolved.insert(name.clone(), ResolvedThing::Known(Box::new(thing.clone())));
    }
    Ok(resolved)
}

/// Reads the thing of a thing key. It comes from the cache only if it has all of `names` there, so
/// that a new alias works at once.
pub(super) async fn load_own_thing(
    access: &Access<WriteReadings>,
    own: &Name,
    names: &[Name],
) -> Result<Stored<Thing>> {
    let has_names = |thing: &Thing| names.iter().all(|name| thing.is_called(name));
    let thing = if access.key_thing().is_some_and(has_names) {
        let mut found =
            metrics::load_things(access, std::slice::from_ref(own), Stored::is_live).await?;
        found.remove(own).filter(Stored::is_live)
    } else {
        entity::current(access.store(), Thing::key(access.domain_name(), own)).await?
    };
    thing.ok_or(Error::NotFound(Thing::KIND))
}

/// Copies the display name, labels, units and retention policies of `update` to the stored thing,
/// where it has none yet, and applies `sender_name`. Returns the thing as it is stored afterwards.
pub(super) async fn add_missing_metadata(
    access: &Access<WriteReadings>,
    update: &Thing,
    sender_name: Option<&SenderName>,
) -> Result<Stored<Thing>> {
    access.check_thing(&update.thing)?;
    let applicable_name = |old: &Stored<Thing>| {
        let has_other_name = old.value.name.is_none() && update.name.is_some();
        sender_name.filter(|sent| !has_other_name && sent.changes(&old.value, Some(old)))
    };
    let add_missing = |old: &Stored<Thing>| {
        access.require_visible(&old.value)?;
        let mut new = old.value.clone();
        new.name = match applicable_name(old) {
            Some(sent) => sent.display_name(&new),
            None => new.name.or_else(|| update.name.clone()),
        };
        // Labels decide which scopes and rules cover a thing, so a caller with a scope adds none.
        for (key, value) in update.labels.iter().filter(|_| access.scope().is_none()) {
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
    let on_change = |old: &Stored<Thing>, new: &mut Stored<Thing>| {
        let writes = things::on_thing_change(access, access.stored_domain(), old, new)?;
        if let Some(sent) = applicable_name(old) {
            *new = sent.mark(new.clone());
        }
        Ok(writes)
    };
    let key = Thing::key(access.domain_name(), &update.thing);
    entity::update(access.store(), &key, add_missing, on_change).await
}
