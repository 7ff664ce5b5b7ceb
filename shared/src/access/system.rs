//! The proofs of access that need no token.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use store::Store;

/// The proof of the worker and the installer. They hold the store itself, which no handler is given.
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

    /// Notes the names of jobs that are due at once, so that the worker need not wait for the index to show them.
    pub fn mark_urgent(&self, jobs: impl IntoIterator<Item = String>) {
        self.urgent_jobs().extend(jobs);
    }

    /// The jobs that were noted as urgent since the last call.
    pub fn take_urgent_jobs(&self) -> Vec<String> {
        std::mem::take(&mut self.urgent_jobs())
    }

    fn urgent_jobs(&self) -> MutexGuard<'_, Vec<String>> {
        let jobs = self.urgent_jobs.lock();
        jobs.unwrap_or_else(PoisonError::into_inner)
    }
}

/// Anyone at all. It reaches only what checks a secret of its own: signing in, and invitations.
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
