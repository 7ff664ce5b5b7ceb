//! The write pipeline, the queries, and the digests that make them cheap.

mod aggregate;
pub mod certificates;
mod choice;
mod delete;
pub mod digest;
mod fleet;
pub mod foreign;
mod intervals;
mod latest;
pub mod pause;
mod range;
mod scan;
mod search;
mod selection;
pub mod state;
pub mod time_index;
mod warnings;
mod write;

pub use aggregate::{AggregateQuery, Bucket, Fill, Resume, Size, Split, aggregate};
pub use choice::{Choice, Chosen, choose};
pub use delete::{Deleted, delete, log_deletion};
pub use fleet::Fleet;
pub use intervals::{IntervalNotes, IntervalReader};
pub use latest::{Latest, Newest, latest, latest_of_each};
pub use range::{Position, RangeQuery, range, range_by_index, range_by_thing};
pub use scan::Scan;
pub use selection::Selection;
pub use write::{
    Mode, Overwrites, RowBatch, Sender, Sketches, WriteOptions, Written, arrival, rehearse, write, write_rows,
};

/// Rows asked for in one call, where many are needed. DynamoDB ends a page at 1 MB anyway.
const PAGE: usize = 2_000;

/// How a query's reply ended.
#[derive(Debug)]
pub struct Ending<P> {
    /// Where the next page starts.
    pub next: Option<P>,
    pub warnings: Vec<String>,
}
