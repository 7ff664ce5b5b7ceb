//! Keeps the id of a user, domain or thing outside its own item.
//!
//! Tokens and memberships carry the id of what they belong to, so that they do not work for a later entity of the
//! same name. A script's `put_item` replaces the whole item and so drops that id. The id record, in the tokens table,
//! then tells an entity that was overwritten from one that was deleted and made again.

use std::sync::Arc;

use jiff::Timestamp;
use sha2::{Digest, Sha256};

use crate::{
    Entity, Error, Result, Store, Stored, entity,
    jobs::Task,
    random_id,
    schema::Table,
    signin::CREDENTIALS,
    store::{Backoff, Condition, Edit, Freshness, Item, Key, Query, Write, number, number_of, text, text_of},
    tokens::{self, Token},
    users::User,
};

const PREFIX: &str = "id#";
/// The id of the entity that has the name. After a deletion it is a random one, which nothing carries.
const CURRENT_ID: &str = "current_id";
/// A random value that changes with each deletion of the name.
const DELETION: &str = "deletion";
/// In epoch seconds.
const DELETED_AT: &str = "deleted_at";

/// The name is hashed, because the record outlives the entity.
pub(crate) fn key(entity: &Key) -> Key {
    let name = tokens::owner(entity, "");
    tokens::key(&format!("{PREFIX}{}", hex::encode(&Sha256::digest(name)[..16])))
}

pub(crate) fn is_key(key: &Key) -> bool {
    key.table == Table::Tokens && key.partition.starts_with(PREFIX)
}

/// Empty if nothing is recorded for the name.
pub(crate) struct IdRecord(Arc<Item>);

impl IdRecord {
    pub fn new(item: Option<&Arc<Item>>) -> Self {
        Self(item.cloned().unwrap_or_default())
    }

    pub async fn read(store: &Store, entity: &Key, freshness: Freshness) -> Result<Self> {
        let found = store.get_many(vec![key(entity)], freshness).await?;
        Ok(Self::new(found.values().next()))
    }

    pub fn current_id(&self) -> Option<&str> {
        text_of(&self.0, CURRENT_ID)
    }

    /// Whether an entity that has lost its id may have had this one.
    pub fn allows(&self, id: &str) -> bool {
        self.current_id().is_none_or(|current| current == id)
    }

    /// `None` unless an entity of this name has been deleted. It differs for each deletion.
    pub fn deletion(&self) -> Option<&str> {
        text_of(&self.0, DELETION)
    }

    /// Gives a user back the password that a script's `put_item` dropped.
    pub fn restore_credentials(&self, mut user: Stored<User>) -> Stored<User> {
        if lacks_credentials(&user) {
            for name in CREDENTIALS {
                if let Some(value) = self.0.get(name) {
                    user = user.with(name, value.clone());
                }
            }
        }
        user
    }
}

/// Whether the user's record may hold a password that their item does not.
pub(crate) fn lacks_credentials(user: &Stored<User>) -> bool {
    user.id().is_empty() && !CREDENTIALS.iter().any(|name| user.item.contains_key(*name))
}

/// Records the entity's id, and a user's credentials. `None` if it has neither.
pub(crate) fn remember<T: Entity>(entity: &Stored<T>) -> Option<Write> {
    let mut edits = Vec::new();
    if !entity.id().is_empty() {
        edits.push(Edit::set(CURRENT_ID, text(entity.id())));
    }
    for name in CREDENTIALS {
        match entity.item.get(name) {
            Some(value) => edits.push(Edit::set(name, value.clone())),
            None if !entity.id().is_empty() => edits.push(Edit::Remove(name)),
            None => {}
        }
    }
    (!edits.is_empty()).then(|| Write::update(key(&entity.key()), edits))
}

/// For new entities: the writes that replace the records of earlier entities of their names. A name with no record
/// needs none until a token is issued.
pub(crate) async fn supersede<T: Entity>(store: &Store, entities: &[&Stored<T>]) -> Result<Vec<Write>> {
    let keys = entities.iter().map(|entity| key(&entity.key())).collect();
    let found = store.get_many(keys, Freshness::Consistent).await?;
    let reused = entities.iter().filter(|entity| found.contains_key(&key(&entity.key())));
    Ok(reused.filter_map(|entity| remember(entity)).collect())
}

