//! A first pass over all rows, for what a sample cannot tell.

use std::collections::HashMap;

use series::quote;

use super::{
    Decimal, FileOptions, Table,
    cell::classify,
    columns::{Columns, ROW_NUMBERS},
    kinds::{Marks, Tally},
    layout::Layout,
    records::{Record, Records},
    time::{
        clock::{Clock, zone_in_name},
        column::Style,
        order::Evidence,
        written::{self, DateOrder},
    },
};
use crate::{BodyError, row::Names, source::Text};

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
            (!cell.is_empty()).then(|| names.id(cell.strip_prefix('\'').unwrap_or(cell)))
        };
        (id(columns.thing), id(columns.key))
    }

    pub fn get(&self, pair: (Option<usize>, Option<usize>)) -> usize {
        if pair == (None, None) { 0 } else { self.0.get(&pair).copied().unwrap_or(0) }
    }
}

struct Survey {
    names: Names,
    groups: Groups,
    /// For each group, one for each column of values.
    tallies: Vec<Tally>,
    marks: Vec<Marks>,
    dates: Evidence,
    last_line: usize,
}

fn scan(text: Text, layout: &Layout, columns: &Columns, options: &FileOptions) -> Result<Survey, BodyError> {
    let (width, (names, groups, dates)) = (columns.values.len(), Default::default());
    let (tallies, marks) = (vec![Tally::default(); width], vec![Marks::default(); width]);
    let mut survey = Survey { names, groups, tallies, marks, dates, last_line: 0 };
    let (mut records, mut joined) = (Records::new(text.open()?, layout.delimiter.byte()), String::new());
    while let Some(record) = records.next()? {
        if layout.passes_over(&record) {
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
        for ((column, tally), marks) in
            columns.values.iter().zip(&mut survey.tallies[group * width..]).zip(&mut survey.marks)
        {
            let text = record.cell(*column);
            if options.missing.is_empty() || !options.is_missing(text) {
                let cell = classify(text);
                tally.add(&cell, text);
                marks.add(&cell, text);
            }
        }
    }
    Ok(survey)
}

/// One column of values.
pub struct Field {
    pub column: usize,
    /// Its place among the tallies of a group.
    pub slot: usize,
    pub name: usize,
    pub decimal: Decimal,
    /// Whether the header names it. The empty cells of others are not missing values.
    pub is_named: bool,
}

impl<'a> Table<'a> {
    pub fn survey(text: Text<'a>, options: &'a FileOptions) -> Result<Self, BodyError> {
        let layout = Layout::find(text, options)?;
        let mut columns = Columns::assign(&layout, options)?;
        let Survey { mut names, groups, tallies, marks, dates, last_line } = scan(text, &layout, &columns, options)?;
        let (width, mut notes) = (columns.values.len(), std::mem::take(&mut columns.notes));

        let mut keys = vec![None; tallies.len() / width];
        groups.0.iter().for_each(|((_, key), group)| keys[*group] = *key);
        let is_text = |(at, tally): (usize, &Tally)| {
            let own =
                [Some(columns.names[columns.values[at % width]].as_str()), keys[at / width].map(|key| &names[key])];
            let is_in = |list: &[String]| list.iter().any(|name| own.contains(&Some(name)));
            is_in(&options.text) || (tally.is_text() && !is_in(&options.number))
        };
        let is_text: Vec<bool> = tallies.iter().enumerate().map(is_text).collect();
        let of_slot = |slot: usize| (slot..tallies.len()).step_by(width);
        let has_fractions = |slot: &usize| of_slot(*slot).any(|at| !is_text[at] && tallies[at].has_fraction);
        let shown: Vec<_> = (0..width).filter(has_fractions).filter_map(|slot| marks[slot].own()).collect();

        let mut fields = Vec::new();
        for (slot, column) in columns.values.iter().copied().enumerate() {
            let (name, written) = (&columns.names[column], layout.names[column].as_str());
            let is_counter = (ROW_NUMBERS.contains(&written) && layout.header.cells.iter().any(|cell| cell == written))
                || (column == 0 && written.is_empty());
            let is_chosen = columns.key.is_some() || options.number.contains(name) || options.text.contains(name);
            if is_counter && !is_chosen && of_slot(slot).any(|at| tallies[at].is_whole_numbers()) {
                notes.push(format!("{} numbers the rows, and is left out; `number` would keep it.", quote(name)));
                continue;
            }
            let decimal = match options.decimal {
                None if has_fractions(&slot) => marks[slot].decide(name, &shown, layout.delimiter)?,
                given => given.unwrap_or(Decimal::Point),
            };
            if let Some(example) = marks[slot].thousands(decimal).filter(|_| has_fractions(&slot)) {
                notes.push(format!(
                    "In {}, the mark of {} counts thousands; `decimal` changes that.",
                    quote(name),
                    quote(example)
                ));
            }
            fields.push(Field { column, slot, name: names.id(name), decimal, is_named: !written.is_empty() });
        }

        let order = dates.order(options.date_order)?;
        let headings = std::iter::once(&layout.names).chain(layout.units.iter().map(|line| &line.cells));
        let mut named_zone = None;
        for heading in headings.flat_map(|cells| layout.time.all().filter_map(|column| cells.get(column))) {
            named_zone = named_zone.or(zone_in_name(heading, options.zone_is_given || !dates.has_local)?);
        }
        let clock = Clock {
            style: layout.time.style,
            zone: named_zone.clone().unwrap_or_else(|| options.entry.zone.clone()),
            precision: options.entry.precision,
            order: order.unwrap_or(DateOrder::Ymd),
            is_newest_first: dates.is_newest_first(order),
        };
        let zone_is_named = named_zone.is_some();
        Ok(Self {
            text,
            options,
            layout,
            columns,
            names,
            groups,
            is_text,
            fields,
            clock,
            order,
            zone_is_named,
            last_line,
            notes,
        })
    }
}
