//! Cuts a JSON file into its objects, by their lines or their brackets alone.

use std::io::{BufRead, Read};

use serde::de::IgnoredAny;
use series::{Flaw, Place};

use crate::{BodyError, limits, source::Text};

/// A stored row with every character escaped is still shorter.
const MOST_BYTES: usize = 4 * limits::READING_TEXT_BYTES;

pub struct Objects<R> {
    input: R,
    line: usize,
    pub is_lines: bool,
    /// Whether it is an array on one line, in which a line number would tell nothing.
    pub is_one_line: bool,
    open_arrays: usize,
}

impl<R: BufRead> Objects<R> {
    /// Fills `object`, and returns the line that it starts on.
    pub fn next(&mut self, object: &mut Vec<u8>) -> Result<Option<usize>, BodyError> {
        let malformed = |detail: &str, line| Err(BodyError::Malformed(Flaw::new(detail).at(Place::Line(line))));
        let too_long =
            "a reading takes at most 4 MiB; if this object has the readings inside it, save just their array";
        object.clear();
        loop {
            match self.input.fill_buf()?.first() {
                None if self.open_arrays > 0 => {
                    return malformed("the array never closes; is the file cut short?", self.line);
                }
                None => return Ok(None),
                Some(b'\n') => self.line += 1,
                Some(b' ' | b'\t' | b'\r' | b',') => {}
                Some(_) if self.is_lines => break,
                Some(b'[') if self.open_arrays == 0 => self.open_arrays = 1,
                Some(b']') if self.open_arrays == 1 => self.open_arrays = 0,
                Some(b'{') => break,
                Some(_) => {
                    return malformed(
                        r#"a reading is a JSON object, such as {"timestamp": ..., "t": 21.5}"#,
                        self.line,
                    );
                }
            }
            self.input.consume(1);
        }
        let start = self.line;
        if self.is_lines {
            self.line += 1;
            let length = self.input.by_ref().take(MOST_BYTES as u64).read_until(b'\n', object)?;
            return if length < MOST_BYTES { Ok(Some(start)) } else { malformed(too_long, start) };
        }
        let (mut depth, mut in_text, mut is_escaped) = (0_usize, false, false);
        while object.len() < MOST_BYTES {
            let bytes = self.input.fill_buf()?;
            let end = bytes.iter().position(|byte| {
                match (byte, in_text) {
                    _ if std::mem::take(&mut is_escaped) => {}
                    (b'\\', true) => is_escaped = true,
                    (b'"', _) => in_text = !in_text,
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
                return Ok(Some(start));
            }
        }
        malformed(too_long, start)
    }
}

pub fn objects(text: Text<'_>) -> Result<Objects<impl BufRead>, BodyError> {
    let mut first = String::new();
    for line in text.open()?.take(MOST_BYTES as u64).split(b'\n') {
        first = String::from_utf8_lossy(&line?).trim().to_owned();
        if !first.is_empty() {
            break;
        }
    }
    let is_lines = first.starts_with('{') && serde_json::from_str::<IgnoredAny>(&first).is_ok();
    let is_one_line = first.starts_with('[') && (first.ends_with(']') || first.len() > MOST_BYTES / 2);
    Ok(Objects { input: text.open()?, line: 1, is_lines, is_one_line, open_arrays: 0 })
}
