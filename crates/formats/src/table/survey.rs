//! A first pass over all rows, for what a sample cannot tell.

use std::collections::HashMap;

use super::{
    FileOptions,
    cell::{Cell, classify, unmarked},
    columns::Columns,
    kinds::{Marks, Tally},
    layout::Layout,
    records::{Record, Records},
    time::{column::Style, order::Evidence, written},
};
use crate::{BodyError, limits::Budget, row::Names, source::Text};

/// Things or keys, times the columns.
const MOST_TALLIES: usize = 500_000;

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
    pub last_line: usize,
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
    let mut survey = Survey { names, groups, tallies, marks, dates, last_line: 0 };
    let (mut records, mut joined) = (Records::new(text.open()?, layout.delimiter.byte()), String::new());
    while let Some(record) = records.next()? {
        if layout.is_above_rows(&record) || record.cell(0).starts_with("# ") {
            continue;
        }
        let time = layout.time.text(&record, &mut joined);
        if layout.time.style == Style::Calendar {
            let Some(written) = written::parse(time) else { continue };
            survey.dates.add(&written, time, record.line);
        } else if time.starts_with(|first: char| first.is_ascii_digit()) {
            survey.dates.add_number(time);
        } else {
            continue;
        }
        survey.last_line = record.line;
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
