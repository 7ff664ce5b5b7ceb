//! The time index: a domain's rows by time, in shards against hot partitions. It is eventually
//! consistent. Other tools' keys are out of order within a second, so it is read by whole seconds.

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
    Key, Name, PageRequest, Query, Result, SortKeyCondition,
    schema::Table,
    time_key::{parse_sort_key, sort_key, sort_key_bounds},
};

use crate::{ThingFilter, select_things};

pub struct IndexedRow {
    pub thing: Name,
    pub reading: Reading,
    /// Another tool may have a row of the same instant under another key. Ours wins a field that both have.
    pub has_standard_key: bool,
}

/// Reads one shard page by page, by time. Things of one instant come in no particular order.
pub struct TimeIndexShard<'a> {
    access: &'a Access<View>,
    filter: &'a ThingFilter,
    /// Sorted by name. Their rows are passed over.
    unindexed_things: &'a [ThingReadings],
    range: Range,
    query: Query,
    /// All rows before this time have been read, or newest first all after it. `None` after the last page.
    pub reached: Option<Timestamp>,
}

/// `read_beside` is what `beside_time_index` returned.
pub fn time_index_shards<'a>(
    access: &'a Access<View>,
    thing_filter: &'a ThingFilter,
    read_beside: &'a [ThingReadings],
    range: Range,
    order: Order,
) -> Vec<TimeIndexShard<'a>> {
    let backward = order == Order::Desc;
    let (low, high) = sort_key_bounds(range);
    let sort = SortKeyCondition::between(low, high);
    let slot = |shard| TimeIndexShard {
        access,
        filter: thing_filter,
        unindexed_things: read_beside,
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
        .map(slot)
        .collect()
}

impl TimeIndexShard<'_> {
    /// Of the next `want` rows, those of live and chosen things that are not past retention.
    pub async fn next(&mut self, want: usize) -> Result<Vec<IndexedRow>> {
        self.query.limit = want;
        let page = self.access.store().query(&self.query).await?;
        let mut rows = Vec::new();
        for item in page.items {
            let key = Key::from_item(Table::Metrics, &item);
            let thing = split_partition_key(&key.partition)
                .filter(|(domain, _)| domain == self.access.domain_name());
            if let (Some((_, thing)), Some(at)) = (thing, parse_sort_key(&key.sort))
                && self.range.contains(at)
                && (self.filter.names.is_empty() || self.filter.names.contains(&thing))
                && self
                    .unindexed_things
                    .binary_search_by(|other| other.thing().thing.cmp(&thing))
                    .is_err()
            {
                let fields = to_fields(item, &thing, &mut false);
                rows.push(IndexedRow {
                    thing,
                    reading: Reading { at, fields },
                    has_standard_key: key.sort == sort_key(at),
                });
            }
        }
        let last = page
            .next
            .as_ref()
            .map(|last| parse_sort_key(&Key::from_item(Table::Metrics, last).sort));
        self.reached =
            last.and_then(|last| last.map(|last| self.edge_of_second(last)).or(self.reached));
        self.query.after = page.next;

        let named = ThingFilter {
            names: rows.iter().map(|row| row.thing.clone()).collect(),
            labels: self.filter.labels.clone(),
        };
        if !rows.is_empty() {
            let chosen = select_things(
                self.access,
                &named,
                &PageRequest {
                    limit: want,
                    after: None,
                },
            )
            .await?;
            let kept: BTreeMap<_, _> = chosen
                .things
                .iter()
                .map(|one| (&one.thing().thing, one.retained_range()))
                .collect();
            rows.retain(|row| {
                kept.get(&row.thing)
                    .is_some_and(|kept| kept.contains(row.reading.at))
            });
        }
        Ok(rows)
    }

    /// The instant at which the read entered the second of `at`.
    fn edge_of_second(&self, at: Timestamp) -> Timestamp {
        let start = from_second(floor_second(at));
        if self.query.backward {
            start + SignedDuration::from_nanos(999_999_999)
        } else {
            start
        }
    }
}
