//! Copies a source's rows to the target, one page at a time.
//!
//! The newest rows go first. A rule that is evaluated meanwhile therefore never takes an old value
//! for the thing's current one.

use std::collections::BTreeSet;

use futures_util::{FutureExt, StreamExt, stream};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use series::Day;
use shared::{
    access::Edit,
    metrics::{PartitionKey, ThingAccess},
};
use store::{
    Error, Item, Key, Query, Result, Store, TimeBudget, UpdateAction, Write, get_text, number,
    row_merge,
    schema::{EXPIRES, TIME_INDEX_SHARD, Table},
    text,
    time_key::KeyTime,
};
use telemetry::digest::Digests;

use crate::task::CopyThing;

const ROWS_PER_PAGE: usize = 200;
const CONCURRENT_ROWS: usize = 16;
/// DynamoDB allows an update expression 4 KB, and each attribute takes about 32 bytes.
const ATTRIBUTES_PER_UPDATE: usize = 100;
/// The job checks before each page that the target is live. A page's writes end within this
/// budget, and so before the last pass of any purge of the target.
const PAGE_BUDGET: TimeBudget = TimeBudget::seconds(5, 10);

/// How far the copy has got.
#[derive(Default, Serialize, Deserialize)]
pub struct Position {
    /// The sort key of the last row that is done.
    after: Option<String>,
    pub copied: u64,
}

/// A row of the source.
struct Row {
    sort: String,
    /// `None` if another tool has given the row a key that is not a time.
    at: Option<Timestamp>,
    item: Item,
}

impl Row {
    fn new(item: Item) -> Self {
        let sort = Key::from_item(Table::Metrics, &item).sort;
        let at = match KeyTime::parse(&sort, None) {
            KeyTime::At(at, _) => Some(at),
            KeyTime::NeedsZone | KeyTime::NoTime => None,
        };
        Self { sort, at, item }
    }
}

/// Copies the next page, and returns whether it was the last. `position` advances as far as the
/// rows are copied, even after an error. Copying a row again changes nothing.
pub async fn copy_page(
    task: &CopyThing,
    target: &ThingAccess<Edit>,
    position: &mut Position,
) -> Result<bool> {
    let store = target.readings().store();
    let source = PartitionKey::new(&task.source.domain, &task.source.thing);
    let start_key = |sort: &String| source.row_key(sort).to_item();
    let query = Query {
        after: position.after.as_ref().map(start_key),
        backward: true,
        limit: ROWS_PER_PAGE,
        ..Query::new(Table::Metrics, source.as_str())
    };
    let page = store.query(&query).await?;
    let mut rows = Vec::from_iter(page.items.into_iter().map(Row::new));
    rows.retain(|row| row.at.is_none_or(|at| at >= task.from));

    let page_store = store.with_budget(PAGE_BUDGET);
    let mut copies = Vec::new();
    for row in &rows {
        copies.push(copy_row(&page_store, task, target, row).boxed());
    }
    let results: Vec<_> = stream::iter(copies)
        .buffered(CONCURRENT_ROWS)
        .collect()
        .await;
    // Invalidate after the writes, and before the position says that the rows are done.
    let days: BTreeSet<Day> = rows.iter().filter_map(|row| row.at).map(Day::of).collect();
    Digests::of(target).invalidate_days(&days).await?;

    for (row, result) in rows.into_iter().zip(results) {
        if !result? {
            return Ok(false);
        }
        position.copied += u64::from(row.at.is_some());
        position.after = Some(row.sort);
    }
    let Some(next) = page.next else {
        return Ok(true);
    };
    position.after = Some(Key::from_item(Table::Metrics, &next).sort);
    Ok(false)
}

/// Adds the row's values to the target's row of the same key. A value that the target already has
/// stays, because a device has written it later. Returns `false` if the page's time is up.
async fn copy_row(
    store: &Store,
    task: &CopyThing,
    target: &ThingAccess<Edit>,
    row: &Row,
) -> Result<bool> {
    if store.is_budget_spent() {
        return Ok(false);
    }
    // Some tools repeat the thing's name in each row. Under another name it would become a field.
    let repeats_name = get_text(&row.item, "thing") == Some(&task.source.thing);
    let is_value = |name: &str| {
        let is_key = Table::Metrics.spec().keys.names().any(|key| key == name);
        !(is_key || name.starts_with('$') || (repeats_name && name == "thing"))
    };
    let mut values = Vec::new();
    for (name, value) in row.item.iter().filter(|(name, _)| is_value(name)) {
        values.push(UpdateAction::SetIfMissing(name.clone(), value.clone()));
    }
    if values.is_empty() {
        store.write(update(target, row, &row.sort, &[])).await?;
    }
    for part in values.chunks(ATTRIBUTES_PER_UPDATE) {
        match store.write(update(target, row, &row.sort, part)).await {
            Err(Error::Invalid(_)) => copy_to_two_rows(store, target, row, part).await?,
            result => _ = result?,
        }
    }
    Ok(true)
}

/// For a row that would outgrow DynamoDB's 400 KB. The values that do not fit go under the same
/// time written with `+00:00`, and every read merges the two rows.
async fn copy_to_two_rows(
    store: &Store,
    target: &ThingAccess<Edit>,
    row: &Row,
    values: &[UpdateAction],
) -> Result<()> {
    let second_key = row.sort.replace('Z', "+00:00");
    for value in values.chunks(1) {
        match store.write(update(target, row, &row.sort, value)).await {
            Err(Error::Invalid(_)) => store.write(update(target, row, &second_key, value)).await?,
            result => result?,
        };
    }
    Ok(())
}

/// The write that stores `values` in the target's row at `sort`, with the target's TTL and shard.
fn update(target: &ThingAccess<Edit>, row: &Row, sort: &str, values: &[UpdateAction]) -> Write {
    let readings = target.readings();
    let mut updates = values.to_vec();
    if let Some(at) = row.at {
        let expires = target.retention().ttl(at, readings.now());
        updates.extend(expires.map(|second| UpdateAction::set(EXPIRES, number(second))));
        let shard = target.time_index_shard();
        updates.extend(shard.map(|shard| UpdateAction::set(TIME_INDEX_SHARD, text(shard))));
    }
    updates.push(UpdateAction::Remove(row_merge::CLAIM));
    Write::update(readings.key().row_key(sort), updates)
}
