//! Reads from DynamoDB: single items, batches, queries and scans.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use aws_sdk_dynamodb::types::{KeysAndAttributes, ReturnConsumedCapacity::Total};
use futures_util::{StreamExt, TryStreamExt, future::BoxFuture, stream};
use jiff::Timestamp;

use crate::{
    Error, Item, Key, Result, Store,
    expression::Placeholders,
    handle::{QueryCacheKey, consumed_units},
    schema::{IndexSpec, KeySchema, Table},
    text,
    throttle::ThrottleBackoff,
};

/// DynamoDB's limit for one `BatchGetItem`.
const MAX_BATCH_KEYS: usize = 100;
const CONCURRENT_BATCHES: usize = 8;

/// Whether a read may return data that is a few seconds old.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReadConsistency {
    /// Uses the cache, and an eventually consistent read for the items that are not cached.
    Cached,
    /// Bypasses the cache, and uses a strongly consistent read.
    Consistent,
}

/// The sort keys that a [`Query`] selects. All bounds are inclusive.
#[derive(Debug, Clone, Default)]
pub enum SortKeyCondition {
    #[default]
    All,
    Prefix(String),
    Between(String, String),
    AtLeast(String),
    AtMost(String),
}

impl SortKeyCondition {
    /// The range from `low` to `high`, inclusive. `None` leaves that end open.
    pub fn between(low: Option<String>, high: Option<String>) -> Self {
        match (low, high) {
            (Some(low), Some(high)) => Self::Between(low, high),
            (Some(low), None) => Self::AtLeast(low),
            (None, Some(high)) => Self::AtMost(high),
            (None, None) => Self::All,
        }
    }
}

/// A request for one page of one partition. A query of a table is strongly consistent, and a query
/// of an index is eventually consistent.
#[derive(Debug, Clone)]
pub struct Query {
    pub table: Table,
    /// Whether to query the table's secondary index instead of the table.
    pub by_index: bool,
    pub partition: String,
    pub sort: SortKeyCondition,
    /// The key to continue after, usually [`ItemPage::next`] of the previous page.
    pub after: Option<Item>,
    /// Whether to read in descending order of sort keys.
    pub backward: bool,
    /// The maximum number of items in the page.
    pub limit: usize,
}

impl Query {
    /// Queries a whole partition in ascending order, 1,000 items at a time.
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

    /// Queries only the item with this key.
    pub fn single_item(key: Key) -> Self {
        Self {
            sort: SortKeyCondition::Between(key.sort.clone(), key.sort),
            ..Self::new(key.table, &key.partition)
        }
    }

    /// Like [`Self::new`], but for a partition of the table's secondary index.
    pub fn index(table: Table, partition: &str) -> Self {
        Self {
            by_index: true,
            ..Self::new(table, partition)
        }
    }

    fn index_spec(&self) -> Option<IndexSpec> {
        self.table.spec().index.filter(|_| self.by_index)
    }

    /// The key attributes of the table or index that is queried.
    pub(crate) fn key_schema(&self) -> KeySchema {
        self.index_spec()
            .map_or(self.table.spec().keys, |index| index.keys)
    }

    fn key_condition(&self, placeholders: &mut Placeholders) -> String {
        let schema = self.key_schema();
        let partition_name = placeholders.name(schema.partition);
        let partition_value = placeholders.value(text(&self.partition));
        let partition = format!("{partition_name} = {partition_value}");

        let sort_name = schema.sort.unwrap_or_default();
        let mut operands = |value: &str| {
            (
                placeholders.name(sort_name),
                placeholders.value(text(value)),
            )
        };
        match &self.sort {
            SortKeyCondition::All => partition,
            SortKeyCondition::Prefix(prefix) => {
                let (name, prefix) = operands(prefix);
                format!("{partition} AND begins_with({name}, {prefix})")
            }
            SortKeyCondition::Between(low, high) => {
                let (name, low) = operands(low);
                let high = placeholders.value(text(high));
                format!("{partition} AND {name} BETWEEN {low} AND {high}")
            }
            SortKeyCondition::AtLeast(low) => {
                let (name, low) = operands(low);
                format!("{partition} AND {name} >= {low}")
            }
            SortKeyCondition::AtMost(high) => {
                let (name, high) = operands(high);
                format!("{partition} AND {name} <= {high}")
            }
        }
    }
}

/// One page of a query or a scan.
pub struct ItemPage {
    pub items: Vec<Item>,
    /// The key to continue after, or `None` at the end. An empty page can still have a next page.
    pub next: Option<Item>,
}

