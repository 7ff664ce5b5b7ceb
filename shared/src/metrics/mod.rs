//! The metrics table: one flat item for each reading.

pub(crate) mod attribute;
mod key;
mod proof;
mod read;
mod write;

pub(crate) use self::key::{SeriesKey, parse_sort_key, sort_key};
pub use self::{
    proof::{Series, Target},
    read::{Oddities, Order, Row, Rows},
    write::{MOST_ROW_BYTES, REPLACE_BATCH},
};
