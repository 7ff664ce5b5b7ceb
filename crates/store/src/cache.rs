//! The items that authorise a request, each kept on its own for a few seconds.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use jiff::{SignedDuration, Timestamp};

use crate::{Item, Key};

/// Access ends within 5 seconds. The fifth is for an eventually consistent read being behind.
pub const CACHE_TTL: SignedDuration = SignedDuration::from_secs(4);
const MAX_ITEMS: usize = 20_000;

#[derive(Default)]
pub(crate) struct Cache(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    items: HashMap<Key, (Timestamp, Arc<Item>)>,
    swept: Timestamp,
}

fn is_fresh(read_at: Timestamp, now: Timestamp) -> bool {
    now.duration_since(read_at).abs() < CACHE_TTL
}

impl Cache {
    fn entries(&self) -> MutexGuard<'_, Entries> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn get(&self, key: &Key, now: Timestamp) -> Option<Arc<Item>> {
        self.entries()
            .items
            .get(key)
            .filter(|(read_at, _)| is_fresh(*read_at, now))
            .map(|(_, item)| item.clone())
    }

    /// `read_at` is when the read began.
    pub fn insert(&self, key: Key, item: Arc<Item>, read_at: Timestamp) {
        let mut entries = self.entries();
        if !is_fresh(entries.swept, read_at) {
            entries.items.retain(|_, (at, _)| is_fresh(*at, read_at));
            entries.swept = read_at;
        }
        if entries.items.len() < MAX_ITEMS {
            entries.items.insert(key, (read_at, item));
        }
    }

    pub fn remove(&self, key: &Key) {
        self.entries().items.remove(key);
    }
}
