//! Merges a thing's readings that have the same time, so that each row is written once.

use jiff::Timestamp;
use series::{InputError, InputErrorCode, InputLocation, Reading};
use shared::metrics::MAX_ROW_BYTES;

use super::check::LocatedReading;

/// How many readings of a request were accepted, and how many of those were merged into another.
#[derive(Default)]
pub(super) struct MergeCounts {
    pub accepted: usize,
    merged: usize,
    first_merged: Option<(InputLocation, Timestamp)>,
}

impl MergeCounts {
    pub fn warning(&self) -> Option<String> {
        let (place, at) = self.first_merged?;
        Some(format!(
            "readings merged into an earlier one of the same thing and time: {} \
             (the first is {place}, at {at}); where both have a field, the later value is kept",
            self.merged
        ))
    }
}

/// Returns one reading for each instant, in time order. A reading that would make its row too large
/// is left out, and gets an entry in `errors`.
pub(super) fn merge(
    mut readings: Vec<LocatedReading>,
    counts: &mut MergeCounts,
    errors: &mut Vec<InputError>,
) -> Vec<Reading> {
    // The sort is stable, so the reading that comes later in the body wins a field.
    readings.sort_by_key(|(_, reading)| reading.at);
    let mut rows = Vec::<Reading>::new();
    let mut row_size = 0;
    for (place, reading) in readings {
        let row = rows.last_mut().filter(|row| row.at == reading.at);
        let kept_size = row.as_ref().map_or(0, |row| {
            let replaced = reading
                .fields
                .keys()
                .filter_map(|name| Some(name.len() + row.fields.get(name)?.stored_size()));
            row_size - replaced.sum::<usize>()
        });
        let size = kept_size + reading.stored_size();
        if size > MAX_ROW_BYTES {
            let error = InputError::new("the fields of one thing at one time take at most 390 KiB");
            errors.push(error.with_code(InputErrorCode::TooLarge).at(place));
            continue;
        }
        row_size = size;
        counts.accepted += 1;
        match row {
            Some(row) => {
                counts.merged += 1;
                counts.first_merged = counts
                    .first_merged
                    .into_iter()
                    .chain([(place, row.at)])
                    .min();
                row.fields.extend(reading.fields);
            }
            None => rows.push(reading),
        }
    }
    rows
}
