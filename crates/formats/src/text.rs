//! Decodes a request body that is already in memory.

use std::borrow::Cow;

use series::{InputError, InputLocation};

use crate::BodyError;

/// Decodes UTF-8, or UTF-16 if it starts with a byte order mark.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, BodyError> {
    let (text, encoding, broken) = encoding_rs::UTF_8.decode(bytes);
    if !broken {
        return Ok(text);
    }
    let line = text
        .split(char::REPLACEMENT_CHARACTER)
        .next()
        .unwrap_or_default()
        .split('\n')
        .count();
    let error = InputError::new(format!(
        "the text is not valid {}; save it as UTF-8",
        encoding.name()
    ));
    Err(BodyError::Malformed(error.at(InputLocation::Line(line))))
}
