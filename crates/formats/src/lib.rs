//! Readings in and out of text formats. Pure: no I/O, no SDK and no clock of its own.
//!
//! A format's parser turns bytes into named values, and [`entry`] gives them their meaning, so that
//! every format follows the same rules for time, thing and fields.

pub mod entry;
pub mod json;
pub mod limits;
mod text;

pub use entry::{Entry, Options, Parsed};
pub use text::decode;

use series::Flaw;

/// Why a body was not read at all.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum BodyError {
    #[error("{0}")]
    Malformed(Flaw),
    #[error("{0}")]
    TooLarge(String),
}
