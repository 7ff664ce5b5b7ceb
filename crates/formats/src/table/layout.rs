//! Finds a table's header, the lines around the header, and the columns that hold the time.

use std::collections::HashSet;

use series::{InputError, InputLocation};

use super::{
    cell::strip_apostrophe,
    records::Record,
    sample::{Line, Sample},
    time_columns::{self, TimeColumns},
};
use crate::{
    BodyError,
    dates::detect::time_name_rank,
    options::{Delimiter, FileOptions},
    source::DecodedText,
};

/// The structure of a table, as its first rows show it.
pub struct Layout {
    pub delimiter: Delimiter,
    /// The header. If the option `columns` gives the names, this is a made-up line just above the
    /// first row.
    pub header: Line,
    /// The lines between the header and the first row, which usually hold units.
    pub units: Vec<Line>,
    /// The column names in the header. A column without a name has an empty string.
    pub names: Vec<String>,
    /// The same names as a set.
    pub known: HashSet<String>,
    /// The cells of the header and of the unit lines. These lines recur where files were
    /// concatenated.
    headings: HashSet<Vec<String>>,
    pub time: TimeColumns,
    /// The lines above the header.
    pub titles: Vec<Line>,
}

impl Layout {
    pub fn find(text: DecodedText, options: &FileOptions) -> Result<Self, BodyError> {
        let mut sample = Sample::best(text, options.delimiter)?;
        let first_data = sample.first_data();
        let header_index = find_header(&sample, first_data, options)?;
        let rows_start = match header_index {
            Some(index) => index + 1,
            None if options.header_line.is_some() => 1,
            None => first_data.unwrap_or(0),
        };
        let mut rows = sample.lines.split_off(rows_start.min(sample.lines.len()));
        let header = match header_index.and_then(|_| sample.lines.pop()) {
            Some(header) => header,
            None => Line {
                number: rows.first().map_or(0, |row| row.number - 1),
                cells: options.columns.clone(),
            },
        };
        let unit_lines = rows
            .iter()
            .take_while(|line| first_data.is_some() && is_unit_line(&sample, line))
            .count();
        let units: Vec<_> = rows.drain(..unit_lines).collect();
        if rows.is_empty() {
            return Err(sample
                .error
                .unwrap_or_else(|| BodyError::unclear("there are no rows of readings")));
        }
        if header.cells.is_empty() {
            return Err(BodyError::unclear(
                "no line above the rows names the columns; add one, or give `columns`",
            ));
        }
        let names = column_names(&header, &rows, sample.time);
        let data_rows = rows
            .iter()
            .filter(|row| (!row.is_comment() || sample.is_data(row)) && row.cells != header.cells);
        let data_cells: Vec<_> = data_rows.map(|row| row.cells.as_slice()).collect();
        let time = time_columns::find(&names, &data_cells, options)?;
        let known = names.iter().cloned().collect();
        let headings = units
            .iter()
            .chain([&header])
            .map(|line| line.cells.clone())
            .collect();
        Ok(Self {
            delimiter: sample.delimiter,
            header,
            units,
            names,
            known,
            headings,
            time,
            titles: sample.lines,
        })
    }

    /// The number of columns up to the last that has a name.
    pub fn width(&self) -> usize {
        self.names
            .iter()
            .rposition(|name| !name.is_empty())
            .map_or(0, |last| last + 1)
    }

    pub fn is_above_rows(&self, record: &Record) -> bool {
        record.line <= self.units.last().unwrap_or(&self.header).number
    }

    /// Whether a record without a time is blank or repeats the header. Fails if the record is a
    /// different header.
    pub fn is_blank_or_repeated_header(&self, record: &Record) -> Result<bool, BodyError> {
        if record.cells().all(str::is_empty)
            || self
                .headings
                .contains(&Vec::from_iter(record.cells().map(str::to_owned)))
        {
            return Ok(true);
        }
        let uncommented = |cell| str::trim_start_matches(cell, ['#', ' ']);
        let known = record
            .cells()
            .filter(|cell| !uncommented(cell).is_empty() && self.known.contains(uncommented(cell)));
        if known.count() > 1
            && record
                .cells()
                .any(|cell| uncommented(cell) == self.names[self.time.date[0]])
        {
            let error = InputError::new(
                "this header differs from the first header; import each part of the file on \
                its own",
            );
            return Err(BodyError::Unclear(
                error.at(InputLocation::Line(record.line)),
            ));
        }
        Ok(false)
    }
}

/// The header's index among the sampled lines. `None` if the file has no header.
fn find_header(
    sample: &Sample,
    first_data: Option<usize>,
    options: &FileOptions,
) -> Result<Option<usize>, BodyError> {
    if !options.columns.is_empty() {
        return Ok(None);
    }
    if let Some(number) = options.header_line {
        let index = sample.lines.iter().position(|line| line.number == number);
        return index.map(Some).ok_or_else(|| {
            BodyError::unclear(format!(
                "`header_line` is {number}, but no row near the top starts there"
            ))
        });
    }
    let after_first_line = || {
        sample
            .lines
            .iter()
            .position(|line| !line.is_comment())
            .map_or(0, |index| index + 1)
    };
    Ok(sample.header(first_data.unwrap_or_else(after_first_line), options))
}

/// Whether a line below the header holds units or the like. A row with a malformed time must not
/// pass for such a line.
fn is_unit_line(sample: &Sample, line: &Line) -> bool {
    let time = sample.time.map_or("", |column| line.cell(column));
    let has_malformed_time =
        time.starts_with(|c: char| c.is_ascii_digit()) && time.contains(['-', '/', '.', ':']);
    !sample.is_data(line) && line.count_numbers() == 0 && !has_malformed_time
}

/// The header's cells without a comment sign or apostrophes, lined up with the cells of the rows.
fn column_names(header: &Line, rows: &[Line], time_column: Option<usize>) -> Vec<String> {
    let mut names: Vec<_> = header
        .cells
        .iter()
        .map(|name| strip_apostrophe(name).to_owned())
        .collect();
    if let Some(name) = header
        .cell(0)
        .strip_prefix('#')
        .filter(|name| name.starts_with(' ') || time_name_rank(name) > 0)
    {
        names[0] = name.trim().to_owned();
    }
    // R writes row numbers, but no header cell for them.
    let has_time_name = |column: usize| {
        names
            .get(column)
            .is_some_and(|name| time_name_rank(name) > 0)
    };
    let is_shifted_left = time_column
        .is_some_and(|column| column > 0 && has_time_name(column - 1) && !has_time_name(column));
    if is_shifted_left && rows.iter().all(|row| row.cells.len() == names.len() + 1) {
        names.insert(0, String::new());
    }
    names
}
