//! Holds readings as NDJSON until they are uploaded, and cuts them into batches.

use std::{io::Write, ops::Range};

use anyhow::Result;
use formats::limits;
use jiff::Timestamp;
use series::{InputError, InputLocation, Value};
use store::Name;

use super::error::ErrorEntry;

pub const MAX_BATCH_READINGS: usize = 1_000;
const MAX_BATCH_BYTES: usize = 1 << 20;
const BATCHES_PER_QUEUE: usize = 8;
/// A longer reading is split into several lines, which the server merges.
const MAX_LINE_BYTES: usize = limits::MAX_READING_TEXT_BYTES / 2;

/// A reading to upload.
pub struct Reading<'a> {
    /// Where the reading is in the user's file, for error messages.
    pub location: InputLocation,
    pub at: Timestamp,
    pub thing: &'a Name,
    pub fields: Vec<(&'a str, &'a Value)>,
}

/// Readings that wait to be sent. A batch is a range of their positions in the queue.
#[derive(Default)]
pub struct ReadingQueue {
    ndjson: Vec<u8>,
    entries: Vec<Entry>,
}

struct Entry {
    location: InputLocation,
    /// The offset in `ndjson` at which the reading's last line ends.
    end: usize,
}

impl ReadingQueue {
    pub fn push(&mut self, reading: &Reading) -> Result<()> {
        // Neither a timestamp nor a thing's name needs escaping.
        let opening = format!(
            r#"{{"timestamp":"{}","thing":"{}""#,
            reading.at, reading.thing
        );
        let ndjson = &mut self.ndjson;
        let mut line_start = ndjson.len();
        let mut fields_in_line = 0;
        ndjson.write_all(opening.as_bytes())?;
        for (name, value) in &reading.fields {
            let field_start = ndjson.len();
            ndjson.push(b',');
            serde_json::to_writer(&mut *ndjson, name)?;
            ndjson.push(b':');
            serde_json::to_writer(&mut *ndjson, value)?;

            let is_too_long = fields_in_line > 0 && ndjson.len() - line_start > MAX_LINE_BYTES;
            if is_too_long || fields_in_line == limits::MAX_FIELDS {
                // Move this field to a new line with the same time and thing.
                let line_break = format!("}}\n{opening}");
                ndjson.splice(field_start..field_start, line_break.into_bytes());
                line_start = field_start;
                fields_in_line = 0;
            }
            fields_in_line += 1;
        }
        ndjson.extend_from_slice(b"}\n");
        self.entries.push(Entry {
            location: reading.location,
            end: ndjson.len(),
        });
        Ok(())
    }

    pub fn is_full(&self) -> bool {
        self.entries.len() >= BATCHES_PER_QUEUE * MAX_BATCH_READINGS
            || self.ndjson.len() >= BATCHES_PER_QUEUE * MAX_BATCH_BYTES
    }

    /// The positions of all readings.
    pub fn positions(&self) -> Range<usize> {
        0..self.entries.len()
    }

    /// The first readings of `unsent` that fit in a request. A reading that is too large for a
    /// batch is a batch of its own.
    pub fn next_batch(&self, unsent: &Range<usize>, max_readings: usize) -> Range<usize> {
        let start = self.offset_of(unsent.start);
        let fitting = self.entries[unsent.clone()]
            .iter()
            .take(max_readings)
            .take_while(|entry| entry.end - start <= MAX_BATCH_BYTES)
            .count();
        unsent.start..unsent.end.min(unsent.start + fitting.max(1))
    }

    pub fn ndjson(&self, batch: &Range<usize>) -> &[u8] {
        &self.ndjson[self.offset_of(batch.start)..self.offset_of(batch.end)]
    }

    /// Translates the server's error about a line of `batch` into an error about the user's file.
    pub fn input_error(&self, batch: &Range<usize>, error: &ErrorEntry) -> InputError {
        InputError {
            location: error.line.and_then(|line| self.location_of(batch, line)),
            field: error.field.clone(),
            code: error.code,
            detail: error.detail.clone(),
        }
    }

    /// `line` is counted from 1, at the start of `batch`.
    fn location_of(&self, batch: &Range<usize>, line: usize) -> Option<InputLocation> {
        let earlier_lines = self
            .ndjson(batch)
            .split_inclusive(|byte| *byte == b'\n')
            .take(line.saturating_sub(1));
        let offset = self.offset_of(batch.start) + earlier_lines.map(<[u8]>::len).sum::<usize>();
        let position = self.entries.partition_point(|entry| entry.end <= offset);
        self.entries.get(position).map(|entry| entry.location)
    }

    /// The offset in `ndjson` at which the reading at `position` starts.
    fn offset_of(&self, position: usize) -> usize {
        match position.checked_sub(1) {
            Some(previous) => self.entries[previous].end,
            None => 0,
        }
    }
}
