//! The memory budget for large bodies and replies. Each [`QuotaOwner`] can take only a part of it.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use super::{
    connection::{Connection, Phase},
    log_limit::LogLimit,
    quota_owner::QuotaOwner,
};

const MAX_TOTAL_BYTES: usize = 128 << 20;
const MAX_OWNER_BYTES: usize = 32 << 20;
/// Anonymous requests need a quota because some protocols send their key in the body.
const MAX_ANONYMOUS_BYTES: usize = 8 << 20;
const RETRY_INTERVAL: Duration = Duration::from_millis(100);

/// The memory budget that all connections share.
pub struct Buffers {
    client_timeout: Duration,
    ledger: Mutex<Ledger>,
}

/// Reserved memory, which returns to the budget when this value is dropped.
pub struct Reservation {
    buffers: Arc<Buffers>,
    owner: QuotaOwner,
    id: u64,
}

/// Who has reserved how much memory.
#[derive(Default)]
struct Ledger {
    total_bytes: usize,
    usage_by_owner: HashMap<QuotaOwner, Usage>,
    last_id: u64,
    log: LogLimit,
}

/// The reservations of one owner, by id.
#[derive(Default)]
struct Usage {
    bytes: usize,
    allocations: HashMap<u64, Allocation>,
}

/// The size of a reservation, and the connection to evict in order to free it.
struct Allocation {
    bytes: usize,
    connection: Arc<Connection>,
}

impl Buffers {
    pub fn new(client_timeout: Duration) -> Arc<Self> {
        Arc::new(Self {
            client_timeout,
            ledger: Mutex::default(),
        })
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Like [`Self::try_reserve`], but waits for up to the client timeout until there is room.
    pub async fn reserve(
        self: &Arc<Self>,
        owner: &QuotaOwner,
        connection: &Arc<Connection>,
        bytes: usize,
        headroom: usize,
    ) -> Option<Reservation> {
        let start = Instant::now();
        loop {
            // The wait is not the client's fault, so restart the body's deadline. Otherwise the
            // body would time out or count as stalled.
            connection.enter(Phase::Body);
            let reservation = self.try_reserve(owner, connection, bytes, headroom);
            if reservation.is_some() || start.elapsed() >= self.client_timeout {
                return reservation;
            }
            tokio::time::sleep(RETRY_INTERVAL).await;
        }
    }

    /// Reserves `bytes`, provided that `headroom` more bytes stay free. This may evict other
    /// connections.
    pub fn try_reserve(
        self: &Arc<Self>,
        owner: &QuotaOwner,
        connection: &Arc<Connection>,
        bytes: usize,
        headroom: usize,
    ) -> Option<Reservation> {
        let mut ledger = self.ledger();
        let stall_time = self.client_timeout / 3;
        if !ledger.make_room(owner, bytes + headroom, stall_time) {
            if ledger.log.allow() {
                let domain = if let QuotaOwner::Domain(name) = owner {
                    name.to_string()
                } else {
                    String::new()
                };
                tracing::warn!(
                    domain,
                    total_bytes = ledger.total_bytes,
                    "no memory to spare for a large body or reply"
                );
            }
            return None;
        }
        let id = ledger.insert(
            owner,
            Allocation {
                bytes,
                connection: connection.clone(),
            },
        );
        Some(Reservation {
            buffers: self.clone(),
            owner: owner.clone(),
            id,
        })
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.buffers.ledger().remove(&self.owner, self.id);
    }
}

impl Ledger {
    fn insert(&mut self, owner: &QuotaOwner, allocation: Allocation) -> u64 {
        self.last_id += 1;
        self.total_bytes += allocation.bytes;
        let usage = self.usage_by_owner.entry(owner.clone()).or_default();
        usage.bytes += allocation.bytes;
        usage.allocations.insert(self.last_id, allocation);
        self.last_id
    }

    fn remove(&mut self, owner: &QuotaOwner, id: u64) -> Option<Allocation> {
        let usage = self.usage_by_owner.get_mut(owner)?;
        let allocation = usage.allocations.remove(&id)?;
        usage.bytes -= allocation.bytes;
        self.total_bytes -= allocation.bytes;
        if usage.allocations.is_empty() {
            self.usage_by_owner.remove(owner);
        }
        Some(allocation)
    }

    /// Evicts connections until `bytes` fit, and returns whether they do.
    ///
    /// An owner that would exceed its quota can evict only its own transfers that have been silent
    /// for `stall_time`. If the total budget is full, the owner with the most memory loses a
    /// transfer. That transfer need not be stalled if its owner has more than the requesting owner
    /// would have.
    fn make_room(&mut self, owner: &QuotaOwner, bytes: usize, stall_time: Duration) -> bool {
        let quota = if *owner == QuotaOwner::Anonymous {
            MAX_ANONYMOUS_BYTES
        } else {
            MAX_OWNER_BYTES
        };
        loop {
            let wanted = self
                .usage_by_owner
                .get(owner)
                .map_or(0, |usage| usage.bytes)
                + bytes;
            let is_freed = if wanted > quota {
                self.evict(owner, stall_time)
            } else if self.total_bytes + bytes > MAX_TOTAL_BYTES {
                let largest = self
                    .usage_by_owner
                    .iter()
                    .max_by_key(|(_, usage)| usage.bytes);
                let largest = largest.map(|(other, usage)| (other.clone(), usage.bytes));
                largest.is_some_and(|(other, held)| {
                    let silent_for = if held > wanted {
                        Duration::ZERO
                    } else {
                        stall_time
                    };
                    self.evict(&other, silent_for)
                })
            } else {
                return true;
            };
            if !is_freed {
                return false;
            }
        }
    }

    /// Evicts the owner's largest transfer whose client has been silent for `silent_for`, and
    /// returns whether there was one. If `silent_for` is zero, a queued request can be evicted too.
    fn evict(&mut self, owner: &QuotaOwner, silent_for: Duration) -> bool {
        let is_evictable = |allocation: &Allocation| {
            let status = allocation.connection.status();
            match status.phase {
                Phase::Queued => silent_for.is_zero(),
                phase => {
                    phase.waits_for_client()
                        && status.deadline.last_progress().elapsed() >= silent_for
                }
            }
        };
        let allocations = self
            .usage_by_owner
            .get(owner)
            .into_iter()
            .flat_map(|usage| &usage.allocations);
        let victim = allocations
            .filter(|(_, allocation)| is_evictable(allocation))
            .max_by_key(|(_, allocation)| allocation.bytes)
            .map(|(id, _)| *id);
        let Some(allocation) = victim.and_then(|id| self.remove(owner, id)) else {
            return false;
        };
        allocation.connection.evict();
        true
    }
}
