//! Identifies on whose behalf a task calls the store, so that the store's time can be shared
//! fairly.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::SeqCst},
};

use serde::Deserialize;

/// Writes of at least this size are limited by the disk, and are counted so that the server can
/// rate-limit them. Smaller writes are limited by the processor, whose time the call queue already
/// shares fairly.
const MIN_LARGE_WRITE_BYTES: u64 = 64 << 10;
const BYTES_PER_WRITE_UNIT: u64 = 1 << 10;

tokio::task_local! {
    static CURRENT: Account;
}

/// The party, such as a tenant, to which a task's calls are charged.
///
/// The store's time is shared equally between the account names that have calls waiting. All tasks
/// without an account share one default account.
#[derive(Debug, Clone, Default)]
pub struct Account {
    pub(crate) name: Arc<str>,
    pub(crate) is_background: bool,
    large_write_bytes: Arc<AtomicU64>,
}

impl Account {
    /// An account for a task that must not block its thread. All its calls run on the store's
    /// thread.
    pub fn foreground(name: &str) -> Self {
        Self {
            name: name.into(),
            ..Self::default()
        }
    }

    /// An account for a task that may block its thread. Its reads run on that thread, if
    /// [`crate::Embedded::open_readers`] was called.
    pub fn background(name: &str) -> Self {
        Self {
            name: name.into(),
            is_background: true,
            ..Self::default()
        }
    }

    /// Charges the calls that `work` makes to this account. Tasks spawned by `work` do not inherit
    /// the account.
    pub fn scope<F: Future>(self, work: F) -> impl Future<Output = F::Output> {
        CURRENT.scope(self, work)
    }

    pub(crate) fn current() -> Self {
        CURRENT.try_with(Self::clone).unwrap_or_default()
    }

    /// The total bytes of the large writes made through this value and its clones.
    pub fn large_write_bytes(&self) -> u64 {
        self.large_write_bytes.load(SeqCst)
    }

    /// Counts a write if it is large. A small update rewrites its whole item, so the size is the
    /// greater of the request's length and the capacity that the reply reports.
    pub(crate) fn record_write(&self, request: &[u8], reply: &[u8]) {
        let units = serde_json::from_slice::<ItemReply>(reply)
            .map_or(0.0, |reply| reply.consumed_capacity.capacity_units);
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
