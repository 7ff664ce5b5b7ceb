//! A short-lived cache in the memory of each process. It saves reading the same tokens,
//! memberships, domains and alert rules for every request.

use std::{collections::HashMap, hash::Hash, sync::Mutex};

use jiff::{SignedDuration, Timestamp};

use crate::lock::lock;

/// How long a cached value is used. Revoked access must end within 5 seconds, and one of those
/// seconds is left for the lag of an eventually consistent read.
pub const CACHE_TTL: SignedDuration = SignedDuration::from_secs(4);
/// Bounds memory. A full cache takes no new entry until a sweep has made room.
const MAX_ENTRIES: usize = 20_000;

/// A map whose entries expire after [`CACHE_TTL`]. The caller supplies the time, so that tests can
/// move the clock.
pub(crate) struct Cache<K, V>(Mutex<State<K, V>>);

struct State<K, V> {
    entries: HashMap<K, Entry<V>>,
    swept_at: Timestamp,
}

struct Entry<V> {
    value: V,
    read_at: Timestamp,
}

/// Uses the absolute difference, so that entries also expire when the clock steps back.
fn is_fresh(read_at: Timestamp, now: Timestamp) -> bool {
    now.duration_since(read_at).abs() < CACHE_TTL
}

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self(Mutex::new(State {
            entries: HashMap::new(),
            swept_at: Timestamp::default(),
        }))
    }
}

impl<K: Eq + Hash, V: Clone> Cache<K, V> {
    pub fn get(&self, key: &K, now: Timestamp) -> Option<V> {
        let state = lock(&self.0);
        let entry = state.entries.get(key)?;
        is_fresh(entry.read_at, now).then(|| entry.value.clone())
    }

    /// `read_at` is when the read began, so that a slow read does not extend the value's lifetime.
    pub fn insert(&self, key: K, value: V, read_at: Timestamp) {
        let mut state = lock(&self.0);
        if !is_fresh(state.swept_at, read_at) {
            state
                .entries
                .retain(|_, entry| is_fresh(entry.read_at, read_at));
            state.swept_at = read_at;
        }
        if state.entries.len() < MAX_ENTRIES {
            state.entries.insert(key, Entry { value, read_at });
        }
    }

    pub fn remove(&self, key: &K) {
        lock(&self.0).entries.remove(key);
    }
}
