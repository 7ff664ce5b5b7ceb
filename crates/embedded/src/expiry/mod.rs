//! Removes items whose TTL has expired. `dynoxide`'s own sweep reads every item. This sweep uses an
//! SQLite index on the expiry time, and reads only the items that it removes.

mod table;

use std::time::Duration;

use dynoxide::storage::Storage;

use self::table::ExpiringTable;
use crate::{
    CallQueue, Error,
    engine::{Engine, quote_identifier},
};

/// The pause between batches. It keeps a large sweep from flooding the stream, which would delay
/// alerts.
const BATCH_PAUSE: Duration = Duration::from_millis(5);

/// Creates the expiry index of each table that has a TTL and no such index yet. Indexing reads
/// every item, so `on_indexing` is called first with the name of each non-empty table.
pub fn create_indexes(storage: &Storage, on_indexing: &mut dyn FnMut(&str)) -> Result<(), Error> {
    for table in ExpiringTable::all(storage)? {
        if table.is_indexed(storage)? {
            continue;
        }
        let name = &table.settings.table_name;
        if storage
            .conn()
            .prepare(&format!("SELECT 1 FROM {}", quote_identifier(name)))?
            .exists([])?
        {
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
        let batch = calls
            .run("sweep", move || sweep_batch(&engine.storage(), now))
            .await;
        match batch.map_err(|_| Error::Serve("the TTL sweep panicked".into()))?? {
            0 => return Ok(removed),
            count => removed += count,
        }
        tokio::time::sleep(BATCH_PAUSE).await;
    }
}

/// Removes one batch from the first table that has expired items, and returns its size. The table
/// settings are read for each batch, because a TTL can be turned on or off during a sweep.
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
