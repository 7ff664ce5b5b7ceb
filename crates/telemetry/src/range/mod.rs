//! Queries the readings in a time range, for one thing or for many.

mod by_thing;
mod by_time;
mod page;
mod query;

pub use self::{
    by_thing::range_by_thing,
    by_time::{range, range_by_index},
    query::{RangeCursor, RangeQuery},
};
