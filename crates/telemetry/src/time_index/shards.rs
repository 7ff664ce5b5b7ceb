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
    metrics::{History, Order, split_partition_key, time_index::SHARDS, to_fields},
};
use store::{
    Key, Name, PageRequest, Query, Result, SortKeys,
    schema::Table,
    time_key::{bounds, parse_sort_key, sort_key},
};

use crate::{Choice, choose};

pub struct IndexedRow {
    pub thing: Name,
    pub reading: Reading,
    /// Another tool may have a row of the same instant under another key. Ours wins a field that both have.
    pub is_ours: bool,
}

/// Reads one shard page by page, by time. Things of one instant come in no particular order.
pub struct Slot<'a> {
    access: &'a Access<View>,
    choice: &'a Choice,
    /// Sorted by name. Their rows are passed over.
    read_beside: &'a [History],
    range: Range,
    query: Query,
    /// All rows before this time have been read, or newest first all after it. `None` after the last page.
    pub reached: Option<Timestamp>,
}

/// `read_beside` is what `beside_time_index` returned.
pub fn slots<'a>(
    access: &'a Access<View>,
    choice: &'a Choice,
    read_beside: &'a [History],
    range: Range,
    order: Order,
) -> Vec<Slot<'a>> {
    let backward = order == Order::Desc;
    let (low, high) = bounds(range);
    let sort = SortKeys::between(low, high);
    let slot = |shard| Slot {
        access,
        choice,
        read_beside,
        range,
        query: Query {
            sort: sort.clone(),
            backward,
            ..Query::index(Table::Metrics, &format!("{}#{shard}", access.name()))
        },
        reached: Some(if backward { range.to } else { range.from }),
    };
    (0..SHARDS).filter(|_| !range.is_empty()).map(slot).collect()
}

impl Slot<'_> {
    /// Of the next `want` rows, those of live and chosen things that are not past retention.
    pub async fn next(&mut self, want: usize) -> Result<Vec<IndexedRow>> {
        self.query.limit = want;
        let page = self.access.store().query(&self.query).await?;
        let mut rows = Vec::new();
        for item in page.items {
            let key = Key::of(Table::Metrics, &item);
            let thing = split_partition_key(&key.partition).filter(|(domain, _)| domain == self.access.name());
            if let (Some((_, thing)), Some(at)) = (thing, parse_sort_key(&key.sort))
                && self.range.contains(at)
                && (self.choice.names.is_empty() || self.choice.names.contains(&thing))
                && self.read_beside.binary_search_by(|other| other.thing().thing.cmp(&thing)).is_err()
            {
                let fields = to_fields(item, &thing, &mut false);
                rows.push(IndexedRow { thing, reading: Reading { at, fields }, is_ours: key.sort == sort_key(at) });
            }
        }
        let last = page.next.as_ref().map(|last| parse_sort_key(&Key::of(Table::Metrics, last).sort));
        self.reached = last.and_then(|last| last.map(|last| self.edge_of_second(last)).or(self.reached));
        self.query.after = page.next;

        let named =
            Choice { names: rows.iter().map(|row| row.thing.clone()).collect(), labels: self.choice.labels.clone() };
        if !rows.is_empty() {
            let chosen = choose(self.access, &named, &PageRequest { limit: want, after: None }).await?;
            let kept: BTreeMap<_, _> = chosen.things.iter().map(|one| (&one.thing().thing, one.kept())).collect();
            rows.retain(|row| kept.get(&row.thing).is_some_and(|kept| kept.contains(row.reading.at)));
        }
        Ok(rows)
    }

    /// The instant at which the read entered the second of `at`.
    fn edge_of_second(&self, at: Timestamp) -> Timestamp {
        let start = from_second(floor_second(at));
        if self.query.backward { start + SignedDuration::from_nanos(999_999_999) } else { start }
    }
}