/// Records the id that a token carries, for an overwritten entity whose id was never recorded. Returns `false` if
/// an id has been recorded meanwhile.
pub(crate) async fn adopt(store: &Store, entity: &Key, id: &str) -> Result<bool> {
    let is_free = Condition::Any(vec![Condition::Missing(CURRENT_ID), Condition::Equals(CURRENT_ID, text(id))]);
    store.write(Write::update(key(entity), vec![Edit::set(CURRENT_ID, text(id))]).when(is_free)).await
}

/// Whether something that carries `id` belongs to the entity. It reads only if the entity has lost its id.
pub(crate) async fn owns(store: &Store, entity: &Key, own_id: &str, id: &str) -> Result<bool> {
    if own_id == id || !own_id.is_empty() {
        return Ok(own_id == id);
    }
    Ok(IdRecord::read(store, entity, Freshness::Consistent).await?.allows(id))
}

/// The partitions of `owner_index` that hold the entity's tokens: two if it has lost its id.
pub(crate) async fn owners<T: Entity>(store: &Store, entity: &Stored<T>) -> Result<Vec<String>> {
    let key = entity.key();
    let mut owners = vec![tokens::owner(&key, entity.id())];
    if entity.id().is_empty() {
        let record = IdRecord::read(store, &key, Freshness::Consistent).await?;
        owners.extend(record.current_id().map(|id| tokens::owner(&key, id)));
    }
    Ok(owners)
}

/// Marks the entity as deleted and queues its purge, in one transaction with `writes`. Returns whether every
/// condition held.
pub(crate) async fn commit_deletion<T: Entity>(
    store: &Store,
    entity: &Stored<T>,
    purge: &Task,
    mut writes: Vec<Write>,
) -> Result<bool> {
    let owners = owners(store, entity).await?;
    let mut edits = vec![
        Edit::set(CURRENT_ID, text(random_id())),
        Edit::set(DELETION, text(random_id())),
        Edit::set(DELETED_AT, number(store.now().as_second())),
    ];
    edits.extend(CREDENTIALS.map(Edit::Remove));
    writes.push(Write::update(key(&entity.key()), edits));
    writes.extend(entity.doom(store, purge)?);
    if !store.commit(writes).await? {
        return Ok(false);
    }
    // Tokens that carry no id would work again if a script wrote the item before the purge has run.
    if entity.id().is_empty() {
        for owner in owners {
            if let Err(error) = tokens::delete_owned(store, &owner, |_| true).await {
                tracing::warn!(%error, "could not revoke a deleted entity's tokens; the purge will");
            }
        }
    }
    Ok(true)
}

/// Deletes the entity if `allow` has nothing against that. `allow` returns the purge, and what must be written
/// along with it.
pub(crate) async fn delete<T: Entity>(
    store: &Store,
    key: &Key,
    allow: impl Fn(&Stored<T>) -> Result<(Task, Option<Write>)>,
) -> Result<()> {
    let mut backoff = Backoff::default();
    loop {
        let entity = entity::load(store, key).await?;
        let (purge, along) = allow(&entity)?;
        if commit_deletion(store, &entity, &purge, Vec::from_iter(along)).await? {
            return Ok(());
        }
        backoff.wait().await?;
    }
}

/// For a purge that finds the mark of deletion overwritten: deletes the tokens of the deleted entity, and leaves
/// those of the one that has its name.
pub(crate) async fn purge_tokens(store: &Store, entity: &Key, id: &str) -> Result<()> {
    let mut items = store.query_all(Query::index(Table::Tokens, &tokens::owner(entity, id))).await?;
    if id.is_empty() {
        let record = IdRecord::read(store, entity, Freshness::Consistent).await?;
        let deleted_at = Timestamp::from_second(number_of(&record.0, DELETED_AT).unwrap_or(0));
        let deleted_at = deleted_at.map_err(Error::storage)?;
        items.retain(|item| Token::decode(item, Timestamp::MIN).is_some_and(|token| token.info().created < deleted_at));
    }
    let keys: Vec<Key> = items.iter().map(|item| Key::of(Table::Tokens, item)).collect();
    store.delete_many(Table::Tokens, &keys).await
}
