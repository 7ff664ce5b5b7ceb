//! Keeps a copy of the id of a user, domain or thing outside its own item.
//!
//! Tokens and memberships carry the id of the entity that they belong to, so that they do not work for a later entity
//! of the same name. A script's `put_item` replaces the whole item and so drops the id. The id record, in the tokens
//! table, then shows whether the entity was only overwritten, or was deleted and created again.

use std::sync::Arc;

use jiff::Timestamp;
use sha2::{Digest, Sha256};
use store::{
    Condition, Entity, Error, Item, Key, Query, ReadConsistency, Result, Store, Stored,
    UpdateAction, Write, get_number, get_text, number, random_id, schema::Table, text,
};

use crate::models::{
    Token, User,
    credentials::{CREDENTIALS, lacks_credentials},
    token,
};

const PREFIX: &str = "id#";
/// The id of the entity that has the name now. A deletion sets a random id, which no token or membership carries.
const CURRENT_ID: &str = "current_id";
/// A random value that changes with each deletion of the name.
const DELETION: &str = "deletion";
/// When the name was last deleted, in epoch seconds.
const DELETED_AT: &str = "deleted_at";

/// The key of an entity's id record. The name is hashed, because the record outlives the entity.
pub fn key(entity: &Key) -> Key {
    let name = token::owner(entity, "");
    let hash = hex::encode(&Sha256::digest(name)[..16]);
    Token::key(&format!("{PREFIX}{hash}"))
}

pub(crate) fn is_key(key: &Key) -> bool {
    key.table == Table::Tokens && key.partition.starts_with(PREFIX)
}

/// The id record of one name. It is empty if nothing is recorded for the name.
pub struct IdRecord(Arc<Item>);

impl IdRecord {
    pub fn new(item: Option<&Arc<Item>>) -> Self {
        Self(item.cloned().unwrap_or_default())
    }

    pub(crate) async fn read(
        store: &Store,
        entity: &Key,
        consistency: ReadConsistency,
    ) -> Result<Self> {
        let found = store.get_many(vec![key(entity)], consistency).await?;
        Ok(Self::new(found.values().next()))
    }

    pub(crate) fn current_id(&self) -> Option<&str> {
        get_text(&self.0, CURRENT_ID)
    }

    /// Whether `id` can be the id that an overwritten entity has lost.
    pub(crate) fn matches_id(&self, id: &str) -> bool {
        self.current_id().is_none_or(|current| current == id)
    }

    /// A value that differs for each deletion of this name. `None` if the name has never been deleted.
    pub fn deletion_id(&self) -> Option<&str> {
        get_text(&self.0, DELETION)
    }

    /// Gives a user back the password that a script's `put_item` dropped.
    pub fn restore_credentials(&self, mut user: Stored<User>) -> Stored<User> {
        if lacks_credentials(&user) {
            for name in CREDENTIALS {
                if let Some(value) = self.0.get(name) {
                    user = user.with_attribute(name, value.clone());
                }
            }
        }
        user
    }
}

/// The write that records the entity's id, and a user's credentials. `None` if the entity has neither.
pub fn save_write<T: Entity>(entity: &Stored<T>) -> Option<Write> {
    let mut updates = Vec::new();
    if !entity.id().is_empty() {
        updates.push(UpdateAction::set(CURRENT_ID, text(entity.id())));
    }
    for name in CREDENTIALS {
        match entity.item.get(name) {
            Some(value) => updates.push(UpdateAction::set(name, value.clone())),
            None if !entity.id().is_empty() => updates.push(UpdateAction::Remove(name)),
            None => {}
        }
    }
    (!updates.is_empty()).then(|| Write::update(key(&entity.key()), updates))
}

