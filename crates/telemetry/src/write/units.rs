//! Estimates the write units of a request, so that they can be reserved before anything is written.

use store::{Error, MAX_WRITE_UNITS, Result};

use super::batches::ThingBatch;

/// The usual upper bound on the size of a row's keys and internal attributes.
const ROW_OVERHEAD_BYTES: usize = 160;

/// The write units that the rows will cost. Fails if that is more than one request may use.
pub(super) fn estimate(batches: &[ThingBatch]) -> Result<f64> {
    let units = batches
        .iter()
        .flat_map(|batch| &batch.readings)
        .map(|row| (row.stored_size() + ROW_OVERHEAD_BYTES).div_ceil(1_024))
        .sum::<usize>() as f64;
    if units > MAX_WRITE_UNITS {
        return Err(Error::TooLarge(format!(
            "these readings would take {units} write units, at one for each KB of a row, and a request may use \
             {MAX_WRITE_UNITS}; send fewer readings at a time"
        )));
    }
    Ok(units)
}
