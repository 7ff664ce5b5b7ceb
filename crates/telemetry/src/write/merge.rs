//! Merges one thing's readings of one instant, so that each row is written once.

use jiff::Timestamp;
use series::{InputError, InputErrorCode, InputLocation, Reading};
use shared::metrics::MAX_ROW_BYTES;

use super::check::Placed;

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
            "readings merged into an earlier one of the same thing and time, the later value of a field winning: {} \
             (the first is {place}, at {at})",
            self.merged
        ))
    }
}

/// In time order. A reading that would make its row too large goes to `errors`.
pub(super) fn merge(
    mut entries: Vec<Placed>,
    tally: &mut MergeCounts,
    errors: &mut Vec<InputError>,
) -> Vec<Reading> {
    // Stable, so that within an instant the order of the body decides.
    entries.sort_by_key(|(_, reading)| reading.at);
    let mut rows = Vec::<Reading>::new();
    let mut row_size = 0;
    for (place, reading) in entries {
        let row = rows.last_mut().filter(|row| row.at == reading.at);
        let kept = row.as_ref().map_or(0, |row| {
            let replaced = reading
                .fields
                .keys()
                .filter_map(|name| Some(name.len() + row.fields.get(name)?.stored_size()));
            row_size - replaced.sum::<usize>()
        });
        let size = kept + reading.stored_size();
        if size > MAX_ROW_BYTES {
            let flaw = InputError::new("the fields of one thing at one time take at most 390 KiB");
            errors.push(flaw.with_code(InputErrorCode::TooLarge).at(place));
            continue;
        }
        (row_size, tally.accepted) = (size, tally.accepted + 1);
        match row {
            Some(row) => {
                tally.merged += 1;
                tally.first_merged = tally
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