/// The writes that replace any records left by earlier entities with the names of these new entities. A name without a
/// record needs none until a token is issued.
pub(crate) async fn replace_stale<T: Entity>(
    store: &Store,
    entities: &[&Stored<T>],
) -> Result<Vec<Write>> {
    let keys = entities.iter().map(|entity| key(&entity.key())).collect();
    let found = store.get_many(keys, ReadConsistency::Consistent).await?;
    let reused = entities
        .iter()
        .filter(|entity| found.contains_key(&key(&entity.key())));
    Ok(reused.filter_map(|entity| save_write(entity)).collect())
}

/// Records the id that a token carries, for an overwritten entity whose id was never recorded. Returns `false` if
/// another id has been recorded meanwhile.
pub(crate) async fn claim_id(store: &Store, entity: &Key, id: &str) -> Result<bool> {
    let is_free = Condition::Any(vec![
        Condition::Missing(CURRENT_ID),
        Condition::Equals(CURRENT_ID, text(id)),
    ]);
    let claim = Write::update(key(entity), vec![UpdateAction::set(CURRENT_ID, text(id))]);
    store.write(claim.when(is_free)).await
}

/// Whether a token or membership that carries `id` belongs to the entity. Reads the record only if `own_id` is empty.
pub async fn has_id(store: &Store, entity: &Key, own_id: &str, id: &str) -> Result<bool> {
    if own_id == id || !own_id.is_empty() {
        return Ok(own_id == id);
    }
    let record = IdRecord::read(store, entity, ReadConsistency::Consistent).await?;
    Ok(record.matches_id(id))
}

/// The partitions of `owner_index` that hold the entity's tokens. An entity that has lost its id can have two.
pub async fn token_owners<T: Entity>(store: &Store, entity: &Stored<T>) -> Result<Vec<String>> {
    let key = entity.key();
    let mut owners = vec![token::owner(&key, entity.id())];
    if entity.id().is_empty() {
        let record = IdRecord::read(store, &key, ReadConsistency::Consistent).await?;
        owners.extend(record.current_id().map(|id| token::owner(&key, id)));
    }
    Ok(owners)
}

/// Deletes the tokens of a deleted entity whose item a script has written again. The new entity keeps its tokens.
pub async fn purge_tokens(store: &Store, entity: &Key, id: &str) -> Result<()> {
    let mut items = store
        .query_all(Query::index(Table::Tokens, &token::owner(entity, id)))
        .await?;
    if id.is_empty() {
        let record = IdRecord::read(store, entity, ReadConsistency::Consistent).await?;
        let deleted_at = Timestamp::from_second(get_number(&record.0, DELETED_AT).unwrap_or(0));
        let deleted_at = deleted_at.map_err(Error::storage)?;
        items.retain(|item| {
            Token::decode(item, Timestamp::MIN)
                .is_some_and(|token| token.info().created < deleted_at)
        });
    }
    let keys: Vec<Key> = items
        .iter()
        .map(|item| Key::from_item(Table::Tokens, item))
        .collect();
    store.delete_many(Table::Tokens, &keys).await
}

/// The write that removes a deleted entity's credentials from its record, and replaces the id with a random one.
pub fn record_deletion(entity: &Key, now: Timestamp) -> Write {
    let mut updates = vec![
        UpdateAction::set(CURRENT_ID, text(random_id())),
        UpdateAction::set(DELETION, text(random_id())),
        UpdateAction::set(DELETED_AT, number(now.as_second())),
    ];
    updates.extend(CREDENTIALS.map(UpdateAction::Remove));
    Write::update(key(entity), updates)
}

/// Deletes the items in one partition of `owner_index` for which `should_delete` is true.
pub async fn delete_owned(
    store: &Store,
    owner: &str,
    should_delete: impl Fn(&Item) -> bool,
) -> Result<()> {
    let items = store.query_all(Query::index(Table::Tokens, owner)).await?;
    let delete = |item: &Item| {
        Write::delete(Key::from_item(Table::Tokens, item))
            .when(Condition::Equals("owner", text(owner)))
    };
    let writes = items
        .iter()
        .filter(|item| should_delete(item))
        .map(delete)
        .collect();
    store.write_each(writes).await
}
