//! The delimiter, the header and the lines around it, found from the first rows.

use std::collections::HashMap;

use super::{
    Delimiter, FileOptions,
    cell::{Cell, classify},
    records::{Record, Records},
    time::column::{self, TimeColumns, is_time, rank},
};
use crate::{BodyError, source::Text};

const SAMPLE_ROWS: usize = 200;
const SAMPLE_BYTES: usize = 1 << 20;
const UNITS: &str = "- s ms sec min h c f k degc degf v mv volts a ma w kw wh kwh pa hpa kpa mbar bar ppm ppb mm cm m \
                     km l m3 kg g lux lx db dbm hz rpm rh deg ts rn utc unit units avg smp tot max string float";

/// A record that is not empty.
pub struct Line {
    pub number: usize,
    pub cells: Vec<String>,
}

impl Line {
    fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }

    fn filled(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(String::as_str).filter(|cell| !cell.is_empty())
    }

    fn numbers(&self) -> usize {
        self.filled().filter(|cell| matches!(classify(cell), Cell::Number(_)) && !is_time(cell)).count()
    }

    fn is_comment(&self) -> bool {
        self.cell(0).starts_with('#')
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

struct Sample {
    delimiter: Delimiter,
    lines: Vec<Line>,
    /// Why it ended early.
    error: Option<BodyError>,
    /// The column in which most cells are times.
    time: Option<usize>,
}

impl Sample {
    fn take(text: Text, delimiter: Delimiter) -> Result<Self, BodyError> {
        let (mut records, mut lines) = (Records::new(text.open()?, delimiter.byte()), Vec::new());
        let (mut rows, mut bytes, mut error, mut times) = (0, 0, None, Vec::<usize>::new());
        while rows < SAMPLE_ROWS && (bytes < SAMPLE_BYTES || lines.len() < 8) {
            let Some(record) = records.next().unwrap_or_else(|cause| error.replace(cause).and(None)) else { break };
            let line = Line { number: record.line, cells: record.cells().map(str::to_owned).collect() };
            times.resize(times.len().max(record.len()), 0);
            record.cells().zip(&mut times).for_each(|(cell, count)| *count += usize::from(is_time(cell)));
            bytes += line.cells.iter().map(|cell| cell.len() + 24).sum::<usize>();
            if line.filled().next().is_some() {
                rows += usize::from(!line.is_comment());
                lines.push(line);
            }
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

    fn best(text: Text, given: Option<Delimiter>) -> Result<Self, BodyError> {
        let mut best = Self::take(text, given.unwrap_or(Delimiter::Comma))?;
        for delimiter in Delimiter::ALL.into_iter().skip(1).filter(|_| given.is_none()) {
            let other = Self::take(text, delimiter)?;
            if other.score() > best.score() {
                best = other;
            }
        }
        Ok(best)
    }

    fn is_data(&self, line: &Line) -> bool {
        self.time.map_or_else(|| line.numbers() > 1, |time| is_time(line.cell(time)))
    }

    fn first_data(&self) -> Option<usize> {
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
        let has_comments = self.has_comments();
        (0..lines.len())
            .find(|at| self.is_data(&lines[*at]) && !(has_comments && lines[*at].is_comment()) && !is_title(*at))
    }

    /// Not if the rows themselves start with `#`.
    fn has_comments(&self) -> bool {
        self.lines.iter().any(|line| !line.is_comment() && self.is_data(line))
            || !self.lines.iter().any(|line| self.is_data(line))
    }

    fn header(&self, first_data: usize, options: &FileOptions) -> Option<usize> {
        let (above, data) = self.lines.split_at(first_data);
        let used = data.iter().map(|line| line.filled().count()).take(20).min().unwrap_or(0);
        let score = |at: &usize| {
            let line = &above[*at];
            let rank =
                self.time.map_or_else(|| line.filled().map(rank).max().unwrap_or(0), |time| rank(line.cell(time)));
            let is_named = line.filled().any(|cell| Some(cell) == options.entry.time_field.as_deref());
            let fits = (line.cells.len() >= used, !line.filled().any(is_time), 2 * line.filled().count() > used);
            let is_ours = line.number == 1 && line.cell(0) == "timestamp";
            (is_named || is_ours, fits, rank > 0, line.numbers() == 0, !line.is_units(), rank, !line.is_comment(), *at)
        };
        (0..above.len()).max_by_key(score)
    }
}

pub struct Layout {
    pub delimiter: Delimiter,
    /// Line 0 if the names were given.
    pub header: Line,
    /// The lines between the header and the rows.
    pub units: Vec<Line>,
    /// As long as the widest of the first rows. Empty for a column with no name.
    pub names: Vec<String>,
    pub time: TimeColumns,
    has_comments: bool,
}

impl Layout {
    pub fn find(text: Text, options: &FileOptions) -> Result<Self, BodyError> {
        let mut sample = Sample::best(text, options.delimiter)?;
        let (has_comments, first_data) = (sample.has_comments(), sample.first_data());
        let at = match options.header_line {
            _ if !options.columns.is_empty() => None,
            Some(number) => Some(sample.lines.iter().position(|line| line.number == number).ok_or_else(|| {
                BodyError::unclear(format!("`header_line` is {number}, but no row near the top starts there"))
            })?),
            None => {
                let first_row = || sample.lines.iter().position(|line| !line.is_comment()).map_or(0, |at| at + 1);
                sample.header(first_data.unwrap_or_else(first_row), options)
            }
        };
        let start = at.map_or(options.header_line.map_or(first_data.unwrap_or(0), |_| 1), |at| at + 1);
        let mut rows = sample.lines.split_off(start.min(sample.lines.len()));
        let header = match at.and_then(|_| sample.lines.pop()) {
            Some(header) => header,
            None => Line { number: rows.first().map_or(0, |row| row.number - 1), cells: options.columns.clone() },
        };
        let is_between = |line: &&Line| first_data.is_some() && !sample.is_data(line) && line.numbers() == 0;
        let units: Vec<_> = rows.drain(..rows.iter().take_while(is_between).count()).collect();
        if rows.is_empty() {
            return Err(sample.error.unwrap_or_else(|| BodyError::unclear("there are no rows of readings")));
        } else if header.cells.is_empty() {
            return Err(BodyError::unclear("no line above the rows names the columns; add one, or give `columns`"));
        }
        let mut names: Vec<_> =
            header.cells.iter().map(|name| name.strip_prefix('\'').unwrap_or(name).to_owned()).collect();
        if let Some(name) = header.cell(0).strip_prefix('#').map(str::trim).filter(|name| rank(name) > 0) {
            names[0] = name.to_owned();
        }
        // R names no column for its row numbers.
        if rows.iter().all(|row| row.cells.len() == names.len() + 1)
            && sample.time.is_some_and(|time| {
                time > 0 && rank(&names[time - 1]) > 0 && names.get(time).is_none_or(|name| rank(name) == 0)
            })
        {
            names.insert(0, String::new());
        }
        let cells = rows.iter().filter(|row| !(has_comments && row.is_comment()) && row.cells != header.cells);
        let time = column::find(&names, &cells.map(|row| &row.cells[..]).collect::<Vec<_>>(), &options.entry)?;
        Ok(Self { delimiter: sample.delimiter, header, units, names, time, has_comments })
    }

    /// Whether it is above the rows, or a comment.
    pub fn passes_over(&self, record: &Record) -> bool {
        record.line <= self.units.last().unwrap_or(&self.header).number
            || (self.has_comments && record.cell(0).starts_with('#'))
    }

    /// Of a record with no time: whether it is empty, a comment, or the header again.
    pub fn is_filler(&self, record: &Record) -> bool {
        let repeats = |line: &Line| record.cells().eq(line.cells.iter().map(String::as_str));
        record.cells().all(str::is_empty)
            || record.cell(0).starts_with("//")
            || repeats(&self.header)
            || self.units.iter().any(repeats)
    }
}

/// Every row of a small table that need have no times, without its comments.
pub fn lines(text: Text) -> Result<Vec<Line>, BodyError> {
    let mut widest = Sample::take(text, Delimiter::Comma)?;
    for delimiter in &Delimiter::ALL[1..] {
        let other = Sample::take(text, *delimiter)?;
        if other.score().1 > widest.score().1 {
            widest = other;
        }
    }
    let (mut records, mut lines) = (Records::new(text.open()?, widest.delimiter.byte()), Vec::new());
    while let Some(record) = records.next()? {
        let cells = record.cells().map(|cell| cell.strip_prefix('\'').unwrap_or(cell).to_owned()).collect();
        let is_aside = record.cell(0).starts_with("# ") || record.cell(0).starts_with("sep=");
        lines.extend(Some(Line { number: record.line, cells }).filter(|it| !is_aside && it.filled().next().is_some()));
    }
    Ok(lines)
}
