//! Values to and from DynamoDB's attributes.

use aws_sdk_dynamodb::{primitives::Blob, types::AttributeValue};
use base64::{Engine, engine::general_purpose::STANDARD};
use series::{Fields, Value, is_field_name};

use crate::{schema::Table, store::Item};

pub(crate) fn from_value(value: &Value) -> AttributeValue {
    match value {
        Value::Number(number) => AttributeValue::N(number.to_string()),
        Value::Bool(flag) => AttributeValue::Bool(*flag),
        Value::Text(text) => AttributeValue::S(text.clone()),
        Value::List(list) => AttributeValue::L(list.iter().map(from_value).collect()),
        Value::Map(map) => AttributeValue::M(map.iter().map(|(key, value)| (key.clone(), from_value(value))).collect()),
        Value::Null => AttributeValue::Null(true),
    }
}

/// Sets become sorted lists. Bytes become base64 text, which sets `altered`.
pub(crate) fn to_value(attribute: AttributeValue, altered: &mut bool) -> Value {
    let number = |text: String| text.parse().map_or(Value::Text(text), Value::Number);
    let bytes = |blob: Blob| Value::Text(STANDARD.encode(blob));
    let set = |mut members: Vec<Value>| {
        members.sort_by(|a, b| match (a, b) {
            (Value::Number(a), Value::Number(b)) => a.compare(b),
            (Value::Text(a), Value::Text(b)) => a.cmp(b),
            _ => std::cmp::Ordering::Equal,
        });
        Value::List(members)
    };
    *altered |= attribute.is_b() || attribute.is_bs();
    match attribute {
        AttributeValue::N(text) => number(text),
        AttributeValue::Bool(flag) => Value::Bool(flag),
        AttributeValue::S(text) => Value::Text(text),
        AttributeValue::B(blob) => bytes(blob),
        AttributeValue::L(list) => Value::List(list.into_iter().map(|inner| to_value(inner, altered)).collect()),
        AttributeValue::M(map) => {
            Value::Map(map.into_iter().map(|(key, inner)| (key, to_value(inner, altered))).collect())
        }
        AttributeValue::Ns(members) => set(members.into_iter().map(number).collect()),
        AttributeValue::Ss(members) => set(members.into_iter().map(Value::Text).collect()),
        AttributeValue::Bs(members) => set(members.into_iter().map(bytes).collect()),
        _ => Value::Null,
    }
}

/// A row's fields. Maps that another tool wrote are flattened as ours are, behind plain attributes.
/// `altered` is set if something could not be shown as it is stored.
pub(crate) fn to_fields(item: Item, thing: &str, altered: &mut bool) -> Fields {
    let (mut fields, mut maps) = (Fields::new(), Vec::new());
    for (name, attribute) in item {
        let says_nothing = name.starts_with('$')
            || Table::Metrics.spec().keys.names().any(|key| key == name)
            || (name == "thing" && attribute.as_s().is_ok_and(|named| named == thing));
        if !says_nothing {
            place(&mut fields, &mut maps, name, to_value(attribute, altered), altered);
        }
    }
    maps.sort_by(|(a, _), (b, _)| a.cmp(b));
    while let Some((outer, map)) = maps.pop() {
        for (key, value) in map {
            place(&mut fields, &mut maps, format!("{outer}.{key}"), value, altered);
        }
    }
    fields
}

fn place(fields: &mut Fields, maps: &mut Vec<(String, Fields)>, name: String, value: Value, altered: &mut bool) {
    match value {
        Value::Null => {}
        Value::Map(map) => maps.push((name, map)),
        _ if !is_field_name(&name) || fields.contains_key(&name) => *altered = true,
        value => drop(fields.insert(name, value)),
    }
}
