//! Splits a JSON file into its objects by line ends or by braces, without parsing the objects.

use std::io::{BufRead, Read};

use serde::de::IgnoredAny;
use series::{InputError, InputLocation};

use crate::{BodyError, limits, source::DecodedText};

/// Large enough for any stored row, even with every character escaped.
const MAX_OBJECT_BYTES: usize = 4 * limits::MAX_READING_TEXT_BYTES;

/// Reads the top-level objects of a JSON or NDJSON file one at a time.
pub struct Objects<R> {
    input: R,
    line: usize,
    pub is_ndjson: bool,
    /// Whether the file is an array on a single line. Messages then give an index, because a line
    /// number would not help.
    pub is_one_line: bool,
    is_in_array: bool,
}

fn malformed(detail: &str, line: usize) -> BodyError {
    BodyError::Malformed(InputError::new(detail).at(InputLocation::Line(line)))
}

fn too_long(line: usize) -> BodyError {
    malformed(
        "a reading takes at most 4 MiB; if this object has the readings inside it, \
        save just their array",
        line,
    )
}

impl<R: BufRead> Objects<R> {
    /// Reads the next object into `object`, and returns the line on which it starts. `None` at the
    /// end of the file.
    pub fn next(&mut self, object: &mut Vec<u8>) -> Result<Option<usize>, BodyError> {
        object.clear();
        let Some(start_line) = self.skip_to_object()? else {
            return Ok(None);
        };
        if self.is_ndjson {
            self.read_line(object)?;
        } else {
            self.read_to_closing_brace(object)?;
        }
        Ok(Some(start_line))
    }

    /// Skips white space, commas and the brackets of the outer array. Returns the line of the
    /// object that follows.
    fn skip_to_object(&mut self) -> Result<Option<usize>, BodyError> {
        loop {
            match self.input.fill_buf()?.first() {
                None if self.is_in_array => {
                    return Err(malformed(
                        "the array never closes; is the file cut short?",
                        self.line,
                    ));
                }
                None => return Ok(None),
                Some(b'\n') => self.line += 1,
                Some(b' ' | b'\t' | b'\r' | b',') => {}
                Some(_) if self.is_ndjson => return Ok(Some(self.line)),
                Some(b'[') if !self.is_in_array => self.is_in_array = true,
                Some(b']') if self.is_in_array => self.is_in_array = false,
                Some(b'{') => return Ok(Some(self.line)),
                Some(_) => {
                    let detail =
                        r#"a reading is a JSON object, such as {"timestamp": ..., "t": 21.5}"#;
                    return Err(malformed(detail, self.line));
                }
            }
            self.input.consume(1);
        }
    }

    fn read_line(&mut self, object: &mut Vec<u8>) -> Result<(), BodyError> {
        let length = self
            .input
            .by_ref()
            .take(MAX_OBJECT_BYTES as u64)
            .read_until(b'\n', object)?;
        if length >= MAX_OBJECT_BYTES {
            return Err(too_long(self.line));
        }
        self.line += 1;
        Ok(())
    }

    /// An object that the end of the file cuts off is returned as it is, so that the JSON parser
    /// reports the error.
    fn read_to_closing_brace(&mut self, object: &mut Vec<u8>) -> Result<(), BodyError> {
        let start_line = self.line;
        let mut depth = 0_usize;
        let mut in_string = false;
        let mut is_escaped = false;
        while object.len() < MAX_OBJECT_BYTES {
            let bytes = self.input.fill_buf()?;
            let end = bytes.iter().position(|byte| {
                match (byte, in_string) {
                    _ if is_escaped => is_escaped = false,
                    (b'\\', true) => is_escaped = true,
                    (b'"', _) => in_string = !in_string,
                    (b'{', false) => depth += 1,
                    (b'}', false) => depth -= 1,
                    (b'\n', _) => self.line += 1,
                    _ => {}
                }
                depth == 0
            });
            let length = end.map_or(bytes.len(), |end| end + 1);
            object.extend_from_slice(&bytes[..length]);
            self.input.consume(length);
            if end.is_some() || length == 0 {
                return Ok(());
            }
        }
        Err(too_long(start_line))
    }
}

pub fn objects(text: DecodedText<'_>) -> Result<Objects<impl BufRead>, BodyError> {
    let mut first_line = String::new();
    for line in text.open()?.take(MAX_OBJECT_BYTES as u64).split(b'\n') {
        first_line = String::from_utf8_lossy(&line?).trim().to_owned();
        if !first_line.is_empty() {
            break;
        }
    }
    let is_ndjson =
        first_line.starts_with('{') && serde_json::from_str::<IgnoredAny>(&first_line).is_ok();
    let is_one_line = first_line.starts_with('[')
        && (first_line.ends_with(']') || first_line.len() > MAX_OBJECT_BYTES / 2);
    Ok(Objects {
        input: text.open()?,
        line: 1,
        is_ndjson,
        is_one_line,
        is_in_array: false,
    })
}
