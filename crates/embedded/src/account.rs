//! On whose behalf a task calls the store.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::SeqCst},
};

use serde::Deserialize;

/// Smaller writes are bound by the processor, whose time the store shares out. Larger ones are bound by the disk.
const MIN_LARGE_WRITE_BYTES: u64 = 64 << 10;
const BYTES_PER_WRITE_UNIT: u64 = 1 << 10;

tokio::task_local! {
    static CURRENT: Account;
}

/// The store's time is shared equally between the names that have calls waiting. Tasks that name no account share one.
#[derive(Debug, Clone, Default)]
pub struct Account {
    pub(crate) name: Arc<str>,
    pub(crate) is_background: bool,
    large_write_bytes: Arc<AtomicU64>,
}

impl Account {
    /// For a task that must not block its thread. The store's thread makes all its calls.
    pub fn foreground(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// For a task that may block its thread. It makes its reads itself, if [`crate::Embedded::open_readers`] was called.
    pub fn background(name: &str) -> Self {
        Self { name: name.into(), is_background: true, ..Self::default() }
    }

    /// Charges the calls that `work` makes to this account. Tasks that it spawns do not inherit it.
    pub fn scope<F: Future>(self, work: F) -> impl Future<Output = F::Output> {
        CURRENT.scope(self, work)
    }

    pub(crate) fn current() -> Self {
        CURRENT.try_with(Self::clone).unwrap_or_default()
    }

    /// How much this value and its clones have written in large calls.
    pub fn large_write_bytes(&self) -> u64 {
        self.large_write_bytes.load(SeqCst)
    }

    /// A small update rewrites its whole item, which only the reply's capacity units show.
    pub(crate) fn record_write(&self, request: &[u8], reply: &[u8]) {
        let units =
            serde_json::from_slice::<ItemReply>(reply).map_or(0.0, |reply| reply.consumed_capacity.capacity_units);
        let bytes = (units as u64 * BYTES_PER_WRITE_UNIT).max(request.len() as u64);
        if bytes >= MIN_LARGE_WRITE_BYTES {
            self.large_write_bytes.fetch_add(bytes, SeqCst);
        }
    }
}

/// The reply to a write of one item.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ItemReply {
    consumed_capacity: ConsumedCapacity,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ConsumedCapacity {
    capacity_units: f64,
}
