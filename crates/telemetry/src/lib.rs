//! The write pipeline and the queries.

mod aggregate;
mod delete;
mod latest;
mod range;
mod selection;
mod warnings;
mod write;

pub use aggregate::{AggregateQuery, Bucket, aggregate};
pub use delete::{Deleted, delete};
pub use latest::{Latest, Newest, latest};
pub use range::{RangeQuery, range};
pub use selection::Selection;
pub use write::{Mode, WriteOptions, Written, write};

/// Rows asked for in one call, where many are needed. DynamoDB ends a page at 1 MB anyway.
const PAGE: usize = 2_000;

/// How a query's reply ended.
#[derive(Debug, Default)]
pub struct Ending {
    /// The part of the range that it did not get to.
    pub rest: Option<series::Range>,
    pub warnings: Vec<String>,
}
