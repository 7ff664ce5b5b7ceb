//! Reads a CSV request body within the limits of one request, whole or one part at a time.

use std::ops::ControlFlow;

use series::InputError;

use super::{body_conflicts::BodyConflicts, readings::ReadingsFile};
use crate::{
    BodyError, Entry, ParsedEntries,
    entry::too_many_fields,
    limits,
    options::{Duplicates, FileOptions},
    report::FileReport,
    row::Row,
    sentinels::SentinelDetector,
    source::DecodedText,
};

/// The readings of a CSV body, or as many of them as fit into one request.
pub struct CsvPart {
    pub parsed: ParsedEntries,
    pub report: FileReport,
    /// Whether more rows follow this part.
    pub has_more: bool,
}

/// A part ends once its fields take this many bytes. That keeps the part within a request's limits
/// on field names and on write units.
const MAX_PART_BYTES: usize = limits::MAX_TOTAL_NAME_BYTES / 2;

/// Reads a CSV request body.
///
/// Without `skip`, the whole table must fit into one request. With `skip`, that many rows are
/// passed over, and the part has as many of the following rows as fit. Types and date formats are
/// always decided from the whole table.
pub fn parse_csv_part(
    body: &[u8],
    options: &FileOptions,
    skip: Option<usize>,
) -> Result<CsvPart, BodyError> {
    let text = DecodedText::new(&body, options.encoding.as_deref())?;
    let table = ReadingsFile::table(text, options, Some(limits::Budget::default()))?;
    let mut collector = PartCollector {
        skip,
        ..PartCollector::default()
    };
    let mut report = table.read(&mut |row| collector.add(row))?;
    if collector.is_too_large() {
        return Err(BodyError::TooLarge(format!(
            "a request has at most {} readings and 32 MiB of field names; send fewer \
             readings, or use `thingstead import`",
            limits::MAX_READINGS
        )));
    }
    if skip.unwrap_or(0) == 0 {
        check_whole_table(&table, options)?;
    }
    if collector.missing > 0 {
        report
            .notes
            .push(format!("Cells with no value: {}.", collector.missing));
    }
    Ok(CsvPart {
        parsed: collector.parsed,
        report,
        has_more: collector.has_more,
    })
}

/// Gathers the rows of one part, and measures them against the limits of a request.
#[derive(Default)]
struct PartCollector {
    skip: Option<usize>,
    skipped: usize,
    parsed: ParsedEntries,
    has_more: bool,
    missing: usize,
    name_bytes: usize,
    stored_bytes: usize,
}

impl PartCollector {
    fn add(&mut self, row: Result<&Row, InputError>) -> ControlFlow<()> {
        if let Some(skip) = self.skip {
            if self.skipped < skip {
                self.skipped += 1;
                return ControlFlow::Continue(());
            }
            if self.is_full() {
                self.has_more = true;
                return ControlFlow::Break(());
            }
        }
        let entry = row.and_then(|row| self.measure_and_convert(row));
        self.parsed.push(entry);
        if self.is_too_large() {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }

    fn measure_and_convert(&mut self, row: &Row) -> Result<Entry, InputError> {
        self.missing += row.missing;
        self.name_bytes += row
            .fields
            .iter()
            .map(|(name, _)| row.names[*name].len())
            .sum::<usize>();
        if row.fields.len() > limits::MAX_FIELDS {
            return Err(too_many_fields().at(row.place));
        }
        let entry = row.to_entry();
        if self.skip.is_some() {
            self.stored_bytes += entry
                .fields
                .iter()
                .map(|(name, value)| name.len() + value.stored_size())
                .sum::<usize>();
        }
        Ok(entry)
    }

    fn is_full(&self) -> bool {
        self.parsed.len() == limits::MAX_READINGS
            || self.name_bytes.max(self.stored_bytes) > MAX_PART_BYTES
    }

    fn is_too_large(&self) -> bool {
        self.parsed.len() > limits::MAX_READINGS || self.name_bytes > limits::MAX_TOTAL_NAME_BYTES
    }
}

/// Refuses a table in which one row would overwrite another, or whose numbers include a marker for
/// missing values.
fn check_whole_table(table: &ReadingsFile, options: &FileOptions) -> Result<(), BodyError> {
    let mut sentinels = SentinelDetector::default();
    let mut conflicts = BodyConflicts::default();
    let report = table.read(&mut |row| {
        if let Ok(row) = row {
            sentinels.add(row);
            conflicts.add(row);
        }
        ControlFlow::Continue(())
    })?;
    if options.duplicates != Some(Duplicates::Last)
        && let Some(conflict) =
            conflicts.find(table, options.duplicates == Some(Duplicates::Refuse))?
    {
        return Err(BodyError::unclear(conflict.explain(report.has_bare_dates)));
    }
    sentinels
        .describe_first_suspect(options)
        .map_or(Ok(()), |question| Err(BodyError::unclear(question)))
}
