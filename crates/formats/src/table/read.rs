//! Converts a table's rows to readings, once the survey has decided how to read each column.

use std::ops::ControlFlow;

use series::{InputError, InputLocation, NumberError, Value, quote};

use super::{
    cell::{self, Cell, classify},
    columns::field_name_error,
    records::{Record, Records},
    sample::is_comment,
    settle::Table,
    survey::Groups,
};
use crate::{
    BodyError,
    dates::{
        time_parser::{ParseState, RowContext, TimeStyle},
        zone,
    },
    options::{DateOrder, Decimal},
    report::FileReport,
    row::{Row, RowVisitor},
};

const TOTAL_WORDS: &str = "total totals subtotal totaal totale sum summe som gesamt average avg mean \
    mittelwert gemiddelde moyenne min max minimum maximum count";

/// Counts the lines of one kind, for a note in the report.
#[derive(Default)]
struct LineCount {
    count: usize,
    first_line: usize,
}

impl LineCount {
    fn add(&mut self, line: usize) {
        if self.count == 0 {
            self.first_line = line;
        }
        self.count += 1;
    }

    fn note(&self, kind: &str) -> Option<String> {
        (self.count > 0).then(|| {
            format!(
                "{kind}: {} (the first is line {}).",
                self.count, self.first_line
            )
        })
    }
}

/// The lines that were left out or were shorter than the header.
#[derive(Default)]
struct IrregularLines {
    comments: LineCount,
    footer: LineCount,
    short: LineCount,
}

