//! TTL. An SQLite index on each item's expiry lets a sweep read only the items that it removes, where
//! `dynoxide`'s own sweep reads them all.

mod table;

use std::time::Duration;

use dynoxide::storage::Storage;

use self::table::ExpiringTable;
use crate::{
    CallQueue, Error,
    engine::{Engine, quote_identifier},
};

/// Between slices. It also keeps a large sweep from flooding the stream, which alerts depend on.
const BATCH_PAUSE: Duration = Duration::from_millis(5);

/// Gives the index to each table that has a TTL and lacks it. That reads the table's items, so `on_indexing`
/// is first told the name of a table that has any.
pub fn create_indexes(storage: &Storage, on_indexing: &mut dyn FnMut(&str)) -> Result<(), Error> {
    for table in ExpiringTable::all(storage)? {
        if table.is_indexed(storage)? {
            continue;
        }
        let name = &table.settings.table_name;
        if storage.conn().prepare(&format!("SELECT 1 FROM {}", quote_identifier(name)))?.exists([])? {
            on_indexing(name);
        }
        table.create_index(storage)?;
    }
    Ok(())
}

/// Removes the items that expired before `now`, and returns how many.
pub async fn sweep(engine: &Engine, calls: &CallQueue, now: i64) -> Result<usize, Error> {
    let mut removed = 0;
    loop {
        let engine = engine.clone();
        let batch = calls.run("sweep", move || sweep_batch(&engine.storage(), now)).await;
        match batch.map_err(|_| Error::Serve("the TTL sweep panicked".into()))?? {
            0 => return Ok(removed),
            count => removed += count,
        }
        tokio::time::sleep(BATCH_PAUSE).await;
    }
}

/// The settings are read for each slice, since a TTL can be turned on or off during a sweep.
fn sweep_batch(storage: &Storage, now: i64) -> Result<usize, Error> {
    for table in ExpiringTable::all(storage)? {
        table.create_index(storage)?;
        let removed = table.remove_expired_batch(storage, now)?;
        if removed > 0 {
            return Ok(removed);
        }
    }
    Ok(0)
}
