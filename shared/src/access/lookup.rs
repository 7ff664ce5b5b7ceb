//! Reads the items that authorise, as cheaply as a right answer allows.

use std::{collections::HashMap, sync::Arc};

use crate::{
    Entity, Result, Store, Stored,
    store::{Freshness, Item, Key},
};

pub(super) struct Lookup<'a> {
    pub store: &'a Store,
    freshness: Freshness,
    items: HashMap<Key, Option<Arc<Item>>>,
}

impl<'a> Lookup<'a> {
    /// Reads in one call those of `keys` that are not here yet.
    pub async fn fetch(&mut self, keys: impl IntoIterator<Item = Key>) -> Result<()> {
        let keys: Vec<Key> = keys.into_iter().filter(|key| !self.items.contains_key(key)).collect();
        let found = self.store.get_many(keys.clone(), self.freshness).await?;
        self.items.extend(keys.into_iter().map(|key| (key.clone(), found.get(&key).cloned())));
        Ok(())
    }

    pub fn item(&self, key: &Key) -> Option<&Arc<Item>> {
        self.items.get(key)?.as_ref()
    }

    pub fn live<T: Entity>(&self, key: &Key) -> Option<Stored<T>> {
        Stored::decode(self.item(key)?.clone()).filter(Stored::is_live)
    }

    /// Runs `check` on recent items. Only a refusal is checked again on consistent ones, so that a
    /// new key or role works at once.
    pub async fn twice<T, F: Future<Output = Result<T>>>(store: &'a Store, check: impl Fn(Self) -> F) -> Result<T> {
        let lookup = |freshness| Self { store, freshness, items: HashMap::new() };
        match check(lookup(Freshness::Recent)).await {
            Err(error) if !error.is_outage() => check(lookup(Freshness::Consistent)).await,
            result => result,
        }
    }
}