impl Table<'_> {
    /// Passes each row to `visit`, and describes how the table was read.
    pub fn read(&self, visit: RowVisitor) -> Result<FileReport, BodyError> {
        let mut records = Records::new(self.text.open()?, self.layout.delimiter.byte());
        let mut row = Row::new(self.names.clone());
        let mut joined = String::new();
        let mut state = ParseState::default();
        let mut irregular = IrregularLines::default();
        let width = self.layout.width();
        while let Some(record) = records.next()? {
            if self.layout.is_above_rows(&record) || Some(record.line) == self.cut_off_line {
                continue;
            }
            (row.thing, row.key) = Groups::pair(&record, &self.columns, &mut row.names);
            row.place = InputLocation::Line(record.line);
            let group = self.groups.get((row.thing, row.key));
            let time = self.layout.time.joined_text(&record, &mut joined);
            // A first cell such as `#2` may be a name, but `# 2` starts a row that was commented
            // out.
            let time = if record.cell(0).starts_with("# ") {
                ""
            } else {
                time
            };
            let filled =
                match self
                    .time_parser
                    .parse_in_row(time, self.context(&record), group, &mut state)
                {
                    Ok(at) => {
                        row.at = at;
                        self.fill(&mut row, &record, group)
                    }
                    Err(_) if self.layout.is_blank_or_repeated_header(&record)? => continue,
                    Err(_) if is_comment(record.cell(0)) => {
                        irregular.comments.add(record.line);
                        continue;
                    }
                    Err(_) if record.line > self.last_line && is_footer(&record, time) => {
                        irregular.footer.add(record.line);
                        continue;
                    }
                    Err(cause) => Err(self.cell_error(self.layout.time.date[0], &cause)),
                };
            if record.len() < width && filled.is_ok() {
                irregular.short.add(record.line);
            }
            let flow = match filled {
                Ok(()) if !self.times_of_day.is_empty() => {
                    self.read_day(&mut row, &record, time, &mut state, &mut *visit)
                }
                filled => visit(filled.map(|()| &row).map_err(|error| error.at(row.place))),
            };
            if flow.is_break() {
                break;
            }
        }
        Ok(self.report(&irregular, &state))
    }

    fn report(&self, irregular: &IrregularLines, state: &ParseState) -> FileReport {
        let mut notes = self.notes.clone();
        notes.extend(self.cut_off_line.map(cut_off_note));
        notes.extend(irregular.comments.note("Comments among the rows, left out"));
        notes.extend(irregular.footer.note("Lines below the rows, left out"));
        notes.extend(
            irregular
                .short
                .note("Rows with fewer cells than the header, whose last values count as missing"),
        );
        if state.repeated_hour_times > 0 {
            notes.push(format!(
                "Local times in an hour that happens twice, told apart by the order of the \
                 rows: {}.",
                state.repeated_hour_times
            ));
        }
        FileReport {
            format: self.describe_format(),
            time: self.describe_time(state.used_zone),
            needs_zone: state.used_zone && !self.zone_is_named,
            has_bare_dates: state.bare_dates > 0 && self.times_of_day.is_empty(),
            has_keys: self.columns.key.is_some(),
            notes,
        }
    }

    fn context<'r>(&self, record: &Record<'r>) -> RowContext<'r> {
        let zone = self
            .layout
            .time
            .zone
            .and_then(|column| zone::zone_cell_to_use(record.cell(column), self.options));
        RowContext {
            zone,
            time_of_day: None,
        }
    }

    /// Visits one reading for each time of day. The row's other fields are already in `row`, and go
    /// with the first reading.
    fn read_day(
        &self,
        row: &mut Row,
        record: &Record,
        date: &str,
        state: &mut ParseState,
        visit: RowVisitor,
    ) -> ControlFlow<()> {
        let group = self.groups.get((row.thing, row.key));
        if row.key.is_some() {
            row.missing = 0;
        }
        for (field, time) in &self.times_of_day {
            let is_text = self.is_text[group * self.columns.values.len() + field.slot];
            let Some(value) = self
                .value(record.cell(field.column), is_text, field.decimal)
                .transpose()
            else {
                row.missing += 1;
                continue;
            };
            let context = RowContext {
                time_of_day: Some(*time),
                ..self.context(record)
            };
            match value.and_then(|value| {
                Ok((
                    self.time_parser.parse_in_row(date, context, group, state)?,
                    value,
                ))
            }) {
                Ok((at, value)) => {
                    row.at = at;
                    row.fields.push((row.key.unwrap_or(field.name), value));
                    visit(Ok(&*row))?;
                    row.fields.clear();
                    row.missing = 0;
                }
                Err(cause) => visit(Err(self.cell_error(field.column, &cause).at(row.place)))?,
            }
        }
        if row.missing > 0 || !row.fields.is_empty() {
            visit(Ok(&*row))
        } else {
            ControlFlow::Continue(())
        }
    }

    fn cell_error(&self, column: usize, cause: &str) -> InputError {
        InputError::for_field(
            &self.columns.names[column],
            format!("column {}: {cause}", column + 1),
        )
    }

    /// Checks that a row has no cells beyond the header, and has a thing and a valid key where the
    /// table has them.
    fn check_row(&self, row: &Row, record: &Record) -> Result<(), InputError> {
        if let Some(column) =
            (self.columns.names.len()..record.len()).find(|column| !record.cell(*column).is_empty())
        {
            return Err(InputError::new(format!(
                "column {}: {} is past the last column of the header; a value with {} in it \
                 needs quotes",
                column + 1,
                quote(record.cell(column)),
                self.layout.delimiter.plural_name()
            )));
        }
        for (column, id) in [(self.columns.thing, row.thing), (self.columns.key, row.key)] {
            if let Some(column) = column
                && id.is_none()
            {
                return Err(self.cell_error(column, "the name is missing"));
            }
        }
        if let Some((column, problem)) = self
            .columns
            .key
            .zip(row.key.and_then(|key| field_name_error(&row.names[key])))
        {
            return Err(self.cell_error(column, &problem));
        }
        Ok(())
    }

    /// Puts the values of `record` into `row`.
    fn fill(&self, row: &mut Row, record: &Record, group: usize) -> Result<(), InputError> {
        self.check_row(row, record)?;
        row.fields.clear();
        row.missing = self.named_field_count;
        for field in self
            .fields
            .iter()
            .take_while(|field| self.columns.record_may_have(field.column, record))
        {
            let text = record.cell(field.column);
            let is_text = self.is_text[group * self.columns.values.len() + field.slot];
            if let Some(value) = self
                .value(text, is_text, field.decimal)
                .map_err(|cause| self.cell_error(field.column, &cause))?
            {
                row.fields.push((row.key.unwrap_or(field.name), value));
                row.missing -= usize::from(field.is_named);
            }
        }
        if row.key.is_some() {
            row.fields.truncate(1);
            row.missing = 1 - row.fields.len();
        }
        Ok(())
    }

    fn value(&self, text: &str, is_text: bool, decimal: Decimal) -> Result<Option<Value>, String> {
        if !self.options.missing.is_empty() && self.options.is_missing(text) {
            return Ok(None);
        }
        if !is_text && let Some(number) = cell::parse_short_number(text, decimal) {
            return Ok(Some(Value::Number(number)));
        }
        let advice = "name it as `missing`, or the column as `text`";
        Ok(Some(match classify(text) {
            Cell::Missing if is_text && cell::is_also_ordinary_word(text) => {
                Value::Text(text.to_owned())
            }
            Cell::Missing => return Ok(None),
            Cell::ForcedText(text) => Value::Text(text.to_owned()),
            _ if is_text => Value::Text(text.to_owned()),
            Cell::Placeholder => return Ok(None),
            Cell::BoolOrList(value) => value,
            Cell::Number(_) => Value::Number(cell::parse_number(text, decimal).map_err(
                |error| match error {
                    NumberError::Syntax => {
                        format!(
                            "{} has a different decimal mark from the rest of its column",
                            quote(text)
                        )
                    }
                    limit => format!("{}: {limit}; {advice}", quote(text)),
                },
            )?),
            Cell::Infinite => {
                return Err(format!("{} is not a finite number; {advice}", quote(text)));
            }
            Cell::Word => {
                return Err(format!(
                    "{} is not a number, but other cells in its column are; {advice}",
                    quote(text)
                ));
            }
        }))
    }

    fn describe_format(&self) -> String {
        let mut parts = vec![
            format!("CSV with {}", self.layout.delimiter.plural_name()),
            self.text.encoding.name().into(),
        ];
        parts.extend(
            self.options
                .columns
                .is_empty()
                .then(|| format!("header in line {}", self.layout.header.number)),
        );
        parts.extend(
            self.layout
                .units
                .iter()
                .map(|line| format!("line {} left out", line.number)),
        );
        let mut fields = self
            .fields
            .iter()
            .chain(self.times_of_day.iter().map(|(field, _)| field));
        parts.extend(
            fields
                .any(|field| field.decimal == Decimal::Comma)
                .then(|| "decimal commas".into()),
        );
        parts.extend(
            (!self.times_of_day.is_empty()).then(|| "a column for each time of day".into()),
        );
        parts.extend(
            self.columns
                .thing
                .map(|column| format!("things in {}", quote(&self.columns.names[column]))),
        );
        parts.extend(
            self.columns
                .key
                .map(|column| format!("fields named in {}", quote(&self.columns.names[column]))),
        );
        parts.join(", ")
    }

    fn describe_time(&self, used_zone: bool) -> String {
        let columns: Vec<_> = self
            .layout
            .time
            .all()
            .map(|column| quote(&self.columns.names[column]))
            .collect();
        let style = match (self.layout.time.style, self.order) {
            (TimeStyle::Epoch, _) => ", as epoch numbers",
            (TimeStyle::SpreadsheetDays, _) => ", as spreadsheet dates",
            (_, Some(DateOrder::Dmy)) => ", day first",
            (_, Some(DateOrder::Mdy)) => ", month first",
            (_, Some(DateOrder::Ymd)) => ", year first",
            (_, None) => "",
        };
        let source = if self.zone_is_named {
            ", as the header says"
        } else {
            ""
        };
        let zone = if used_zone {
            format!(", local to {}{source}", self.time_parser.zone)
        } else {
            String::new()
        };
        let span = if self.time_parser.has_spans {
            ", the start of each span"
        } else {
            ""
        };
        format!("{}{style}{span}{zone}", columns.join(" and "))
    }
}

pub(super) fn cut_off_note(line: usize) -> String {
    format!(
        "The file seems cut off in line {line}, which has too few cells and no line \
        end. That line is left out."
    )
}

/// Whether a cell starts with a word such as `Total` or `Average`.
pub fn is_total(cell: &str) -> bool {
    let word = cell
        .split(|c: char| !c.is_alphabetic())
        .next()
        .unwrap_or_default();
    TOTAL_WORDS
        .split(' ')
        .any(|total| word.eq_ignore_ascii_case(total))
}

/// Whether a line below the last row is a remark or a total, and not a malformed row.
fn is_footer(record: &Record, time: &str) -> bool {
    let has_number = record.cells().any(cell::is_number);
    let is_cut_short = time.starts_with(|first: char| first.is_ascii_digit())
        && !time.contains(char::is_lowercase);
    record.cells().any(is_total) || !(has_number || is_cut_short)
}
