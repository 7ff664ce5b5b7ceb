//! Reads a table's change stream directly from `dynoxide`'s private SQLite table, which is one
//! reason why the version of `dynoxide` is pinned.
//!
//! By itself, `dynoxide` keeps every record for ever and scans them all on each write. This module
//! adds an index, and deletes the consumed records.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rusqlite::{Connection, TransactionBehavior, params};

use crate::{CallQueue, Error};

/// `dynoxide` looks up the highest sequence number for each new record. The index makes that fast.
const CREATE_SCHEMA: &str = "
    PRAGMA synchronous = NORMAL;
    CREATE INDEX IF NOT EXISTS thingstead_stream_order ON _stream_records(table_name, CAST(sequence_number AS INTEGER));
    CREATE TABLE IF NOT EXISTS thingstead_stream_position (table_name TEXT PRIMARY KEY, consumed INTEGER NOT NULL);";

/// Selects one record as JSON, in the shape that it has in a Lambda event.
const RECORD_AT: &str = r#"
    SELECT '{"eventName":"' || event_name || '","dynamodb":{"Keys":' || keys_json || ',"NewImage":' || COALESCE(new_image, 'null')
        || ',"ApproximateCreationDateTime":' || created_at || ',"SequenceNumber":"' || sequence_number || '"},"userIdentity":' || COALESCE(user_identity, 'null') || '}'
    FROM _stream_records WHERE table_name = ?1 AND CAST(sequence_number AS INTEGER) = ?2"#;

const KEYS_AFTER: &str = "
    SELECT CAST(sequence_number AS INTEGER), keys_json FROM _stream_records
    WHERE table_name = ?1 AND CAST(sequence_number AS INTEGER) >
        MAX(?2, COALESCE((SELECT consumed FROM thingstead_stream_position WHERE table_name = ?1), 0))
    ORDER BY CAST(sequence_number AS INTEGER) LIMIT ?3";

const SAVE_POSITION: &str = "INSERT OR REPLACE INTO thingstead_stream_position VALUES (?1, ?2)";
/// The last consumed record is kept, so that sequence numbers keep rising even if the clock steps
/// back.
const DELETE_CONSUMED: &str = "
    DELETE FROM _stream_records WHERE id IN (
        SELECT id FROM _stream_records WHERE table_name = ?1 AND CAST(sequence_number AS INTEGER) < ?2 LIMIT ?3)";
/// This is small because every write waits while records are deleted.
const MAX_TRIMMED_AT_ONCE: usize = 32;

/// A stream record: one change to one item.
#[derive(Debug, Clone)]
pub struct Record {
    /// The record's sequence number.
    pub position: i64,
    /// The record as it appears in a Lambda event.
    pub json: String,
}

/// The position of a stream record, and the key of the item that changed.
#[derive(Debug, Clone)]
pub struct RecordKeys {
    pub position: i64,
    /// The record's `Keys`.
    pub json: String,
}

/// The change stream of one table.
#[derive(Clone)]
pub struct Stream {
    reader: Arc<Mutex<Connection>>,
    /// Used only on the thread of `calls`, so that it never competes with the store for SQLite's
    /// write lock.
    trimmer: Arc<Mutex<Connection>>,
    calls: CallQueue,
    table: String,
}

fn lock(connection: &Mutex<Connection>) -> MutexGuard<'_, Connection> {
    connection.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Stream {
    /// A read stops once it has this many bytes, as a batch of records for a Lambda does.
    pub const MAX_READ_BYTES: usize = 6 << 20;

    pub(crate) fn open(database: &str, table: &str, calls: CallQueue) -> Result<Self, Error> {
        let trimmer = Connection::open(database)?;
        trimmer.execute_batch(CREATE_SCHEMA)?;
        Ok(Self {
            reader: Arc::new(Mutex::new(Connection::open(database)?)),
            trimmer: Arc::new(Mutex::new(trimmer)),
            calls,
            table: table.to_owned(),
        })
    }

    /// The keys of up to `limit` unconsumed records after `position`. This blocks the thread.
    pub fn keys_after(&self, position: i64, limit: usize) -> Result<Vec<RecordKeys>, Error> {
        let connection = lock(&self.reader);
        let mut statement = connection.prepare_cached(KEYS_AFTER)?;
        let keys = statement.query_map(params![self.table, position, limit], |row| {
            Ok(RecordKeys {
                position: row.get(0)?,
                json: row.get(1)?,
            })
        })?;
        Ok(keys.collect::<Result<_, _>>()?)
    }

    /// The records at these positions, up to [`Self::MAX_READ_BYTES`]. This blocks the thread.
    pub fn records_at(&self, positions: &[i64]) -> Result<Vec<Record>, Error> {
        let connection = lock(&self.reader);
        let mut statement = connection.prepare_cached(RECORD_AT)?;
        let mut records = Vec::new();
        let mut bytes = 0;
        for &position in positions {
            let json: String =
                statement.query_row(params![self.table, position], |row| row.get(0))?;
            bytes += json.len();
            records.push(Record { position, json });
            if bytes >= Self::MAX_READ_BYTES {
                break;
            }
        }
        Ok(records)
    }

    /// The oldest unconsumed records, up to `limit`.
    pub async fn read(&self, limit: usize) -> Result<Vec<Record>, Error> {
        let stream = self.clone();
        let read = move || {
            let positions: Vec<i64> = stream
                .keys_after(0, limit)?
                .iter()
                .map(|keys| keys.position)
                .collect();
            stream.records_at(&positions)
        };
        tokio::task::spawn_blocking(read).await?
    }

    /// Stores that all records up to `position` have been handled, and frees their space.
    pub async fn consume(&self, position: i64) -> Result<(), Error> {
        loop {
            let trimmer = self.trimmer.clone();
            let table = self.table.clone();
            let trimmed = self
                .calls
                .run("stream", move || {
                    consume_batch(&mut lock(&trimmer), &table, position)
                })
                .await;
            let trimmed =
                trimmed.map_err(|_| Error::Serve("trimming the stream panicked".into()))??;
            if trimmed < MAX_TRIMMED_AT_ONCE {
                return Ok(());
            }
        }
    }
}

/// Saves the position and deletes one batch of consumed records. Returns how many were deleted.
fn consume_batch(
    connection: &mut Connection,
    table: &str,
    position: i64,
) -> rusqlite::Result<usize> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    transaction
        .prepare_cached(SAVE_POSITION)?
        .execute(params![table, position])?;
    let trimmed = transaction
        .prepare_cached(DELETE_CONSUMED)?
        .execute(params![table, position, MAX_TRIMMED_AT_ONCE])?;
    transaction.commit()?;
    Ok(trimmed)
}
