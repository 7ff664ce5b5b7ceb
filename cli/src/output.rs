//! Text for a terminal.

use indicatif::{ProgressBar, ProgressStyle};
use serde_json::Value;
use unicode_width::UnicodeWidthStr;

use crate::say;

const MOST_CELL_CHARS: usize = 60;

/// Users' text, with nothing in it that a terminal would obey.
pub fn printable(text: &str) -> String {
    let is_unsafe = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars().map(|c| if is_unsafe(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// Text without its quotes, and an object as `key=value` pairs.
pub fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Object(pairs) => {
            Vec::from_iter(pairs.iter().map(|(key, value)| format!("{key}={}", plain(value)))).join(" ")
        }
        other => other.to_string(),
    }
}

/// 1234567 as `1,234,567`.
pub fn count(number: impl TryInto<u64>) -> String {
    indicatif::HumanCount(number.try_into().unwrap_or(u64::MAX)).to_string()
}

/// The first row is the header. Columns of numbers are set to the right.
pub fn table(rows: &[Vec<String>]) {
    let shorten = |(at, cell): (usize, &String)| match cell.char_indices().nth(MOST_CELL_CHARS) {
        Some((end, _)) if at > 0 && cell.contains(' ') => printable(&cell[..end]) + "…",
        _ => printable(cell),
    };
    let rows: Vec<Vec<_>> = rows.iter().map(|row| row.iter().enumerate().map(shorten).collect()).collect();
    let column = |at: usize| rows.iter().filter_map(move |row| row.get(at));
    let is_number = |cell: &String| cell.is_empty() || cell.replace([',', '$'], "").parse::<f64>().is_ok();
    let layout =
        |at| (column(at).map(|cell| cell.width()).max().unwrap_or(0), at > 0 && column(at).skip(1).all(is_number));
    let columns: Vec<_> = (0..rows.first().map_or(0, Vec::len)).map(layout).collect();
    for row in &rows {
        let padded = row.iter().zip(&columns).map(|(cell, (width, is_right))| {
            let space = " ".repeat(width - cell.width());
            if *is_right { space + cell } else { cell.clone() + &space }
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
    let bar = readings.map_or_else(ProgressBar::no_length, |readings| ProgressBar::new(readings as u64));
    let bar = bar.with_finish(indicatif::ProgressFinish::AndClear);
    bar.with_style(ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()))
}
