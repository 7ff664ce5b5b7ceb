//! What is wrong with one part of an input, and where.

use serde::Serialize;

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

/// One entry of a reply's `errors`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Flaw {
    #[serde(flatten)]
    pub place: Option<Place>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    pub detail: String,
}

impl Flaw {
    pub fn new(detail: impl ToString) -> Self {
        Self { place: None, field: None, detail: shorten(&detail.to_string(), 600) }
    }

    pub fn of(field: &str, detail: impl ToString) -> Self {
        Self { field: Some(shorten(field, 200)), ..Self::new(detail) }
    }

    #[must_use]
    pub fn at(self, place: Place) -> Self {
        Self { place: Some(place), ..self }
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

/// A user's text for a message: in backticks, and short whatever was sent.
pub fn quote(text: &str) -> String {
    format!("`{}`", shorten(text, 80))
}

fn shorten(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
