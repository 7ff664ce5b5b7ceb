//! A first pass over all rows, which gathers what a sample cannot show.

use std::collections::HashMap;

use series::quote;

use super::{
    cell::{Cell, classify, strip_apostrophe},
    column_types::{CellCounts, DecimalEvidence},
    columns::Columns,
    layout::Layout,
    records::{Record, Records},
    row_numbers::RowNumbers,
    sample::Line,
};
use crate::{
    BodyError,
    dates::{order::DateEvidence, parse, time_parser::TimeStyle},
    limits::Budget,
    options::FileOptions,
    row::NameInterner,
    source::DecodedText,
};

/// Limits memory: the number of groups multiplied by the number of value columns.
const MAX_CELL_COUNTS: usize = 500_000;
const MAX_FOOTER_LINES: usize = 20;

/// Numbers the groups of rows. A group is the rows that have the same thing and key, and group 0
/// has neither. Column types and the repeated hour of a clock change are decided for each group
/// separately.
#[derive(Default)]
pub struct Groups(HashMap<(Option<usize>, Option<usize>), usize>);

impl Groups {
    /// The ids of the row's thing and key, where it has them.
    pub fn pair(
        record: &Record,
        columns: &Columns,
        names: &mut NameInterner,
    ) -> (Option<usize>, Option<usize>) {
        let mut id = |column: Option<usize>| {
            let cell = record.cell(column?);
            (!cell.is_empty()).then(|| names.id(strip_apostrophe(cell)))
        };
        (id(columns.thing), id(columns.key))
    }

    /// The number of each group, with the id of its key.
    pub fn keys(&self) -> impl Iterator<Item = (usize, Option<usize>)> {
        self.0.iter().map(|((_, key), group)| (*group, *key))
    }

    pub fn get(&self, pair: (Option<usize>, Option<usize>)) -> usize {
        if pair == (None, None) {
            0
        } else {
            self.0.get(&pair).copied().unwrap_or(0)
        }
    }
}

/// What the first pass over a table has found.
#[derive(Default)]
pub struct Survey {
    pub names: NameInterner,
    pub groups: Groups,
    /// One entry for each group and value column, at the index `group * columns.values.len() +
    /// slot`.
    pub cell_counts: Vec<CellCounts>,
    /// One entry for each value column.
    pub marks: Vec<DecimalEvidence>,
    pub dates: DateEvidence,
    pub row_numbers: Vec<RowNumbers>,
    /// The line of the last row that has a time, or 0 if there is no such row.
    pub last_line: usize,
    /// The file's last line, if the file ends in the middle of a row.
    pub cut_off_line: Option<usize>,
    /// The first remarks below the last row.
    pub footer: Vec<Line>,
}

/// The fewest and the most cells in the rows so far.
#[derive(Clone, Copy)]
struct Widths {
    min: usize,
    max: usize,
}

/// Whether the text ends in the middle of this record. `widths` is `None` before the first row.
fn is_cut_off(record: &Record, layout: &Layout, widths: Option<Widths>) -> bool {
    if !record.lacks_line_end || record.cells().all(str::is_empty) {
        return false;
    }
    let Some(widths) = widths else {
        return record.len() < layout.width();
    };
    // Some loggers never write their last columns, and others end every row with a delimiter.
    record.len() < layout.width().min(widths.max) || record.len() < widths.min
}

