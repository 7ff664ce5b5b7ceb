//! What is wrong with one part of an input, and where.

use serde::{Deserialize, Serialize};

use crate::quote::truncate;

/// Where in a body something stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Place {
    /// A line, counted from 1.
    Line(usize),
    /// An array element, counted from 0.
    Index(usize),
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Line(line) => write!(f, "line {line}"),
            Self::Index(index) => write!(f, "index {index}"),
        }
    }
}

/// The kind of a [`Flaw`]. Programs match on these names, so they never change.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FlawCode {
    /// The reading's time is past its thing's retention.
    PastRetention,
    /// The reading's time is before the domain's `earliest`.
    TooEarly,
    /// The reading's time is further ahead than the domain's `max_future`.
    TooFarAhead,
    /// The thing does not exist, and the domain creates none.
    UnknownThing,
    /// The thing is disabled.
    Disabled,
    /// An earlier thing of this name is still being deleted.
    BeingDeleted,
    /// The reading does not fit a row.
    TooLarge,
    /// Any other fault. A client also reads a code that it does not know as this one.
    #[default]
    #[serde(other)]
    Invalid,
}

/// One entry of a reply's `errors`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Flaw {
    #[serde(flatten)]
    pub place: Option<Place>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    pub code: FlawCode,
    pub detail: String,
}

impl Flaw {
    pub fn new(detail: impl ToString) -> Self {
        Self { place: None, field: None, code: FlawCode::Invalid, detail: truncate(&detail.to_string(), 600) }
    }

    pub fn of(field: &str, detail: impl ToString) -> Self {
        Self { field: Some(truncate(field, 200)), ..Self::new(detail) }
    }

    #[must_use]
    pub fn at(self, place: Place) -> Self {
        Self { place: Some(place), ..self }
    }

    #[must_use]
    pub fn with_code(self, code: FlawCode) -> Self {
        Self { code, ..self }
    }
}

impl std::fmt::Display for Flaw {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (&self.place, &self.field) {
            (Some(place), Some(field)) => write!(f, "{place}, `{field}`: ")?,
            (Some(place), None) => write!(f, "{place}: ")?,
            (None, Some(field)) => write!(f, "`{field}`: ")?,
            (None, None) => {}
        }
        f.write_str(&self.detail)
    }
}
