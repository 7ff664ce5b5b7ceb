//! Samples the first rows of a table, to find the delimiter, the header and the start of the data.

use std::collections::HashMap;

use super::{
    cell::{Cell, classify, is_number},
    records::Records,
};
use crate::{
    BodyError,
    dates::detect::{is_time, time_name_rank},
    options::{Delimiter, FileOptions},
    source::DecodedText,
};

const SAMPLE_ROWS: usize = 200;
const SAMPLE_BYTES: usize = 1 << 20;
const UNITS: &str = "- s ms sec min h c f k degc degf v mv volts a ma w kw wh kwh pa hpa kpa \
    mbar bar ppm ppb mm cm m km l m3 kg g lux lx db dbm hz rpm rh deg ts rn \
    utc unit units avg smp tot max counter analog";

/// Whether a line with this first cell is a comment. A lone `#` names a column, and `#N/A` is a
/// spreadsheet's missing value.
pub fn is_comment(first: &str) -> bool {
    (first.starts_with('#') && first != "#" && classify(first) != Cell::Missing)
        || first.starts_with("//")
}

/// A record that has at least one filled cell, with its line number.
pub struct Line {
    pub number: usize,
    pub cells: Vec<String>,
}

impl Line {
    pub(super) fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }

    pub(super) fn filled(&self) -> impl Iterator<Item = &str> {
        self.cells
            .iter()
            .map(String::as_str)
            .filter(|cell| !cell.is_empty())
    }

    /// How many cells are numbers that cannot be times.
    pub(super) fn count_numbers(&self) -> usize {
        self.filled()
            .filter(|cell| is_number(cell) && !is_time(cell))
            .count()
    }

    pub(super) fn is_comment(&self) -> bool {
        is_comment(self.cell(0))
    }

    fn is_units(&self) -> bool {
        let is_unit = |cell: &&str| {
            let cell = cell.to_lowercase();
            cell.starts_with(['[', '(', '°', '%', 'µ'])
                || ["yy", "hh:", "deg ", "/s", "/h", "/m"]
                    .iter()
                    .any(|part| cell.contains(part) && !cell.contains('('))
                || UNITS.split(' ').any(|unit| unit == cell)
        };
        2 * self.filled().filter(is_unit).count() >= self.filled().count()
    }
}

/// The first lines of a table, split with one delimiter.
pub(super) struct Sample {
    pub delimiter: Delimiter,
    pub lines: Vec<Line>,
    /// The error that ended the sample early, if any.
    pub error: Option<BodyError>,
    /// The column that has the most times.
    pub time: Option<usize>,
}

/// How well a delimiter fits the sample. The fields are compared in their order, and greater is
/// better.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct DelimiterScore {
    has_time_column: bool,
    lines_of_equal_width: usize,
    width: usize,
}

/// How likely a line is to be the header. The fields are compared in their order, and greater is
/// better.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct HeaderScore {
    /// The line has the name that `time_field` gives, or starts the file as Thingstead's own
    /// exports do.
    is_certain: bool,
    is_wide_enough: bool,
    has_no_times: bool,
    is_mostly_filled: bool,
    is_unlike_data: bool,
    is_uncommented_names: bool,
    has_time_name: bool,
    is_unlike_units: bool,
    time_rank: u8,
}

impl Sample {
    fn read(text: DecodedText, delimiter: Delimiter) -> Result<Self, BodyError> {
        let mut records = Records::new(text.open()?, delimiter.byte());
        let mut lines = Vec::new();
        let mut rows = 0;
        let mut bytes = 0;
        let mut error = None;
        let mut time_counts = Vec::<usize>::new();
        while rows < SAMPLE_ROWS && (bytes < SAMPLE_BYTES || lines.len() < 8) {
            let record = match records.next() {
                Ok(Some(record)) => record,
                Ok(None) => break,
                Err(cause) => {
                    error = Some(cause);
                    break;
                }
            };
            if record.cells().all(str::is_empty) {
                continue;
            }
            let line = Line {
                number: record.line,
                cells: record.cells().map(str::to_owned).collect(),
            };
            time_counts.resize(time_counts.len().max(record.len()), 0);
            for (cell, count) in record.cells().zip(&mut time_counts) {
                *count += usize::from(is_time(cell));
            }
            bytes += line.cells.iter().map(|cell| cell.len() + 24).sum::<usize>();
            rows += usize::from(!line.is_comment());
            lines.push(line);
        }
        // Require times in over an eighth of the rows, so that a date in a title does not make a
        // time column.
        let time = (0..time_counts.len())
            .rev()
            .max_by_key(|column| time_counts[*column])
            .filter(|column| time_counts[*column] > rows / 8);
        Ok(Self {
            delimiter,
            lines,
            error,
            time,
        })
    }

