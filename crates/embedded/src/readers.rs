//! Further connections to the store, on which reads run beside the one writer.

use std::sync::{
    Mutex, MutexGuard, PoisonError,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use crate::{Syncer, dispatch::dispatch, engine::Engine};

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

    /// Blocks the thread. `None` if no connection is idle or the read fails, which leaves the call to the writer's
    /// connection: that is the only one whose cached table settings know of an index that was added since the start.
    pub fn read(&self, syncer: &Syncer, operation: &str, body: &[u8]) -> Option<Vec<u8>> {
        let engine = self.idle().pop()?;
        let result = dispatch(&engine, operation, body);
        self.add(engine);
        // The read may have seen a commit that the syncer has not been told of yet.
        if self.is_writing.load(SeqCst) {
            syncer.note_write();
        }
        result.ok()
    }

    /// Runs a write on the writer's connection, and tells the syncer of it.
    pub fn run_write<T>(&self, syncer: &Syncer, write: impl FnOnce() -> T) -> T {
        self.is_writing.store(true, SeqCst);
        let outcome = write();
        syncer.note_write();
        self.is_writing.store(false, SeqCst);
        outcome
    }
}
