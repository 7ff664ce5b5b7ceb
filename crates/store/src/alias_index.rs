//! A unique index from aliases to the entities of one domain, kept in the records table.
//!
//! An entity's own list of aliases is the truth. The record `alias#NAME` only says which entity to
//! ask, so a record counts for nothing once its entity is deleted or no longer lists the alias. All
//! spellings of a hardware address share one record.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{
    Condition, Entity, Error, Key, Name, ReadConsistency, Result, Stored, Write,
    entity::DELETED,
    hardware_address::{in_any_notation, in_either_case, normalized},
    records::{DomainRecords, Versioned},
};

/// An entity that has aliases, and whose key is its domain and its name.
pub trait Aliased: Entity {
    fn name(&self) -> &Name;
    fn aliases(&self) -> &[Name];
}

/// What a transaction does to one entity.
pub struct EntityChange<'a, T> {
    /// `None` if the transaction creates the entity.
    pub old: Option<&'a T>,
    /// `None` if the transaction deletes the entity.
    pub new: Option<&'a T>,
}

#[derive(Serialize, Deserialize)]
struct AliasRecord {
    owner: Name,
}

/// One record of the index, as it was read.
pub struct AliasEntry<T> {
    record: Versioned<AliasRecord>,
    /// The live entity that has the alias.
    pub owner: Option<Stored<T>>,
}

impl<T> AliasEntry<T> {
    /// Makes a transaction fail if an entity has gained or lost the alias since it was read.
    pub fn require_unchanged(&self) -> Write {
        self.record.check()
    }

    /// Gives the alias to `owner`, on condition that the record has not changed since it was read.
    pub fn assign_to(&self, owner: &Name) -> Result<Write> {
        let owner = owner.clone();
        self.record.put(&AliasRecord { owner }, None)
    }

    /// The entity that the record names, unless that entity has been found to have the alias.
    fn unverified_owner(&self) -> Option<&Name> {
        let record = self.record.value.as_ref()?;
        self.owner.is_none().then_some(&record.owner)
    }
}

/// Returns an entry for each name, in the same order. The records are read consistently, and an
/// owner may come from the cache if it has the alias there.
pub async fn look_up<T: Aliased>(
    records: &DomainRecords,
    names: &[Name],
) -> Result<Vec<AliasEntry<T>>> {
    let rounds = [ReadConsistency::Cached, ReadConsistency::Consistent];
    read_entries(records, names, &rounds).await
}

async fn read_entries<T: Aliased>(
    records: &DomainRecords,
    names: &[Name],
    rounds: &[ReadConsistency],
) -> Result<Vec<AliasEntry<T>>> {
    let sort_key = |name: &Name| format!("alias#{}", normalized(name));
    let sort_keys = Vec::from_iter(names.iter().map(sort_key));
    let mut entries = Vec::new();
    for record in records.get_many(&sort_keys).await? {
        entries.push(AliasEntry::<T> {
            record,
            owner: None,
        });
    }
    let key_of = |owner: &Name| Key::new(T::TABLE, &records.domain, owner);
    for &consistency in rounds {
        let keys = Vec::from_iter(
            entries
                .iter()
                .filter_map(AliasEntry::unverified_owner)
                .map(key_of),
        );
        let items = records.store.get_many(keys, consistency).await?;
        for (entry, name) in entries.iter_mut().zip(names) {
            let key = entry.unverified_owner().map(key_of);
            if let Some(item) = key.and_then(|key| items.get(&key)) {
                entry.owner = Stored::<T>::decode(item.clone())
                    .filter(|entity| entity.is_live() && has_alias(&entity.value, name));
            }
        }
    }
    Ok(entries)
}

fn has_alias(entity: &impl Aliased, name: &str) -> bool {
    let wanted = normalized(name);
    entity
        .aliases()
        .iter()
        .any(|alias| normalized(alias) == wanted)
}

/// What a set of changes means for one name in the index.
enum Effect<'a> {
    /// The entity with this name gains the alias.
    AddedTo(&'a Name),
    Removed,
    /// A new entity gets the name, so the name must not be an alias.
    Taken,
}

/// The names that a set of changes affects.
pub struct IndexChange<'a> {
    /// By the name's normalized spelling.
    effects: BTreeMap<String, (&'a Name, Effect<'a>)>,
    /// The entities that the transaction writes. What is stored of them does not matter.
    written: BTreeSet<&'a Name>,
}

