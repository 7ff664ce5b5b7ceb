//! The connections to the store's SQLite file.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use dynoxide::{Database, storage::Storage};

use crate::{health::Health, transactions::RecentTransactions};

/// A `dynoxide` database, and a second connection to the same file. The second connection does the
/// work for which `dynoxide` would read whole tables.
#[derive(Clone)]
pub struct Engine {
    pub database: Database,
    pub health: Health,
    pub transactions: Arc<RecentTransactions>,
    storage: Arc<Mutex<Storage>>,
}

impl Engine {
    pub fn new(file: &str) -> dynoxide::Result<Self> {
        let database = Database::new(file)?;
        let storage = Storage::new(file)?;
        // This sets SQLite's `synchronous=NORMAL`, which leaves syncing the WAL to the syncer.
        database.disable_bulk_loading()?;
        storage.disable_bulk_loading()?;
        Ok(Self {
            database,
            health: Health::default(),
            transactions: Arc::default(),
            storage: Arc::new(Mutex::new(storage)),
        })
    }

    /// Locks the second connection. Its cache of table settings is never refreshed, so get table
    /// settings from `database`.
    pub fn storage(&self) -> MutexGuard<'_, Storage> {
        self.storage.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Quotes the name of a table, an index or a column for use in SQL.
pub fn quote_identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
