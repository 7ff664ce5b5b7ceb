//! Finds, once for each data folder, the rows that other tools wrote while release 0.1.0 served it.
//!
//! That release kept no key layouts, and its worker has used up those rows' stream records. Without this
//! scan, a read of a range would lack such rows and could not tell.

use std::collections::BTreeMap;

use shared::access::System;
use store::{Key, Result, Write, schema::Table, time_key::parse_sort_key};
use telemetry::foreign::KeySamples;

use super::{table_scan::TableScan, tables::TablePlan};

/// The item that exists once the scan is done. No token has such an id.
fn marker() -> Key {
    Key::new(Table::Tokens, "setup#keys_scanned", "")
}

/// The keys of the metrics table. The embedded store lists them far faster than a scan reads the rows.
#[derive(Default)]
pub struct StoredKeys {
    samples: BTreeMap<String, KeySamples>,
    /// The partition of the last key, if it has only one dot and so cannot be an unescaped one.
    plain_partition: Option<String>,
}

impl StoredKeys {
    pub fn add(&mut self, partition: &str, sort: &str) {
        // Nearly all keys are like ours, and after the first of its partition such a key tells nothing new.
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

/// Makes all rows under keys unlike ours count. `keys` must have been given every key of the metrics table.
pub async fn adopt_earlier_keys(system: &System, keys: StoredKeys) -> Result<()> {
    if !keys.samples.is_empty() {
        let plan = TablePlan::read(system).await?;
        let survey =
            TableScan::read_with(system, &plan, &BTreeMap::new(), true, Some(keys.samples)).await?;
        survey.adopt_keys(system, &survey.answers).await?;
    }
    system
        .store()
        .write(Write::put(Table::Tokens, marker().to_item()))
        .await
        .map(drop)
}