impl<'a> IndexChange<'a> {
    /// Fails if the changes conflict with each other. With `is_index_empty`, the names of new
    /// entities are not looked up.
    pub fn new<T: Aliased>(changes: &[EntityChange<'a, T>], is_index_empty: bool) -> Result<Self> {
        let before = by_alias(changes.iter().filter_map(|change| change.old))?;
        let after = by_alias(changes.iter().filter_map(|change| change.new))?;
        let mut effects = BTreeMap::new();
        for (key, &(alias, owner)) in &after {
            if before.get(key).is_none_or(|&(_, earlier)| earlier != owner) {
                effects.insert(key.clone(), (alias, Effect::AddedTo(owner)));
            }
        }
        for (key, (alias, _)) in before {
            if !after.contains_key(&key) {
                effects.insert(key, (alias, Effect::Removed));
            }
        }
        for change in changes {
            let Some(name) = change.new.map(Aliased::name) else {
                continue;
            };
            let key = normalized(name);
            if let Some((_, owner)) = after.get(&key)
                && (change.old.is_none() || effects.contains_key(&key))
            {
                return Err(is_alias::<T>(name, owner));
            }
            if change.old.is_none() && !is_index_empty {
                effects.entry(key).or_insert((name, Effect::Taken));
            }
        }
        let entities = changes
            .iter()
            .filter_map(|change| change.new.or(change.old));
        let written = entities.map(Aliased::name).collect();
        Ok(Self { effects, written })
    }

    pub fn adds_alias(&self) -> bool {
        !self.added().is_empty()
    }

    fn added(&self) -> Vec<&'a Name> {
        let effects = self.effects.values();
        let added = effects.filter(|(_, effect)| matches!(effect, Effect::AddedTo(_)));
        added.map(|(alias, _)| *alias).collect()
    }

    /// The writes to commit with the changes. Fails if an alias would belong to two entities, or be
    /// the name of a live entity.
    pub async fn writes<T: Aliased>(&self, records: &DomainRecords) -> Result<Vec<Write>> {
        let mut writes = self.require_no_entities::<T>(records).await?;
        let names = Vec::from_iter(self.effects.values().map(|(name, _)| Name::clone(name)));
        let entries = read_entries::<T>(records, &names, &[ReadConsistency::Consistent]).await?;
        for ((name, effect), entry) in self.effects.values().zip(entries) {
            let owner = entry.owner.as_ref().map(|owner| owner.value.name());
            let other_owner = owner.filter(|owner| !self.written.contains(*owner));
            match (effect, other_owner) {
                (Effect::Removed, Some(_)) => {}
                (_, Some(owner)) => return Err(is_alias::<T>(name, owner)),
                (Effect::AddedTo(owner), None) => writes.push(entry.assign_to(owner)?),
                (Effect::Removed, None) => writes.push(entry.record.delete()),
                (Effect::Taken, None) => writes.push(entry.require_unchanged()),
            }
        }
        Ok(writes)
    }

    /// Fails if an added alias is a live entity's name, in any spelling. Otherwise returns the
    /// conditions that no such entity has been created by the time of the commit.
    async fn require_no_entities<T: Aliased>(&self, records: &DomainRecords) -> Result<Vec<Write>> {
        let key_of = |name: &Name| {
            (!self.written.contains(name)).then(|| Key::new(T::TABLE, &records.domain, name))
        };
        let mut spellings = BTreeSet::new();
        for alias in self.added() {
            spellings.insert(alias.clone());
            spellings.extend(in_either_case(alias));
            spellings.extend(in_any_notation(alias));
        }
        let keys = Vec::from_iter(spellings.iter().filter_map(key_of));
        let items = records
            .store
            .get_many(keys, ReadConsistency::Consistent)
            .await?;
        let mut entities = items.into_values().filter_map(Stored::<T>::decode);
        if let Some(entity) = entities.find(Stored::is_live) {
            let kind = T::KIND;
            let name = entity.value.name();
            let detail = format!(
                "`{name}` is the name of a {kind}, so it cannot be an alias; absorb that {kind}, or delete it"
            );
            return Err(Error::Conflict {
                code: "exists",
                detail,
            });
        }
        let is_missing = Condition::Missing(T::TABLE.spec().keys.partition);
        let is_not_live = Condition::Any(vec![is_missing, Condition::Exists(DELETED)]);
        let keys = self.added().into_iter().filter_map(key_of);
        Ok(keys
            .map(|key| Write::check(key, is_not_live.clone()))
            .collect())
    }
}

/// Each alias with the name of its entity, by the alias's normalized spelling.
fn by_alias<'a, T: Aliased + 'a>(
    entities: impl Iterator<Item = &'a T>,
) -> Result<BTreeMap<String, (&'a Name, &'a Name)>> {
    let mut aliases = BTreeMap::new();
    for entity in entities {
        for alias in entity.aliases() {
            if let Some((_, owner)) = aliases.insert(normalized(alias), (alias, entity.name())) {
                return Err(is_alias::<T>(alias, owner));
            }
        }
    }
    Ok(aliases)
}

fn is_alias<T: Entity>(name: &Name, owner: &Name) -> Error {
    let kind = T::KIND;
    let detail = format!(
        "`{name}` is an alias of the {kind} `{owner}`; remove it from that {kind}'s `aliases` first"
    );
    Error::Conflict {
        code: "exists",
        detail,
    }
}
