//! The form in which blocks and checkpoints store a value.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Number, Value};

/// A [`Value`] that is serialized with its variant, because postcard is not self-describing. The
/// order of the variants is part of the stored format.
#[derive(Serialize, Deserialize)]
pub(crate) enum StoredValue {
    Int(i128),
    Float(f64),
    Decimal(Box<str>),
    Bool(bool),
    Text(String),
    List(Vec<StoredValue>),
    Map(BTreeMap<String, StoredValue>),
    Null,
}

impl From<Value> for StoredValue {
    fn from(value: Value) -> Self {
        match value {
            Value::Number(Number::Int(int)) => Self::Int(int),
            Value::Number(Number::Float(float)) => Self::Float(float),
            Value::Number(Number::Decimal(text)) => Self::Decimal(text),
            Value::Bool(flag) => Self::Bool(flag),
            Value::Text(text) => Self::Text(text),
            Value::List(list) => Self::List(list.into_iter().map(Self::from).collect()),
            Value::Map(map) => Self::Map(
                map.into_iter()
                    .map(|(key, value)| (key, value.into()))
                    .collect(),
            ),
            Value::Null => Self::Null,
        }
    }
}

impl From<StoredValue> for Value {
    fn from(stored: StoredValue) -> Self {
        match stored {
            StoredValue::Int(int) => Self::Number(Number::Int(int)),
            StoredValue::Float(float) => Self::Number(Number::Float(float)),
            StoredValue::Decimal(text) => Self::Number(Number::Decimal(text)),
            StoredValue::Bool(flag) => Self::Bool(flag),
            StoredValue::Text(text) => Self::Text(text),
            StoredValue::List(list) => Self::List(list.into_iter().map(Self::from).collect()),
            StoredValue::Map(map) => Self::Map(
                map.into_iter()
                    .map(|(key, value)| (key, value.into()))
                    .collect(),
            ),
            StoredValue::Null => Self::Null,
        }
    }
}
