//! The proofs of access that need no token.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use store::Store;

/// The access of the worker and the installer, who may use every table. A handler must not create it.
#[derive(Clone)]
pub struct System {
    pub(crate) store: Store,
    urgent_jobs: Arc<Mutex<Vec<String>>>,
}

impl System {
    pub fn new(store: Store) -> Self {
        Self {
            store,
            urgent_jobs: Arc::default(),
        }
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Records the names of jobs that are due at once, so that the worker need not wait for the index to show them.
    pub fn mark_urgent(&self, jobs: impl IntoIterator<Item = String>) {
        self.urgent_jobs().extend(jobs);
    }

    /// The jobs that were marked as urgent since the last call.
    pub fn take_urgent_jobs(&self) -> Vec<String> {
        std::mem::take(&mut self.urgent_jobs())
    }

    fn urgent_jobs(&self) -> MutexGuard<'_, Vec<String>> {
        let jobs = self.urgent_jobs.lock();
        jobs.unwrap_or_else(PoisonError::into_inner)
    }
}

/// The access of a caller without a token. Only operations that check a secret of their own take it, such as signing in
/// and accepting an invitation.
pub struct AnonymousAccess {
    pub(crate) store: Store,
}

impl AnonymousAccess {
    pub fn new(store: Store) -> Self {
        Self { store }
    }

    pub fn store(&self) -> &Store {
        &self.store
    }
}
