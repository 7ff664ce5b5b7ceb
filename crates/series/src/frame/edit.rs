//! Changes the columns of a frame, for calibrations and computed fields.

use std::ops;

use super::{Cells, Column, Frame, Values};
use crate::Value;

impl Frame {
    /// The field's number in each row, and NaN where the row has none. `None` if no row has the
    /// field.
    pub fn numbers_by_row(&self, field: &str) -> Option<Vec<f64>> {
        let column = self.columns.get(field)?;
        let mut numbers = vec![f64::NAN; self.times.len()];
        match (&column.rows, &column.values) {
            (None, Values::Doubles(doubles)) => numbers[..doubles.len()].copy_from_slice(doubles),
            (_, values) => {
                for index in 0..values.len() {
                    let number = values.get(index).numeric();
                    numbers[column.row(index)] = number.map_or(f64::NAN, |number| number.to_f64());
                }
            }
        }
        Some(numbers)
    }

    /// Gives the field a value in each row that has none. `numbers` has an entry for each row, and
    /// NaN stands for no value.
    pub fn add_missing_values(&mut self, field: &str, numbers: Vec<f64>) {
        let stored = self.columns.remove(field);
        let column = if stored.is_none() && !numbers.iter().any(|number| number.is_nan()) {
            Column {
                rows: None,
                values: Values::Doubles(numbers),
            }
        } else {
            merge(&stored.unwrap_or_default(), &numbers)
        };
        if column.values.len() > 0 {
            self.columns.insert(field.to_owned(), column);
        }
    }

    /// Replaces each of the field's numbers in `rows` by the result of `calibrate`. Other values stay
    /// as they are. [`Self::uncalibrated_cells`] still returns the earlier numbers.
    pub fn calibrate(
        &mut self,
        field: &str,
        rows: ops::Range<usize>,
        calibrate: impl Fn(f64) -> f64,
    ) {
        let Some(column) = self.columns.get_mut(field) else {
            return;
        };
        if !self.uncalibrated.contains_key(field) {
            self.uncalibrated.insert(field.to_owned(), column.clone());
        }
        let indexes = column.indexes(rows);
        match &mut column.values {
            Values::Doubles(doubles) => {
                for double in &mut doubles[indexes] {
                    *double = calibrate(*double);
                }
            }
            Values::Mixed(values) => {
                for value in &mut values[indexes] {
                    if let Some(number) = value.numeric() {
                        *value = calibrate(number.to_f64()).into();
                    }
                }
            }
        }
    }

    /// For a frame that has some of the values of `source`, row by row from `first_row` on: takes
    /// over what those values were before their calibration.
    pub fn copy_uncalibrated(&mut self, source: &Self, first_row: usize) {
        for (field, uncalibrated) in &source.uncalibrated {
            let Some(kept) = self.columns.get(field) else {
                continue;
            };
            let mut column = Column::default();
            for row in (0..kept.values.len()).map(|index| kept.row(index)) {
                for index in uncalibrated.indexes(first_row + row..first_row + row + 1) {
                    column.push(row as u32, uncalibrated.values.get(index));
                }
            }
            self.uncalibrated.insert(field.clone(), column);
        }
    }

    /// The field's values in `rows` as they were before any calibration. `None` if it has none.
    pub fn uncalibrated_cells(&self, field: &str, rows: ops::Range<usize>) -> Option<Cells<'_>> {
        let column = self.uncalibrated.get(field).or(self.columns.get(field))?;
        self.cells_of(column, rows)
    }
}

/// The column with the stored value of each row, or else with the row's entry of `numbers`.
fn merge(stored: &Column, numbers: &[f64]) -> Column {
    let mut merged = Column::default();
    let mut index = 0;
    for (row, number) in numbers.iter().enumerate() {
        if index < stored.values.len() && stored.row(index) == row {
            merged.push(row as u32, stored.values.get(index));
            index += 1;
        } else if !number.is_nan() {
            merged.push(row as u32, Value::from(*number));
        }
    }
    merged
}
