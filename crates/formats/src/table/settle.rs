//! Decides from the survey how each column of a table is read.

use std::collections::HashSet;

use jiff::SignedDuration;
use series::{Zone, quote};

use super::{
    column_types::CellCounts,
    columns::Columns,
    day_rows,
    layout::Layout,
    sample::Line,
    survey::{Groups, Survey, scan},
    titles::check_titles,
};
use crate::{
    BodyError,
    dates::{time_parser::TimeParser, zone::zone_in_name},
    limits::Budget,
    options::{DateOrder, Decimal, FileOptions},
    row::NameInterner,
    source::DecodedText,
};

/// How one column of values is read.
pub struct ValueColumn {
    pub column: usize,
    /// The column's index in [`Columns::values`].
    pub slot: usize,
    /// The id of the field's name.
    pub name: usize,
    pub decimal: Decimal,
    /// Whether the header names the column. Empty cells in an unnamed column do not count as
    /// missing values.
    pub is_named: bool,
}

/// A CSV file whose layout, column types and date format have been decided, so that its rows can be
/// read.
pub struct Table<'a> {
    pub(super) text: DecodedText<'a>,
    pub(super) options: &'a FileOptions,
    pub(super) layout: Layout,
    pub(super) columns: Columns,
    pub(super) names: NameInterner,
    pub(super) groups: Groups,
    /// Whether a column holds text, with the same index as [`Survey::cell_counts`].
    pub(super) is_text: Vec<bool>,
    pub(super) fields: Vec<ValueColumn>,
    /// In a table with one row for each day: the columns that are named after a time of day. They
    /// are not in `fields`.
    pub(super) times_of_day: Vec<(ValueColumn, SignedDuration)>,
    /// How many of `fields` have a name in the header.
    pub(super) named_field_count: usize,
    pub(super) time_parser: TimeParser,
    /// `None` if no date is ambiguous.
    pub(super) order: Option<DateOrder>,
    /// Whether the header names the time zone.
    pub(super) zone_is_named: bool,
    /// The line of the last row that has a time.
    pub(super) last_line: usize,
    /// The file's last line, if the file ends in the middle of a row.
    pub(super) cut_off_line: Option<usize>,
    pub(super) notes: Vec<String>,
}

impl<'a> Table<'a> {
    /// Surveys all rows of `text`, and decides how to read each column.
    pub(crate) fn survey(
        text: DecodedText<'a>,
        options: &'a FileOptions,
        budget: Option<Budget>,
    ) -> Result<Self, BodyError> {
        let layout = Layout::find(text, options)?;
        let mut columns = Columns::assign(&layout, options)?;
        let mut notes = std::mem::take(&mut columns.notes);
        let mut survey = scan(text, &layout, &columns, options, budget)?;
        if let Some(line) = survey.cut_off_line.filter(|_| survey.last_line == 0) {
            return Err(BodyError::unclear(format!(
                "the only row, in line {line}, has fewer cells than the header and no line \
                 end, so it seems cut off"
            )));
        }

        let is_text = decide_text_columns(&survey, &columns, options);
        let evidence = ColumnEvidence {
            survey: &survey,
            layout: &layout,
            columns: &columns,
            options,
            is_text: &is_text,
        };
        let kept_columns = evidence.decide_columns(&mut notes)?;
        let mut fields = Vec::new();
        let mut times_of_day = Vec::new();
        for (slot, decimal) in kept_columns {
            let column = columns.values[slot];
            let name = survey.names.id(&columns.names[column]);
            let field = ValueColumn {
                column,
                slot,
                name,
                decimal,
                is_named: !layout.names[column].is_empty(),
            };
            match columns
                .times_of_day
                .iter()
                .find(|(time_column, _)| *time_column == column)
            {
                Some((_, time)) => times_of_day.push((
                    ValueColumn {
                        name: survey.names.id(day_rows::FIELD_NAME),
                        ..field
                    },
                    *time,
                )),
                None => fields.push(field),
            }
        }

        let order = survey.dates.order(options.date_order)?;
        let named_zone = named_zone(
            &layout,
            &survey.footer,
            options,
            survey.dates.has_local_times,
        )?;
        let zone_is_named = named_zone.is_some();
        let time_parser = TimeParser {
            style: layout.time.style,
            zone: named_zone.unwrap_or_else(|| options.entry.zone.clone()),
            precision: options.entry.precision,
            order: order.unwrap_or(DateOrder::Ymd),
            is_newest_first: survey.dates.is_newest_first(order),
            has_spans: survey.dates.has_spans(),
        };
        if time_parser.is_newest_first {
            // The order of the readings resolves the repeated hour, so a row's readings must run in
            // the file's direction.
            times_of_day.reverse();
        }
        Ok(Self {
            text,
            options,
            layout,
            columns,
            names: survey.names,
            groups: survey.groups,
            is_text,
            named_field_count: fields.iter().filter(|field| field.is_named).count(),
            fields,
            times_of_day,
            time_parser,
            order,
            zone_is_named,
            last_line: survey.last_line,
            cut_off_line: survey.cut_off_line,
            notes,
        })
    }
}

