//! DynamoDB JSON, as a table's export to S3 and the AWS CLI write it: `{"Item": {"temp": {"N":
//! "4.5"}}}`.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use series::{InputError, Value};

use crate::json::{self, members};

/// Like [`json::flatten`], but an item in DynamoDB JSON is first converted to its plain values.
pub(crate) fn flatten(object: &RawValue) -> Result<BTreeMap<String, Value>, InputError> {
    // Flattening first also bounds the depth of the recursion below.
    let flat = json::flatten(object);
    // Every item has a key, which is a string or a number.
    let may_be_typed = |name: &String| name.ends_with(".S") || name.ends_with(".N");
    if flat
        .as_ref()
        .is_ok_and(|flat| flat.keys().any(may_be_typed))
        && let Some(plain) = plain_item(object).and_then(|text| RawValue::from_string(text).ok())
    {
        return json::flatten(&plain);
    }
    flat
}

/// The item as plain JSON, or `None` unless every attribute is typed. An incremental export has the
/// item under `NewImage`. Keys beside a wrapped item, such as `ConsumedCapacity`, describe the
/// request and are dropped.
fn plain_item(object: &RawValue) -> Option<String> {
    let outer = members(object.get()).ok()?;
    match outer
        .iter()
        .find(|(name, _)| name == "Item" || name == "NewImage")
    {
        Some((_, item)) => plain_map(item),
        None => plain_map(object),
    }
}

fn plain_map(map: &RawValue) -> Option<String> {
    let mut pairs = Vec::new();
    for (name, typed) in members(map.get()).ok()? {
        pairs.push(format!(
            "{}:{}",
            serde_json::to_string(&name).ok()?,
            plain_value(typed)?
        ));
    }
    Some(format!("{{{}}}", pairs.join(",")))
}

fn plain_value(typed: &RawValue) -> Option<String> {
    let [(kind, value)] = <[_; 1]>::try_from(members(typed.get()).ok()?).ok()?;
    match (kind.as_str(), value.get().as_bytes().first()?) {
        // Binary values stay base64 text.
        ("S" | "B", b'"') | ("BOOL", b't' | b'f') | ("SS" | "BS", b'[') => {
            Some(value.get().to_owned())
        }
        ("NULL", b't') => Some("null".to_owned()),
        ("N", _) => plain_number(value),
        ("M", _) => plain_map(value),
        ("L", _) => plain_list(value, plain_value),
        ("NS", _) => plain_list(value, plain_number),
        _ => None,
    }
}

fn plain_number(text: &RawValue) -> Option<String> {
    let number: series::Number = serde_json::from_str::<&str>(text.get())
        .ok()?
        .parse()
        .ok()?;
    serde_json::to_string(&number).ok()
}

fn plain_list(list: &RawValue, plain_element: fn(&RawValue) -> Option<String>) -> Option<String> {
    let elements: Vec<&RawValue> = serde_json::from_str(list.get()).ok()?;
    let elements: Option<Vec<_>> = elements.into_iter().map(plain_element).collect();
    Some(format!("[{}]", elements?.join(",")))
}
