//! A table's stream, read from `dynoxide`'s private table through a second connection.
//!
//! That schema is why the version is pinned. Left alone, `dynoxide` keeps every record for ever and
//! scans them all on each write.

use std::sync::{Arc, Mutex, PoisonError};

use rusqlite::{Connection, TransactionBehavior, params};

use crate::Error;

/// `dynoxide` numbers a record past the highest that it has, which this index finds at once.
const PREPARE: &str = "
    PRAGMA synchronous = NORMAL;
    CREATE INDEX IF NOT EXISTS thingstead_stream_order ON _stream_records(table_name, CAST(sequence_number AS INTEGER));
    CREATE TABLE IF NOT EXISTS thingstead_stream_position (table_name TEXT PRIMARY KEY, consumed INTEGER NOT NULL);";

/// In the shape of Lambda's event.
const READ: &str = r#"
    SELECT CAST(sequence_number AS INTEGER),
        '{"eventName":"' || event_name || '","dynamodb":{"Keys":' || keys_json || ',"NewImage":' || COALESCE(new_image, 'null')
        || ',"ApproximateCreationDateTime":' || created_at || ',"SequenceNumber":"' || sequence_number || '"},"userIdentity":' || COALESCE(user_identity, 'null') || '}'
    FROM _stream_records
    WHERE table_name = ?1 AND CAST(sequence_number AS INTEGER) >
        COALESCE((SELECT consumed FROM thingstead_stream_position WHERE table_name = ?1), 0)
    ORDER BY CAST(sequence_number AS INTEGER) LIMIT ?2"#;

const REMEMBER: &str = "INSERT OR REPLACE INTO thingstead_stream_position VALUES (?1, ?2)";
/// The last record consumed stays, so that the numbers rise even if the clock steps back.
const TRIM: &str = "DELETE FROM _stream_records WHERE table_name = ?1 AND CAST(sequence_number AS INTEGER) < ?2";

#[derive(Debug, Clone)]
pub struct Record {
    pub position: i64,
    pub json: String,
}

#[derive(Clone)]
pub struct Stream {
    connection: Arc<Mutex<Connection>>,
    table: String,
}

impl Stream {
    /// A read ends once it has this much, as on Lambda.
    pub const MOST_BYTES: usize = 6 << 20;

    pub(crate) fn open(database: &str, table: &str) -> Result<Self, Error> {
        let connection = Connection::open(database)?;
        connection.execute_batch(PREPARE)?;
        Ok(Self { connection: Arc::new(Mutex::new(connection)), table: table.to_owned() })
    }

    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection, &str) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        let Self { connection, table } = self.clone();
        let work = move || work(&mut connection.lock().unwrap_or_else(PoisonError::into_inner), &table);
        Ok(tokio::task::spawn_blocking(work).await??)
    }

    /// The first records that are not consumed yet.
    pub async fn read(&self, most: usize) -> Result<Vec<Record>, Error> {
        self.run(move |connection, table| {
            let (mut statement, mut records, mut bytes) = (connection.prepare_cached(READ)?, Vec::new(), 0);
            let mut rows = statement.query(params![table, most])?;
            while bytes < Self::MOST_BYTES
                && let Some(row) = rows.next()?
            {
                let record = Record { position: row.get(0)?, json: row.get(1)? };
                bytes += record.json.len();
                records.push(record);
            }
            Ok(records)
        })
        .await
    }

    /// Notes for good that all records up to `position` are dealt with, and frees their space.
    pub async fn consume(&self, position: i64) -> Result<(), Error> {
        self.run(move |connection, table| {
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            transaction.execute(REMEMBER, params![table, position])?;
            transaction.execute(TRIM, params![table, position])?;
            transaction.commit()
        })
        .await
    }
}
