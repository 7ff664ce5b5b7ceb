//! What one tenant may use at a time: a few slots for each class of request, and one background
//! thread.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, OnceLock, PoisonError, Weak},
};

use futures_util::{StreamExt, future::BoxFuture, stream::FuturesUnordered};
use shared::access::Tenant;
use tokio::{
    runtime::Handle,
    sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit, mpsc, oneshot},
};

use super::class::RequestClass;

/// How many requests of each class a tenant runs at a time. Long polls are not limited.
const SLOT_COUNTS: [(RequestClass, usize); 4] = [
    (RequestClass::Write, 8),
    // One batch is enough to keep the store busy. The second batch is parsed meanwhile.
    (RequestClass::Batch, 2),
    (RequestClass::Read, 4),
    (RequestClass::Other, 4),
];
/// How many of a tenant's writes run in the foreground, where other tenants' writes wait behind
/// them at each step. Further writes run in the background.
const MAX_IN_FOREGROUND: usize = 2;

type Job = BoxFuture<'static, ()>;

/// The slots of all tenants. A tenant's slots exist only while its requests use them.
#[derive(Default)]
pub struct SlotsByTenant(Mutex<HashMap<Tenant, Weak<TenantSlots>>>);

impl SlotsByTenant {
    /// Returns the tenant's slots, and creates them if necessary.
    pub fn get(&self, tenant: &Tenant) -> Arc<TenantSlots> {
        let mut by_tenant = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(slots) = by_tenant.get(tenant).and_then(Weak::upgrade) {
            return slots;
        }
        // Remove the entries of idle tenants before the map has to grow.
        if by_tenant.len() == by_tenant.capacity() {
            by_tenant.retain(|_, slots| slots.strong_count() > 0);
        }
        let slots = Arc::new(TenantSlots::new());
        by_tenant.insert(tenant.clone(), Arc::downgrade(&slots));
        slots
    }
}

/// The slots of one tenant. Each class of request has its own, so that a tenant's dashboards and
/// imports do not shut out its devices.
pub struct TenantSlots {
    /// In the order of [`SLOT_COUNTS`].
    semaphores: [Arc<Semaphore>; SLOT_COUNTS.len()],
    foreground: Semaphore,
    /// Sends work to the task that runs all of the tenant's background requests. A single task
    /// occupies only one thread at a time.
    jobs: OnceLock<mpsc::UnboundedSender<Job>>,
}

impl TenantSlots {
    fn new() -> Self {
        Self {
            semaphores: SLOT_COUNTS.map(|(_, count)| Arc::new(Semaphore::new(count))),
            foreground: Semaphore::new(MAX_IN_FOREGROUND),
            jobs: OnceLock::new(),
        }
    }

    /// Waits for a slot, first come, first served. Returns `None` for a class that needs no slot.
    pub async fn slot(&self, class: RequestClass) -> Option<OwnedSemaphorePermit> {
        let semaphore = self.semaphores[index_of(class)?].clone();
        semaphore.acquire_owned().await.ok()
    }

    /// How many requests of this class a tenant runs at a time, if that is limited.
    pub fn slot_count(class: RequestClass) -> Option<usize> {
        let (_, count) = SLOT_COUNTS[index_of(class)?];
        Some(count)
    }

    /// Takes a permit to run in the foreground. Returns `None` if the tenant has no permit left.
    pub fn try_foreground(&self) -> Option<SemaphorePermit<'_>> {
        self.foreground.try_acquire().ok()
    }

    /// Runs `work` on the tenant's background task. Dropping the returned future cancels `work`.
    /// Returns `None` if the runtime has stopped.
    pub async fn run_in_background<T: Send + 'static>(
        self: &Arc<Self>,
        background: &Handle,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Option<T> {
        let (mut reply, outcome) = oneshot::channel();
        let slots = self.clone();
        let job = async move {
            // Keep the slots alive. Otherwise a client that disconnects and comes back would get
            // new slots, and with them a second thread.
            let _slots = slots;
            tokio::select! {
                biased;
                () = reply.closed() => {}
                output = work => drop(reply.send(output)),
            }
        };
        self.jobs
            .get_or_init(|| spawn_runner(background))
            .send(Box::pin(job))
            .ok()?;
        outcome.await.ok()
    }
}

/// The position of the class in [`SLOT_COUNTS`].
fn index_of(class: RequestClass) -> Option<usize> {
    SLOT_COUNTS.iter().position(|(listed, _)| *listed == class)
}

/// Spawns the task that runs a tenant's jobs concurrently. It ends when the sender is dropped.
fn spawn_runner(background: &Handle) -> mpsc::UnboundedSender<Job> {
    let (sender, mut jobs) = mpsc::unbounded_channel::<Job>();
    background.spawn(async move {
        let mut running = FuturesUnordered::new();
        loop {
            tokio::select! {
                job = jobs.recv() => match job {
                    Some(job) => running.push(job),
                    None => break,
                },
                Some(()) = running.next() => {}
            }
        }
    });
    sender
}
