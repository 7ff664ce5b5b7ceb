//! Aggregates over the values in a bucket, and over the intervals between values.
//!
//! A [`Summary`] accumulates one field in one bucket. For functions that work on intervals, an
//! [`IntervalTracker`] turns the field's values into intervals, and [`split_by_bucket`] assigns the
//! intervals to buckets.

mod bucket_intervals;
mod circular;
mod counter;
mod function;
mod interval;
mod interval_totals;
mod plan;
mod segments;
mod settings;
mod sum;
mod summary;
mod tracker;
mod variance;

pub use bucket_intervals::{BucketIntervals, split_by_bucket};
pub use counter::{
    CounterBreak, CounterCorrections, CounterEvent, CounterEventKind, MeterReadings,
};
pub use function::Function;
pub use interval::Interval;
pub use plan::Plan;
pub use settings::{CounterKind, Interpolation, IntervalSettings};
pub use summary::Summary;
pub use tracker::{IntervalTracker, PriorValues};
