//! Figures over the values of one bucket, and over the intervals between values.

mod counter;
mod function;
mod interval;
mod spans;
mod spread;
mod sum;
mod summary;
mod tracker;

pub use counter::{CounterEvent, CounterEventKind};
pub use function::{Function, Plan};
pub use interval::{Interval, Share, split_by_bucket};
pub use summary::Summary;
pub use tracker::{Past, Tracker};
