//! Reads the items that an access check needs, from the cache where possible.

use std::{collections::HashMap, sync::Arc};

use store::{Entity, Item, Key, ReadConsistency, Result, Store, Stored};

use crate::id_records::{self, IdRecord};

/// The items that one access check has read so far. Call [`Self::fetch`] first, and then look the items up by key.
pub struct AuthLookup<'a> {
    pub store: &'a Store,
    consistency: ReadConsistency,
    /// `None` for a key that was fetched and has no item.
    items: HashMap<Key, Option<Arc<Item>>>,
}

impl<'a> AuthLookup<'a> {
    fn new(store: &'a Store, consistency: ReadConsistency) -> Self {
        Self {
            store,
            consistency,
            items: HashMap::new(),
        }
    }

    pub fn consistent(store: &'a Store) -> Self {
        Self::new(store, ReadConsistency::Consistent)
    }

    pub fn cached(store: &'a Store) -> Self {
        Self::new(store, ReadConsistency::Cached)
    }

    pub(super) fn is_consistent(&self) -> bool {
        self.consistency == ReadConsistency::Consistent
    }

    /// Reads, in one call, the keys that have not been fetched yet.
    pub async fn fetch(&mut self, keys: impl IntoIterator<Item = Key>) -> Result<()> {
        let keys: Vec<Key> = keys
            .into_iter()
            .filter(|key| !self.items.contains_key(key))
            .collect();
        let read_at = self.store.now();
        let found = self.store.get_many(keys.clone(), self.consistency).await?;
        for key in keys {
            let item = found.get(&key).cloned();
            // Most names have no id record, so its absence is cached too.
            if item.is_none() && id_records::is_key(&key) {
                self.store.cache_absence(key.clone(), read_at);
            }
            self.items.insert(key, item);
        }
        Ok(())
    }

    /// `None` if the item does not exist or has not been fetched.
    pub fn item(&self, key: &Key) -> Option<&Arc<Item>> {
        self.items.get(key)?.as_ref()
    }

    pub fn live_entity<T: Entity>(&self, key: &Key) -> Option<Stored<T>> {
        Stored::decode(self.item(key)?.clone()).filter(Stored::is_live)
    }

    /// Makes this lookup treat the item as missing.
    pub(super) fn discard(&mut self, key: Key) {
        self.items.insert(key, None);
    }

    pub async fn id_record(&mut self, entity: &Key) -> Result<IdRecord> {
        let key = id_records::key(entity);
        self.fetch([key.clone()]).await?;
        Ok(IdRecord::new(self.item(&key)))
    }

    /// Whether a token or membership that carries `id` belongs to the entity. Reads only if the entity has lost its id.
    pub async fn has_id<T: Entity>(&mut self, entity: &Stored<T>, id: &str) -> Result<bool> {
        if entity.id() == id || !entity.id().is_empty() {
            return Ok(entity.id() == id);
        }
        Ok(self.id_record(&entity.key()).await?.matches_id(id))
    }

    /// Runs `check` on cached items. If `check` refuses the caller, it runs again on consistent reads, so that a new
    /// key or role works at once.
    pub async fn with_consistent_retry<T, F: Future<Output = Result<T>>>(
        store: &'a Store,
        check: impl Fn(Self) -> F,
    ) -> Result<T> {
        match check(Self::cached(store)).await {
            Err(error) if !error.is_outage() => check(Self::consistent(store)).await,
            result => result,
        }
    }
}
