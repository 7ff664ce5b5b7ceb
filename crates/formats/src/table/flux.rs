//! The annotated CSV in which InfluxDB 2 answers a Flux query, with or without its annotations.
//!
//! A file holds several tables, each of which can have its own header. Columns other than Flux's
//! own are tags, unless the query pivoted the fields into columns.

use std::{collections::BTreeSet, ops::ControlFlow};

use jiff::Timestamp;
use series::{InputError, InputLocation, Value, quote};

use super::{
    cell::{self, Cell},
    columns::field_name_error,
    read::cut_off_note,
    records::{Record, Records},
};
use crate::{
    BodyError,
    dates::time_parser::{ParseState, TimeParser, TimeStyle},
    limits,
    lines::{SeriesName, THING_TAGS, Tags},
    options::{DateOrder, Decimal, Delimiter, FileOptions},
    report::FileReport,
    row::{NameInterner, Row, RowVisitor},
    source::DecodedText,
};

const FLUX_COLUMNS: [&str; 8] = [
    "",
    "result",
    "table",
    "_start",
    "_stop",
    "_time",
    "_field",
    "_measurement",
];
/// How many lines are searched for the header, which can follow annotations, comments and titles.
const MAX_LINES_ABOVE_HEADER: usize = 20;

/// An opened file of InfluxDB's annotated CSV.
pub struct FluxFile<'a> {
    text: DecodedText<'a>,
    options: &'a FileOptions,
    delimiter: Delimiter,
    header_line: usize,
    /// The names of the things that the rows belong to.
    pub things: BTreeSet<String>,
    /// The file's only measurement, if fields are named by `_field` alone. If this is `None`, field
    /// names include the measurement and the tags, as they do for line protocol.
    pub omitted_measurement: Option<String>,
}

/// The annotations and the header of the table that is being read.
#[derive(Default)]
struct Header {
    names: Vec<String>,
    types: Vec<String>,
    groups: Vec<String>,
    defaults: Vec<String>,
}

impl Header {
    fn position(&self, wanted: &str) -> Option<usize> {
        self.names.iter().position(|name| name == wanted)
    }

    /// A cell of `record`, or the column's default if the cell is empty.
    fn cell<'r>(&'r self, record: &Record<'r>, column: usize) -> &'r str {
        match record.cell(column) {
            "" => annotation(&self.defaults, column),
            text => text,
        }
    }

    /// Like [`Self::cell`], by the column's name. Empty if the table has no such column.
    fn named_cell<'r>(&'r self, record: &Record<'r>, name: &str) -> &'r str {
        self.position(name)
            .map_or("", |column| self.cell(record, column))
    }
}

/// One row of a Flux table.
struct Point {
    at: Timestamp,
    measurement: String,
    /// The tag that names the sender, and its value.
    device: Option<(String, String)>,
    /// The tags other than the one in `device`.
    tags: Tags,
    is_pivoted: bool,
    /// Each field's name and value. `None` is a missing value.
    values: Vec<(String, Option<Value>)>,
}

fn is_header(record: &Record) -> bool {
    let has = |name: &str| record.cells().any(|cell| cell == name);
    has("_time") && ((has("_field") && has("_value")) || (has("result") && has("table")))
}

fn annotation(cells: &[String], column: usize) -> &str {
    cells.get(column).map_or("", String::as_str)
}

impl<'a> FluxFile<'a> {
    /// `None` if the text is another kind of table, or if the options say how to read its columns.
    pub(crate) fn detect(
        text: DecodedText<'a>,
        options: &'a FileOptions,
    ) -> Result<Option<Self>, BodyError> {
        let has_own_layout = options.first_table_only_option().is_some()
            || options.key_field.is_some()
            || options.entry.time_field.is_some()
            || !options.number.is_empty();
        if has_own_layout {
            return Ok(None);
        }
        let Some((delimiter, header_line)) = find_header(text)? else {
            return Ok(None);
        };
        let mut file = Self {
            text,
            options,
            delimiter,
            header_line,
            things: BTreeSet::new(),
            omitted_measurement: None,
        };
        let mut things = BTreeSet::new();
        let mut measurements = BTreeSet::new();
        let mut devices = BTreeSet::new();
        let mut has_tags = false;
        file.for_each_point(|_, point| {
            if let Ok(point) = point {
                things.extend(file.thing_of(&point).map(str::to_owned));
                has_tags |= !point.tags.is_empty();
                measurements.insert(point.measurement);
                devices.insert(point.device);
            }
            ControlFlow::Continue(())
        })?;
        let has_one_series_per_thing = measurements.len() == 1
            && !has_tags
            && (options.entry.many_things || devices.len() == 1);
        file.omitted_measurement = measurements
            .pop_first()
            .filter(|_| has_one_series_per_thing);
        file.things = things;
        Ok(Some(file))
    }

