//! Finds and removes the expired items of one table.

use dynoxide::{Item, TableMetadata, storage::Storage, streams};
use rusqlite::{Transaction, TransactionBehavior};

use crate::{Error, engine::quote_identifier};

/// Other calls wait while a batch is removed, so a batch is limited to a few milliseconds of work.
const MAX_BATCH_ITEMS: usize = 50;
const MAX_BATCH_BYTES: usize = 1 << 20;
/// How DynamoDB marks the stream record of a removal by TTL.
const TTL_IDENTITY: &str = r#"{"type":"Service","principalId":"dynamodb.amazonaws.com"}"#;

/// A table that has a TTL.
pub struct ExpiringTable {
    pub settings: TableMetadata,
    /// The name of the SQLite index on the expiry time.
    index: String,
    /// SQL for an item's expiry, in epoch seconds.
    expiry: String,
    /// SQL for whether an item has an expiry, which must be a whole number.
    has_expiry: String,
}

impl ExpiringTable {
    pub fn all(storage: &Storage) -> Result<Vec<Self>, Error> {
        Ok(storage
            .list_ttl_enabled_tables()?
            .into_iter()
            .filter_map(Self::new)
            .collect())
    }

    fn new(settings: TableMetadata) -> Option<Self> {
        let attribute = settings.ttl_attribute.as_deref()?;
        let index = format!("{}::expiry::{attribute}", settings.table_name);
        let name = serde_json::to_string(attribute).ok()?.replace('\'', "''");
        let expiry = format!("CAST(json_extract(item_json, '$.{name}.N') AS NUMERIC)");
        // `instr` comes first, so that writing an item without the attribute does not parse its
        // JSON.
        let has_expiry = format!("instr(item_json, '{name}') > 0 AND typeof({expiry}) = 'integer'");
        Some(Self {
            settings,
            index,
            expiry,
            has_expiry,
        })
    }

    pub fn is_indexed(&self, storage: &Storage) -> rusqlite::Result<bool> {
        storage
            .conn()
            .prepare_cached("SELECT 1 FROM sqlite_schema WHERE name = ?1")?
            .exists([&self.index])
    }

    pub fn create_index(&self, storage: &Storage) -> rusqlite::Result<()> {
        let Self {
            settings,
            index,
            expiry,
            has_expiry,
        } = self;
        let table = quote_identifier(&settings.table_name);
        let sql = format!(
            "CREATE INDEX IF NOT EXISTS {} ON {table} ({expiry}) WHERE {has_expiry}",
            quote_identifier(index)
        );
        storage.conn().execute_batch(&sql)
    }

    /// The partition and sort keys of one batch of the items that expired before `now`.
    fn expired_keys(&self, storage: &Storage, now: i64) -> rusqlite::Result<Vec<(String, String)>> {
        let Self {
            settings,
            index,
            expiry,
            has_expiry,
        } = self;
        let sql = format!(
            "SELECT pk, sk, octet_length(item_json) FROM {} INDEXED BY {}
             WHERE {has_expiry} AND {expiry} >= 0 AND {expiry} < ?1 LIMIT {MAX_BATCH_ITEMS}",
            quote_identifier(&settings.table_name),
            quote_identifier(index)
        );
        let mut statement = storage.conn().prepare_cached(&sql)?;
        let mut rows = statement.query([now])?;
        let mut keys = Vec::new();
        let mut bytes = 0;
        while bytes < MAX_BATCH_BYTES
            && let Some(row) = rows.next()?
        {
            keys.push((row.get(0)?, row.get(1)?));
            bytes += row.get::<_, usize>(2)?;
        }
        Ok(keys)
    }

    /// Removes one batch of expired items with their index entries, and returns how many items.
    pub fn remove_expired_batch(&self, storage: &Storage, now: i64) -> Result<usize, Error> {
        let table = &self.settings.table_name;
        // Items are selected under the write lock, so an item whose TTL was just extended is kept.
        let transaction =
            Transaction::new_unchecked(storage.conn(), TransactionBehavior::Immediate)?;
        let keys = self.expired_keys(storage, now)?;
        let indexes = secondary_indexes(storage, table)?;
        for (partition, sort) in &keys {
            let item = storage.delete_item(table, partition, sort)?;
            for index in &indexes {
                delete_index_entry(storage, table, index, partition, sort)?;
            }
            if let Some(item) = item.filter(|_| self.settings.stream_enabled) {
                self.record_removal(storage, &item, now)?;
            }
        }
        transaction.commit()?;
        Ok(keys.len())
    }

    /// Writes the stream record that DynamoDB writes for a removal by TTL.
    fn record_removal(&self, storage: &Storage, item_json: &str, now: i64) -> Result<(), Error> {
        let TableMetadata {
            table_name,
            key_schema,
            stream_view_type,
            ..
        } = &self.settings;
        let to_corrupt = |error: serde_json::Error| Error::Corrupt(error.to_string());
        let item: Item = serde_json::from_str(item_json).map_err(to_corrupt)?;
        let keys =
            serde_json::to_string(&streams::extract_keys(&item, key_schema)).map_err(to_corrupt)?;
        let has_old_image = !matches!(stream_view_type.as_deref(), Some("KEYS_ONLY" | "NEW_IMAGE"));
        Ok(storage.insert_stream_record_with_identity(
            table_name,
            "REMOVE",
            &keys,
            None,
            has_old_image.then_some(item_json),
            &storage.next_stream_sequence_number(table_name)?.to_string(),
            &streams::shard_id(table_name),
            now,
            Some(TTL_IDENTITY),
        )?)
    }
}

/// The table's secondary indexes, each as `KIND::NAME`. `dynoxide` stores an index in an SQLite
/// table named `TABLE::KIND::NAME`.
fn secondary_indexes(storage: &Storage, table: &str) -> rusqlite::Result<Vec<String>> {
    let sql = "SELECT substr(name, length(?1) + 1) FROM sqlite_schema WHERE type = 'table' AND instr(name, ?1) = 1";
    storage
        .conn()
        .prepare_cached(sql)?
        .query_map([format!("{table}::")], |row| row.get(0))?
        .collect()
}

fn delete_index_entry(
    storage: &Storage,
    table: &str,
    index: &str,
    partition: &str,
    sort: &str,
) -> dynoxide::Result<()> {
    match index.split_once("::") {
        Some(("gsi", name)) => storage.delete_gsi_item(table, name, partition, sort),
        Some(("lsi", name)) => storage.delete_lsi_item(table, name, partition, sort),
        Some(("vector", name)) => storage.delete_vector_item(table, name, partition, sort),
        _ => Ok(()),
    }
}
