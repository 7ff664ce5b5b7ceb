//! InfluxDB's line protocol. InfluxData's crate parses each line. This module splits text into
//! lines and maps points to readings.

mod file;
mod name;
mod point;
mod split;
#[cfg(test)]
mod tests;

pub use file::{LineFile, is_lines};
pub use name::{DEFAULT_POLICY, POLICY_TAG, SeriesName, Tags};
pub(crate) use point::THING_TAGS;
pub use point::{Device, Point, PointMapping, TimestampUnit, parse};
