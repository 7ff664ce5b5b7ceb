//! One pass over a file's rows. Every step of an import reads the file through [`each_row`], so
//! that all steps agree on which rows are valid and on their numbers.

use std::ops::{ControlFlow, Range};

use anyhow::{Result, anyhow};
use formats::{file::ReadingsFile, report::FileReport, row::Row};
use series::InputError;
use shared::metrics::MAX_ROW_BYTES;
use store::Name;

use super::{messages::with_flags, target::Target};

/// A row of the file, after it was checked against the target's limits.
pub enum CheckedRow<'a> {
    Valid(ValidRow<'a>),
    /// A row in which every value is missing.
    Empty(&'a Row),
    Invalid(InputError),
}

/// A row that can be stored.
pub struct ValidRow<'a> {
    /// The row's position among the valid rows, counted from 0.
    pub number: usize,
    pub row: &'a Row,
    pub thing: &'a Name,
    first_value_number: usize,
}

impl ValidRow<'_> {
    /// The positions of the row's values among the values of all valid rows, counted from 0.
    pub fn value_numbers(&self) -> Range<usize> {
        self.first_value_number..self.first_value_number + self.row.fields.len()
    }
}

/// Reads the file from its start and passes each row to `visit`, stopping at the first error that
/// `visit` returns.
pub fn each_row(
    file: &ReadingsFile,
    target: &mut Target,
    mut visit: impl FnMut(CheckedRow) -> Result<()>,
) -> Result<FileReport> {
    let mut valid_rows = 0;
    let mut valid_values = 0;
    let mut check_and_visit = |parsed: Result<&Row, InputError>| {
        let row = match parsed {
            Ok(row) => row,
            Err(error) => return visit(CheckedRow::Invalid(error)),
        };
        if row.fields.is_empty() {
            return visit(CheckedRow::Empty(row));
        }
        if row.stored_size() > MAX_ROW_BYTES {
            let error = InputError::new("the fields of one thing at one time take at most 390 KiB");
            return visit(CheckedRow::Invalid(error.at(row.place)));
        }
        let thing = match target.check_row(row)? {
            Ok(thing) => thing,
            Err(error) => return visit(CheckedRow::Invalid(error)),
        };
        let valid = ValidRow {
            number: valid_rows,
            row,
            thing,
            first_value_number: valid_values,
        };
        valid_rows += 1;
        valid_values += row.fields.len();
        visit(CheckedRow::Valid(valid))
    };

    let mut outcome = Ok(());
    let report = file.read(&mut |parsed| {
        outcome = check_and_visit(parsed);
        if outcome.is_ok() {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    });
    outcome?;
    report.map_err(|error| anyhow!(with_flags(&error)))
}
