//! Writing and deleting rows.

use aws_sdk_dynamodb::types::AttributeValue;
use jiff::SignedDuration;
use series::Reading;

use super::{Row, Series, attribute::from_value, sort_key};
use crate::{
    Error, Result,
    access::{self, WriteReadings},
    alerts::skew,
    schema::{EXPIRES, SLOT, Table},
    store::{Edit, Item, Key, Write, number, text},
};

/// The fields of a row; the rest of DynamoDB's 400 KB is for its keys and bookkeeping.
pub const MOST_ROW_BYTES: usize = 390 * 1024;
/// The most rows of one [`Series::replace`].
pub const REPLACE_BATCH: usize = 25;
/// An update holds 300 operators and 4 KB of expression.
const EDITS_PER_UPDATE: usize = 260;

impl Series<WriteReadings> {
    /// Sets the reading's fields in its row, and leaves the others. Harmless to repeat.
    ///
    /// A row keeps its first [`skew`], so a gateway that repeats a dead sensor's reading does not hide the silence.
    pub async fn merge(&self, reading: &Reading, skew: Option<SignedDuration>) -> Result<()> {
        let key = self.history.key.row(&sort_key(reading.at));
        let mut edits: Vec<_> = reading.fields.iter().map(|(name, value)| Edit::set(name, from_value(value))).collect();
        edits.extend(self.stamps(reading).map(|(name, value)| Edit::Set(name, value)));
        edits.extend(skew.map(|skew| Edit::SetIfMissing(skew::ATTRIBUTE, skew::encode(skew))));
        while !edits.is_empty() {
            let part = edits.split_off(edits.len().saturating_sub(EDITS_PER_UPDATE));
            self.history.store.write(Write::update(key.clone(), part)).await.map_err(|error| match error {
                Error::Invalid(_) => Error::invalid(
                    "timestamp",
                    format!(
                        "with what `{}` has at {} the row would outgrow DynamoDB's 400 KB; use `mode=replace`. \
                         The other readings of this request are stored",
                        self.thing().thing,
                        reading.at
                    ),
                ),
                other => other,
            })?;
        }
        Ok(())
    }

    fn stamps(&self, reading: &Reading) -> impl Iterator<Item = (String, AttributeValue)> {
        let expires = self
            .history
            .keep
            .expires(reading.at, self.history.now())
            .map(|second| (EXPIRES.to_owned(), number(second)));
        expires.into_iter().chain(self.slot.as_ref().map(|slot| (SLOT.to_owned(), text(slot))))
    }

    /// Overwrites whole rows, of distinct instants.
    pub async fn replace(&self, readings: &[Reading], skew: Option<SignedDuration>) -> Result<()> {
        let item = |reading: &Reading| -> Item {
            let fields = reading.fields.iter().map(|(name, value)| (name.clone(), from_value(value)));
            let skew = skew.map(|skew| (skew::ATTRIBUTE.to_owned(), skew::encode(skew)));
            fields
                .chain(skew)
                .chain(self.stamps(reading))
                .chain(self.history.key.row(&sort_key(reading.at)).encode())
                .collect()
        };
        self.history.store.put_batch(Table::Metrics, readings.iter().map(item).collect()).await
    }
}

impl Series<access::Edit> {
    pub async fn delete(&self, rows: &[Row]) -> Result<()> {
        let keys: Vec<Key> = rows.iter().flat_map(|row| &row.keys).cloned().collect();
        self.store.delete_many(Table::Metrics, &keys).await
    }
}
