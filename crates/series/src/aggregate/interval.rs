//! The interval between two values of a field, and the share of it that falls into each bucket.
//!
//! All times are nanoseconds since 1970.

use std::ops::Range;

use super::sum::Sum;

/// A stretch of time from `start` to just before `end`. It is never empty.
#[derive(Debug, Clone, Copy)]
pub struct Interval {
    pub(super) start: i128,
    pub(super) end: i128,
    pub(super) kind: IntervalKind,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum IntervalKind {
    /// The value moves in a line from `first` to `last`. They are equal where it holds.
    Line { start_value: f64, end_value: f64 },
    /// The time after the newest value, which only `max_gap` counts.
    Silence,
    /// A counter grows evenly by this amount.
    Growth(Sum),
    /// The values that settle this stretch could not be read in time.
    Unknown,
}

impl Interval {
    /// A stretch for which every figure over intervals is null. `span` must not be empty.
    pub fn unknown(span: Range<i128>) -> Self {
        Self { start: span.start, end: span.end, kind: IntervalKind::Unknown }
    }

    /// How much of the interval has passed at `time`, from 0 to 1.
    pub(super) fn fraction_at(&self, time: i128) -> f64 {
        (time - self.start) as f64 / (self.end - self.start) as f64
    }

    pub(super) fn lies_within(&self, window: &Range<i128>) -> bool {
        window.start <= self.start && self.end <= window.end
    }
}
