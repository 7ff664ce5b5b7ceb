//! The bytes of what is derived and stored: a format byte, a CRC-32 (little-endian) of the rest, and
//! the content in postcard. Postcard knows fields and variants only by their order, so any change to a
//! stored type needs a new format byte.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Number, Value};

const FORMAT: u8 = 1;

fn checksum(content: &[u8]) -> [u8; 4] {
    let mut crc = flate2::Crc::new();
    crc.update(content);
    crc.sum().to_le_bytes()
}

pub(crate) fn seal(content: &impl Serialize) -> Option<Vec<u8>> {
    let content = postcard::to_allocvec(content).ok()?;
    Some([&[FORMAT], &checksum(&content)[..], &content].concat())
}

/// `None` if the bytes are damaged, or of another format.
pub(crate) fn open<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Option<T> {
    let (sum, content) = bytes.strip_prefix(&[FORMAT])?.split_first_chunk()?;
    (*sum == checksum(content)).then(|| postcard::from_bytes(content).ok())?
}

/// A [`Value`] that says its own kind, as JSON has no need to.
#[derive(Serialize, Deserialize)]
pub(crate) enum Tagged {
    Int(i128),
    Float(f64),
    Decimal(Box<str>),
    Bool(bool),
    Text(String),
    List(Vec<Tagged>),
    Map(BTreeMap<String, Tagged>),
    Null,
}

impl From<Value> for Tagged {
    fn from(value: Value) -> Self {
        match value {
            Value::Number(Number::Int(int)) => Self::Int(int),
            Value::Number(Number::Float(float)) => Self::Float(float),
            Value::Number(Number::Decimal(text)) => Self::Decimal(text),
            Value::Bool(flag) => Self::Bool(flag),
            Value::Text(text) => Self::Text(text),
            Value::List(list) => Self::List(list.into_iter().map(Self::from).collect()),
            Value::Map(map) => Self::Map(map.into_iter().map(|(key, value)| (key, value.into())).collect()),
            Value::Null => Self::Null,
        }
    }
}

impl From<Tagged> for Value {
    fn from(tagged: Tagged) -> Self {
        match tagged {
            Tagged::Int(int) => Self::Number(Number::Int(int)),
            Tagged::Float(float) => Self::Number(Number::Float(float)),
            Tagged::Decimal(text) => Self::Number(Number::Decimal(text)),
            Tagged::Bool(flag) => Self::Bool(flag),
            Tagged::Text(text) => Self::Text(text),
            Tagged::List(list) => Self::List(list.into_iter().map(Self::from).collect()),
            Tagged::Map(map) => Self::Map(map.into_iter().map(|(key, value)| (key, value.into())).collect()),
            Tagged::Null => Self::Null,
        }
    }
}
