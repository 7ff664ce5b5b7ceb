//! A first pass over all rows, for what a sample cannot tell.

use std::collections::HashMap;

use series::quote;

use super::{
    cell::{Cell, classify, unmarked},
    columns::Columns,
    kinds::{Marks, Tally},
    layout::Layout,
    records::{Record, Records},
    row_numbers::RowNumbers,
    sample::Line,
};
use crate::{
    BodyError,
    dates::{clock::Style, order::Evidence, written},
    limits::Budget,
    options::FileOptions,
    row::Names,
    source::Text,
};

/// Things or keys, times the columns.
const MOST_TALLIES: usize = 500_000;
const MAX_FOOTER_LINES: usize = 20;

/// Numbers each pair of a thing and a key. Each has types and a progress through time of its own.
#[derive(Default)]
pub struct Groups(HashMap<(Option<usize>, Option<usize>), usize>);

impl Groups {
    /// The row's thing and key, where it has them.
    pub fn pair(record: &Record, columns: &Columns, names: &mut Names) -> (Option<usize>, Option<usize>) {
        let mut id = |column: Option<usize>| {
            let cell = record.cell(column?);
            (!cell.is_empty()).then(|| names.id(unmarked(cell)))
        };
        (id(columns.thing), id(columns.key))
    }

    /// Each group, with its key.
    pub fn keys(&self) -> impl Iterator<Item = (usize, Option<usize>)> {
        self.0.iter().map(|((_, key), group)| (*group, *key))
    }

    pub fn get(&self, pair: (Option<usize>, Option<usize>)) -> usize {
        if pair == (None, None) { 0 } else { self.0.get(&pair).copied().unwrap_or(0) }
    }
}

pub struct Survey {
    pub names: Names,
    pub groups: Groups,
    /// For each group, one for each column of values.
    pub tallies: Vec<Tally>,
    pub marks: Vec<Marks>,
    pub dates: Evidence,
    pub row_numbers: Vec<RowNumbers>,
    pub last_line: usize,
    /// The file's last line, if it ends in the middle of a row.
    pub cut_line: Option<usize>,
    /// The first remarks below the last row.
    pub footer: Vec<Line>,
}

/// Whether the text ends in the middle of this record. `widths` are the fewest and the most cells of earlier rows.
fn is_cut_off(record: &Record, layout: &Layout, widths: Option<(usize, usize)>) -> bool {
    if !record.lacks_line_end || record.cells().all(str::is_empty) {
        return false;
    }
    let (fewest, most) = widths.unwrap_or((0, usize::MAX));
    // Some loggers never write their last columns, and others end every row with a delimiter.
    record.len() < layout.width().min(most) || record.len() < fewest
}

pub fn scan(
    text: Text,
    layout: &Layout,
    columns: &Columns,
    options: &FileOptions,
    mut budget: Option<Budget>,
) -> Result<Survey, BodyError> {
    let (width, (names, groups, dates)) = (columns.values.len(), Default::default());
    let (tallies, marks) = (vec![Tally::default(); width], vec![Marks::default(); width]);
    let row_numbers = RowNumbers::candidates(layout);
    let mut survey =
        Survey { names, groups, tallies, marks, dates, row_numbers, last_line: 0, cut_line: None, footer: Vec::new() };
    let mut widths = None;
    let mut sources = HashMap::<(usize, usize), String>::new();
    let (mut records, mut joined) = (Records::new(text.open()?, layout.delimiter.byte()), String::new());
    while let Some(record) = records.next()? {
        if layout.is_above_rows(&record) {
            continue;
        }
        let time = layout.time.text(&record, &mut joined);
        let is_comment = record.cell(0).starts_with("# ");
        let may_be_remark = is_comment || !time.starts_with(|first: char| first.is_ascii_digit());
        if may_be_remark && survey.footer.len() < MAX_FOOTER_LINES {
            survey.footer.push(Line { number: record.line, cells: record.cells().map(str::to_owned).collect() });
        }
        if is_comment {
            continue;
        }
        if is_cut_off(&record, layout, widths) {
            survey.cut_line = Some(record.line);
            break;
        }
        if layout.time.style == Style::Calendar {
            let Some(written) = written::parse(time) else { continue };
            survey.dates.add(&written, time, record.line);
        } else if time.starts_with(|first: char| first.is_ascii_digit()) {
            survey.dates.add_number(time);
        } else {
            continue;
        }
        survey.last_line = record.line;
        survey.footer.clear();
        let (fewest, most) = widths.unwrap_or((usize::MAX, 0));
        widths = Some((fewest.min(record.len()), most.max(record.len())));
        for numbers in &mut survey.row_numbers {
            numbers.add(record.cell(numbers.column), record.line);
        }
        let pair = Groups::pair(&record, columns, &mut survey.names);
        let mut group = survey.groups.get(pair);
        if group == 0 && pair != (None, None) {
            group = survey.groups.0.len() + 1;
            survey.groups.0.insert(pair, group);
            survey.tallies.resize((group + 1) * width, Tally::default());
            if survey.tallies.len() > MOST_TALLIES {
                let detail =
                    format!("{group} things or keys are too many for one file; check `thing_field` and `key_field`");
                return Err(BodyError::TooLarge(detail));
            }
        }
        for column in &columns.unused_sources {
            let source = record.cell(*column);
            if sources.entry((group, *column)).or_insert_with(|| source.to_owned()) != source {
                return Err(BodyError::unclear(format!(
                    "{} varies among the rows of one field, so their values would be mixed. If it names the thing, \
                     give it as `thing_field`; otherwise leave it out with `ignore`",
                    quote(&columns.names[*column])
                )));
            }
        }
        let values = columns.values.iter().take_while(|column| columns.may_reach(**column, &record));
        for ((column, tally), marks) in values.zip(&mut survey.tallies[group * width..]).zip(&mut survey.marks) {
            let text = record.cell(*column);
            if options.missing.is_empty() || !options.is_missing(text) {
                let cell = classify(text);
                if let (Cell::Other(value), Some(budget)) = (&cell, &mut budget) {
                    budget.spend_on(value)?;
                }
                tally.add(&cell, text);
                marks.add(&cell, text);
            }
        }
    }
    Ok(survey)
}