impl Store {
    /// Reads one item with strong consistency, without the cache.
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
            self.meter_read(consumed_units(&output.consumed_capacity));
            Ok(output.item)
        })
    }

    /// Reads items from any tables, and returns the items that exist. They are cached, except for
    /// digests and records.
    pub fn get_many(
        &self,
        keys: Vec<Key>,
        consistency: ReadConsistency,
    ) -> BoxFuture<'_, Result<HashMap<Key, Arc<Item>>>> {
        Box::pin(async move {
            let cache = &self.connection.item_cache;
            let now = self.now();
            let mut found = HashMap::new();
            let mut keys_to_read = Vec::new();
            for key in BTreeSet::from_iter(keys) {
                if consistency == ReadConsistency::Cached
                    && let Some(item) = cache.get(&key, now)
                {
                    found.insert(key, item);
                } else {
                    cache.remove(&key);
                    keys_to_read.push(key);
                }
            }
            let batches: Vec<_> = keys_to_read
                .chunks(MAX_BATCH_KEYS)
                .map(|keys| self.get_batch(keys, consistency))
                .collect();
            let items = stream::iter(batches)
                .buffer_unordered(CONCURRENT_BATCHES)
                .try_concat()
                .await?;
            for (key, item) in items {
                let item = Arc::new(item);
                if !matches!(key.table, Table::Digests | Table::Records) {
                    cache.insert(key.clone(), item.clone(), now);
                }
                found.insert(key, item);
            }
            Ok(found)
        })
    }

    /// Caches an empty item for a key that was not found, so that cached reads do not ask DynamoDB
    /// for it in every request.
    pub fn cache_absence(&self, key: Key, read_at: Timestamp) {
        self.connection
            .item_cache
            .insert(key, Arc::default(), read_at);
    }

    /// Sends one `BatchGetItem`, and retries the keys that DynamoDB leaves unprocessed.
    async fn get_batch(
        &self,
        keys: &[Key],
        consistency: ReadConsistency,
    ) -> Result<Vec<(Key, Item)>> {
        let tables: BTreeSet<Table> = keys.iter().map(|key| key.table).collect();
        let mut request = HashMap::new();
        for &table in &tables {
            let keys = keys
                .iter()
                .filter(|key| key.table == table)
                .map(Key::to_item)
                .collect();
            let table_request = KeysAndAttributes::builder().set_keys(Some(keys));
            let table_request = table_request
                .consistent_read(consistency == ReadConsistency::Consistent)
                .build()
                .map_err(Error::storage)?;
            request.insert(self.table_name(table), table_request);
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
            self.meter_read(consumed_units(output.consumed_capacity()));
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

    /// Reads one page. [`Self::query_pages`] reads all pages in turn.
    pub fn query<'a>(&'a self, query: &'a Query) -> BoxFuture<'a, Result<ItemPage>> {
        Box::pin(async move {
            let index = query.index_spec();
            let mut placeholders = Placeholders::default();
            let condition = query.key_condition(&mut placeholders);
            let (names, values) = placeholders.finish();
            let call = self
                .connection
                .client
                .query()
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
            self.meter_read(consumed_units(&output.consumed_capacity));
            Ok(ItemPage {
                items: output.items.unwrap_or_default(),
                next: output.last_evaluated_key,
            })
        })
    }

    /// Like [`Self::query_all`], but caches the result for [`crate::CACHE_TTL`].
    ///
    /// The result is cached by table, partition and `version`, and writes do not invalidate it. So
    /// `version` must change whenever the items change, and must differ between queries of the same
    /// partition.
    pub async fn query_cached(&self, query: Query, version: &str) -> Result<Vec<Item>> {
        let cache = &self.connection.query_cache;
        let now = self.now();
        let key = QueryCacheKey {
            table: query.table,
            partition: query.partition.clone(),
            version: version.to_owned(),
        };
        if let Some(items) = cache.get(&key, now) {
            return Ok(items.to_vec());
        }
        let items = self.query_all(query).await?;
        cache.insert(key, Arc::from(items.as_slice()), now);
        Ok(items)
    }

    /// Reads one page of a whole table, with strong consistency.
    pub fn scan(
        &self,
        table: Table,
        after: Option<Item>,
        limit: usize,
    ) -> BoxFuture<'_, Result<ItemPage>> {
        Box::pin(async move {
            let call = self
                .connection
                .client
                .scan()
                .table_name(self.table_name(table))
                .consistent_read(true)
                .set_exclusive_start_key(after)
                .limit(limit.try_into().unwrap_or(i32::MAX))
                .return_consumed_capacity(Total);
            let output = self.send(|| call.clone().send()).await??;
            self.meter_read(consumed_units(&output.consumed_capacity));
            Ok(ItemPage {
                items: output.items.unwrap_or_default(),
                next: output.last_evaluated_key,
            })
        })
    }
}
