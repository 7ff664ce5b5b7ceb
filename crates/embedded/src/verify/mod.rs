//! Reads through the store at a slow pace, so that damage shows before a request needs the damaged part.
//!
//! SQLite's `quick_check` would do it in one transaction, and the WAL would grow for as long as that lasts.

mod cursor;

use std::time::Duration;

use rusqlite::Connection;

use self::cursor::{Cursor, Progress};
use crate::{Error, health::Health};

const CHUNK_BYTES: usize = 1 << 20;
/// So many slices are read before the server starts, which covers a small store whole.
const STARTUP_CHUNKS: usize = 4;
const CHUNK_PAUSE: Duration = Duration::from_millis(200);
const PASS_PAUSE: Duration = Duration::from_secs(86_400);

pub struct Verifier {
    connection: Connection,
    health: Health,
    /// What is left of this pass, last first.
    cursors: Vec<Cursor>,
}

impl Verifier {
    pub(crate) fn start(database: &str, health: Health) -> Result<Self, Error> {
        let connection = Connection::open(database)?;
        let mut verifier = Self { connection, health, cursors: Vec::new() };
        verifier.begin_pass();
        for _ in 0..STARTUP_CHUNKS {
            verifier.read_slice();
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
            // Such as a table that was deleted since the pass began.
            error => tracing::warn!(%error, "a part of the store could not be checked for damage"),
        }
    }

    /// Reads the next megabyte. Returns whether this pass has more to read.
    pub fn read_slice(&mut self) -> bool {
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

    /// Ends the first pass, and then makes one each day.
    pub async fn run(mut self) -> Result<(), Error> {
        loop {
            if self.cursors.is_empty() {
                tokio::time::sleep(PASS_PAUSE).await;
                self.begin_pass();
            }
            tokio::time::sleep(CHUNK_PAUSE).await;
            let check_chunk = move || {
                self.read_slice();
                self
            };
            self = tokio::task::spawn_blocking(check_chunk).await?;
        }
    }
}
