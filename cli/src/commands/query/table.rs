//! Readings or figures as rows, with a column for every name that any of them has.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use formats::json::members;

use super::cell;
use crate::output;

/// Where each row has fields of its own, the cells to print grow with the square of the rows.
const MAX_EMPTY_CELLS: usize = 5_000_000;

/// Only the cells that are filled, each with its column, from left to right.
pub struct Row(Vec<(usize, String)>);

pub struct Table {
    pub header: Vec<String>,
    pub rows: Vec<Row>,
}

impl Row {
    pub fn get(&self, column: usize) -> &str {
        self.0
            .binary_search_by_key(&column, |(own, _)| *own)
            .map_or("", |index| &self.0[index].1)
    }
}

impl Table {
    /// `items` are JSON objects.
    pub fn new(items: Vec<String>, are_figures: bool) -> Result<Self> {
        let mut table = Self {
            header: Vec::new(),
            rows: Vec::new(),
        };
        let mut columns = HashMap::new();
        let mut filled = 0;
        for item in items {
            let mut cells = Vec::new();
            for (name, value) in members(&item)? {
                let column = *columns.entry(name).or_insert_with_key(|name| {
                    table.header.push(name.clone());
                    table.header.len() - 1
                });
                cells.push((column, cell(value.get(), are_figures)));
            }
            cells.sort_by_key(|(column, _)| *column);
            filled += cells.len();
            table.rows.push(Row(cells));
            ensure!(
                table.rows.len() * table.header.len() <= filled + MAX_EMPTY_CELLS,
                "the rows have so many different fields that a table would have over {} empty cells; \
                 choose some with --field, lower --limit, or use --json",
                output::count(MAX_EMPTY_CELLS)
            );
        }
        Ok(table)
    }

    pub fn print(&self) {
        let header = Row(self.header.iter().cloned().enumerate().collect());
        let width = self.header.len();
        let rows = [&header].into_iter().chain(&self.rows);
        output::table_of(rows.map(|row| (0..width).map(move |column| row.get(column))));
    }
}
