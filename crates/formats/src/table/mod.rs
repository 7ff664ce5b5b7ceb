//! CSV and its kin.
//!
//! A sample settles the layout, a survey of all rows settles dates, types and decimal marks, and only
//! then are rows read. So a row means the same wherever in the file it stands.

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

pub use cell::is_no_number;
pub(crate) use columns::field_name_error;
pub use flux::FluxFile;
pub use read::is_total;
pub use sample::{Line, lines};
pub use settle::Table;
