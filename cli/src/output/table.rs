//! Prints tables without borders, with two spaces between the columns.
//!
//! A table library would hold every cell in memory, and pad or wrap all rows for one long value.
//! A query can return millions of cells, and values of hundreds of kilobytes.

use std::io::{self, Write};

use runtime::escape_for_terminal;
use unicode_width::UnicodeWidthStr;

const COLUMN_GAP: &str = "  ";
/// Longer prose is cut off. See [`display_cell`].
const MAX_PROSE_CHARS: usize = 60;
/// A wider cell overflows its column. Otherwise one long value would pad every row to its length.
const MAX_COLUMN_WIDTH: usize = 200;

struct ColumnLayout {
    width: usize,
    is_right_aligned: bool,
}

impl ColumnLayout {
    fn pad(&self, cell: String) -> String {
        let padding = " ".repeat(self.width.saturating_sub(cell.width()));
        if self.is_right_aligned {
            padding + &cell
        } else {
            cell + &padding
        }
    }
}

/// Prints a table whose first row is the header. Columns of numbers are aligned to the right,
/// except for the first column.
pub fn table(rows: &[Vec<String>]) {
    table_of(rows.iter().map(|row| row.iter().map(String::as_str)));
}

/// Like [`table`], for rows that are produced on demand. It iterates over the rows twice.
pub fn table_of<'a>(rows: impl Iterator<Item = impl Iterator<Item = &'a str>> + Clone) {
    let rows = rows.map(|row| row.enumerate().map(display_cell).collect::<Vec<_>>());
    let layouts = measure_columns(rows.clone());
    for row in rows {
        let cells = row.into_iter().zip(&layouts);
        let padded: Vec<_> = cells.map(|(cell, layout)| layout.pad(cell)).collect();
        writeln!(io::stdout(), "{}", padded.join(COLUMN_GAP).trim_end()).ok();
    }
}

/// Escapes a cell, and cuts it off if it is long prose. The first column and text without spaces
/// stay whole, because they may be names or ids that the user wants to copy.
fn display_cell((column, text): (usize, &str)) -> String {
    match text.char_indices().nth(MAX_PROSE_CHARS) {
        Some((end, _)) if column > 0 && text.contains(' ') => {
            escape_for_terminal(&text[..end]) + "…"
        }
        _ => escape_for_terminal(text),
    }
}

/// Returns a layout for each column of the header, which is the first row.
fn measure_columns(mut rows: impl Iterator<Item = Vec<String>>) -> Vec<ColumnLayout> {
    let capped_width = |cell: &str| cell.width().min(MAX_COLUMN_WIDTH);
    let mut layouts = Vec::new();
    for title in rows.next().unwrap_or_default() {
        layouts.push(ColumnLayout {
            width: capped_width(&title),
            is_right_aligned: !layouts.is_empty(),
        });
    }
    for row in rows {
        for (layout, cell) in layouts.iter_mut().zip(&row) {
            layout.width = layout.width.max(capped_width(cell));
            if !cell.is_empty() && !is_number(cell) {
                layout.is_right_aligned = false;
            }
        }
    }
    layouts
}

fn is_number(cell: &str) -> bool {
    cell.replace([',', '$'], "").parse::<f64>().is_ok()
}
