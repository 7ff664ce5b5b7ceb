//! Records in the store's header whether a server has the store open.

use std::sync::{Mutex, PoisonError};

use rusqlite::Connection;

pub const OPEN: u32 = 1;
pub const CLOSED: u32 = 2;

/// Marks the store as open until this value is dropped. Its connection also keeps SQLite from
/// removing the write-ahead log (WAL), which happens when the last connection closes.
pub struct OpenMark(Mutex<Option<Connection>>);

impl OpenMark {
    pub fn set(database: &str) -> rusqlite::Result<Self> {
        let mut mark = Self(Mutex::new(None));
        let slot = mark.0.get_mut().unwrap_or_else(PoisonError::into_inner);
        let connection = slot.insert(Connection::open(database)?);
        connection.pragma_update(None, "journal_mode", "WAL")?;
        write_state(connection, OPEN)?;
        Ok(mark)
    }
}

/// Writes the state, and copies it from the WAL into the store's main file.
fn write_state(connection: &Connection, state: u32) -> rusqlite::Result<()> {
    connection.pragma_update(None, "user_version", state)?;
    checkpoint(connection).map(drop)
}

#[derive(PartialEq)]
enum WalCheckpoint {
    /// The whole WAL is in the store's main file.
    Complete,
    /// Another connection kept the checkpoint from finishing.
    Blocked,
}

fn checkpoint(connection: &Connection) -> rusqlite::Result<WalCheckpoint> {
    let is_busy: bool =
        connection.query_row("PRAGMA wal_checkpoint(FULL)", [], |row| row.get(0))?;
    Ok(if is_busy {
        WalCheckpoint::Blocked
    } else {
        WalCheckpoint::Complete
    })
}

impl Drop for OpenMark {
    fn drop(&mut self) {
        let Some(connection) = self
            .0
            .get_mut()
            .unwrap_or_else(PoisonError::into_inner)
            .take()
        else {
            return;
        };
        let is_flushed =
            checkpoint(&connection).is_ok_and(|outcome| outcome == WalCheckpoint::Complete);
        let is_closed = is_flushed && write_state(&connection, CLOSED).is_ok();
        if !is_closed {
            // This happens on a full disk, for example. The store stays marked as open, so leak the
            // connection to keep SQLite from removing the WAL.
            std::mem::forget(connection);
        }
    }
}
