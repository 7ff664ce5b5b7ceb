//! A stream record, as Lambda delivers it. Of a row's fields only the names are read, never the values.

use std::collections::BTreeMap;

use alerting::evaluate::StreamRow;
use jiff::Timestamp;
use serde::{Deserialize, de::IgnoredAny};
use series::{Day, is_field_name};
use shared::metrics::skew;
use store::{
    schema::{EXPIRES, TIME_INDEX_SHARD},
    time_key::parse_sort_key,
};
use telemetry::digest::RowChange;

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

    pub(super) fn partition(&self) -> &str {
        &self.dynamodb.keys.partition.text
    }

    pub(super) fn sort(&self) -> &str {
        &self.dynamodb.keys.timestamp.text
    }

    /// The record as it would be if its row had this sort key.
    pub(super) fn with_sort(&self, sort: String) -> Self {
        let mut record = self.clone();
        record.dynamodb.keys.timestamp.text = sort;
        record
    }

    /// Whether TTL removed the row, which no reply has shown for a week.
    pub(super) fn is_expiry(&self) -> bool {
        self.user_identity
            .as_ref()
            .is_some_and(|identity| identity.principal_id == "dynamodb.amazonaws.com")
    }

    pub(super) fn is_removal(&self) -> bool {
        self.dynamodb.new_image.is_none()
    }

    pub(super) fn written(&self) -> Option<StreamRow> {
        let before = self
            .dynamodb
            .approximate_creation_date_time
            .and_then(|second| Timestamp::from_second(second as i64 + 1).ok());
        let image = self.dynamodb.new_image.as_ref()?;
        let skew = image
            .get(skew::ATTRIBUTE)
            .and_then(|attribute| attribute.number.as_ref()?.parse().ok());
        Some(StreamRow {
            at: parse_sort_key(self.sort())?,
            sort_key: self.sort().to_owned(),
            skew: skew.map(skew::decode),
            is_new: self.event_name.as_deref() == Some("INSERT"),
            attributes: image.keys().cloned().collect(),
            written_before: before.unwrap_or(Timestamp::MAX),
        })
    }

    pub(super) fn lacks_ttl(&self) -> bool {
        self.dynamodb
            .new_image
            .as_ref()
            .is_some_and(|image| !image.contains_key(EXPIRES))
    }

    pub(super) fn lacks_slot(&self) -> bool {
        self.dynamodb
            .new_image
            .as_ref()
            .is_some_and(|image| !image.contains_key(TIME_INDEX_SHARD))
    }

    /// Also of a sort key that is no instant, since the queries of the day that it names must count it.
    pub(super) fn day(&self) -> Option<Day> {
        self.sort().get(..10)?.parse().ok()
    }

    pub(super) fn touch(&self) -> Option<RowChange> {
        let attributes = || self.dynamodb.new_image.iter().flatten();
        // Another tool's map stands for fields of other names.
        let is_flat = attributes().all(|(_, attribute)| attribute.map.is_none());
        let names = attributes()
            .map(|(name, _)| name)
            .filter(|name| is_field_name(name));
        Some(RowChange {
            at: parse_sort_key(self.sort())?,
            fields: is_flat.then(|| names.cloned().collect()),
        })
    }
}
