//! The stored form of a value.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Number, Value};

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
