//! Group commit: one sync of the write-ahead log (WAL) serves every request that is waiting for it.
//!
//! SQLite runs with `synchronous=NORMAL`, so a commit only appends to the WAL, and SQLite syncs by
//! itself whenever it copies the WAL into the store. A commit is therefore on the disk after any
//! sync of the WAL that starts later.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
        mpsc,
    },
};

use tokio::sync::oneshot;

use crate::Error;

type Waiter = oneshot::Sender<Result<(), Error>>;

#[derive(Default)]
struct Progress {
    written: AtomicU64,
    /// How many of the writes are on the disk.
    synced: AtomicU64,
}

/// Lets callers wait until the committed writes are on the disk.
#[derive(Clone)]
pub struct Syncer {
    progress: Arc<Progress>,
    waiters: mpsc::Sender<Waiter>,
}

impl Syncer {
    /// `sync` must block until the WAL is on the disk. It runs on its own thread, so the store
    /// keeps serving calls meanwhile.
    pub fn new(sync: impl FnMut() -> io::Result<()> + Send + 'static) -> Self {
        let (waiters, queue) = mpsc::channel();
        let progress = Arc::<Progress>::default();
        let thread_progress = progress.clone();
        std::thread::spawn(move || serve_waiters(&queue, &thread_progress, sync));
        Self { progress, waiters }
    }

    /// Call this after a write has been committed, and before the write is acknowledged.
    pub fn record_write(&self) {
        self.progress.written.fetch_add(1, SeqCst);
    }

    /// Waits until every write recorded so far is on the disk.
    pub async fn wait(&self) -> Result<(), Error> {
        let needed = self.progress.written.load(SeqCst);
        if self.progress.synced.load(SeqCst) >= needed {
            return Ok(());
        }
        let (waiter, outcome) = oneshot::channel();
        self.waiters.send(waiter).ok();
        outcome
            .await
            .unwrap_or_else(|error| Err(Error::Sync(error.to_string())))
    }
}

fn serve_waiters(
    queue: &mpsc::Receiver<Waiter>,
    progress: &Progress,
    mut sync: impl FnMut() -> io::Result<()>,
) {
    // A failure is permanent. After a failed sync the operating system may have dropped the data,
    // and a later sync would succeed without writing it.
    let mut failure = None;
    while let Ok(first) = queue.recv() {
        let group: Vec<Waiter> = std::iter::once(first).chain(queue.try_iter()).collect();
        let written = progress.written.load(SeqCst);
        if failure.is_none() && written > progress.synced.load(SeqCst) {
            match sync() {
                Ok(()) => progress.synced.store(written, SeqCst),
                Err(error) => failure = Some(error.to_string()),
            }
        }
        for waiter in group {
            waiter
                .send(
                    failure
                        .clone()
                        .map_or(Ok(()), |cause| Err(Error::Sync(cause))),
                )
                .ok();
        }
    }
}
