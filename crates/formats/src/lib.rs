//! Parses readings from the formats that Thingstead accepts, and writes them as JSON and CSV. The
//! crate opens no files, uses no SDK and never reads the clock.
//!
//! [`json`], [`lines`] and [`senml`] parse what devices send into [`Entry`] values or their like.
//! [`mod@file`] detects the format of a file of any size, and streams its readings as [`row::Row`]
//! values.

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

pub use entry::{Entry, Options, ParsedEntries};
pub use text::decode;

use series::InputError;

/// The reason why a whole body or file was refused. A problem with a single reading is an
/// [`InputError`] in that reading's result instead.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum BodyError {
    /// The input breaks the syntax of its format.
    #[error("{0}")]
    Malformed(InputError),
    /// The input is ambiguous, or does not hold readings.
    #[error("{0}")]
    Unclear(InputError),
    /// The input exceeds a limit.
    #[error("{0}")]
    TooLarge(String),
}

impl BodyError {
    pub(crate) fn unclear(detail: impl ToString) -> Self {
        Self::Unclear(InputError::new(detail))
    }
}

impl From<std::io::Error> for BodyError {
    fn from(error: std::io::Error) -> Self {
        Self::Malformed(InputError::new(format!(
            "the input cannot be read to its end: {error}"
        )))
    }
}
