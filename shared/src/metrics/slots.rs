//! The time index: a domain's rows by time, in shards against hot partitions. It is eventually
//! consistent, and holds only rows that were written through the API.

use std::collections::BTreeMap;

use jiff::Timestamp;
use series::{Range, Reading};
use sha2::{Digest, Sha256};

use super::{Choice, Order, attribute::to_fields, parse_sort_key, sort_key, split_partition_key};
use crate::{
    Error, Name, PageRequest, Result,
    access::{Access, View},
    schema::Table,
    store::{Key, Query, SortKeys},
    things::Thing,
};

const SHARDS: u8 = 16;

pub(super) fn of(thing: &Thing) -> String {
    format!("{}#{}", thing.domain, Sha256::digest(thing.thing.as_bytes())[0] % SHARDS)
}

/// Reads one shard page by page, by time. Things of one instant come in no particular order.
pub struct Slot<'a> {
    access: &'a Access<View>,
    choice: &'a Choice,
    range: Range,
    query: Query,
    /// The time of the last row read. `None` after the last page.
    pub reached: Option<Timestamp>,
}

impl Access<View> {
    pub fn slots<'a>(&'a self, choice: &'a Choice, range: Range, order: Order) -> Result<Vec<Slot<'a>>> {
        if !self.domain().time_index {
            return Err(Error::invalid("via", "this domain was not created with `time_index`; leave `via` out"));
        }
        let (backward, sort) = (order == Order::Desc, SortKeys::Between(sort_key(range.from), sort_key(range.to)));
        let slot = |shard| Slot {
            access: self,
            choice,
            range,
            query: Query {
                sort: sort.clone(),
                backward,
                ..Query::index(Table::Metrics, &format!("{}#{shard}", self.name()))
            },
            reached: Some(if backward { range.to } else { range.from }),
        };
        Ok((0..SHARDS).filter(|_| !range.is_empty()).map(slot).collect())
    }
}

impl Slot<'_> {
    /// Of the next `want` rows, those of live and chosen things that are not past retention.
    pub async fn next(&mut self, want: usize) -> Result<Vec<(Name, Reading)>> {
        self.query.limit = want;
        let page = self.access.store().query(&self.query).await?;
        let mut rows = Vec::new();
        for item in page.items {
            let key = Key::of(Table::Metrics, &item);
            let thing = split_partition_key(&key.partition).filter(|(domain, _)| domain == self.access.name());
            if let (Some((_, thing)), Some(at)) = (thing, parse_sort_key(&key.sort))
                && self.range.contains(at)
                && (self.choice.names.is_empty() || self.choice.names.contains(&thing))
            {
                let fields = to_fields(item, &thing, &mut false);
                rows.push((thing, Reading { at, fields }));
            }
        }
        let last = page.next.as_ref().map(|last| parse_sort_key(&Key::of(Table::Metrics, last).sort));
        (self.reached, self.query.after) = (last.and_then(|last| last.or(self.reached)), page.next);

        let named =
            Choice { names: rows.iter().map(|(name, _)| name.clone()).collect(), labels: self.choice.labels.clone() };
        if !rows.is_empty() {
            let chosen = self.access.choose(&named, &PageRequest { limit: want, after: None }).await?;
            let kept: BTreeMap<_, _> = chosen.things.iter().map(|one| (&one.thing().thing, one.kept())).collect();
            rows.retain(|(name, reading)| kept.get(name).is_some_and(|kept| kept.contains(reading.at)));
        }
        Ok(rows)
    }
}
