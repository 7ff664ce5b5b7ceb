//! Handles records of the metrics table's stream. A record can arrive twice, late, or at two
//! workers at once.

mod record;
mod thing;

use std::{borrow::Cow, collections::BTreeMap};

use futures_util::{StreamExt, stream};
use shared::access::System;
use store::Result;
use telemetry::foreign::{self, ChangedRows};

pub use self::record::Record;

const CONCURRENT_THINGS: usize = 16;

/// The records of a batch that have the same partition key, and so belong to one thing.
struct PartitionRecords<'a> {
    key: &'a str,
    /// The position of the first of these records in the batch.
    first_index: usize,
    records: Vec<&'a Record>,
}

/// Handles a batch. Returns `None` on success, or else the index of the first record that failed or
/// ran out of time. The caller must deliver that record and all later records again.
pub async fn handle(system: &System, records: &[Record]) -> Option<usize> {
    let work: Vec<_> = group_by_partition(records)
        .into_iter()
        .map(|partition| handle_partition(system, partition))
        .collect();
    let failed: Vec<_> = stream::iter(work)
        .buffer_unordered(CONCURRENT_THINGS)
        .collect()
        .await;
    failed.into_iter().flatten().min()
}

/// Groups the records, and leaves out removals by TTL.
fn group_by_partition(records: &[Record]) -> Vec<PartitionRecords<'_>> {
    let mut by_key = BTreeMap::new();
    for (index, record) in records.iter().enumerate() {
        if record.is_expiry() {
            continue;
        }
        let key = record.partition_key();
        let partition = by_key.entry(key).or_insert_with(|| PartitionRecords {
            key,
            first_index: index,
            records: Vec::new(),
        });
        partition.records.push(record);
    }
    // The earliest records go first, so that a batch that runs out of time is shorter on its retry.
    let mut partitions = Vec::from_iter(by_key.into_values());
    partitions.sort_by_key(|partition| partition.first_index);
    partitions
}

/// Returns the partition's `first_index` if its records have to be delivered again.
async fn handle_partition(system: &System, partition: PartitionRecords<'_>) -> Option<usize> {
    if system.store().is_budget_spent() {
        return Some(partition.first_index);
    }
    let result = Box::pin(normalize_and_handle(
        system,
        partition.key,
        &partition.records,
    ))
    .await;
    let error = result.err()?;
    // An alarm in template.yaml counts the log lines with this message.
    tracing::error!(thing = partition.key, %error, "stream records failed");
    Some(partition.first_index)
}

/// Finds the thing that the rows belong to. If another tool wrote the rows with keys in its own
/// format, the records are handled as if they had Thingstead's keys.
async fn normalize_and_handle(system: &System, key: &str, records: &[&Record]) -> Result<()> {
    let sort_keys_where = |matches: fn(&Record) -> bool| {
        records
            .iter()
            .filter(|record| matches(record))
            .map(|record| record.sort_key())
            .collect::<Vec<_>>()
    };
    let rows = ChangedRows {
        written: sort_keys_where(|record| !record.is_removal()),
        without_ttl: sort_keys_where(Record::lacks_ttl),
        removed: sort_keys_where(Record::is_removal),
    };
    let Some(keys) = foreign::register_foreign_rows(system, key, &rows).await? else {
        return Ok(());
    };
    let mut normalized = Vec::new();
    for &record in records {
        normalized.push(match keys.standard_sort_key(record.sort_key()) {
            Some(sort_key) => Cow::Owned(record.with_sort_key(sort_key)),
            None => Cow::Borrowed(record),
        });
    }
    let normalized: Vec<&Record> = normalized.iter().map(Cow::as_ref).collect();
    thing::handle_records(system, &keys.partition, &normalized).await
}
