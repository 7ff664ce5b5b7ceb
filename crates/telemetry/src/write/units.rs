//! The write units that a request's rows will cost, which are reserved before anything is written.

use series::Reading;
use store::{Error, MAX_WRITE_UNITS, Result};

/// What a row's keys and bookkeeping usually take at most.
const ROW_OVERHEAD_BYTES: usize = 160;

/// What a request's rows will cost, known to be within the limit of one request.
pub struct WriteUnits(pub f64);

impl WriteUnits {
    pub fn of<'a>(rows: impl Iterator<Item = &'a Reading>) -> Result<Self> {
        let units = rows
            .map(|row| (row.stored_size() + ROW_OVERHEAD_BYTES).div_ceil(1_024))
            .sum::<usize>() as f64;
        if units > MAX_WRITE_UNITS {
            return Err(Error::TooLarge(format!(
                "these readings would take {units} write units, at one for each KB of a row, and a request may use \
                 {MAX_WRITE_UNITS}; send fewer readings at a time"
            )));
        }
        Ok(Self(units))
    }
}
