//! Reads and writes CSV and similar tables.
//!
//! Reading takes three steps. A sample of the first rows decides the layout. A survey of all rows
//! decides the date format, the types and the decimal marks. Only then are the rows read, so a cell
//! means the same wherever it is in the file.

mod cell;
mod column_types;
mod columns;
mod day_rows;
mod flux;
mod layout;
mod read;
mod records;
mod row_numbers;
mod sample;
mod settle;
mod survey;
#[cfg(test)]
mod tests;
mod time_columns;
mod titles;
pub mod write;

pub use cell::{is_missing_number, strip_apostrophe};
pub(crate) use columns::field_name_error;
pub use flux::FluxFile;
pub use read::is_total;
pub use sample::{Line, read_all_lines};
pub use settle::Table;
