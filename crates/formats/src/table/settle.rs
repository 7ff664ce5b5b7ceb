//! From the survey to how each column is read.

use series::{Zone, quote};

use super::{
    Decimal, FileOptions, Table,
    columns::{Columns, ROW_NUMBERS},
    kinds::Tally,
    layout::Layout,
    survey::{Survey, scan},
    time::{
        clock::{Clock, zone_in_name},
        written::DateOrder,
    },
};
use crate::{BodyError, limits::Budget, source::Text};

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
        Self::survey_within(text, options, None)
    }

    pub(crate) fn survey_within(
        text: Text<'a>,
        options: &'a FileOptions,
        budget: Option<Budget>,
    ) -> Result<Self, BodyError> {
        let layout = Layout::find(text, options)?;
        let mut columns = Columns::assign(&layout, options)?;
        let Survey { mut names, groups, tallies, marks, dates, last_line } =
            scan(text, &layout, &columns, options, budget)?;
        let (width, mut notes) = (columns.values.len(), std::mem::take(&mut columns.notes));

        let mut keys = vec![None; tallies.len() / width];
        groups.keys().for_each(|(group, key)| keys[group] = key);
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
            let guess = marks[slot]
                .guess(decimal, layout.delimiter)
                .filter(|_| options.decimal.is_none() && has_fractions(&slot));
            notes.extend(guess.map(|guess| format!("In {}, {guess}; `decimal` changes that.", quote(name))));
            if !is_chosen && of_slot(slot).any(|at| is_text[at] && tallies[at].is_whole_numbers()) {
                notes.push(format!(
                    "{} has leading zeros, and is kept as text; `number` reads it as numbers.",
                    quote(name)
                ));
            }
            fields.push(Field { column, slot, name: names.id(name), decimal, is_named: !written.is_empty() });
        }

        let order = dates.order(options.date_order)?;
        let named_zone = named_zone(&layout, options, dates.has_local)?;
        notes.extend(dates.note());
        let clock = Clock {
            style: layout.time.style,
            zone: named_zone.clone().unwrap_or_else(|| options.entry.zone.clone()),
            precision: options.entry.precision,
            order: order.unwrap_or(DateOrder::Ymd),
            is_newest_first: dates.is_newest_first(order),
            has_spans: dates.has_spans(),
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
            named_fields: fields.iter().filter(|field| field.is_named).count(),
            fields,
            clock,
            order,
            zone_is_named,
            last_line,
            notes,
        })
    }
}

/// The zone that the time's column or unit names. One in a title may be about something else, so the user must say.
fn named_zone(layout: &Layout, options: &FileOptions, has_local: bool) -> Result<Option<Zone>, BodyError> {
    let is_settled = options.zone_is_given || !has_local;
    let headings = std::iter::once(&layout.names).chain(layout.units.iter().map(|line| &line.cells));
    for heading in headings.flat_map(|cells| layout.time.all().filter_map(|column| cells.get(column))) {
        if let Some(zone) = zone_in_name(heading, is_settled)? {
            return Ok(Some(zone));
        }
    }
    for title in layout.titles.iter().filter(|_| !is_settled) {
        let zones = title.cells.iter().filter_map(|cell| zone_in_name(cell, true).ok().flatten());
        if let Some(zone) = zones.into_iter().find(|zone| *zone != options.entry.zone) {
            let (line, assumed) = (title.number, &options.entry.zone);
            return Err(BodyError::unclear(format!(
                "line {line} mentions {zone}, and times would be read in {assumed}; give `tz`"
            )));
        }
    }
    Ok(None)
}
