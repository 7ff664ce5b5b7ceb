//! Writes and deletes rows.

use aws_sdk_dynamodb::types::AttributeValue;
use jiff::SignedDuration;
use series::Reading;
use store::{
    Error, Item, Key, Result, Store,
    attribute::from_value,
    number, row_merge,
    schema::{EXPIRES, TIME_INDEX_SHARD, Table},
    text,
    time_key::sort_key,
};

use super::{Row, ThingAccess, skew};
use crate::access::{Edit, WriteReadings};

/// The most that a row's fields may take. The rest of DynamoDB's 400 KB is for its keys and bookkeeping attributes.
pub const MAX_ROW_BYTES: usize = 390 * 1024;

/// Whether a reading is merged into the row that is stored at its time, or replaces it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RowMode {
    Merge,
    Replace,
}

impl ThingAccess<WriteReadings> {
    /// Sets the reading's fields in its row, and keeps the row's other fields. It is idempotent.
    ///
    /// A row keeps its first [`skew`], so a gateway that repeats a dead sensor's last reading does not hide that the
    /// sensor is silent.
    pub async fn merge(
        &self,
        store: &Store,
        reading: &Reading,
        skew: Option<SignedDuration>,
    ) -> Result<()> {
        let key = self.readings.key.row_key(&sort_key(reading.at));
        let attributes = self.attributes(reading);
        let merged = row_merge::merge(store, key, attributes, skew.map(skew::encode)).await;
        if let Err(Error::Invalid(_)) = merged {
            let detail = format!(
                "merged with the fields that `{}` already has at {}, the row would outgrow DynamoDB's 400 KB; \
                 use `mode=replace`. The other readings of this request are stored",
                self.thing().thing,
                reading.at
            );
            return Err(Error::invalid("timestamp", detail));
        }
        merged
    }

    /// Overwrites up to 25 whole rows. The readings must have different times.
    pub async fn replace(
        &self,
        store: &Store,
        readings: &[&Reading],
        skew: Option<SignedDuration>,
    ) -> Result<()> {
        let mut items = Vec::new();
        for reading in readings {
            let mut item = self.readings.key.row_key(&sort_key(reading.at)).to_item();
            item.extend(self.attributes(reading));
            item.extend(skew.map(|skew| (skew::ATTRIBUTE.to_owned(), skew::encode(skew))));
            items.push(item);
        }
        store.put_batch(Table::Metrics, items).await
    }

    /// Whether `row` already holds the reading, so that writing it would change nothing but the skew.
    pub fn is_written(&self, row: &Item, reading: &Reading, mode: RowMode) -> bool {
        let attributes = self.attributes(reading);
        let keys_and_skew = Table::Metrics.spec().keys.names().count()
            + usize::from(row.contains_key(skew::ATTRIBUTE));
        (mode == RowMode::Merge || row.len() == attributes.len() + keys_and_skew)
            && attributes
                .iter()
                .all(|(name, value)| row_merge::has_value(row, name, value))
    }

    /// The attributes to write: the reading's fields, its TTL and its shard of the time index.
    fn attributes(&self, reading: &Reading) -> Vec<(String, AttributeValue)> {
        let fields = reading
            .fields
            .iter()
            .map(|(name, value)| (name.clone(), from_value(value)));
        let expires = self.readings.retention.ttl(reading.at, self.readings.now());
        let expires = expires.map(|second| (EXPIRES.to_owned(), number(second)));
        let shard = self
            .time_index_shard
            .as_ref()
            .map(|shard| (TIME_INDEX_SHARD.to_owned(), text(shard)));
        fields.chain(expires).chain(shard).collect()
    }
}

impl ThingAccess<Edit> {
    /// Deletes every item that the rows were read from.
    pub async fn delete(&self, rows: &[Row]) -> Result<()> {
        let keys: Vec<Key> = rows.iter().flat_map(|row| &row.keys).cloned().collect();
        self.readings.store.delete_many(Table::Metrics, &keys).await
    }
}
