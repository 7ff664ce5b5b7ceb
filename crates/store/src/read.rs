//! Reads: single items, batches, queries and scans.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use aws_sdk_dynamodb::types::{AttributeValue, KeysAndAttributes, ReturnConsumedCapacity::Total};
use futures_util::{StreamExt, TryStreamExt, future::BoxFuture, stream};
use jiff::Timestamp;

use crate::{
    Error, Item, Key, Result, Store, expression::Placeholders, handle::units, schema::Table, text,
    throttle::ThrottleBackoff,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReadConsistency {
    /// From the cache, or else by an eventually consistent read.
    Cached,
    Consistent,
}

#[derive(Debug, Clone, Default)]
pub enum SortKeyCondition {
    #[default]
    All,
    Prefix(String),
    /// Both ends included.
    Between(String, String),
    AtLeast(String),
    AtMost(String),
}

impl SortKeyCondition {
    /// Both ends included; `None` is an open one.
    pub fn between(low: Option<String>, high: Option<String>) -> Self {
        match (low, high) {
            (Some(low), Some(high)) => Self::Between(low, high),
            (Some(low), None) => Self::AtLeast(low),
            (None, Some(high)) => Self::AtMost(high),
            (None, None) => Self::All,
        }
    }
}

/// One page of one partition. Consistent, unless it is of the table's index.
#[derive(Debug, Clone)]
pub struct Query {
    pub table: Table,
    pub by_index: bool,
    pub partition: String,
    pub sort: SortKeyCondition,
    pub after: Option<Item>,
    pub backward: bool,
    pub limit: usize,
}

impl Query {
    pub fn new(table: Table, partition: &str) -> Self {
        let partition = partition.to_owned();
        Self {
            table,
            by_index: false,
            partition,
            sort: SortKeyCondition::All,
            after: None,
            backward: false,
            limit: 1_000,
        }
    }

    /// Finds just the item with this key.
    pub fn single_item(key: Key) -> Self {
        Self {
            sort: SortKeyCondition::Between(key.sort.clone(), key.sort),
            ..Self::new(key.table, &key.partition)
        }
    }

    pub fn index(table: Table, partition: &str) -> Self {
        Self {
            by_index: true,
            ..Self::new(table, partition)
        }
    }
}

/// Only a missing `next` means the end: a page can be empty and still have one.
pub struct ItemPage {
    pub items: Vec<Item>,
    pub next: Option<Item>,
}

impl Store {
    /// A consistent read.
    pub fn get<'a>(&'a self, key: &'a Key) -> BoxFuture<'a, Result<Option<Item>>> {
        Box::pin(async move {
            let call = self
                .connection
                .client
                .get_item()
                .table_name(self.table_name(key.table))
                .set_key(Some(key.to_item()));
            let call = call.consistent_read(true).return_consumed_capacity(Total);
            let output = self.send(|| call.clone().send()).await??;
            self.meter_read(units(&output.consumed_capacity));
            Ok(output.item)
        })
    }

    /// Those of `keys` that exist, from any tables.
    pub fn get_many(
        &self,
        keys: Vec<Key>,
        freshness: ReadConsistency,
    ) -> BoxFuture<'_, Result<HashMap<Key, Arc<Item>>>> {
        Box::pin(async move {
            let cache = &self.connection.cache;
            let now = self.now();
            let mut found = HashMap::new();
            let mut wanted = Vec::new();
            for key in BTreeSet::from_iter(keys) {
                match cache
                    .get(&key, now)
                    .filter(|_| freshness == ReadConsistency::Cached)
                {
                    Some(item) => drop(found.insert(key, item)),
                    None => {
                        cache.remove(&key);
                        wanted.push(key);
                    }
                }
            }
            let batches: Vec<_> = wanted
                .chunks(100)
                .map(|keys| self.get_batch(keys, freshness))
                .collect();
            for (key, item) in stream::iter(batches)
                .buffer_unordered(8)
                .try_concat()
                .await?
            {
                let item = Arc::new(item);
                if !matches!(key.table, Table::Digests | Table::Records) {
                    cache.insert(key.clone(), item.clone(), now);
                }
                found.insert(key, item);
            }
            Ok(found)
        })
    }

    async fn get_batch(
        &self,
        keys: &[Key],
        freshness: ReadConsistency,
    ) -> Result<Vec<(Key, Item)>> {
        let tables: BTreeSet<Table> = keys.iter().map(|key| key.table).collect();
        let mut request = HashMap::new();
        for &table in &tables {
            let keys = keys
                .iter()
                .filter(|key| key.table == table)
                .map(Key::to_item)
                .collect();
            let part = KeysAndAttributes::builder().set_keys(Some(keys));
            let part = part
                .consistent_read(freshness == ReadConsistency::Consistent)
                .build()
                .map_err(Error::storage)?;
            request.insert(self.table_name(table), part);
        }
        let mut found = Vec::new();
        let mut throttle = ThrottleBackoff::default();
        loop {
            let call = || {
                self.connection
                    .client
                    .batch_get_item()
                    .set_request_items(Some(request.clone()))
            };
            let output = self
                .send(|| call().return_consumed_capacity(Total).send())
                .await??;
            self.meter_read(units(output.consumed_capacity()));
            let mut responses = output.responses.unwrap_or_default();
            for &table in &tables {
                let items = responses
                    .remove(&self.table_name(table))
                    .unwrap_or_default();
                found.extend(
                    items
                        .into_iter()
                        .map(|item| (Key::from_item(table, &item), item)),
                );
            }
            request = output.unprocessed_keys.unwrap_or_default();
            if request.is_empty() {
                return Ok(found);
            }
            throttle.wait(self).await?;
        }
    }

    pub fn query<'a>(&'a self, query: &'a Query) -> BoxFuture<'a, Result<ItemPage>> {
        Box::pin(async move {
            let spec = query.table.spec();
            let index = spec.index.filter(|_| query.by_index);
            let keys = index.map_or(spec.keys, |index| index.keys);
            let mut to = Placeholders::default();
            let mut condition = format!(
                "{} = {}",
                to.name(keys.partition),
                to.value(text(&query.partition))
            );
            let sort = keys.sort.unwrap_or_default();
            condition += &match &query.sort {
                SortKeyCondition::All => String::new(),
                SortKeyCondition::Prefix(prefix) => {
                    format!(
                        " AND begins_with({}, {})",
                        to.name(sort),
                        to.value(text(prefix))
                    )
                }
                SortKeyCondition::Between(low, high) => {
                    format!(
                        " AND {} BETWEEN {} AND {}",
                        to.name(sort),
                        to.value(text(low)),
                        to.value(text(high))
                    )
                }
                SortKeyCondition::AtLeast(low) => {
                    format!(" AND {} >= {}", to.name(sort), to.value(text(low)))
                }
                SortKeyCondition::AtMost(high) => {
                    format!(" AND {} <= {}", to.name(sort), to.value(text(high)))
                }
            };
            let (names, values) = to.finish();
            let call = (self.connection.client.query())
                .table_name(self.table_name(query.table))
                .set_index_name(index.map(|index| index.name.to_owned()))
                .consistent_read(index.is_none())
                .key_condition_expression(condition)
                .set_expression_attribute_names(names)
                .set_expression_attribute_values(values)
                .set_exclusive_start_key(query.after.clone())
                .scan_index_forward(!query.backward)
                .limit(query.limit.try_into().unwrap_or(i32::MAX))
                .return_consumed_capacity(Total);
            let output = self.send(|| call.clone().send()).await??;
            self.meter_read(units(&output.consumed_capacity));
            Ok(ItemPage {
                items: output.items.unwrap_or_default(),
                next: output.last_evaluated_key,
            })
        })
    }

    /// As [`Self::query_all`], or from the cache. `stamp` must change whenever the items do.
    pub async fn query_cached(&self, query: Query, stamp: &str) -> Result<Vec<Item>> {
        let cache = &self.connection.cache;
        let now = self.now();
        let key = Key::new(query.table, &query.partition, &format!("${stamp}"));
        if let Some(all) = cache.get(&key, now) {
            let items = all
                .get("")
                .and_then(|list| list.as_l().ok())
                .into_iter()
                .flatten();
            return Ok(items.filter_map(|item| item.as_m().ok().cloned()).collect());
        }
        let items = self.query_all(query).await?;
        let list = AttributeValue::L(items.iter().cloned().map(AttributeValue::M).collect());
        cache.insert(key, Arc::new(Item::from([(String::new(), list)])), now);
        Ok(items)
    }

    /// One consistent page of a whole table.
    pub fn scan(
        &self,
        table: Table,
        after: Option<Item>,
        limit: usize,
    ) -> BoxFuture<'_, Result<ItemPage>> {
        Box::pin(async move {
            let call = (self.connection.client.scan())
                .table_name(self.table_name(table))
                .consistent_read(true)
                .set_exclusive_start_key(after)
                .limit(limit.try_into().unwrap_or(i32::MAX))
                .return_consumed_capacity(Total);
            let output = self.send(|| call.clone().send()).await??;
            self.meter_read(units(&output.consumed_capacity));
            Ok(ItemPage {
                items: output.items.unwrap_or_default(),
                next: output.last_evaluated_key,
            })
        })
    }
}

impl Store {
    /// Caches an empty item for a key that has none, which saves reading it again for every request.
    pub fn cache_absence(&self, key: Key, read_at: Timestamp) {
        self.connection.cache.insert(key, Arc::default(), read_at);
    }
}
