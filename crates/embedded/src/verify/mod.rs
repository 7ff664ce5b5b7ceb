//! Reads the whole store slowly, so that damage is found before a request needs the damaged part.
//!
//! SQLite's `quick_check` would use one long transaction, during which the write-ahead log would
//! keep growing.

mod cursor;

use std::time::Duration;

use rusqlite::Connection;

use self::cursor::{Cursor, Progress};
use crate::{Error, health::Health};

const CHUNK_BYTES: usize = 1 << 20;
/// This many chunks are checked before the server starts, which covers all of a small store.
const STARTUP_CHUNKS: usize = 4;
const CHUNK_PAUSE: Duration = Duration::from_millis(200);
const PASS_PAUSE: Duration = Duration::from_secs(86_400);

/// Checks the store for damage, one chunk at a time, and reports damage to [`Health`].
pub struct Verifier {
    connection: Connection,
    health: Health,
    /// The tables and indexes that remain in this pass. The last element is checked next.
    cursors: Vec<Cursor>,
}

impl Verifier {
    pub(crate) fn start(database: &str, health: Health) -> Result<Self, Error> {
        let connection = Connection::open(database)?;
        let mut verifier = Self {
            connection,
            health,
            cursors: Vec::new(),
        };
        verifier.begin_pass();
        for _ in 0..STARTUP_CHUNKS {
            verifier.check_next_chunk();
        }
        Ok(verifier)
    }

    fn begin_pass(&mut self) {
        match Cursor::all(&self.connection) {
            Ok(cursors) => self.cursors = cursors,
            Err(error) => self.report(error.into()),
        }
    }

    fn report(&self, error: Error) {
        match error {
            Error::Corrupt(cause) => self.health.report_damage(&cause),
            // For example, a table may have been deleted since the pass began.
            error => tracing::warn!(%error, "a part of the store could not be checked for damage"),
        }
    }

    /// Checks the next megabyte. Returns whether this pass has more to check.
    pub fn check_next_chunk(&mut self) -> bool {
        let mut budget = CHUNK_BYTES;
        while let Some(cursor) = self.cursors.last_mut() {
            match cursor.advance(&self.connection, &mut budget) {
                Ok(Progress::Paused) => return true,
                Ok(Progress::Finished) => {}
                Err(error) => self.report(error),
            }
            self.cursors.pop();
        }
        false
    }

    /// Finishes the first pass, and then starts a new pass a day after each one ends.
    pub async fn run(mut self) -> Result<(), Error> {
        loop {
            if self.cursors.is_empty() {
                tokio::time::sleep(PASS_PAUSE).await;
                self.begin_pass();
            }
            tokio::time::sleep(CHUNK_PAUSE).await;
            let check_chunk = move || {
                self.check_next_chunk();
                self
            };
            self = tokio::task::spawn_blocking(check_chunk).await?;
        }
    }
}
