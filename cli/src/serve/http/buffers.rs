//! The budget of memory for large bodies and replies, of which each tenant can take only a share.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use super::{
    LogLimit,
    connection::{Connection, Phase},
    quota_owner::Tenant,
};

const MAX_TOTAL_BYTES: usize = 128 << 20;
const MAX_TENANT_BYTES: usize = 32 << 20;
/// For the protocols that have their key inside the body.
const MAX_ANONYMOUS_BYTES: usize = 8 << 20;
const RETRY_INTERVAL: Duration = Duration::from_millis(100);

pub struct Buffers {
    client_timeout: Duration,
    ledger: Mutex<Ledger>,
}

/// Returns its bytes to the budget when it is dropped.
pub struct Reservation {
    buffers: Arc<Buffers>,
    tenant: Tenant,
    id: u64,
}

#[derive(Default)]
struct Ledger {
    total_bytes: usize,
    accounts: HashMap<Tenant, Account>,
    last_id: u64,
    log: LogLimit,
}

#[derive(Default)]
struct Account {
    bytes: usize,
    holds: HashMap<u64, Hold>,
}

struct Hold {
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

    /// Waits for room for a body, for the client timeout at most.
    pub async fn reserve(
        self: &Arc<Self>,
        tenant: &Tenant,
        connection: &Arc<Connection>,
        bytes: usize,
        headroom: usize,
    ) -> Option<Reservation> {
        let start = Instant::now();
        loop {
            // The wait is not the client's fault, so it must not make the body overdue or count as a stall.
            connection.enter(Phase::Body);
            let reservation = self.try_reserve(tenant, connection, bytes, headroom);
            if reservation.is_some() || start.elapsed() >= self.client_timeout {
                return reservation;
            }
            tokio::time::sleep(RETRY_INTERVAL).await;
        }
    }

    /// Takes `bytes`, but only if that leaves `headroom` free.
    pub fn try_reserve(
        self: &Arc<Self>,
        tenant: &Tenant,
        connection: &Arc<Connection>,
        bytes: usize,
        headroom: usize,
    ) -> Option<Reservation> {
        let mut ledger = self.ledger();
        if !ledger.make_room(tenant, bytes + headroom, self.client_timeout / 3) {
            if ledger.log.is_due() {
                let domain = if let Tenant::Domain(name) = tenant {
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
            tenant,
            Hold {
                bytes,
                connection: connection.clone(),
            },
        );
        Some(Reservation {
            buffers: self.clone(),
            tenant: tenant.clone(),
            id,
        })
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.buffers.ledger().remove(&self.tenant, self.id);
    }
}

impl Ledger {
    fn insert(&mut self, tenant: &Tenant, hold: Hold) -> u64 {
        self.last_id += 1;
        self.total_bytes += hold.bytes;
        let account = self.accounts.entry(tenant.clone()).or_default();
        account.bytes += hold.bytes;
        account.holds.insert(self.last_id, hold);
        self.last_id
    }

    fn remove(&mut self, tenant: &Tenant, id: u64) -> Option<Hold> {
        let account = self.accounts.get_mut(tenant)?;
        let hold = account.holds.remove(&id)?;
        account.bytes -= hold.bytes;
        self.total_bytes -= hold.bytes;
        if account.holds.is_empty() {
            self.accounts.remove(tenant);
        }
        Some(hold)
    }

    /// Evicts connections until `bytes` fit, and returns whether they do. A transfer gives way once it has been
    /// `stalled` for that long, or at once to a tenant that has less than its own.
    fn make_room(&mut self, tenant: &Tenant, bytes: usize, stalled: Duration) -> bool {
        let share = if *tenant == Tenant::Anonymous {
            MAX_ANONYMOUS_BYTES
        } else {
            MAX_TENANT_BYTES
        };
        loop {
            let wanted = self.accounts.get(tenant).map_or(0, |account| account.bytes) + bytes;
            let is_freed = if wanted > share {
                self.evict(tenant, stalled)
            } else if self.total_bytes + bytes > MAX_TOTAL_BYTES {
                let largest = self
                    .accounts
                    .iter()
                    .max_by_key(|(_, account)| account.bytes);
                let largest = largest.map(|(other, account)| (other.clone(), account.bytes));
                largest.is_some_and(|(other, held)| {
                    self.evict(
                        &other,
                        if held > wanted {
                            Duration::ZERO
                        } else {
                            stalled
                        },
                    )
                })
            } else {
                return true;
            };
            if !is_freed {
                return false;
            }
        }
    }

    /// Evicts the tenant's largest transfer among those whose client has been silent that long. If that is zero,
    /// a body that waits for its turn can be evicted too.
    fn evict(&mut self, tenant: &Tenant, silent_for: Duration) -> bool {
        let gives_way = |hold: &Hold| {
            let status = hold.connection.status();
            match status.phase {
                Phase::Queued => silent_for.is_zero(),
                phase => {
                    phase.waits_for_client()
                        && status.deadline.last_progress().elapsed() >= silent_for
                }
            }
        };
        let holds = self
            .accounts
            .get(tenant)
            .into_iter()
            .flat_map(|account| &account.holds);
        let victim = holds
            .filter(|(_, hold)| gives_way(hold))
            .max_by_key(|(_, hold)| hold.bytes)
            .map(|(id, _)| *id);
        let Some(hold) = victim.and_then(|id| self.remove(tenant, id)) else {
            return false;
        };
        hold.connection.evict();
        true
    }
}
