//! Prints tables without borders, with two spaces between the columns.

use std::io::{self, Write};

use comfy_table::{CellAlignment, ColumnConstraint, Table, Width, presets};
use runtime::escape_for_terminal;
use unicode_width::UnicodeWidthStr;

const COLUMN_GAP: u16 = 2;
/// Longer prose is cut off. See [`display_cell`].
const MAX_PROSE_CHARS: usize = 60;
/// A wider cell overflows its column. Otherwise one long value would pad every row to its length.
const MAX_COLUMN_WIDTH: usize = 200;
/// `comfy_table` keeps several copies of every cell in memory, and a query can return millions of
/// cells. So the columns are measured first, and the rows are then laid out in batches.
const ROWS_PER_BATCH: usize = 64;

struct ColumnLayout {
    width: usize,
    alignment: CellAlignment,
}

/// Prints a table whose first row is the header. Columns of numbers are aligned to the right,
/// except for the first column.
pub fn table(rows: &[Vec<String>]) {
    table_of(rows.iter().map(|row| row.iter().map(String::as_str)));
}

/// Like [`table`], for rows that are produced on demand. It iterates over the rows twice.
pub fn table_of<'a>(rows: impl Iterator<Item = impl Iterator<Item = &'a str>> + Clone) {
    let mut rows = rows.map(|row| row.enumerate().map(display_cell).collect::<Vec<_>>());
    let layouts = measure_columns(rows.clone());
    loop {
        let batch: Vec<_> = rows.by_ref().take(ROWS_PER_BATCH).collect();
        if batch.is_empty() {
            return;
        }
        print_batch(&batch, &layouts);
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
        let alignment = if layouts.is_empty() {
            CellAlignment::Left
        } else {
            CellAlignment::Right
        };
        let width = capped_width(&title);
        layouts.push(ColumnLayout { width, alignment });
    }
    for row in rows {
        for (layout, cell) in layouts.iter_mut().zip(&row) {
            layout.width = layout.width.max(capped_width(cell));
            if !cell.is_empty() && !is_number(cell) {
                layout.alignment = CellAlignment::Left;
            }
        }
    }
    layouts
}

fn is_number(cell: &str) -> bool {
    cell.replace([',', '$'], "").parse::<f64>().is_ok()
}

fn print_batch(rows: &[Vec<String>], layouts: &[ColumnLayout]) {
    // `comfy_table` would wrap a cell that overflows its column, so a placeholder stands in for
    // that cell during the layout. No cell contains the placeholder, because cells are escaped.
    let placeholder = "\0".repeat(MAX_COLUMN_WIDTH);
    let overflows = |cell: &str| cell.width() > MAX_COLUMN_WIDTH;

    let mut table = Table::new();
    table.load_preset(presets::NOTHING);
    for row in rows {
        let cells = row.iter().take(layouts.len());
        table.add_row(cells.map(|cell| if overflows(cell) { &placeholder } else { cell }));
    }
    for (column, layout) in table.column_iter_mut().zip(layouts) {
        let width = Width::Fixed(layout.width as u16 + COLUMN_GAP);
        column.set_padding((0, COLUMN_GAP));
        column.set_constraint(ColumnConstraint::Absolute(width));
        column.set_cell_alignment(layout.alignment);
    }

    for (mut line, row) in table.lines().zip(rows) {
        for cell in row.iter().filter(|cell| overflows(cell)) {
            line = line.replacen(&placeholder, cell, 1);
        }
        writeln!(io::stdout(), "{}", line.trim_end()).ok();
    }
}
