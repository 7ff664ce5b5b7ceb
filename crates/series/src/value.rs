//! The value of one field.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::Number;

/// A field is a number, boolean, text or list. `Null` and `Map` occur only inside lists.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Value {
    Number(Number),
    Bool(bool),
    Text(String),
    List(Vec<Value>),
    Map(BTreeMap<String, Value>),
    Null,
}

impl Value {
    /// What the value counts as in arithmetic: booleans are 0 and 1, text is nothing.
    pub fn numeric(&self) -> Option<Number> {
        match self {
            Self::Number(number) => Some(number.clone()),
            Self::Bool(flag) => Some(Number::Int((*flag).into())),
            _ => None,
        }
    }

    /// See [`Number::as_double`].
    pub fn as_double(&self) -> Option<f64> {
        if let Self::Number(number) = self { number.as_double() } else { None }
    }

    /// An upper bound on the bytes that DynamoDB counts for it.
    pub fn stored_size(&self) -> usize {
        match self {
            Self::Number(Number::Int(int)) => int.unsigned_abs().checked_ilog10().unwrap_or(0) as usize / 2 + 3,
            Self::Number(Number::Float(_)) => 12,
            Self::Number(Number::Decimal(_)) => 22,
            Self::Bool(_) | Self::Null => 1,
            Self::Text(text) => text.len(),
            Self::List(list) => 3 + list.iter().map(|value| 1 + value.stored_size()).sum::<usize>(),
            Self::Map(map) => 3 + map.iter().map(|(key, value)| 1 + key.len() + value.stored_size()).sum::<usize>(),
        }
    }
}

impl From<f64> for Value {
    fn from(value: f64) -> Self {
        Self::Number(Number::from_f64(value))
    }
}

impl From<u64> for Value {
    fn from(value: u64) -> Self {
        Self::Number(Number::Int(value.into()))
    }
}
