//! The interval between two values of a field.

use std::ops::Range;

use super::sum::Sum;

/// A non-empty span of time, and how a field behaves during it. `start` is inclusive and `end` is
/// exclusive, both in nanoseconds since 1970.
#[derive(Debug, Clone, Copy)]
pub struct Interval {
    pub(super) start: i128,
    pub(super) end: i128,
    pub(super) kind: IntervalKind,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum IntervalKind {
    /// The value changes linearly. The two values are equal if it stays constant.
    Line { start_value: f64, end_value: f64 },
    /// The part of the time between two values that is past `hold`. The earlier value is from
    /// `since`.
    Gap { since: i128 },
    /// The time after the newest value, which is from `since`. Only `max_gap` counts it.
    Silence { since: i128 },
    /// A counter grows evenly by this amount.
    Growth(Sum),
    /// The values needed to compute this interval could not be read in time.
    Unknown,
}

impl Interval {
    /// An interval that makes every interval function null. `span` must not be empty.
    pub fn unknown(span: Range<i128>) -> Self {
        Self {
            start: span.start,
            end: span.end,
            kind: IntervalKind::Unknown,
        }
    }

    /// The start and the end, in nanoseconds since 1970.
    pub fn span(&self) -> Range<i128> {
        self.start..self.end
    }

    /// How much of the interval has passed at `time`, from 0 to 1.
    pub(super) fn fraction_at(&self, time: i128) -> f64 {
        (time - self.start) as f64 / (self.end - self.start) as f64
    }

    pub(super) fn lies_within(&self, window: &Range<i128>) -> bool {
        window.start <= self.start && self.end <= window.end
    }
}
