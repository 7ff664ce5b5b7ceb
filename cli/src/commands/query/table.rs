//! Arranges readings or aggregates as a table, with a column for every name that occurs in them.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use formats::json::members;

use super::cell::{Digits, format_cell};
use crate::output;

/// If every row has different fields, the number of cells grows with the square of the rows.
const MAX_EMPTY_CELLS: usize = 5_000_000;

/// One row of a [`Table`].
pub struct Row {
    /// The cells that the row has, each with its column number, sorted by that number.
    cells: Vec<(usize, String)>,
}

/// A sparse table of text. Its columns are in the order in which their names first occur.
pub struct Table {
    pub header: Vec<String>,
    pub rows: Vec<Row>,
}

impl Row {
    /// The text in a column, which is empty if the row has no cell there.
    pub fn get(&self, column: usize) -> &str {
        self.cells
            .binary_search_by_key(&column, |(number, _)| *number)
            .map_or("", |index| &self.cells[index].1)
    }
}

impl Table {
    /// Makes a row of each item, which is a JSON object.
    pub fn new(items: Vec<String>, digits: Digits) -> Result<Self> {
        let mut table = Self {
            header: Vec::new(),
            rows: Vec::new(),
        };
        let mut columns = HashMap::new();
        let mut filled_cells = 0;
        for item in items {
            let mut cells = Vec::new();
            for (name, value) in members(&item)? {
                let column = *columns.entry(name).or_insert_with_key(|name| {
                    table.header.push(name.clone());
                    table.header.len() - 1
                });
                cells.push((column, format_cell(value.get(), digits)));
            }
            cells.sort_by_key(|(column, _)| *column);
            filled_cells += cells.len();
            table.rows.push(Row { cells });
            ensure!(
                table.rows.len() * table.header.len() <= filled_cells + MAX_EMPTY_CELLS,
                "the rows have so many different fields that a table would have over {} empty \
                 cells; choose some with --field, lower --limit, or use --json",
                output::count(MAX_EMPTY_CELLS)
            );
        }
        Ok(table)
    }

    pub fn print(&self) {
        let header = Row {
            cells: self.header.iter().cloned().enumerate().collect(),
        };
        let width = self.header.len();
        let rows = [&header].into_iter().chain(&self.rows);
        output::table_of(rows.map(|row| (0..width).map(move |column| row.get(column))));
    }
}