/// Decides for each entry of [`Survey::cell_counts`] whether its cells are read as text.
fn decide_text_columns(survey: &Survey, columns: &Columns, options: &FileOptions) -> Vec<bool> {
    let width = columns.values.len();
    let mut keys = vec![None; survey.cell_counts.len() / width];
    for (group, key) in survey.groups.keys() {
        keys[group] = key;
    }
    let mut is_text = Vec::with_capacity(survey.cell_counts.len());
    for (index, counts) in survey.cell_counts.iter().enumerate() {
        let column_name = &columns.names[columns.values[index % width]];
        let key_name = keys[index / width].map(|key| &survey.names[key]);
        let is_listed = |list: &[String]| {
            list.iter()
                .any(|name| name == column_name || Some(name.as_str()) == key_name)
        };
        is_text.push(is_listed(&options.text) || (counts.is_text() && !is_listed(&options.number)));
    }
    // A thing whose `region` is always `NA` shows no type of its own, so it takes the type that the
    // other things show.
    let field_of = |index: usize| (keys[index / width], index % width);
    let text_fields: HashSet<_> = (0..is_text.len())
        .filter(|index| is_text[*index])
        .map(field_of)
        .collect();
    for (index, counts) in survey.cell_counts.iter().enumerate() {
        is_text[index] |= counts.is_blank() && text_fields.contains(&field_of(index));
    }
    is_text
}

/// What is known about the value columns once it has been decided which of them hold text.
struct ColumnEvidence<'a> {
    survey: &'a Survey,
    layout: &'a Layout,
    columns: &'a Columns,
    options: &'a FileOptions,
    is_text: &'a [bool],
}

impl ColumnEvidence<'_> {
    /// Returns the slot and the decimal mark of each value column that is kept, and notes every
    /// doubtful decision.
    fn decide_columns(&self, notes: &mut Vec<String>) -> Result<Vec<(usize, Decimal)>, BodyError> {
        let slots_with_fractions =
            (0..self.columns.values.len()).filter(|slot| self.has_fractions(*slot));
        let proven_marks: Vec<_> = slots_with_fractions
            .filter_map(|slot| self.survey.marks[slot].proven_mark())
            .collect();
        let mut kept = Vec::new();
        for (slot, column) in self.columns.values.iter().copied().enumerate() {
            let name = &self.columns.names[column];
            let is_chosen = self.columns.key.is_some()
                || self.options.number.contains(name)
                || self.options.text.contains(name);
            if !is_chosen && self.numbers_the_rows(column) {
                notes.push(format!(
                    "{} numbers the rows, and is left out; to keep the column, name it in `number`.",
                    quote(name)
                ));
                continue;
            }
            kept.push((slot, self.decide_decimal(slot, &proven_marks, notes)?));
            if !is_chosen
                && self
                    .cell_counts(slot)
                    .any(|(counts, is_text)| is_text && counts.is_whole_numbers())
            {
                notes.push(format!(
                    "{} has leading zeros, and is kept as text; to read numbers, name the \
                     column in `number`.",
                    quote(name)
                ));
            }
        }
        Ok(kept)
    }

    fn decide_decimal(
        &self,
        slot: usize,
        proven_marks: &[Decimal],
        notes: &mut Vec<String>,
    ) -> Result<Decimal, BodyError> {
        if self.options.decimal.is_some() || !self.has_fractions(slot) {
            return Ok(self.options.decimal.unwrap_or(Decimal::Point));
        }
        let name = &self.columns.names[self.columns.values[slot]];
        let marks = &self.survey.marks[slot];
        let decimal = marks.decide(name, proven_marks, self.layout.delimiter)?;
        if let Some(guess) = marks.describe_guess(decimal, self.layout.delimiter) {
            notes.push(format!(
                "In {}, {guess}; `decimal` changes that.",
                quote(name)
            ));
        }
        Ok(decimal)
    }

    /// Each group's tally of one column, with whether the group's cells are read as text.
    fn cell_counts(&self, slot: usize) -> impl Iterator<Item = (&CellCounts, bool)> {
        let indices = (slot..self.is_text.len()).step_by(self.columns.values.len());
        indices.map(|index| (&self.survey.cell_counts[index], self.is_text[index]))
    }

    fn has_fractions(&self, slot: usize) -> bool {
        self.cell_counts(slot)
            .any(|(counts, is_text)| !is_text && counts.has_fraction)
    }

    fn numbers_the_rows(&self, column: usize) -> bool {
        self.survey
            .row_numbers
            .iter()
            .any(|numbers| numbers.column == column && numbers.numbers_the_rows())
    }
}

/// The zone in the name or the unit of a time column. A zone in a title or a footer may refer to
/// something else, so it is not used: if it differs from the default zone, the user must give `tz`.
fn named_zone(
    layout: &Layout,
    footer: &[Line],
    options: &FileOptions,
    has_local_times: bool,
) -> Result<Option<Zone>, BodyError> {
    if layout.time.zone.is_some() {
        return Ok(None);
    }
    let is_settled = options.zone_is_given || !has_local_times;
    let headings =
        std::iter::once(&layout.names).chain(layout.units.iter().map(|line| &line.cells));
    for heading in
        headings.flat_map(|cells| layout.time.all().filter_map(|column| cells.get(column)))
    {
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
