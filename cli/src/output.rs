//! Text for a terminal.

use std::io::{self, IsTerminal, Write};

use indicatif::{ProgressBar, ProgressStyle};
use runtime::escape_for_terminal;
use serde_json::Value;
use unicode_width::UnicodeWidthStr;

use crate::say;

const MAX_CELL_CHARS: usize = 60;
/// A wider cell sticks out of its column. Otherwise one long value would pad every row to its length.
const MAX_COLUMN_WIDTH: usize = 200;

/// As [`escape_for_terminal`], for a message of several lines.
pub fn escape_lines(text: &str) -> String {
    Vec::from_iter(text.split('\n').map(escape_for_terminal)).join("\n")
}

/// Prints JSON for a program to read: exactly as it is to a file or a pipe, and escaped to a terminal.
pub fn json(text: String) {
    let text = if io::stdout().is_terminal() {
        escape_lines(&text)
    } else {
        text
    };
    writeln!(io::stdout(), "{text}").ok();
}

/// Prints an error on standard error. It may quote a device, a file or a server, so it is escaped.
pub fn error(text: &str) {
    writeln!(io::stderr(), "{}", escape_lines(text)).ok();
}

/// Text without its quotes, and an object as `key=value` pairs.
pub fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Object(pairs) => Vec::from_iter(
            pairs
                .iter()
                .map(|(key, value)| format!("{key}={}", plain(value))),
        )
        .join(" "),
        other => other.to_string(),
    }
}

/// 1234567 as `1,234,567`.
pub fn count(number: impl TryInto<u64>) -> String {
    indicatif::HumanCount(number.try_into().unwrap_or(u64::MAX)).to_string()
}

/// The first row is the header. Columns of numbers are set to the right.
pub fn table(rows: &[Vec<String>]) {
    table_of(rows.iter().map(|row| row.iter().map(String::as_str)));
}

/// As [`table`], for rows that are made on demand. It goes through them twice, and keeps none.
pub fn table_of<'a>(rows: impl Iterator<Item = impl Iterator<Item = &'a str>> + Clone) {
    struct Column {
        width: usize,
        is_right: bool,
    }
    let shorten = |(at, cell): (usize, &str)| match cell.char_indices().nth(MAX_CELL_CHARS) {
        Some((end, _)) if at > 0 && cell.contains(' ') => escape_for_terminal(&cell[..end]) + "…",
        _ => escape_for_terminal(cell),
    };
    let is_number =
        |cell: &str| cell.is_empty() || cell.replace([',', '$'], "").parse::<f64>().is_ok();
    let mut columns = Vec::new();
    for (number, row) in rows.clone().enumerate() {
        for (at, cell) in row.enumerate().map(shorten).enumerate() {
            if number == 0 {
                columns.push(Column {
                    width: 0,
                    is_right: at > 0,
                });
            }
            if let Some(column) = columns.get_mut(at) {
                column.width = column.width.max(cell.width().min(MAX_COLUMN_WIDTH));
                column.is_right &= number == 0 || is_number(&cell);
            }
        }
    }
    for row in rows {
        let padded = row
            .enumerate()
            .map(shorten)
            .zip(&columns)
            .map(|(cell, column)| {
                let space = " ".repeat(column.width.saturating_sub(cell.width()));
                if column.is_right {
                    space + &cell
                } else {
                    cell + &space
                }
            });
        say!("{}", Vec::from_iter(padded).join("  ").trim_end());
    }
}

/// Drawn on standard error, and only if that is a terminal.
pub fn progress(readings: Option<usize>) -> ProgressBar {
    let template = if readings.is_some() {
        "{wide_bar} {human_pos} of {human_len} readings, {eta} left"
    } else {
        "{human_pos} readings"
    };
    let bar = readings.map_or_else(ProgressBar::no_length, |readings| {
        ProgressBar::new(readings as u64)
    });
    let bar = bar.with_finish(indicatif::ProgressFinish::AndClear);
    bar.with_style(
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()),
    )
}
