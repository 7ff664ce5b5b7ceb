//! Parses the bodies of restore requests. DynamoDB's limits apply, but the limits on new input do
//! not.

use std::collections::BTreeMap;

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use series::{InputError, Value};
use store::{Error, Result};

/// DynamoDB's limit on the nesting depth of an attribute.
const MAX_NESTING: usize = 32;
const MAX_ITEMS: usize = 1_000;
/// Parsed JSON takes many times the memory of its text. A batch of one item may be larger, because
/// an item cannot be split.
const MAX_BATCH_BYTES: usize = 1 << 20;

/// The members of a JSON object, with their values still unparsed.
pub(crate) type Members<'a> = BTreeMap<String, &'a RawValue>;

/// The body of a request that restores several items.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Batch<T> {
    pub items: Vec<T>,
}

impl<T: DeserializeOwned> Batch<T> {
    /// Counts the items before parsing them, so that an oversized batch takes no memory.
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

/// Parses a whole body. Bad syntax is `Error::Malformed`, and a wrong shape is `Error::Invalid`.
pub fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    serde_json::from_slice(body).map_err(|error| {
        let input_error = InputError::new(&error);
        if error.is_data() {
            Error::Invalid(vec![input_error])
        } else {
            Error::Malformed(input_error)
        }
    })
}

/// Parses one part of a body. `name` is the field that an error will name.
pub(crate) fn parse_part<'a, T: Deserialize<'a>>(raw: &'a RawValue, name: &str) -> Result<T> {
    serde_json::from_str(raw.get()).map_err(|error| Error::invalid(name, error))
}

/// Parses any JSON value, and keeps every digit of its numbers.
pub(crate) fn parse_exact(raw: &RawValue, name: &str) -> Result<Value> {
    parse_at_depth(raw, name, 0)
}

fn parse_at_depth(raw: &RawValue, name: &str, depth: usize) -> Result<Value> {
    let parse_child = |raw: &RawValue| parse_at_depth(raw, name, depth + 1);
    Ok(match raw.get().as_bytes().first() {
        Some(b'[' | b'{') if depth == MAX_NESTING => {
            return Err(Error::invalid(
                name,
                format!("this is nested deeper than DynamoDB's {MAX_NESTING} levels"),
            ));
        }
        Some(b'[') => Value::List(
            parse_part::<Vec<&RawValue>>(raw, name)?
                .into_iter()
                .map(parse_child)
                .collect::<Result<_>>()?,
        ),
        Some(b'{') => {
            let members = parse_part::<Members>(raw, name)?.into_iter();
            Value::Map(
                members
                    .map(|(key, raw)| Ok((key, parse_child(raw)?)))
                    .collect::<Result<_>>()?,
            )
        }
        Some(b'"') => Value::Text(parse_part(raw, name)?),
        Some(b't' | b'f') => Value::Bool(parse_part(raw, name)?),
        Some(b'n') => Value::Null,
        _ => Value::Number(
            raw.get()
                .parse()
                .map_err(|error| Error::invalid(name, error))?,
        ),
    })
}
