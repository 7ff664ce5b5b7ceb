//! The bodies of a restore's requests. They are held to DynamoDB's limits, not to those on new input.

use std::collections::BTreeMap;

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use series::{InputError, Value};
use store::{Error, Result};

/// DynamoDB's limit on the levels of an attribute.
const MAX_NESTING: usize = 32;
const MAX_ITEMS: usize = 1_000;
/// Parsed JSON takes many times its text in memory. A single item may be larger, since it cannot be split.
const MAX_BATCH_BYTES: usize = 1 << 20;

/// An object's members, each as it is written.
pub(crate) type Members<'a> = BTreeMap<String, &'a RawValue>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Batch<T> {
    pub items: Vec<T>,
}

impl<T: DeserializeOwned> Batch<T> {
    pub fn parse(body: &[u8]) -> Result<Self> {
        let count = parse::<Batch<serde::de::IgnoredAny>>(body)?.items.len();
        if count > MAX_ITEMS || (count > 1 && body.len() > MAX_BATCH_BYTES) {
            return Err(Error::TooLarge(
                "a request has one item, or up to 1,000 items within 1 MiB".into(),
            ));
        }
        parse(body)
    }
}

pub fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    serde_json::from_slice(body).map_err(|error| {
        let flaw = InputError::new(&error);
        if error.is_data() {
            Error::Invalid(vec![flaw])
        } else {
            Error::Malformed(flaw)
        }
    })
}

/// Reads a part of the body. `name` is the field that a refusal names.
pub(crate) fn read<'a, T: Deserialize<'a>>(raw: &'a RawValue, name: &str) -> Result<T> {
    serde_json::from_str(raw.get()).map_err(|error| Error::invalid(name, error))
}

/// A value with every digit of its numbers.
pub(crate) fn exact(raw: &RawValue, name: &str) -> Result<Value> {
    value_at(raw, name, 0)
}

fn value_at(raw: &RawValue, name: &str, depth: usize) -> Result<Value> {
    let inner = |raw: &RawValue| value_at(raw, name, depth + 1);
    Ok(match raw.get().as_bytes().first() {
        Some(b'[' | b'{') if depth == MAX_NESTING => {
            return Err(Error::invalid(
                name,
                format!("this is nested deeper than DynamoDB's {MAX_NESTING} levels"),
            ));
        }
        Some(b'[') => Value::List(
            read::<Vec<&RawValue>>(raw, name)?
                .into_iter()
                .map(inner)
                .collect::<Result<_>>()?,
        ),
        Some(b'{') => {
            let members = read::<Members>(raw, name)?.into_iter();
            Value::Map(
                members
                    .map(|(key, raw)| Ok((key, inner(raw)?)))
                    .collect::<Result<_>>()?,
            )
        }
        Some(b'"') => Value::Text(read(raw, name)?),
        Some(b't' | b'f') => Value::Bool(read(raw, name)?),
        Some(b'n') => Value::Null,
        _ => Value::Number(
            raw.get()
                .parse()
                .map_err(|error| Error::invalid(name, error))?,
        ),
    })
}
