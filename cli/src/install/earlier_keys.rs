//! Finds, once for each data folder, the rows that other tools wrote while release 0.1.0 served it.
//!
//! That release stored no key layouts, and its worker has already consumed the stream records of
//! those rows. Without this scan, a range query would silently miss the rows.

use std::collections::BTreeMap;

use shared::access::System;
use store::{Key, Result, Write, schema::Table, time_key::parse_sort_key};
use telemetry::foreign::KeySamples;

use super::{table_scan::TableScan, tables::TablePlan};

/// The key of the item that marks the scan as done. No token can have this id.
fn marker() -> Key {
    Key::new(Table::Tokens, "setup#keys_scanned", "")
}

/// Collects samples of the metrics table's keys. The embedded store can list keys far faster than
/// it can scan rows.
#[derive(Default)]
pub struct StoredKeys {
    samples: BTreeMap<String, KeySamples>,
    /// The partition key of the previous row, if that key has only one dot and so cannot be
    /// unescaped.
    plain_partition: Option<String>,
}

impl StoredKeys {
    pub fn add(&mut self, partition: &str, sort: &str) {
        // Nearly all keys have Thingstead's format. One such key is enough as a sample of its
        // partition.
        if self.plain_partition.as_deref() == Some(partition) && parse_sort_key(sort).is_some() {
            return;
        }
        self.plain_partition = (partition.matches('.').count() == 1).then(|| partition.to_owned());
        self.samples
            .entry(partition.to_owned())
            .or_default()
            .add(sort);
    }
}

/// Whether [`adopt_earlier_keys`] has yet to run on these tables.
pub async fn has_unchecked_keys(system: &System) -> Result<bool> {
    Ok(system.store().get(&marker()).await?.is_none())
}

/// Makes the rows with another tool's key format readable, and marks the scan as done. `keys` must
/// have been given every key of the metrics table.
pub async fn adopt_earlier_keys(system: &System, keys: StoredKeys) -> Result<()> {
    if !keys.samples.is_empty() {
        let plan = TablePlan::read(system).await?;
        let scan =
            TableScan::read_with(system, &plan, &BTreeMap::new(), true, Some(keys.samples)).await?;
        scan.adopt_keys(system, &scan.answers).await?;
    }
    system
        .store()
        .write(Write::put(Table::Tokens, marker().to_item()))
        .await
        .map(drop)
}
