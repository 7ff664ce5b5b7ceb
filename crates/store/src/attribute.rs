//! Converts between [`Value`] and DynamoDB's attribute values.

use aws_sdk_dynamodb::{primitives::Blob, types::AttributeValue};
use base64::{Engine, engine::general_purpose::STANDARD};
use series::Value;

pub fn from_value(value: &Value) -> AttributeValue {
    match value {
        Value::Number(number) => AttributeValue::N(number.to_string()),
        Value::Bool(flag) => AttributeValue::Bool(*flag),
        Value::Text(text) => AttributeValue::S(text.clone()),
        Value::List(list) => AttributeValue::L(list.iter().map(from_value).collect()),
        Value::Map(map) => AttributeValue::M(
            map.iter()
                .map(|(key, value)| (key.clone(), from_value(value)))
                .collect(),
        ),
        Value::Null => AttributeValue::Null(true),
    }
}

/// Converts an attribute. Sets become sorted lists. Binary data becomes base64 text, and then
/// `has_binary` is set to `true`.
pub fn to_value(attribute: AttributeValue, has_binary: &mut bool) -> Value {
    let number = |text: String| text.parse().map_or(Value::Text(text), Value::Number);
    let bytes = |blob: Blob| Value::Text(STANDARD.encode(blob));
    let sorted_list = |mut members: Vec<Value>| {
        members.sort_by(|a, b| match (a, b) {
            (Value::Number(a), Value::Number(b)) => a.compare(b),
            (Value::Text(a), Value::Text(b)) => a.cmp(b),
            _ => std::cmp::Ordering::Equal,
        });
        Value::List(members)
    };
    *has_binary |= attribute.is_b() || attribute.is_bs();
    match attribute {
        AttributeValue::N(text) => number(text),
        AttributeValue::Bool(flag) => Value::Bool(flag),
        AttributeValue::S(text) => Value::Text(text),
        AttributeValue::B(blob) => bytes(blob),
        AttributeValue::L(list) => Value::List(
            list.into_iter()
                .map(|inner| to_value(inner, has_binary))
                .collect(),
        ),
        AttributeValue::M(map) => Value::Map(
            map.into_iter()
                .map(|(key, inner)| (key, to_value(inner, has_binary)))
                .collect(),
        ),
        AttributeValue::Ns(members) => sorted_list(members.into_iter().map(number).collect()),
        AttributeValue::Ss(members) => sorted_list(members.into_iter().map(Value::Text).collect()),
        AttributeValue::Bs(members) => sorted_list(members.into_iter().map(bytes).collect()),
        _ => Value::Null,
    }
}
