//! A table's stream, read from `dynoxide`'s private table through connections of our own.
//!
//! That schema is why the version is pinned. Left alone, `dynoxide` keeps every record for ever and
//! scans them all on each write.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rusqlite::{Connection, TransactionBehavior, params};

use crate::{CallQueue, Error};

/// `dynoxide` numbers a record past the highest that it has, which this index finds at once.
const CREATE_SCHEMA: &str = "
    PRAGMA synchronous = NORMAL;
    CREATE INDEX IF NOT EXISTS thingstead_stream_order ON _stream_records(table_name, CAST(sequence_number AS INTEGER));
    CREATE TABLE IF NOT EXISTS thingstead_stream_position (table_name TEXT PRIMARY KEY, consumed INTEGER NOT NULL);";

/// In the shape of Lambda's event.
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
/// The last record consumed stays, so that the numbers rise even if the clock steps back.
const DELETE_CONSUMED: &str = "
    DELETE FROM _stream_records WHERE id IN (
        SELECT id FROM _stream_records WHERE table_name = ?1 AND CAST(sequence_number AS INTEGER) < ?2 LIMIT ?3)";
/// Few, since every write waits while they are deleted.
const MAX_TRIMMED_AT_ONCE: usize = 32;

#[derive(Debug, Clone)]
pub struct Record {
    pub position: i64,
    pub json: String,
}

/// Which item a record is about.
#[derive(Debug, Clone)]
pub struct RecordKeys {
    pub position: i64,
    /// The record's `Keys`.
    pub json: String,
}

#[derive(Clone)]
pub struct Stream {
    reader: Arc<Mutex<Connection>>,
    /// Used only on the thread of `calls`, so that it never competes with the store for SQLite's write lock.
    trimmer: Arc<Mutex<Connection>>,
    calls: CallQueue,
    table: String,
}

fn lock(connection: &Mutex<Connection>) -> MutexGuard<'_, Connection> {
    connection.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Stream {
    /// A read ends once it has this much, as on Lambda.
    pub const MOST_BYTES: usize = 6 << 20;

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

    /// The keys of the first records after `position` that are not consumed yet. It blocks the thread.
    pub fn keys_after(&self, position: i64, limit: usize) -> Result<Vec<RecordKeys>, Error> {
        let connection = lock(&self.reader);
        let mut statement = connection.prepare_cached(KEYS_AFTER)?;
        let keys = statement.query_map(params![self.table, position, limit], |row| {
            Ok(RecordKeys { position: row.get(0)?, json: row.get(1)? })
        })?;
        Ok(keys.collect::<Result<_, _>>()?)
    }

    /// The records at these positions, up to [`Self::MOST_BYTES`]. It blocks the thread.
    pub fn records_at(&self, positions: &[i64]) -> Result<Vec<Record>, Error> {
        let connection = lock(&self.reader);
        let mut statement = connection.prepare_cached(RECORD_AT)?;
        let mut records = Vec::new();
        let mut bytes = 0;
        for &position in positions {
            let json: String = statement.query_row(params![self.table, position], |row| row.get(0))?;
            bytes += json.len();
            records.push(Record { position, json });
            if bytes >= Self::MOST_BYTES {
                break;
            }
        }
        Ok(records)
    }

    /// The first records that are not consumed yet.
    pub async fn read(&self, limit: usize) -> Result<Vec<Record>, Error> {
        let stream = self.clone();
        let read = move || {
            let positions: Vec<i64> = stream.keys_after(0, limit)?.iter().map(|keys| keys.position).collect();
            stream.records_at(&positions)
        };
        tokio::task::spawn_blocking(read).await?
    }

    /// Notes for good that all records up to `position` are dealt with, and frees their space.
    pub async fn consume(&self, position: i64) -> Result<(), Error> {
        loop {
            let trimmer = self.trimmer.clone();
            let table = self.table.clone();
            let trimmed = self.calls.run("stream", move || consume_batch(&mut lock(&trimmer), &table, position)).await;
            let trimmed = trimmed.map_err(|_| Error::Serve("trimming the stream panicked".into()))??;
            if trimmed < MAX_TRIMMED_AT_ONCE {
                return Ok(());
            }
        }
    }
}

/// Returns how many records it deleted.
fn consume_batch(connection: &mut Connection, table: &str, position: i64) -> rusqlite::Result<usize> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    transaction.prepare_cached(SAVE_POSITION)?.execute(params![table, position])?;
    let trimmed =
        transaction.prepare_cached(DELETE_CONSUMED)?.execute(params![table, position, MAX_TRIMMED_AT_ONCE])?;
    transaction.commit()?;
    Ok(trimmed)
}
