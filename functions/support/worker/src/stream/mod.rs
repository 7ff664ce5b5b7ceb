//! The stream handler. Records can come twice, late, and to two workers at once.

mod record;
mod thing;

use std::{borrow::Cow, collections::BTreeMap};

use futures_util::{StreamExt, stream};
use shared::access::System;
use store::Result;
use telemetry::foreign::{self, ChangedRows};

pub use self::record::Record;

const THINGS_AT_ONCE: usize = 16;

/// Returns the index of the first record that has to come again, with all after it.
pub async fn handle(system: &System, records: &[Record]) -> Option<usize> {
    let mut by_thing = BTreeMap::<&str, (usize, Vec<&Record>)>::new();
    for (index, record) in records
        .iter()
        .enumerate()
        .filter(|(_, record)| !record.is_expiry())
    {
        by_thing
            .entry(record.partition())
            .or_insert((index, Vec::new()))
            .1
            .push(record);
    }
    // The earliest first, so that a batch that runs out of time comes back shorter.
    let mut things = Vec::from_iter(by_thing);
    things.sort_by_key(|(_, (first, _))| *first);
    let turns: Vec<_> = things
        .into_iter()
        .map(|(key, (first, records))| turn(system, key, first, records))
        .collect();
    let failed: Vec<_> = stream::iter(turns)
        .buffer_unordered(THINGS_AT_ONCE)
        .collect()
        .await;
    failed.into_iter().flatten().min()
}

async fn turn(system: &System, key: &str, first: usize, records: Vec<&Record>) -> Option<usize> {
    if system.store().is_budget_spent() {
        return Some(first);
    }
    let error = Box::pin(follow(system, key, &records)).await.err()?;
    // An alarm in template.yaml counts the lines with this message.
    tracing::error!(thing = key, %error, "stream records failed");
    Some(first)
}

/// Finds out whose rows these are, and hands them on as if they had our keys.
async fn follow(system: &System, key: &str, records: &[&Record]) -> Result<()> {
    let sorts = |is_meant: fn(&Record) -> bool| {
        records
            .iter()
            .filter(|record| is_meant(record))
            .map(|record| record.sort())
            .collect::<Vec<_>>()
    };
    let rows = ChangedRows {
        written: sorts(|record| !record.is_removal()),
        without_ttl: sorts(Record::lacks_ttl),
        removed: sorts(Record::is_removal),
    };
    let Some(keys) = foreign::register_foreign_rows(system, key, &rows).await? else {
        return Ok(());
    };
    let mut translated = Vec::new();
    for &record in records {
        let standard = keys.standard_sort_key(record.sort());
        translated.push(standard.map_or(Cow::Borrowed(record), |sort| {
            Cow::Owned(record.with_sort(sort))
        }));
    }
    let translated: Vec<&Record> = translated.iter().map(Cow::as_ref).collect();
    thing::follow(system, &keys.partition, &translated).await
}
