//! Reads the time index, which is split into shards to avoid a hot partition.
//!
//! The index is eventually consistent. Keys that other tools wrote can be out of order within a
//! second, so progress is measured in whole seconds.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use series::{
    Range, Reading,
    time::{floor_second, from_second},
};
use shared::{
    access::{Access, View},
    metrics::{Order, ThingReadings, split_partition_key, time_index::SHARDS, to_fields},
};
use store::{
    Item, Key, Name, PageRequest, Query, Result, SortKeyCondition,
    schema::Table,
    time_key::{parse_sort_key, sort_key, sort_key_bounds},
};

use crate::{FieldFilter, ThingFilter, select_things};

/// A row from the time index.
pub struct IndexedRow {
    pub thing: Name,
    pub reading: Reading,
    /// Another tool may have stored a row for the same instant under another key. If both rows have
    /// a field, the row with the standard key wins.
    pub has_standard_key: bool,
}

/// Reads one shard page by page, in time order. Rows of the same instant come in no particular
/// order.
pub struct TimeIndexShard<'a> {
    access: &'a Access<View>,
    filter: &'a ThingFilter,
    /// The things whose rows are skipped, sorted by name.
    unindexed_things: &'a [ThingReadings],
    range: Range,
    query: Query,
    /// All rows before this time have been read, or all rows after it if the order is newest first.
    /// `None` after the last page.
    pub reached: Option<Timestamp>,
}

/// A reader for each shard. `unindexed_things` is the result of the function of that name.
pub fn time_index_shards<'a>(
    access: &'a Access<View>,
    thing_filter: &'a ThingFilter,
    unindexed_things: &'a [ThingReadings],
    range: Range,
    order: Order,
) -> Vec<TimeIndexShard<'a>> {
    let backward = order == Order::Desc;
    let (low, high) = sort_key_bounds(range);
    let sort = SortKeyCondition::between(low, high);
    let reader = |shard| TimeIndexShard {
        access,
        filter: thing_filter,
        unindexed_things,
        range,
        query: Query {
            sort: sort.clone(),
            backward,
            ..Query::index(Table::Metrics, &format!("{}#{shard}", access.domain_name()))
        },
        reached: Some(if backward { range.to } else { range.from }),
    };
    (0..SHARDS)
        .filter(|_| !range.is_empty())
        .map(reader)
        .collect()
}

impl TimeIndexShard<'_> {
    /// Reads `want` rows, and returns the rows of live, selected things that are within retention.
    /// The rows have only the selected fields.
    pub async fn next(&mut self, want: usize, fields: &FieldFilter) -> Result<Vec<IndexedRow>> {
        self.query.limit = want;
        let page = self.access.store().query(&self.query).await?;
        let rows = page
            .items
            .into_iter()
            .filter_map(|item| self.decode(item))
            .collect();
        match &page.next {
            None => self.reached = None,
            Some(last) => {
                if let Some(at) = parse_sort_key(&Key::from_item(Table::Metrics, last).sort) {
                    self.reached = Some(self.edge_of_second(at));
                }
            }
        }
        self.query.after = page.next;
        self.keep_visible(rows, want, fields).await
    }

    /// `None` if the row's key shows that the query does not want it.
    fn decode(&self, item: Item) -> Option<IndexedRow> {
        let key = Key::from_item(Table::Metrics, &item);
        let (domain, thing) = split_partition_key(&key.partition)?;
        let at = parse_sort_key(&key.sort)?;
        let is_selected = self.filter.names.is_empty() || self.filter.names.contains(&thing);
        let is_indexed = self
            .unindexed_things
            .binary_search_by(|other| other.thing().thing.cmp(&thing))
            .is_err();
        if !(domain == *self.access.domain_name()
            && self.range.contains(at)
            && is_selected
            && is_indexed)
        {
            return None;
        }
        let fields = to_fields(item, &thing, &mut false);
        Some(IndexedRow {
            thing,
            reading: Reading { at, fields },
            has_standard_key: key.sort == sort_key(at),
        })
    }

    /// Loads the rows' things, of which there are at most `limit`. Keeps the rows that are within
    /// the retention of a live thing with the query's labels, and corrects their values.
    async fn keep_visible(
        &self,
        mut rows: Vec<IndexedRow>,
        limit: usize,
        fields: &FieldFilter,
    ) -> Result<Vec<IndexedRow>> {
        if rows.is_empty() {
            return Ok(rows);
        }
        let filter = ThingFilter {
            names: rows.iter().map(|row| row.thing.clone()).collect(),
            labels: self.filter.labels.clone(),
        };
        let request = PageRequest { limit, after: None };
        let selected = select_things(self.access, &filter, &request).await?;
        let mut things = BTreeMap::new();
        for thing in &selected.things {
            let corrector = fields.corrector(thing).await?;
            things.insert(&thing.thing().thing, (thing.retained_range(), corrector));
        }
        rows.retain_mut(|row| {
            let Some((retained, corrector)) = things.get(&row.thing) else {
                return false;
            };
            if let Some(corrector) = corrector {
                corrector.correct_reading(&mut row.reading);
            }
            row.reading.fields.retain(|name, _| fields.matches(name));
            retained.contains(row.reading.at)
        });
        Ok(rows)
    }

    /// The first instant of the second of `at`, or its last instant if the order is newest first.
    fn edge_of_second(&self, at: Timestamp) -> Timestamp {
        let start = from_second(floor_second(at));
        if self.query.backward {
            start + SignedDuration::from_nanos(999_999_999)
        } else {
            start
        }
    }
}
