//! From the survey to how each column is read.

use std::collections::HashSet;

use series::{Zone, quote};

use super::{
    columns::Columns,
    day_rows,
    kinds::Tally,
    layout::Layout,
    sample::Line,
    survey::{Groups, Survey, scan},
    titles::check_titles,
};
use crate::{
    BodyError,
    dates::{clock::Clock, zone::zone_in_name},
    limits::Budget,
    options::{DateOrder, Decimal, FileOptions},
    row::Names,
    source::Text,
};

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
    pub(crate) fn survey(text: Text<'a>, options: &'a FileOptions, budget: Option<Budget>) -> Result<Self, BodyError> {
        let layout = Layout::find(text, options)?;
        let mut columns = Columns::assign(&layout, options)?;
        let Survey { mut names, groups, tallies, marks, dates, row_numbers, last_line, cut_line, footer } =
            scan(text, &layout, &columns, options, budget)?;
        if let Some(line) = cut_line.filter(|_| last_line == 0) {
            return Err(BodyError::unclear(format!(
                "the only row, in line {line}, has fewer cells than the header and no line end, so it seems cut off"
            )));
        }
        let (width, mut notes) = (columns.values.len(), std::mem::take(&mut columns.notes));

        let mut keys = vec![None; tallies.len() / width];
        groups.keys().for_each(|(group, key)| keys[group] = key);
        let is_text = |(at, tally): (usize, &Tally)| {
            let own =
                [Some(columns.names[columns.values[at % width]].as_str()), keys[at / width].map(|key| &names[key])];
            let is_in = |list: &[String]| list.iter().any(|name| own.contains(&Some(name)));
            is_in(&options.text) || (tally.is_text() && !is_in(&options.number))
        };
        let mut is_text: Vec<bool> = tallies.iter().enumerate().map(is_text).collect();
        // A thing whose `region` is always `NA` shows no type of its own, and takes that of the other things.
        let field_of = |at: usize| (keys[at / width], at % width);
        let text_fields: HashSet<_> = (0..tallies.len()).filter(|at| is_text[*at]).map(field_of).collect();
        for (at, tally) in tallies.iter().enumerate() {
            is_text[at] |= tally.is_blank() && text_fields.contains(&field_of(at));
        }
        let of_slot = |slot: usize| (slot..tallies.len()).step_by(width);
        let has_fractions = |slot: &usize| of_slot(*slot).any(|at| !is_text[at] && tallies[at].has_fraction);
        let shown: Vec<_> = (0..width).filter(has_fractions).filter_map(|slot| marks[slot].own()).collect();

        let mut fields = Vec::new();
        let mut times_of_day = Vec::new();
        for (slot, column) in columns.values.iter().copied().enumerate() {
            let (name, written) = (&columns.names[column], layout.names[column].as_str());
            let is_counter = row_numbers.iter().any(|numbers| numbers.column == column && numbers.numbers_the_rows());
            let is_chosen = columns.key.is_some() || options.number.contains(name) || options.text.contains(name);
            if is_counter && !is_chosen {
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
            let field = Field { column, slot, name: names.id(name), decimal, is_named: !written.is_empty() };
            match columns.times_of_day.iter().find(|(it, _)| *it == column) {
                Some((_, time)) => times_of_day.push((Field { name: names.id(day_rows::FIELD), ..field }, *time)),
                None => fields.push(field),
            }
        }

        let order = dates.order(options.date_order)?;
        let named_zone = named_zone(&layout, &footer, options, dates.has_local)?;
        let clock = Clock {
            style: layout.time.style,
            zone: named_zone.clone().unwrap_or_else(|| options.entry.zone.clone()),
            precision: options.entry.precision,
            order: order.unwrap_or(DateOrder::Ymd),
            is_newest_first: dates.is_newest_first(order),
            has_spans: dates.has_spans(),
        };
        if clock.is_newest_first {
            // The hour that happens twice is told by the order of the readings, so all must run the same way.
            times_of_day.reverse();
        }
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
            times_of_day,
            clock,
            order,
            zone_is_named,
            last_line,
            cut_line,
            notes,
        })
    }
}

/// The zone that the time's column or unit names. One in a title may be about something else, so the user must say.
fn named_zone(
    layout: &Layout,
    footer: &[Line],
    options: &FileOptions,
    has_local: bool,
) -> Result<Option<Zone>, BodyError> {
    if layout.time.zone.is_some() {
        return Ok(None);
    }
    let is_settled = options.zone_is_given || !has_local;
    let headings = std::iter::once(&layout.names).chain(layout.units.iter().map(|line| &line.cells));
    for heading in headings.flat_map(|cells| layout.time.all().filter_map(|column| cells.get(column))) {
        if let Some(zone) = zone_in_name(heading, is_settled)? {
            return Ok(Some(zone));
        }
    }
    if !is_settled {
        check_titles(&layout.titles, &options.entry.zone)?;
        check_titles(footer, &options.entry.zone)?;
    }
    Ok(None)
}

pub struct Table<'a> {
    pub(super) text: Text<'a>,
    pub(super) options: &'a FileOptions,
    pub(super) layout: Layout,
    pub(super) columns: Columns,
    pub(super) names: Names,
    pub(super) groups: Groups,
    /// For each group, one for each column of values.
    pub(super) is_text: Vec<bool>,
    pub(super) fields: Vec<Field>,
    /// In a table of one day a row: the columns that are times of day, which `fields` leaves out.
    pub(super) times_of_day: Vec<(Field, jiff::SignedDuration)>,
    pub(super) named_fields: usize,
    pub(super) clock: Clock,
    pub(super) order: Option<DateOrder>,
    pub(super) zone_is_named: bool,
    /// That of the last row with a time.
    pub(super) last_line: usize,
    /// The file's last line, if it ends in the middle of a row.
    pub(super) cut_line: Option<usize>,
    pub(super) notes: Vec<String>,
}