    fn score(&self) -> DelimiterScore {
        let mut widths = HashMap::<usize, usize>::new();
        for line in self.lines.iter().filter(|line| line.cells.len() > 1) {
            *widths.entry(line.cells.len()).or_default() += 1;
        }
        let commonest = widths
            .into_iter()
            .map(|(width, count)| (count, width))
            .max();
        let (lines_of_equal_width, width) = commonest.unwrap_or_default();
        DelimiterScore {
            has_time_column: self.time.is_some() && lines_of_equal_width > 0,
            lines_of_equal_width,
            width,
        }
    }

    pub(super) fn best(text: DecodedText, given: Option<Delimiter>) -> Result<Self, BodyError> {
        Self::best_by(text, given, Self::score)
    }

    /// Samples with the `given` delimiter, or else with the one that scores highest. A tie goes to
    /// the earlier one in [`Delimiter::ALL`].
    fn best_by<S: Ord>(
        text: DecodedText,
        given: Option<Delimiter>,
        score: fn(&Self) -> S,
    ) -> Result<Self, BodyError> {
        let mut best = Self::read(text, given.unwrap_or(Delimiter::Comma))?;
        for delimiter in Delimiter::ALL
            .into_iter()
            .skip(1)
            .filter(|_| given.is_none())
        {
            let other = Self::read(text, delimiter)?;
            if score(&other) > score(&best) {
                best = other;
            }
        }
        Ok(best)
    }

    pub(super) fn is_data(&self, line: &Line) -> bool {
        self.time
            .map_or_else(|| line.count_numbers() > 1, |time| is_time(line.cell(time)))
    }

    /// The index of the first row of data.
    pub(super) fn first_data(&self) -> Option<usize> {
        (0..self.lines.len()).find(|index| {
            let line = &self.lines[*index];
            self.is_data(line) && !line.cell(0).starts_with("# ") && !self.is_dated_title(*index)
        })
    }

    /// Whether a line with a date in the time column is a title. A title has no number, and a new
    /// header follows it.
    fn is_dated_title(&self, index: usize) -> bool {
        let title_cells = self.lines[index].filled().count();
        let is_new_header = |line: &Line| {
            let is_wider = line.count_numbers() == 0
                && !line.is_comment()
                && line.filled().count() > title_cells;
            let is_header = self
                .time
                .is_some_and(|column| time_name_rank(line.cell(column)) > 0 || is_wider);
            is_header
                && !line.filled().any(is_time)
                && self.lines[..index]
                    .iter()
                    .all(|above| above.cells != line.cells)
        };
        let following = self.lines[index..].iter().take(12);
        following
            .take_while(|line| line.count_numbers() == 0 || !self.is_data(line))
            .any(is_new_header)
    }

    /// The index of the likeliest header among the lines above `first_data`. The last such line
    /// wins a tie.
    pub(super) fn header(&self, first_data: usize, options: &FileOptions) -> Option<usize> {
        let (above, data) = self.lines.split_at(first_data);
        let min_filled = data
            .iter()
            .map(|line| line.filled().count())
            .take(20)
            .min()
            .unwrap_or(0);
        (0..above.len()).max_by_key(|index| self.header_score(&above[*index], min_filled, options))
    }

    /// `min_filled` is the smallest number of filled cells in the first rows.
    fn header_score(&self, line: &Line, min_filled: usize, options: &FileOptions) -> HeaderScore {
        let time_rank = match self.time {
            Some(column) => time_name_rank(line.cell(column)),
            None => line.filled().map(time_name_rank).max().unwrap_or(0),
        };
        let has_time_name = time_rank > 0;
        let has_time_field = line
            .filled()
            .any(|cell| Some(cell) == options.entry.time_field.as_deref());
        let is_own_export = line.number == 1 && line.cell(0) == "timestamp";
        let is_unlike_units = !line.is_units();
        HeaderScore {
            is_certain: has_time_field || is_own_export,
            is_wide_enough: line.cells.len() >= min_filled,
            has_no_times: !line.filled().any(is_time),
            is_mostly_filled: 2 * line.filled().count() > min_filled,
            is_unlike_data: has_time_name || line.count_numbers() == 0,
            is_uncommented_names: !line.is_comment() && (has_time_name || is_unlike_units),
            has_time_name,
            is_unlike_units,
            time_rank,
        }
    }
}

/// Reads every line of a small table into memory, except comments. The table need not have a time
/// column. Cells keep the apostrophe that marks them as text.
pub fn read_all_lines(text: DecodedText) -> Result<Vec<Line>, BodyError> {
    let widest = Sample::best_by(text, None, |sample| sample.score().lines_of_equal_width)?;
    let mut records = Records::new(text.open()?, widest.delimiter.byte());
    let mut lines = Vec::new();
    while let Some(record) = records.next()? {
        let line = Line {
            number: record.line,
            cells: record.cells().map(str::to_owned).collect(),
        };
        let is_ignored = record.cell(0).starts_with("# ") || record.cell(0).starts_with("sep=");
        if !is_ignored && line.filled().next().is_some() {
            lines.push(line);
        }
    }
    Ok(lines)
}
