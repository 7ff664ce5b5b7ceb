//! Keeps the id of a user, domain or thing outside its own item.
//!
//! Tokens and memberships carry the id of what they belong to, so that they do not work for a later entity of the
//! same name. A script's `put_item` replaces the whole item and so drops that id. The id record, in the tokens table,
//! then tells an entity that was overwritten from one that was deleted and made again.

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
/// The id of the entity that has the name. After a deletion it is a random one, which nothing carries.
const CURRENT_ID: &str = "current_id";
/// A random value that changes with each deletion of the name.
const DELETION: &str = "deletion";
/// In epoch seconds.
const DELETED_AT: &str = "deleted_at";

/// The name is hashed, because the record outlives the entity.
pub fn key(entity: &Key) -> Key {
    let name = token::owner(entity, "");
    Token::key(&format!(
        "{PREFIX}{}",
        hex::encode(&Sha256::digest(name)[..16])
    ))
}

pub fn is_key(key: &Key) -> bool {
    key.table == Table::Tokens && key.partition.starts_with(PREFIX)
}

/// Empty if nothing is recorded for the name.
pub struct IdRecord(Arc<Item>);

impl IdRecord {
    pub fn new(item: Option<&Arc<Item>>) -> Self {
        Self(item.cloned().unwrap_or_default())
    }

    pub async fn read(store: &Store, entity: &Key, freshness: ReadConsistency) -> Result<Self> {
        let found = store.get_many(vec![key(entity)], freshness).await?;
        Ok(Self::new(found.values().next()))
    }

    pub fn current_id(&self) -> Option<&str> {
        get_text(&self.0, CURRENT_ID)
    }

    /// Whether an entity that has lost its id may have had this one.
    pub fn matches_id(&self, id: &str) -> bool {
        self.current_id().is_none_or(|current| current == id)
    }

    /// `None` unless an entity of this name has been deleted. It differs for each deletion.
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

/// Records the entity's id, and a user's credentials. `None` if it has neither.
pub fn save_write<T: Entity>(entity: &Stored<T>) -> Option<Write> {
    let mut edits = Vec::new();
    if !entity.id().is_empty() {
        edits.push(UpdateAction::set(CURRENT_ID, text(entity.id())));
    }
    for name in CREDENTIALS {
        match entity.item.get(name) {
            Some(value) => edits.push(UpdateAction::set(name, value.clone())),
            None if !entity.id().is_empty() => edits.push(UpdateAction::Remove(name)),
            None => {}
        }
    }
    (!edits.is_empty()).then(|| Write::update(key(&entity.key()), edits))
}

/// For new entities: the writes that replace the records of earlier entities of their names. A name with no record
/// needs none until a token is issued.
pub async fn replace_stale<T: Entity>(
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
/// an id has been recorded meanwhile.
pub async fn claim_id(store: &Store, entity: &Key, id: &str) -> Result<bool> {
    let is_free = Condition::Any(vec![
        Condition::Missing(CURRENT_ID),
        Condition::Equals(CURRENT_ID, text(id)),
    ]);
    store
        .write(
            Write::update(key(entity), vec![UpdateAction::set(CURRENT_ID, text(id))]).when(is_free),
        )
        .await
}

/// Whether something that carries `id` belongs to the entity. It reads only if the entity has lost its id.
pub async fn has_id(store: &Store, entity: &Key, own_id: &str, id: &str) -> Result<bool> {
    if own_id == id || !own_id.is_empty() {
        return Ok(own_id == id);
    }
    Ok(IdRecord::read(store, entity, ReadConsistency::Consistent)
        .await?
        .matches_id(id))
}

/// The partitions of `owner_index` that hold the entity's tokens: two if it has lost its id.
pub async fn token_owners<T: Entity>(store: &Store, entity: &Stored<T>) -> Result<Vec<String>> {
    let key = entity.key();
    let mut owners = vec![token::owner(&key, entity.id())];
    if entity.id().is_empty() {
        let record = IdRecord::read(store, &key, ReadConsistency::Consistent).await?;
        owners.extend(record.current_id().map(|id| token::owner(&key, id)));
    }
    Ok(owners)
}

/// For a purge that finds the mark of deletion overwritten: deletes the tokens of the deleted entity, and leaves
/// those of the one that has its name.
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

/// The write that ends the credentials of a deleted entity, and gives its name an id that nothing carries.
pub fn record_deletion(entity: &Key, now: Timestamp) -> Write {
    let mut edits = vec![
        UpdateAction::set(CURRENT_ID, text(random_id())),
        UpdateAction::set(DELETION, text(random_id())),
        UpdateAction::set(DELETED_AT, number(now.as_second())),
    ];
    edits.extend(CREDENTIALS.map(UpdateAction::Remove));
    Write::update(key(entity), edits)
}

/// Deletes the items of one partition of `owner_index` that `is_meant` picks.
pub async fn delete_owned(
    store: &Store,
    owner: &str,
    is_meant: impl Fn(&Item) -> bool,
) -> Result<()> {
    let items = store.query_all(Query::index(Table::Tokens, owner)).await?;
    let delete = |item: &Item| {
        Write::delete(Key::from_item(Table::Tokens, item))
            .when(Condition::Equals("owner", text(owner)))
    };
    let writes = items
        .iter()
        .filter(|item| is_meant(item))
        .map(delete)
        .collect();
    store.write_each(writes).await
}
