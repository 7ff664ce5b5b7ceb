//! Readings in columnar form. Rows and blocks are both converted to frames, so that one code path
//! computes all aggregates.

mod edit;

use std::{collections::BTreeMap, ops};

use crate::{Fields, Number, Range, Reading, Value, time::from_nanos};

/// Readings of one thing by column, oldest first.
#[derive(Debug, Default)]
pub struct Frame {
    /// The time of each row, in nanoseconds since 1970.
    pub times: Vec<i128>,
    pub columns: BTreeMap<String, Column>,
    /// The calibrated columns, as they were before.
    pub(crate) uncalibrated: BTreeMap<String, Column>,
}

/// The values of one field in a [`Frame`].
#[derive(Debug, Clone, Default)]
pub struct Column {
    /// The indexes of the rows that have a value. `None` means the first rows, without a gap.
    pub(crate) rows: Option<Vec<u32>>,
    pub(crate) values: Values,
}

#[derive(Debug, Clone)]
pub(crate) enum Values {
    /// Used while every value converts to a double without loss.
    Doubles(Vec<f64>),
    Mixed(Vec<Value>),
}

/// The values of one column within a range of rows. There is always at least one value.
#[derive(Debug, Clone)]
pub struct Cells<'a> {
    times: &'a [i128],
    column: &'a Column,
    /// Indexes into the column's values, which differ from row indexes if the column has gaps.
    indexes: ops::Range<usize>,
}

impl Default for Values {
    fn default() -> Self {
        Self::Doubles(Vec::new())
    }
}

impl Values {
    fn get(&self, index: usize) -> Value {
        match self {
            Self::Doubles(doubles) => doubles[index].into(),
            Self::Mixed(values) => values[index].clone(),
        }
    }

    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Doubles(doubles) => doubles.len(),
            Self::Mixed(values) => values.len(),
        }
    }

    fn push(&mut self, value: Value) {
        match self {
            Self::Mixed(values) => values.push(value),
            Self::Doubles(doubles) => match value.as_double() {
                Some(double) => doubles.push(double),
                None => {
                    *self = Self::Mixed(
                        doubles
                            .iter()
                            .map(|double| (*double).into())
                            .chain([value])
                            .collect(),
                    )
                }
            },
        }
    }
}

impl Column {
    /// Appends the value of a row, which must be later than every row that has a value.
    fn push(&mut self, row: u32, value: Value) {
        let count = self.values.len() as u32;
        if count != row {
            self.rows
                .get_or_insert_with(|| (0..count).collect())
                .push(row);
        }
        self.values.push(value);
    }

    /// The row of the value at `index`.
    fn row(&self, index: usize) -> usize {
        self.rows
            .as_ref()
            .map_or(index, |rows| rows[index] as usize)
    }

    /// The indexes of the values that lie in `rows`.
    fn indexes(&self, rows: ops::Range<usize>) -> ops::Range<usize> {
        let first_index_from = |row: usize| match &self.rows {
            Some(rows) => rows.partition_point(|other| (*other as usize) < row),
            None => row.min(self.values.len()),
        };
        first_index_from(rows.start)..first_index_from(rows.end)
    }
}

impl Frame {
    /// Appends a reading, which must be later than every reading in the frame.
    pub fn push(&mut self, reading: Reading) {
        let row = self.times.len() as u32;
        self.times.push(reading.at.as_nanosecond());
        for (name, value) in reading.fields {
            self.columns.entry(name).or_default().push(row, value);
        }
    }

    /// The indexes of the rows whose time lies within `range`.
    pub fn rows_in(&self, range: Range) -> ops::Range<usize> {
        let first_row_from = |at: i128| self.times.partition_point(|time| *time < at);
        first_row_from(range.from.as_nanosecond())
            ..first_row_from(range.to.max(range.from).as_nanosecond())
    }

    /// The name and the values of each field that has a value in `rows`.
    pub fn cells(&self, rows: ops::Range<usize>) -> impl Iterator<Item = (&String, Cells<'_>)> {
        self.columns
            .iter()
            .filter_map(move |(name, column)| Some((name, self.cells_of(column, rows.clone())?)))
    }

    fn cells_of<'a>(&'a self, column: &'a Column, rows: ops::Range<usize>) -> Option<Cells<'a>> {
        let indexes = column.indexes(rows);
        (!indexes.is_empty()).then_some(Cells {
            times: &self.times,
            column,
            indexes,
        })
    }

    /// Converts `rows` back to readings.
    pub fn readings(&self, rows: ops::Range<usize>) -> Vec<Reading> {
        let empty_reading = |time: &i128| Reading {
            at: from_nanos(*time),
            fields: Fields::new(),
        };
        let mut readings: Vec<_> = self.times[rows.clone()].iter().map(empty_reading).collect();
        for (name, cells) in self.cells(rows.clone()) {
            for index in cells.indexes.clone() {
                readings[cells.column.row(index) - rows.start]
                    .fields
                    .insert(name.clone(), cells.get(index).1);
            }
        }
        readings
    }
}

impl FromIterator<Reading> for Frame {
    fn from_iter<I: IntoIterator<Item = Reading>>(readings: I) -> Self {
        let mut frame = Self::default();
        readings.into_iter().for_each(|reading| frame.push(reading));
        frame
    }
}

impl<'a> Cells<'a> {
    fn get(&self, index: usize) -> (i128, Value) {
        (
            self.times[self.column.row(index)],
            self.column.values.get(index),
        )
    }

    /// Each value with its time.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (i128, Value)> + ExactSizeIterator {
        self.indexes.clone().map(|index| self.get(index))
    }

    /// Each value that [`Value::numeric`] converts to a number, with its time.
    pub fn numbers(&self) -> impl DoubleEndedIterator<Item = (i128, Number)> {
        self.iter()
            .filter_map(|(time, value)| Some((time, value.numeric()?)))
    }

    /// The values as a slice, if the whole column consists of doubles. This is the fast path.
    pub fn doubles(&self) -> Option<&'a [f64]> {
        if let Values::Doubles(doubles) = &self.column.values {
            Some(&doubles[self.indexes.clone()])
        } else {
            None
        }
    }
}
