//! Converts the SDK's stream record into the form in which Lambda delivers it to the worker.

use aws_sdk_dynamodbstreams::types::{AttributeValue, Record};
use serde_json::{Map, Value, json};

/// Converts only what the worker reads: strings for the keys, numbers, and whether a value is a
/// map.
fn attribute(value: &AttributeValue) -> Value {
    match value {
        AttributeValue::S(text) => json!({"S": text}),
        AttributeValue::N(number) => json!({"N": number}),
        AttributeValue::M(_) => json!({"M": {}}),
        _ => json!({}),
    }
}

fn item<'a>(
    attributes: impl IntoIterator<Item = (&'a String, &'a AttributeValue)>,
) -> Map<String, Value> {
    attributes
        .into_iter()
        .map(|(name, value)| (name.clone(), attribute(value)))
        .collect()
}

pub(super) fn for_worker(record: &Record) -> serde_json::Result<thingstead_worker::stream::Record> {
    let change = record.dynamodb().map(|change| {
        json!({
            "Keys": change.keys().map(item),
            "NewImage": change.new_image().map(item),
            "SequenceNumber": change.sequence_number(),
            "ApproximateCreationDateTime": change.approximate_creation_date_time().map(|time| time.secs()),
        })
    });
    serde_json::from_value(json!({
        "eventName": record.event_name().map(|name| name.as_str()),
        "dynamodb": change,
        "userIdentity": record.user_identity().map(|identity| json!({"principalId": identity.principal_id()})),
    }))
}
