//! Writes flat JSON objects as CSV that is safe to open in a spreadsheet, and that imports back to
//! the same values.
//!
//! An apostrophe is put before text that a spreadsheet would run as a formula, or that would be
//! read back as something else.

use std::{borrow::Cow, collections::HashMap};

use super::{
    cell::{Cell, classify},
    records::trim_cell,
    row_numbers,
};
use crate::json::members;

#[derive(Default)]
struct Column {
    name: String,
    /// Whether the column has values other than text and null. Then all of its text gets an
    /// apostrophe.
    has_non_text: bool,
}

/// A CSV writer. Pass every object to [`Self::add`] before writing any, because the header needs
/// all columns. The columns are in the order in which they were first seen.
#[derive(Default)]
pub struct CsvWriter {
    columns: Vec<Column>,
    positions: HashMap<String, usize>,
}

impl CsvWriter {
    /// Adds columns that appear even if no object has them.
    pub fn add_columns<'a>(&mut self, names: impl IntoIterator<Item = &'a str>) {
        for name in names {
            self.column(name);
        }
    }

    fn column(&mut self, name: &str) -> usize {
        self.positions.get(name).copied().unwrap_or_else(|| {
            self.positions.insert(name.to_owned(), self.columns.len());
            self.columns.push(Column {
                name: name.to_owned(),
                has_non_text: false,
            });
            self.columns.len() - 1
        })
    }

    pub fn width(&self) -> usize {
        self.columns.len()
    }

    /// Keeps only the first `width` columns.
    pub fn truncate(&mut self, width: usize) {
        self.columns.truncate(width);
        self.positions.retain(|_, position| *position < width);
    }

    /// Adds a column for each new key of a JSON object.
    pub fn add(&mut self, object: &str) -> serde_json::Result<()> {
        for (name, value) in members(object)? {
            let position = self.column(&name);
            self.columns[position].has_non_text |= !value.get().starts_with(['"', 'n']);
        }
        Ok(())
    }

    pub fn write_header(&self, out: &mut Vec<u8>) {
        let needs_apostrophe = |name: &str| {
            is_formula_or_padded(name) || name.starts_with('#') || row_numbers::is_reserved(name)
        };
        write_line(
            self.columns
                .iter()
                .map(|column| with_apostrophe_if(&column.name, needs_apostrophe(&column.name))),
            out,
        );
    }

    pub fn write_row(&self, object: &str, out: &mut Vec<u8>) -> serde_json::Result<()> {
        let mut cells = vec![Cow::Borrowed(""); self.columns.len()];
        for (name, value) in members(object)? {
            let Some(&position) = self.positions.get(&name) else {
                continue;
            };
            cells[position] = match value.get() {
                "null" => continue,
                json if json.starts_with('"') => {
                    let text: String = serde_json::from_str(json)?;
                    // The importer always reads the `thing` column as text.
                    let would_be_misread = name != "thing"
                        && (self.columns[position].has_non_text || classify(&text) != Cell::Word);
                    with_apostrophe_if(&text, would_be_misread || is_formula_or_padded(&text))
                        .into_owned()
                        .into()
                }
                json => json.into(),
            };
        }
        write_line(cells, out);
        Ok(())
    }
}

/// Puts an apostrophe before text that a spreadsheet would run as a formula.
pub fn defuse_formula(text: &str) -> Cow<'_, str> {
    with_apostrophe_if(text, is_formula_or_padded(text))
}

fn is_formula_or_padded(text: &str) -> bool {
    text.starts_with(['=', '+', '-', '@', '\'', '＝', '＋', '－', '＠']) || trim_cell(text) != text
}

fn with_apostrophe_if(text: &str, needs_apostrophe: bool) -> Cow<'_, str> {
    if needs_apostrophe {
        format!("'{text}").into()
    } else {
        text.into()
    }
}

/// Writes one row, with quotes around the cells that need them.
pub fn write_line<'a>(cells: impl IntoIterator<Item = Cow<'a, str>>, out: &mut Vec<u8>) {
    for (position, cell) in cells.into_iter().enumerate() {
        if position > 0 {
            out.push(b',');
        }
        if cell.bytes().any(|byte| b",;\t\"\r\n".contains(&byte)) {
            out.extend(format!("\"{}\"", cell.replace('"', "\"\"")).bytes());
        } else {
            out.extend_from_slice(cell.as_bytes());
        }
    }
    out.push(b'\n');
}
