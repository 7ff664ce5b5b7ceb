//! What one tenant may use at a time: a few slots for each class of request, and one background thread.

use std::sync::{Arc, OnceLock};

use futures_util::{StreamExt, future::BoxFuture, stream::FuturesUnordered};
use tokio::{
    runtime::Handle,
    sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit, mpsc, oneshot},
};

use super::RequestClass;

const MAX_WRITES: usize = 8;
/// Another tenant's write waits behind these at each of its steps. Further ones run in the background.
const MAX_IN_FOREGROUND: usize = 2;
/// A batch keeps the store busy by itself. The second is parsed meanwhile.
const MAX_BATCHES: usize = 2;
const MAX_READS: usize = 4;
const MAX_OTHERS: usize = 4;

type Job = BoxFuture<'static, ()>;

/// Each class has its own slots, so that a tenant's dashboards and imports do not shut out its devices.
pub struct TenantSlots {
    writes: Arc<Semaphore>,
    batches: Arc<Semaphore>,
    reads: Arc<Semaphore>,
    others: Arc<Semaphore>,
    foreground: Semaphore,
    /// To the one task that runs all the tenant's background requests. Being one task, it is on one thread at a time.
    jobs: OnceLock<mpsc::UnboundedSender<Job>>,
}

impl TenantSlots {
    pub fn new() -> Self {
        let slots = |count| Arc::new(Semaphore::new(count));
        Self {
            writes: slots(MAX_WRITES),
            batches: slots(MAX_BATCHES),
            reads: slots(MAX_READS),
            others: slots(MAX_OTHERS),
            foreground: Semaphore::new(MAX_IN_FOREGROUND),
            jobs: OnceLock::new(),
        }
    }

    /// Slots are given in the order of asking. `None` for a class that needs none.
    pub async fn slot(&self, class: RequestClass) -> Option<OwnedSemaphorePermit> {
        let slots = match class {
            RequestClass::Write => &self.writes,
            RequestClass::Batch => &self.batches,
            RequestClass::Read => &self.reads,
            RequestClass::Other => &self.others,
            RequestClass::LongPoll => return None,
        };
        slots.clone().acquire_owned().await.ok()
    }

    /// How many requests of this class a tenant runs at a time, if that is limited.
    pub fn slot_count(class: RequestClass) -> Option<usize> {
        match class {
            RequestClass::Write => Some(MAX_WRITES),
            RequestClass::Batch => Some(MAX_BATCHES),
            RequestClass::Read => Some(MAX_READS),
            RequestClass::Other => Some(MAX_OTHERS),
            RequestClass::LongPoll => None,
        }
    }

    /// `None` if the tenant has enough requests on the threads that serve the connections.
    pub fn try_foreground(&self) -> Option<SemaphorePermit<'_>> {
        self.foreground.try_acquire().ok()
    }

    /// Dropping the future cancels `work`. `None` if the runtime has stopped.
    pub async fn run_in_background<T: Send + 'static>(
        self: &Arc<Self>,
        background: &Handle,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Option<T> {
        let (mut reply, outcome) = oneshot::channel();
        let share = self.clone();
        let job = async move {
            // A client that hangs up and comes back must find this share, and not get a second thread with a new one.
            let _share = share;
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

/// The task ends when the sender is dropped.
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
