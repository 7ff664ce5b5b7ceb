//! Readings in and out of text formats. Pure: it opens no file, and has no SDK and no clock of its own.
//!
//! [`json`], [`lines`], [`senml`] and [`entry`] read what devices send. [`file`] reads what people have saved, of any size.

pub mod conflict;
mod dates;
pub mod entry;
pub mod file;
pub mod json;
pub mod limits;
pub mod lines;
pub mod options;
pub mod report;
pub mod row;
pub mod senml;
pub mod sentinels;
pub mod source;
pub mod table;
mod text;
#[cfg(feature = "xlsx")]
pub mod xlsx;

pub use entry::{Entry, Options, Parsed};
pub use text::decode;

use series::Flaw;

/// Why a body was not read at all.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum BodyError {
    #[error("{0}")]
    Malformed(Flaw),
    /// It can be read in more than one way, or not as readings.
    #[error("{0}")]
    Unclear(Flaw),
    #[error("{0}")]
    TooLarge(String),
}

impl BodyError {
    pub(crate) fn unclear(detail: impl ToString) -> Self {
        Self::Unclear(Flaw::new(detail))
    }
}

impl From<std::io::Error> for BodyError {
    fn from(error: std::io::Error) -> Self {
        Self::Malformed(Flaw::new(format!("it cannot be read to its end: {error}")))
    }
}
