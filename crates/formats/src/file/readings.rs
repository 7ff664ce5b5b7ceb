//! Detects a file's format and hands the file to that format's reader.

use std::io::Read;

use super::json;
use crate::{
    BodyError,
    json::is_json,
    limits,
    lines::{LineFile, is_lines},
    options::FileOptions,
    report::FileReport,
    row::RowVisitor,
    source::{DecodedText, Source},
    table::{FluxFile, Table},
};

/// An opened file of readings, in the format that its content shows.
pub enum ReadingsFile<'a> {
    Table(Box<Table<'a>>),
    Flux(FluxFile<'a>),
    Json(DecodedText<'a>, &'a FileOptions),
    Lines(LineFile<'a>),
}

impl<'a> ReadingsFile<'a> {
    /// Detects the format, and checks that the options apply to that format.
    pub fn open(source: &'a dyn Source, options: &'a FileOptions) -> Result<Self, BodyError> {
        let text = DecodedText::new(source, options.encoding.as_deref())?;
        let mut start = Vec::new();
        text.open()?.take(64 << 10).read_to_end(&mut start)?;
        let start = String::from_utf8_lossy(&start);
        if !is_json(&start) {
            if is_lines(&start) {
                return LineFile::new(text, options).map(Self::Lines);
            }
            if !start.trim_end().contains('\n') && is_lines(&start.replace('\r', "\n")) {
                return Err(BodyError::unclear(
                    "this is line protocol whose lines end in CR alone; save it with LF",
                ));
            }
            return Self::table(text, options, None);
        }
        if options.key_field.is_some() && options.value_field.is_empty() {
            return Err(BodyError::unclear(
                "give both `key_field` and `value_field`, or neither",
            ));
        }
        match options.first_table_only_option() {
            Some(setting) => Err(BodyError::unclear(format!(
                "this is JSON, and `{setting}` is for tables"
            ))),
            None => Ok(Self::Json(text, options)),
        }
    }

    /// Opens `text` as InfluxDB's annotated CSV or, if it is not that, as a plain table.
    pub(super) fn table(
        text: DecodedText<'a>,
        options: &'a FileOptions,
        budget: Option<limits::Budget>,
    ) -> Result<Self, BodyError> {
        match FluxFile::detect(text, options)? {
            Some(file) => Ok(Self::Flux(file)),
            None => Ok(Self::Table(Box::new(Table::survey(text, options, budget)?))),
        }
    }

    /// Passes each row to `visit`. Every call yields the same rows in the same order.
    pub fn read(&self, visit: RowVisitor) -> Result<FileReport, BodyError> {
        match self {
            Self::Table(table) => table.read(visit),
            Self::Flux(file) => file.read(visit),
            Self::Json(text, options) => json::stream(*text, options, visit),
            Self::Lines(file) => file.read(visit),
        }
    }
}
