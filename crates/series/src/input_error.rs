//! Errors in a client's input, with their location.

use serde::{Deserialize, Serialize};

use crate::quote::truncate;

/// The location of an error in a request body or a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum InputLocation {
    /// A line, counted from 1.
    Line(usize),
    /// An array element, counted from 0.
    Index(usize),
}

impl std::fmt::Display for InputLocation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Line(line) => write!(f, "line {line}"),
            Self::Index(index) => write!(f, "index {index}"),
        }
    }
}

/// The kind of an [`InputError`]. Clients match on the serialized names, so those never change.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InputErrorCode {
    /// The reading is older than its thing's retention allows.
    PastRetention,
    /// The reading's time is before the domain's `earliest`.
    TooEarly,
    /// The reading's time is further ahead than the domain's `max_future`.
    TooFarAhead,
    /// The thing does not exist, and the domain does not create things automatically.
    UnknownThing,
    /// The thing is disabled.
    Disabled,
    /// An earlier thing of this name is still being deleted.
    BeingDeleted,
    /// The reading is too large for one DynamoDB item.
    TooLarge,
    /// Any other error. An unknown code is deserialized as this variant too.
    #[default]
    #[serde(other)]
    Invalid,
}

/// An error in one part of a client's input. It is one entry of a reply's `errors`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct InputError {
    #[serde(flatten)]
    pub location: Option<InputLocation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    pub code: InputErrorCode,
    pub detail: String,
}

impl InputError {
    pub fn new(detail: impl ToString) -> Self {
        Self {
            location: None,
            field: None,
            code: InputErrorCode::Invalid,
            detail: truncate(&detail.to_string(), 600),
        }
    }

    /// An error in the named field, property or parameter.
    pub fn for_field(field: &str, detail: impl ToString) -> Self {
        Self {
            field: Some(truncate(field, 200)),
            ..Self::new(detail)
        }
    }

    #[must_use]
    pub fn at(self, place: InputLocation) -> Self {
        Self {
            location: Some(place),
            ..self
        }
    }

    #[must_use]
    pub fn with_code(self, code: InputErrorCode) -> Self {
        Self { code, ..self }
    }
}

impl std::fmt::Display for InputError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (&self.location, &self.field) {
            (Some(place), Some(field)) => write!(f, "{place}, `{field}`: ")?,
            (Some(place), None) => write!(f, "{place}: ")?,
            (None, Some(field)) => write!(f, "`{field}`: ")?,
            (None, None) => {}
        }
        f.write_str(&self.detail)
    }
}
