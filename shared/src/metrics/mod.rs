//! The metrics table: one flat item, called a row, for each reading.

mod fields;
mod find;
mod history;
mod key;
pub mod layout;
pub mod merge;
mod proof;
mod read;
pub mod skew;
pub mod time_index;
mod write;

pub use self::{
    fields::to_fields,
    find::{find_current_thing, find_thing, find_things, live_series, series, system_series},
    history::History,
    key::{SeriesKey, candidates, split_partition_key},
    proof::Series,
    read::{Oddities, Order, Row, Rows},
    write::{MOST_ROW_BYTES, RowMode},
};
