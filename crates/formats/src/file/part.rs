//! Reads a CSV request body within the limits of one request, whole or one part at a time.

use std::ops::ControlFlow;

use super::{body_conflicts::BodyConflicts, readings::Readings};
use crate::{
    BodyError, Parsed,
    entry::too_many_fields,
    limits,
    options::{Duplicates, FileOptions},
    report::Report,
    row::Row,
    sentinels::Sentinels,
    source::Text,
};

pub struct Part {
    pub parsed: Parsed,
    pub report: Report,
    /// Whether the table has rows after these.
    pub has_more: bool,
}

/// The fields of one part, as rows. That keeps it within a request's limits on field names and on write units.
const MAX_PART_BYTES: usize = limits::NAME_BYTES / 2;

/// As [`parse_table`]. With `skip`, as many rows after those as a request takes, read as the whole table shows.
pub fn parse_part(body: &[u8], options: &FileOptions, skip: Option<usize>) -> Result<Part, BodyError> {
    let (mut passed, mut has_more) = (0, false);
    let text = Text::new(&body, options.encoding.as_deref())?;
    let table = Readings::table(text, options, Some(limits::Budget::default()))?;
    let (mut parsed, mut missing, mut name_bytes) = (Parsed::new(), 0, 0);
    let mut stored_bytes = 0;
    let is_too_large = |parsed: &Parsed, name_bytes| parsed.len() > limits::READINGS || name_bytes > limits::NAME_BYTES;
    let mut report = table.read(&mut |row: Result<&Row, _>| {
        if Some(passed) < skip {
            passed += 1;
            return ControlFlow::Continue(());
        } else if skip.is_some() && (parsed.len() == limits::READINGS || name_bytes.max(stored_bytes) > MAX_PART_BYTES)
        {
            has_more = true;
            return ControlFlow::Break(());
        }
        parsed.push(row.and_then(|row| {
            missing += row.missing;
            name_bytes += row.fields.iter().map(|(name, _)| row.names[*name].len()).sum::<usize>();
            if row.fields.len() > limits::FIELDS { Err(too_many_fields().at(row.place)) } else { Ok(row.to_entry()) }
        }));
        if let Some(Ok(entry)) = parsed.last().filter(|_| skip.is_some()) {
            stored_bytes += entry.fields.iter().map(|(name, value)| name.len() + value.stored_size()).sum::<usize>();
        }
        if is_too_large(&parsed, name_bytes) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    if is_too_large(&parsed, name_bytes) {
        return Err(BodyError::TooLarge(format!(
            "a request has at most {} readings, and 32 MiB of their fields' names; send fewer, or use `thingstead import`",
            limits::READINGS
        )));
    }
    if skip.unwrap_or(0) == 0 {
        check_whole_table(&table, options)?;
    }
    report.notes.extend((missing > 0).then(|| format!("Cells with no value: {missing}.")));
    Ok(Part { parsed, report, has_more })
}

/// Refuses a table in which one row would overwrite another, or which has a marker for missing values among its numbers.
fn check_whole_table(table: &Readings, options: &FileOptions) -> Result<(), BodyError> {
    let mut sentinels = Sentinels::default();
    let mut conflicts = BodyConflicts::default();
    let report = table.read(&mut |row| {
        if let Ok(row) = row {
            sentinels.add(row);
            conflicts.add(row);
        }
        ControlFlow::Continue(())
    })?;
    if options.duplicates != Some(Duplicates::Last)
        && let Some(conflict) = conflicts.find(table, options.duplicates == Some(Duplicates::Refuse))?
    {
        return Err(BodyError::unclear(conflict.explain(report.has_bare_dates)));
    }
    sentinels.question(options).map_or(Ok(()), |question| Err(BodyError::unclear(question)))
}
