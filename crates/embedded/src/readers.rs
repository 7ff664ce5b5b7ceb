//! Extra connections to the store, on which reads run in parallel with the single writer.

use std::sync::{
    Mutex, MutexGuard, PoisonError,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use crate::{Syncer, dispatch::dispatch, engine::Engine};

/// A pool of connections for reads.
#[derive(Default)]
pub struct Readers {
    idle: Mutex<Vec<Engine>>,
    is_writing: AtomicBool,
}

impl Readers {
    fn idle(&self) -> MutexGuard<'_, Vec<Engine>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add(&self, engine: Engine) {
        self.idle().push(engine);
    }

    /// Runs a read on an idle connection, blocking the current thread.
    ///
    /// Returns `None` if no connection is idle or the read fails. The caller then uses the writer's
    /// connection, which is the only one that knows of indexes added since start-up.
    pub fn read(&self, syncer: &Syncer, operation: &str, body: &[u8]) -> Option<Vec<u8>> {
        let engine = self.idle().pop()?;
        let result = dispatch(&engine, operation, body);
        self.add(engine);
        // The read may have seen a commit that the syncer does not know of yet. Recording a write
        // makes the reply wait until that commit is on the disk.
        if self.is_writing.load(SeqCst) {
            syncer.record_write();
        }
        result.ok()
    }

    /// Runs a write on the writer's connection, and records the write with the syncer.
    pub fn run_write<T>(&self, syncer: &Syncer, write: impl FnOnce() -> T) -> T {
        self.is_writing.store(true, SeqCst);
        let outcome = write();
        syncer.record_write();
        self.is_writing.store(false, SeqCst);
        outcome
    }
}
