//! CSV and its kin.
//!
//! A sample settles the layout, a survey of all rows settles dates, types and decimal marks, and only
//! then are rows read. So a row means the same wherever in the file it stands.

mod cell;
mod columns;
mod day_rows;
mod flux;
mod kinds;
mod layout;
mod options;
mod read;
mod records;
mod row_numbers;
mod sample;
mod settle;
mod survey;
#[cfg(test)]
mod tests;
pub(crate) mod time;
pub mod write;

pub use cell::Decimal;
pub use cell::is_no_number;
pub(crate) use columns::name_fault;
pub use flux::FluxFile;
pub use options::{Delimiter, Duplicates, FileOptions};
pub use read::is_total;
pub use sample::{Line, lines};
pub use time::written::DateOrder;

use crate::{row::Names, source::Text};

pub struct Table<'a> {
    text: Text<'a>,
    options: &'a FileOptions,
    layout: layout::Layout,
    columns: columns::Columns,
    names: Names,
    groups: survey::Groups,
    /// For each group, one for each column of values.
    is_text: Vec<bool>,
    fields: Vec<settle::Field>,
    /// In a table of one day a row: the columns that are times of day, which `fields` leaves out.
    times_of_day: Vec<(settle::Field, jiff::SignedDuration)>,
    named_fields: usize,
    clock: time::clock::Clock,
    order: Option<DateOrder>,
    zone_is_named: bool,
    /// That of the last row with a time.
    last_line: usize,
    /// The file's last line, if it ends in the middle of a row.
    cut_line: Option<usize>,
    notes: Vec<String>,
}
