//! Writes and queries readings, and maintains the digests that make queries cheap.
//!
//! [`write()`] stores readings. [`range()`], [`aggregate()`] and [`latest()`] query them, mostly
//! through a [`ReadingScan`], which combines a thing's rows with its day blocks. The worker builds
//! those blocks with [`digest`].

mod aggregate;
pub mod certificates;
mod delete;
mod delete_fields;
pub mod digest;
mod digest_table;
mod field_filter;
pub mod foreign;
mod intervals;
mod last_seen;
mod latest;
pub mod pause;
mod range;
mod scan;
mod search;
pub mod state;
mod thing_filter;
mod thing_search;
mod thing_set;
pub mod time_index;
mod visible_things;
mod warnings;
mod write;

pub use aggregate::{
    AggregateCursor, AggregateParams, AggregateQuery, Bucket, BucketSize, Fill, GroupBy,
    GroupParams, IntervalParams, MAX_BUCKETS, Ranking, aggregate,
};
pub use delete::{Deleted, delete, log_deletion};
pub use delete_fields::FieldsToDelete;
pub use field_filter::FieldFilter;
pub use intervals::{IntervalReader, IntervalWarnings};
pub use last_seen::{LastSeen, LastSeenCursor, MAX_LAST_SEEN_THINGS, last_seen, list_last_seen};
pub use latest::{LatestValues, TimedValue, latest, latest_of_things};
pub use range::{RangeCursor, RangeQuery, range, range_by_index, range_by_thing};
pub use scan::ReadingScan;
pub use thing_filter::{SelectedThings, ThingFilter, ThingsParams, select_things};
pub use thing_search::ThingSearch;
pub use thing_set::ThingSet;
pub use visible_things::VisibleThings;
pub use warnings::abbreviated_list;
pub use write::{
    MetadataUpdates, OverwritePolicy, ResolvedThing, RowBatch, WriteMode, WriteOptions,
    WriteOutcome, arrival_time, dry_run, write, write_rows,
};

/// The limit of a DynamoDB query that needs many rows. DynamoDB also ends a page at 1 MB.
const ROWS_PER_PAGE: usize = 2_000;

/// The cursor and the warnings of one page of a query.
#[derive(Debug)]
pub struct PageInfo<P> {
    /// Where the next page starts. `None` on the last page.
    pub next: Option<P>,
    pub warnings: Vec<String>,
}
