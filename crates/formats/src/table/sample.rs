//! The first rows, and what they show of the delimiter and of where the data starts.

use std::collections::HashMap;

use super::{
    cell::{Cell, classify, is_number, unmarked},
    records::Records,
};
use crate::{
    BodyError,
    dates::detect::{is_time, rank},
    options::{Delimiter, FileOptions},
    source::Text,
};

const SAMPLE_ROWS: usize = 200;
const SAMPLE_BYTES: usize = 1 << 20;
const UNITS: &str = "- s ms sec min h c f k degc degf v mv volts a ma w kw wh kwh pa hpa kpa mbar bar ppm ppb mm cm m \
                     km l m3 kg g lux lx db dbm hz rpm rh deg ts rn utc unit units avg smp tot max counter analog";

/// By its first cell. A lone `#` names a column, and `#N/A` is a spreadsheet's missing value.
pub fn is_comment(first: &str) -> bool {
    (first.starts_with('#') && first != "#" && classify(first) != Cell::Missing) || first.starts_with("//")
}

/// A record that is not empty.
pub struct Line {
    pub number: usize,
    pub cells: Vec<String>,
}

impl Line {
    pub(super) fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }

    pub(super) fn filled(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(String::as_str).filter(|cell| !cell.is_empty())
    }

    pub(super) fn numbers(&self) -> usize {
        self.filled().filter(|cell| is_number(cell) && !is_time(cell)).count()
    }

    pub(super) fn is_comment(&self) -> bool {
        is_comment(self.cell(0))
    }

    fn is_units(&self) -> bool {
        let is_unit = |cell: &&str| {
            let cell = cell.to_lowercase();
            cell.starts_with(['[', '(', '°', '%', 'µ'])
                || ["yy", "hh:", "deg ", "/s", "/h", "/m"].iter().any(|part| cell.contains(part) && !cell.contains('('))
                || UNITS.split(' ').any(|unit| unit == cell)
        };
        2 * self.filled().filter(is_unit).count() >= self.filled().count()
    }
}

pub(super) struct Sample {
    pub delimiter: Delimiter,
    pub lines: Vec<Line>,
    /// Why it ended early.
    pub error: Option<BodyError>,
    /// The column in which most cells are times.
    pub time: Option<usize>,
}

impl Sample {
    fn take(text: Text, delimiter: Delimiter) -> Result<Self, BodyError> {
        let (mut records, mut lines) = (Records::new(text.open()?, delimiter.byte()), Vec::new());
        let (mut rows, mut bytes, mut error, mut times) = (0, 0, None, Vec::<usize>::new());
        while rows < SAMPLE_ROWS && (bytes < SAMPLE_BYTES || lines.len() < 8) {
            let Some(record) = records.next().unwrap_or_else(|cause| error.replace(cause).and(None)) else { break };
            if record.cells().all(str::is_empty) {
                continue;
            }
            let line = Line { number: record.line, cells: record.cells().map(str::to_owned).collect() };
            times.resize(times.len().max(record.len()), 0);
            record.cells().zip(&mut times).for_each(|(cell, count)| *count += usize::from(is_time(cell)));
            bytes += line.cells.iter().map(|cell| cell.len() + 24).sum::<usize>();
            rows += usize::from(!line.is_comment());
            lines.push(line);
        }
        // A date in a title is no column of times.
        let time = (0..times.len()).rev().max_by_key(|at| times[*at]).filter(|at| times[*at] > rows / 8);
        Ok(Self { delimiter, lines, error, time })
    }

    fn score(&self) -> (bool, usize, usize) {
        let mut widths = HashMap::<usize, usize>::new();
        for line in self.lines.iter().filter(|line| line.cells.len() > 1) {
            *widths.entry(line.cells.len()).or_default() += 1;
        }
        let (count, width) = widths.into_iter().map(|(width, count)| (count, width)).max().unwrap_or_default();
        (self.time.is_some() && count > 0, count, width)
    }

    pub(super) fn best(text: Text, given: Option<Delimiter>) -> Result<Self, BodyError> {
        Self::best_by(text, given, Self::score)
    }

    /// Of two delimiters that score the same, the earlier.
    fn best_by<S: Ord>(text: Text, given: Option<Delimiter>, score: fn(&Self) -> S) -> Result<Self, BodyError> {
        let mut best = Self::take(text, given.unwrap_or(Delimiter::Comma))?;
        for delimiter in Delimiter::ALL.into_iter().skip(1).filter(|_| given.is_none()) {
            let other = Self::take(text, delimiter)?;
            if score(&other) > score(&best) {
                best = other;
            }
        }
        Ok(best)
    }

    pub(super) fn is_data(&self, line: &Line) -> bool {
        self.time.map_or_else(|| line.numbers() > 1, |time| is_time(line.cell(time)))
    }

    pub(super) fn first_data(&self) -> Option<usize> {
        let lines = &self.lines;
        // A title can have a date where the rows have theirs. It has no number, and a new header follows.
        let is_title = |at: usize| {
            let mut next = lines[at..].iter().take(12).take_while(|line| line.numbers() == 0 || !self.is_data(line));
            next.any(|line| {
                let is_wider =
                    line.numbers() == 0 && !line.is_comment() && line.filled().count() > lines[at].filled().count();
                let is_header = self.time.is_some_and(|time| rank(line.cell(time)) > 0 || is_wider);
                is_header && !line.filled().any(is_time) && lines[..at].iter().all(|above| above.cells != line.cells)
            })
        };
        (0..lines.len()).find(|at| self.is_data(&lines[*at]) && !lines[*at].cell(0).starts_with("# ") && !is_title(*at))
    }

    pub(super) fn header(&self, first_data: usize, options: &FileOptions) -> Option<usize> {
        let (above, data) = self.lines.split_at(first_data);
        let used = data.iter().map(|line| line.filled().count()).take(20).min().unwrap_or(0);
        let score = |at: &usize| {
            let line = &above[*at];
            let rank =
                self.time.map_or_else(|| line.filled().map(rank).max().unwrap_or(0), |time| rank(line.cell(time)));
            let is_named = line.filled().any(|cell| Some(cell) == options.entry.time_field.as_deref());
            let fits = (line.cells.len() >= used, !line.filled().any(is_time), 2 * line.filled().count() > used);
            let is_ours = line.number == 1 && line.cell(0) == "timestamp";
            let (is_plain, has_names) = (!line.is_comment(), !line.is_units());
            (
                is_named || is_ours,
                fits,
                rank > 0 || line.numbers() == 0,
                is_plain && (rank > 0 || has_names),
                rank > 0,
                has_names,
                rank,
                *at,
            )
        };
        (0..above.len()).max_by_key(score)
    }
}

/// Every row of a small table that need have no times, without its comments.
pub fn lines(text: Text) -> Result<Vec<Line>, BodyError> {
    let widest = Sample::best_by(text, None, |sample| sample.score().1)?;
    let (mut records, mut lines) = (Records::new(text.open()?, widest.delimiter.byte()), Vec::new());
    while let Some(record) = records.next()? {
        let cells = record.cells().map(|cell| unmarked(cell).to_owned()).collect();
        let is_aside = record.cell(0).starts_with("# ") || record.cell(0).starts_with("sep=");
        lines.extend(Some(Line { number: record.line, cells }).filter(|it| !is_aside && it.filled().next().is_some()));
    }
    Ok(lines)
}
