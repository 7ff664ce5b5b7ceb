//! A stream record, as Lambda delivers it. Only the names of a row's fields are read, not their
//! values.

use std::collections::BTreeMap;

use alerting::evaluate::StreamRow;
use jiff::Timestamp;
use serde::{Deserialize, de::IgnoredAny};
use series::{Day, is_field_name};
use shared::metrics::skew;
use store::{
    row_merge::CLAIM,
    schema::{EXPIRES, TIME_INDEX_SHARD},
    time_key::parse_sort_key,
};
use telemetry::digest::RowChange;

/// One change to a row of the metrics table.
#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    dynamodb: Change,
    /// `INSERT`, `MODIFY` or `REMOVE`.
    event_name: Option<String>,
    user_identity: Option<Identity>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Change {
    keys: Keys,
    /// Missing for a removal.
    new_image: Option<BTreeMap<String, Attribute>>,
    sequence_number: String,
    /// Rounded down to the second.
    approximate_creation_date_time: Option<f64>,
}

#[derive(Debug, Clone, Deserialize)]
struct Keys {
    #[serde(rename = "domain.thing")]
    partition: Text,
    timestamp: Text,
}

#[derive(Debug, Clone, Deserialize)]
struct Text {
    #[serde(rename = "S")]
    text: String,
}

#[derive(Debug, Clone, Deserialize)]
struct Attribute {
    #[serde(rename = "M")]
    map: Option<IgnoredAny>,
    #[serde(rename = "N")]
    number: Option<String>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Identity {
    principal_id: String,
}

impl Record {
    pub fn sequence_number(&self) -> &str {
        &self.dynamodb.sequence_number
    }

    pub(super) fn partition_key(&self) -> &str {
        &self.dynamodb.keys.partition.text
    }

    pub(super) fn sort_key(&self) -> &str {
        &self.dynamodb.keys.timestamp.text
    }

    /// A copy of the record with another sort key.
    pub(super) fn with_sort_key(&self, sort_key: String) -> Self {
        let mut record = self.clone();
        record.dynamodb.keys.timestamp.text = sort_key;
        record
    }

    /// Whether DynamoDB's TTL removed the row. Queries stopped returning such a row a week earlier,
    /// so its removal needs no work.
    pub(super) fn is_expiry(&self) -> bool {
        self.user_identity
            .as_ref()
            .is_some_and(|identity| identity.principal_id == "dynamodb.amazonaws.com")
    }

    pub(super) fn is_removal(&self) -> bool {
        self.dynamodb.new_image.is_none()
    }

    /// The row as alert rules need it. `None` for a removal of the row or of some fields, or if the
    /// sort key is no timestamp.
    pub(super) fn written_row(&self) -> Option<StreamRow> {
        let written_before = self
            .dynamodb
            .approximate_creation_date_time
            .and_then(|second| Timestamp::from_second(second as i64 + 1).ok());
        let image = self.dynamodb.new_image.as_ref()?;
        // Only a deletion of fields leaves a claim that is a number.
        if image.get(CLAIM).is_some_and(|claim| claim.number.is_some()) {
            return None;
        }
        let skew = image
            .get(skew::ATTRIBUTE)
            .and_then(|attribute| attribute.number.as_ref()?.parse().ok());
        Some(StreamRow {
            at: parse_sort_key(self.sort_key())?,
            sort_key: self.sort_key().to_owned(),
            skew: skew.map(skew::decode),
            is_new: self.event_name.as_deref() == Some("INSERT"),
            attributes: image.keys().cloned().collect(),
            written_before: written_before.unwrap_or(Timestamp::MAX),
        })
    }

    pub(super) fn lacks_ttl(&self) -> bool {
        self.dynamodb
            .new_image
            .as_ref()
            .is_some_and(|image| !image.contains_key(EXPIRES))
    }

    pub(super) fn lacks_time_index_shard(&self) -> bool {
        self.dynamodb
            .new_image
            .as_ref()
            .is_some_and(|image| !image.contains_key(TIME_INDEX_SHARD))
    }

    /// The day that the sort key starts with. The rest of the key need not be a valid timestamp,
    /// because queries of that day must still count the row.
    pub(super) fn day(&self) -> Option<Day> {
        self.sort_key().get(..10)?.parse().ok()
    }

    /// The change as the checkpoint needs it. `None` if the sort key is no timestamp.
    pub(super) fn row_change(&self) -> Option<RowChange> {
        let attributes = || self.dynamodb.new_image.iter().flatten();
        // A map that another tool wrote is read as several fields, whose names are unknown here.
        let is_flat = attributes().all(|(_, attribute)| attribute.map.is_none());
        let names = attributes()
            .map(|(name, _)| name)
            .filter(|name| is_field_name(name));
        Some(RowChange {
            at: parse_sort_key(self.sort_key())?,
            fields: is_flat.then(|| names.cloned().collect()),
        })
    }
}
