//! Streams the points of a line protocol file of any size.

use std::{
    collections::BTreeSet,
    io::{BufRead, Read},
    ops::ControlFlow,
};

use series::{InputError, InputLocation, time::Precision};

use super::{
    Device, Point, PointMapping, TimestampUnit,
    split::{Lines, with_parsed_line},
};
use crate::{
    BodyError, limits,
    options::FileOptions,
    report::FileReport,
    row::{NameInterner, Row, RowVisitor},
    source::DecodedText,
};

/// How much text is buffered after the start of a line, because a string value can continue on
/// later lines.
const LOOKAHEAD_BYTES: usize = limits::MAX_READING_TEXT_BYTES;

/// Whether the line is one of the statements with which the output of `influx_inspect export`
/// starts.
fn is_statement(line: &str) -> bool {
    ["CREATE DATABASE ", "CREATE RETENTION POLICY "]
        .iter()
        .any(|start| line.starts_with(start))
}

/// Whether the start of a file is line protocol: at least half of its first lines are points.
pub fn is_lines(start: &str) -> bool {
    let lines = Lines::new(start, 1).filter(|(_, line)| !is_statement(line));
    let are_points: Vec<_> = lines
        .take(4)
        .map(|(_, line)| with_parsed_line(line, |_| Ok(())).is_ok())
        .collect();
    are_points.iter().filter(|is_point| **is_point).count() * 2 >= are_points.len().max(1)
}

/// An opened file of line protocol.
pub struct LineFile<'a> {
    text: DecodedText<'a>,
    options: &'a FileOptions,
    /// How points map to things and fields. The caller may change this before it reads the rows.
    pub naming: PointMapping,
}

impl<'a> LineFile<'a> {
    pub(crate) fn new(text: DecodedText<'a>, options: &'a FileOptions) -> Result<Self, BodyError> {
        let inapplicable = [
            ("time_field", options.entry.time_field.is_some()),
            ("date_order", options.date_order.is_some()),
            ("key_field", options.key_field.is_some()),
            ("number", !options.number.is_empty()),
            ("ignore", !options.ignore.is_empty()),
        ];
        let first_given = inapplicable
            .into_iter()
            .find(|(_, is_given)| *is_given)
            .map(|(name, _)| name);
        if let Some(setting) = options.first_table_only_option().or(first_given) {
            return Err(BodyError::unclear(format!(
                "this is line protocol, to which `{setting}` does not apply"
            )));
        }
        Ok(Self {
            text,
            options,
            naming: PointMapping {
                thing_tag: options.entry.thing_field.clone(),
                ..PointMapping::default()
            },
        })
    }

    /// The distinct senders in the file, in the order in which they first occur.
    pub fn devices(&self) -> Result<Vec<Device>, BodyError> {
        let mut seen = BTreeSet::new();
        let mut devices = Vec::new();
        self.for_each_point(|point| {
            devices.extend(
                point
                    .ok()
                    .map(|point| point.device)
                    .filter(|device| seen.insert(device.clone())),
            );
            ControlFlow::Continue(())
        })?;
        Ok(devices)
    }

    /// Passes each line to `visit` as a row. The row's key stands for its set of fields, so a line
    /// counts as a repeat only if it has the same fields.
    pub(crate) fn read(&self, visit: RowVisitor) -> Result<FileReport, BodyError> {
        let mut row = Row::new(NameInterner::default());
        self.for_each_point(|point| {
            if let Ok(Point {
                refusal: Some(refusal),
                ..
            }) = &point
            {
                visit(Err(refusal.clone()))?;
            }
            let filled = point.and_then(|point| self.fill(&mut row, point));
            visit(filled.map(|()| &row))
        })?;
        let unit = self
            .options
            .entry
            .precision
            .map_or("inferred from its size", |_| "that was given");
        Ok(FileReport {
            format: format!("line protocol, {}", self.text.encoding.name()),
            time: format!("each line's timestamp, in a unit {unit}"),
            needs_zone: false,
            has_bare_dates: false,
            has_keys: true,
            notes: Vec::new(),
        })
    }

    fn fill(&self, row: &mut Row, point: Point) -> Result<(), InputError> {
        row.place = InputLocation::Line(point.line);
        row.at = point
            .at
            .ok_or_else(|| InputError::new("the line has no timestamp").at(row.place))?;
        row.thing = Some(row.names.id(&point.device.name));
        row.fields.clear();
        row.missing = 0;
        for (name, value) in point.fields {
            if self.options.is_missing_value(&value) {
                row.missing += 1;
            } else {
                row.fields.push((row.names.id(&name), value));
            }
        }
        let ids: Vec<_> = row.fields.iter().map(|(id, _)| id).collect();
        row.key = Some(row.names.id(&format!("${ids:?}")));
        Ok(())
    }

    fn scale(&self) -> TimestampUnit {
        match self.options.entry.precision {
            None => TimestampUnit::Auto,
            Some(Precision::S) => TimestampUnit::Nanoseconds(1_000_000_000),
            Some(Precision::Ms) => TimestampUnit::Nanoseconds(1_000_000),
            Some(Precision::Us) => TimestampUnit::Nanoseconds(1_000),
            Some(Precision::Ns) => TimestampUnit::Nanoseconds(1),
        }
    }

    fn for_each_point(
        &self,
        mut visit: impl FnMut(Result<Point, InputError>) -> ControlFlow<()>,
    ) -> Result<(), BodyError> {
        let scale = self.scale();
        let mut input = self.text.open()?;
        let mut buffer = Vec::new();
        let mut number = 1;
        let mut is_end = false;
        let mut policy: Option<String> = None;
        while !is_end {
            input
                .by_ref()
                .take(2 * LOOKAHEAD_BYTES as u64)
                .read_to_end(&mut buffer)?;
            let last_line_bytes = input
                .by_ref()
                .take(LOOKAHEAD_BYTES as u64)
                .read_until(b'\n', &mut buffer)?;
            if last_line_bytes == LOOKAHEAD_BYTES {
                return Err(BodyError::unclear(format!(
                    "a line after line {number} is longer than 1 MiB"
                )));
            }
            is_end = input.fill_buf()?.is_empty();
            let text = String::from_utf8_lossy(&buffer);
            let mut lines = Lines::new(&text, number);
            while (is_end || lines.rest.len() > LOOKAHEAD_BYTES)
                && let Some((number, line)) = lines.next()
            {
                let policy = lines.policy.or(policy.as_deref());
                if !is_statement(line)
                    && visit(self.naming.point(number, line, scale, policy)).is_break()
                {
                    return Ok(());
                }
            }
            policy = lines.policy.map(str::to_owned).or(policy);
            number = lines.number;
            buffer = lines.rest.into();
        }
        Ok(())
    }
}
