//! Builds results in InfluxDB 1's JSON format, and limits their total size.

use std::collections::BTreeSet;

use formats::lines::Tags;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use series::{Number, Value, Zone, time::from_nanos};

use crate::{
    failure::{Failure, too_large},
    syntax::Nanos,
};

/// Lambda returns at most 6 MB, with the body escaped as a JSON string.
const MAX_ESCAPED_BYTES: usize = 4 << 20;
const MAX_WARNINGS: usize = 10;

/// One entry of a result's `series`.
#[derive(Serialize)]
pub struct Table<'a> {
    #[serde(skip_serializing_if = "str::is_empty")]
    pub name: &'a str,
    #[serde(skip_serializing_if = "Tags::is_empty")]
    pub tags: Tags,
    pub columns: Vec<&'a str>,
    pub values: Vec<Vec<Value>>,
}

#[derive(Serialize)]
struct Message {
    level: &'static str,
    text: String,
}

/// The result of one statement.
#[derive(Serialize)]
pub struct StatementResult {
    statement_id: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    series: Vec<Box<RawValue>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    messages: Vec<Message>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

/// Collects the tables of each statement in turn.
pub struct Output {
    /// The unit in which times are written as numbers. `None` writes them as RFC 3339 text.
    epoch_unit: Option<Nanos>,
    escaped_bytes: usize,
    series: Vec<Box<RawValue>>,
    pub warnings: BTreeSet<String>,
}

impl Output {
    pub fn new(epoch_unit: Option<Nanos>) -> Self {
        Self {
            epoch_unit,
            escaped_bytes: 0,
            series: Vec::new(),
            warnings: BTreeSet::new(),
        }
    }

    /// Formats a time for the `time` column.
    pub fn time(&self, time: Nanos, zone: &Zone) -> Value {
        self.epoch_unit.map_or_else(
            || Value::Text(zone.format(from_nanos(time))),
            |epoch_unit| Value::Number(Number::Int(time / epoch_unit)),
        )
    }

    /// Adds a table to the current statement's result, unless the table has no rows.
    pub fn push(&mut self, table: &Table<'_>) -> Result<(), Failure> {
        if table.values.is_empty() {
            return Ok(());
        }
        let json = to_raw_value(table).map_err(|cause| cause.to_string())?;
        self.escaped_bytes += json.get().len() + json.get().matches(['"', '\\']).count();
        self.series.push(json);
        if self.escaped_bytes > MAX_ESCAPED_BYTES {
            Err(too_large("the result is over 4 MiB"))
        } else {
            Ok(())
        }
    }

    /// Adds a table that has a single column of text.
    pub fn list(
        &mut self,
        name: &str,
        column: &str,
        texts: impl IntoIterator<Item = String>,
    ) -> Result<(), Failure> {
        let values = texts
            .into_iter()
            .map(|text| vec![Value::Text(text)])
            .collect();
        self.push(&Table {
            name,
            tags: Tags::new(),
            columns: vec![column],
            values,
        })
    }

    /// Takes the tables and warnings of the current statement. A failed statement returns no
    /// tables.
    pub fn finish_statement(
        &mut self,
        statement_id: usize,
        error: Option<String>,
    ) -> StatementResult {
        let mut series = std::mem::take(&mut self.series);
        if error.is_some() {
            series.clear();
        }
        let omitted = self.warnings.len().saturating_sub(MAX_WARNINGS);
        let texts = std::mem::take(&mut self.warnings)
            .into_iter()
            .take(MAX_WARNINGS);
        let texts = texts.chain((omitted > 0).then(|| format!("and {omitted} more warnings")));
        StatementResult {
            statement_id,
            series,
            messages: texts
                .map(|text| Message {
                    level: "warning",
                    text,
                })
                .collect(),
            error,
        }
    }
}