    fn thing_of<'p>(&self, point: &'p Point) -> Option<&'p str> {
        match &point.device {
            Some((tag, name)) if self.options.entry.many_things || tag == "thing" => Some(name),
            _ => Some(point.measurement.as_str())
                .filter(|name| self.options.entry.many_things && !name.is_empty()),
        }
    }

    fn field_name(&self, point: &Point, field: &str) -> String {
        if self.omitted_measurement.is_some() {
            return field.to_owned();
        }
        let mut tags = point.tags.clone();
        tags.extend(
            point
                .device
                .clone()
                .filter(|_| self.thing_of(point).is_none()),
        );
        let measurement = if point.measurement.is_empty() {
            "metrics"
        } else {
            &point.measurement
        };
        SeriesName {
            measurement: measurement.to_owned(),
            field: field.to_owned(),
            tags,
        }
        .to_string()
    }

    pub(crate) fn read(&self, visit: RowVisitor) -> Result<FileReport, BodyError> {
        let mut row = Row::new(NameInterner::default());
        let mut has_keys = false;
        let mut name_bytes = 0;
        let mut names_counted = 0;
        let (state, cut_off_line) = self.for_each_point(|place, point| {
            row.place = place;
            let filled = point.and_then(|point| self.fill(&mut row, &point));
            has_keys |= row.key.is_some();
            for id in row.key.iter().chain(row.fields.iter().map(|(id, _)| id)) {
                if *id >= names_counted {
                    name_bytes += row.names[*id].len();
                    names_counted = id + 1;
                }
            }
            if name_bytes > limits::MAX_TOTAL_NAME_BYTES {
                return ControlFlow::Break(());
            }
            visit(filled.map(|()| &row).map_err(|error| error.at(place)))
        })?;
        if name_bytes > limits::MAX_TOTAL_NAME_BYTES {
            let detail = "with their tags, the fields' names take over 32 MiB; leave out a varying \
                tag with `ignore`";
            return Err(BodyError::TooLarge(detail.into()));
        }
        let naming = match &self.omitted_measurement {
            Some(_) => "fields named without the measurement",
            None => "fields named as in line protocol",
        };
        Ok(FileReport {
            format: format!(
                "InfluxDB's annotated CSV, {}, {naming}",
                self.text.encoding.name()
            ),
            time: quote("_time"),
            needs_zone: state.used_zone,
            has_bare_dates: false,
            has_keys,
            notes: Vec::from_iter(cut_off_line.map(cut_off_note)),
        })
    }

    fn fill(&self, row: &mut Row, point: &Point) -> Result<(), InputError> {
        row.at = point.at;
        row.thing = self.thing_of(point).map(|name| row.names.id(name));
        row.key = None;
        row.fields.clear();
        for (field, value) in &point.values {
            let name = self.field_name(point, field);
            if let Some(problem) = field_name_error(&name) {
                return Err(InputError::new(problem));
            }
            let id = row.names.id(&name);
            row.key = (!point.is_pivoted).then_some(id);
            row.fields.extend(value.clone().map(|value| (id, value)));
        }
        row.missing = point.values.len() - row.fields.len();
        Ok(())
    }

    /// Passes each row to `visit`. Returns the state of the time parser, and the number of the last
    /// line if that line was cut off.
    fn for_each_point(
        &self,
        mut visit: impl FnMut(InputLocation, Result<Point, InputError>) -> ControlFlow<()>,
    ) -> Result<(ParseState, Option<usize>), BodyError> {
        let time_parser = TimeParser {
            style: TimeStyle::Epoch,
            zone: self.options.entry.zone.clone(),
            precision: self.options.entry.precision,
            order: self.options.date_order.unwrap_or(DateOrder::Ymd),
            is_newest_first: false,
            has_spans: false,
        };
        let mut state = ParseState::default();
        let mut records = Records::new(self.text.open()?, self.delimiter.byte());
        let mut header = Header::default();
        while let Some(record) = records.next()? {
            let cells = || Vec::from_iter(record.cells().map(str::to_owned));
            let first = record.cell(0);
            let is_annotation = ["#datatype", "#group", "#default"].contains(&first);
            if !header.names.is_empty() && (is_annotation || is_header(&record)) {
                header = Header::default();
            }
            match first {
                "#datatype" => header.types = cells(),
                "#group" => header.groups = cells(),
                "#default" => header.defaults = cells(),
                _ if first.starts_with('#') || record.cells().all(str::is_empty) => {}
                _ if record.line < self.header_line => {}
                _ if header.names.is_empty() => header.names = cells(),
                _ if record.lacks_line_end && record.len() < header.names.len() => {
                    return Ok((state, Some(record.line)));
                }
                _ => {
                    let point = self.point(&header, &record, &time_parser, &mut state);
                    if visit(InputLocation::Line(record.line), point).is_break() {
                        break;
                    }
                }
            }
        }
        Ok((state, None))
    }

    fn point(
        &self,
        header: &Header,
        record: &Record,
        time_parser: &TimeParser,
        state: &mut ParseState,
    ) -> Result<Point, InputError> {
        let has_extra_cells =
            (header.names.len()..record.len()).any(|column| !record.cell(column).is_empty());
        if has_extra_cells || record.len() < header.names.len() {
            return Err(InputError::new(format!(
                "the row has {} cells, but its header has {}",
                record.len(),
                header.names.len()
            )));
        }
        let time = header.named_cell(record, "_time");
        let at = time_parser
            .parse(time, 0, state)
            .map_err(|cause| InputError::for_field("_time", cause))?;
        let device_tag = self.device_tag(header, record)?;
        let mut point = Point {
            at,
            measurement: header.named_cell(record, "_measurement").to_owned(),
            device: device_tag
                .map(|tag| (tag.to_owned(), header.named_cell(record, tag).to_owned())),
            tags: Tags::new(),
            is_pivoted: header.position("_field").is_none(),
            values: Vec::new(),
        };
        for (column, name) in header.names.iter().map(String::as_str).enumerate() {
            if FLUX_COLUMNS.contains(&name) || device_tag == Some(name) || self.is_ignored(name) {
                continue;
            }
            let text = header.cell(record, column);
            let is_value = if point.is_pivoted {
                annotation(&header.groups, column) != "true"
            } else {
                name == "_value"
            };
            let field = if point.is_pivoted {
                name
            } else {
                header.named_cell(record, "_field")
            };
            if is_value && !self.is_ignored(field) {
                let value = self.value(text, annotation(&header.types, column));
                point.values.push((
                    field.to_owned(),
                    value.map_err(|cause| InputError::for_field(name, cause))?,
                ));
            } else if !is_value && !text.is_empty() {
                point.tags.insert(name.to_owned(), text.to_owned());
            }
        }
        Ok(point)
    }

    fn is_ignored(&self, name: &str) -> bool {
        self.options.ignore.iter().any(|ignored| ignored == name)
    }

    /// The tag that names the sender of a row, if the row has such a tag.
    fn device_tag(&self, header: &Header, record: &Record) -> Result<Option<&str>, InputError> {
        let is_filled =
            |tag: &&str| !self.is_ignored(tag) && !header.named_cell(record, tag).is_empty();
        match self.options.entry.thing_field.as_deref() {
            Some(tag) if is_filled(&tag) => Ok(Some(tag)),
            Some(tag) => Err(InputError::for_field(
                tag,
                "`thing_field` names this column, but the row has nothing in it",
            )),
            None => Ok(THING_TAGS.into_iter().find(is_filled)),
        }
    }

    fn value(&self, text: &str, datatype: &str) -> Result<Option<Value>, String> {
        if text.is_empty() || self.options.is_missing(text) {
            return Ok(None);
        }
        if !["", "double", "long", "unsignedLong", "boolean"].contains(&datatype) {
            return Ok(Some(Value::Text(text.to_owned())));
        }
        // A spreadsheet that saves with semicolons also writes decimal commas.
        let has_decimal_comma = self.delimiter == Delimiter::Semicolon && text.contains(',');
        let decimal = if has_decimal_comma {
            Decimal::Comma
        } else {
            Decimal::Point
        };
        match cell::classify(text) {
            Cell::Number(_) => match cell::parse_number(text, decimal) {
                Ok(number) => Ok(Some(Value::Number(number))),
                Err(cause) => Err(format!("{} cannot be stored, because {cause}", quote(text))),
            },
            Cell::BoolOrList(flag @ Value::Bool(_)) => Ok(Some(flag)),
            Cell::Missing if !datatype.is_empty() || !cell::is_also_ordinary_word(text) => Ok(None),
            Cell::Infinite => Err(format!(
                "{} is not a finite number; name it as `missing`",
                quote(text)
            )),
            _ if datatype.is_empty() => Ok(Some(Value::Text(text.to_owned()))),
            _ => Err(format!(
                "{} is not a {datatype}, which is its column's declared type; name it as \
                 `missing`",
                quote(text)
            )),
        }
    }
}

/// The delimiter and the line of a Flux table's header near the top of the text.
fn find_header(text: DecodedText) -> Result<Option<(Delimiter, usize)>, BodyError> {
    for delimiter in [Delimiter::Comma, Delimiter::Semicolon, Delimiter::Tab] {
        let mut records = Records::new(text.open()?, delimiter.byte());
        // An error only means that this is not the text's delimiter.
        while let Ok(Some(record)) = records.next()
            && record.line <= MAX_LINES_ABOVE_HEADER
        {
            if is_header(&record) && !record.cell(0).starts_with('#') {
                return Ok(Some((delimiter, record.line)));
            }
        }
    }
    Ok(None)
}
