//! Splits CSV text into records of cells, and tracks the line on which each record starts.

use std::io::BufRead;

use csv_core::{ReadRecordResult, ReaderBuilder};
use series::{InputError, InputLocation};

use crate::{BodyError, limits};

const MAX_CELLS: usize = 16_384;

/// One row of CSV. It borrows the buffers of [`Records`].
pub struct Record<'a> {
    pub line: usize,
    /// Whether the text ends within this record, with no line end after it.
    pub lacks_line_end: bool,
    text: &'a str,
    ends: &'a [usize],
}

impl<'a> Record<'a> {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// The cell's text, trimmed unless an apostrophe marks it as text. Empty for a column past the
    /// end of the record.
    pub fn cell(&self, column: usize) -> &'a str {
        let Some(end) = self.ends.get(column) else {
            return "";
        };
        let start = if column == 0 {
            0
        } else {
            self.ends[column - 1]
        };
        let cell = self.text.get(start..*end).unwrap_or_default();
        // Most cells start and end with a printable ASCII character, and need no trimming.
        match cell.as_bytes() {
            [] | [b'\'', ..] | [b'#'..=b'~', .., b'!'..=b'~'] => cell,
            _ => trim_cell(cell),
        }
    }

    pub fn cells(&self) -> impl Iterator<Item = &'a str> {
        (0..self.len()).map(|column| self.cell(column))
    }
}

/// Trims a cell. This also removes quotes that the CSV parser kept because a space came before
/// them, and byte order marks that are left where files were concatenated.
pub fn trim_cell(cell: &str) -> &str {
    let trimmed =
        cell.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\0' | '\x1a'));
    let unquoted = trimmed
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'));
    unquoted
        .filter(|_| !cell.starts_with('"'))
        .unwrap_or(trimmed)
}

/// A CSV reader that reuses its buffers for every record.
pub struct Records<R> {
    input: R,
    parser: csv_core::Reader,
    text: Vec<u8>,
    ends: Vec<usize>,
    line: usize,
    after_carriage_return: bool,
}

impl<R: BufRead> Records<R> {
    pub fn new(input: R, delimiter: u8) -> Self {
        let parser = ReaderBuilder::new().delimiter(delimiter).build();
        let text = vec![0; limits::MAX_READING_TEXT_BYTES];
        Self {
            input,
            parser,
            text,
            ends: vec![0; MAX_CELLS],
            line: 1,
            after_carriage_return: false,
        }
    }

    fn skip_line_ends(&mut self) -> Result<(), BodyError> {
        while let Some(byte @ (b'\r' | b'\n')) = self.input.fill_buf()?.first() {
            count_line(*byte, &mut self.line, &mut self.after_carriage_return);
            self.input.consume(1);
        }
        Ok(())
    }

    /// Reads the next record, and skips empty lines. LF, CRLF and CR each end a line.
    pub fn next(&mut self) -> Result<Option<Record<'_>>, BodyError> {
        self.skip_line_ends()?;
        if self.input.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let line = self.line;
        let mut text_length = 0;
        let mut cells = 0;
        let malformed = |detail| {
            Err(BodyError::Malformed(
                InputError::new(detail).at(InputLocation::Line(line)),
            ))
        };
        let lacks_line_end = loop {
            let bytes = self.input.fill_buf()?;
            let is_end = bytes.is_empty();
            let bytes = if is_end { b"\n" } else { bytes };
            let (result, bytes_read, bytes_written, cells_ended) = self.parser.read_record(
                bytes,
                &mut self.text[text_length..],
                &mut self.ends[cells..],
            );
            // If the output is exactly one byte per cell shorter than the input, the record has no
            // quotes. Then only its last byte can end a line, and the other bytes need not be
            // searched.
            let skipped_bytes = if bytes_read == bytes_written + cells_ended && text_length == 0 {
                bytes_read.saturating_sub(1)
            } else {
                0
            };
            self.after_carriage_return &= skipped_bytes == 0;
            for byte in &bytes[skipped_bytes..bytes_read] {
                count_line(*byte, &mut self.line, &mut self.after_carriage_return);
            }
            self.input.consume(if is_end { 0 } else { bytes_read });
            text_length += bytes_written;
            cells += cells_ended;
            match result {
                ReadRecordResult::Record | ReadRecordResult::End => break is_end,
                ReadRecordResult::InputEmpty if !is_end => {}
                ReadRecordResult::InputEmpty => {
                    return malformed("a quote opens here and never closes");
                }
                ReadRecordResult::OutputFull => {
                    return malformed("a row takes at most 1 MiB; is a quote left open?");
                }
                ReadRecordResult::OutputEndsFull => {
                    return malformed("a row has at most 16,384 cells");
                }
            }
        };
        match std::str::from_utf8(&self.text[..text_length]) {
            Ok(text) => Ok(Some(Record {
                line,
                lacks_line_end,
                text,
                ends: &self.ends[..cells],
            })),
            Err(_) => malformed("the text changed while it was being read"),
        }
    }
}

fn count_line(byte: u8, line: &mut usize, after_carriage_return: &mut bool) {
    *line += usize::from(byte == b'\r' || (byte == b'\n' && !*after_carriage_return));
    *after_carriage_return = byte == b'\r';
}