/// Surveys every row. `budget` is given for a request body, and limits the memory that lists in
/// cells may take.
pub fn scan(
    text: DecodedText,
    layout: &Layout,
    columns: &Columns,
    options: &FileOptions,
    mut budget: Option<Budget>,
) -> Result<Survey, BodyError> {
    let mut survey = Survey {
        cell_counts: vec![CellCounts::default(); columns.values.len()],
        marks: vec![DecimalEvidence::default(); columns.values.len()],
        row_numbers: RowNumbers::candidates(layout),
        ..Survey::default()
    };
    let mut widths = None;
    let mut first_sources = HashMap::new();
    let mut records = Records::new(text.open()?, layout.delimiter.byte());
    let mut joined = String::new();
    while let Some(record) = records.next()? {
        if layout.is_above_rows(&record) {
            continue;
        }
        let time = layout.time.joined_text(&record, &mut joined);
        let is_comment = record.cell(0).starts_with("# ");
        if is_comment || !starts_with_digit(time) {
            survey.add_footer_line(&record);
        }
        if is_comment {
            continue;
        }
        if is_cut_off(&record, layout, widths) {
            survey.cut_off_line = Some(record.line);
            break;
        }
        if layout.time.style == TimeStyle::Calendar {
            let Some(parsed) = parse::date_time(time) else {
                continue;
            };
            survey.dates.add(&parsed, time, record.line);
        } else if starts_with_digit(time) {
            survey.dates.add_number(time);
        } else {
            continue;
        }
        survey.last_line = record.line;
        survey.footer.clear();
        let Widths { min, max } = widths.unwrap_or(Widths {
            min: usize::MAX,
            max: 0,
        });
        widths = Some(Widths {
            min: min.min(record.len()),
            max: max.max(record.len()),
        });
        for numbers in &mut survey.row_numbers {
            numbers.add(record.cell(numbers.column), record.line);
        }
        let group = survey.find_or_add_group(&record, columns)?;
        check_source_columns(&record, columns, group, &mut first_sources)?;
        survey.count_values(&record, group, columns, options, &mut budget)?;
    }
    Ok(survey)
}

impl Survey {
    /// Keeps a line that may be a remark. The next row clears these lines, so only those below the
    /// last row remain.
    fn add_footer_line(&mut self, record: &Record) {
        if self.footer.len() < MAX_FOOTER_LINES {
            self.footer.push(Line {
                number: record.line,
                cells: record.cells().map(str::to_owned).collect(),
            });
        }
    }

    fn find_or_add_group(
        &mut self,
        record: &Record,
        columns: &Columns,
    ) -> Result<usize, BodyError> {
        let pair = Groups::pair(record, columns, &mut self.names);
        let known = self.groups.get(pair);
        if known > 0 || pair == (None, None) {
            return Ok(known);
        }
        let group = self.groups.0.len() + 1;
        self.groups.0.insert(pair, group);
        self.cell_counts
            .resize((group + 1) * columns.values.len(), CellCounts::default());
        if self.cell_counts.len() > MAX_CELL_COUNTS {
            let detail = format!(
                "{group} things or keys are too many for one file; check `thing_field` and \
                    `key_field`"
            );
            return Err(BodyError::TooLarge(detail));
        }
        Ok(group)
    }

    fn count_values(
        &mut self,
        record: &Record,
        group: usize,
        columns: &Columns,
        options: &FileOptions,
        budget: &mut Option<Budget>,
    ) -> Result<(), BodyError> {
        let values = columns
            .values
            .iter()
            .take_while(|column| columns.record_may_have(**column, record));
        let cell_counts = &mut self.cell_counts[group * columns.values.len()..];
        for ((column, counts), marks) in values.zip(cell_counts).zip(&mut self.marks) {
            let text = record.cell(*column);
            if !options.missing.is_empty() && options.is_missing(text) {
                continue;
            }
            let cell = classify(text);
            if let Cell::BoolOrList(value) = &cell
                && let Some(budget) = budget
            {
                budget.spend_on_value(value)?;
            }
            counts.add(&cell, text);
            marks.add(&cell, text);
        }
        Ok(())
    }
}

/// Fails if a left-out column such as `station` varies within a group, which would mix the values
/// of several sources. `first_sources` holds the first cell for each group and column.
fn check_source_columns(
    record: &Record,
    columns: &Columns,
    group: usize,
    first_sources: &mut HashMap<(usize, usize), String>,
) -> Result<(), BodyError> {
    for column in &columns.ignored_source_columns {
        let source = record.cell(*column);
        if first_sources
            .entry((group, *column))
            .or_insert_with(|| source.to_owned())
            != source
        {
            return Err(BodyError::unclear(format!(
                "{} varies among the rows of one field, so their values would be mixed. If \
                 it names the thing, give it as `thing_field`; otherwise leave it out with \
                 `ignore`",
                quote(&columns.names[*column])
            )));
        }
    }
    Ok(())
}

fn starts_with_digit(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_digit())
}
