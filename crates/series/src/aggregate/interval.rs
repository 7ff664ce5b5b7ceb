//! The interval between two values of a field, and the share of it that falls into each bucket.
//!
//! All times are nanoseconds since 1970.

use std::ops::Range;

use super::{Function, sum::Sum};
use crate::Value;

const SECOND: f64 = 1e9;
const DAY: i128 = 86_400_000_000_000;

/// A stretch of time from `start` to just before `end`. It is never empty.
#[derive(Debug, Clone, Copy)]
pub struct Interval {
    pub(super) start: i128,
    pub(super) end: i128,
    pub(super) content: Content,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Content {
    /// The value moves in a line from `first` to `last`. They are equal where it holds.
    Line { first: f64, last: f64 },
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
        Self { start: span.start, end: span.end, content: Content::Unknown }
    }

    /// How much of the interval has passed at `time`, from 0 to 1.
    fn fraction_at(&self, time: i128) -> f64 {
        (time - self.start) as f64 / (self.end - self.start) as f64
    }

    fn lies_within(&self, window: &Range<i128>) -> bool {
        window.start <= self.start && self.end <= window.end
    }
}

/// The intervals that reach into one bucket.
pub struct Share<'a> {
    pub bucket: Range<i128>,
    /// The part of the bucket that is within the query's range.
    window: Range<i128>,
    intervals: &'a [Interval],
}

impl Share<'_> {
    /// Whether an edge of the bucket cuts a counter's growth over an interval that is longer than
    /// both the bucket and a day.
    pub fn is_estimate(&self) -> bool {
        let is_estimated = |interval: &Interval| {
            matches!(interval.content, Content::Growth(amount) if amount.to_f64() != 0.0)
                && !interval.lies_within(&self.window)
                && interval.end - interval.start > DAY.max(self.bucket.end - self.bucket.start)
        };
        self.intervals.first().into_iter().chain(self.intervals.last()).any(is_estimated)
    }
}

/// Yields each bucket within `range` that one of the `intervals` reaches into. They must be in time order.
pub fn split_by_bucket(
    mut intervals: &[Interval],
    range: Range<i128>,
    bucket_containing: impl Fn(i128) -> Range<i128>,
) -> impl Iterator<Item = Share<'_>> {
    let mut position = range.start;
    std::iter::from_fn(move || {
        intervals = &intervals[intervals.partition_point(|interval| interval.end <= position)..];
        let time = Some(intervals.first()?.start.max(position)).filter(|time| *time < range.end)?;
        let bucket = bucket_containing(time);
        let window = bucket.start.max(range.start)..bucket.end.min(range.end);
        let count = intervals.partition_point(|interval| interval.start < window.end);
        position = window.end;
        Some(Share { bucket, window, intervals: &intervals[..count] })
    })
}

/// What the intervals of one field add up to in one bucket.
#[derive(Debug, Clone, Default)]
pub(super) struct IntervalTotals {
    increase: Sum,
    /// In value-seconds.
    integral: Sum,
    above: i128,
    below: i128,
    max_gap: Option<i128>,
    /// False while the bucket holds nothing but the silence after the newest value.
    lies_between_values: bool,
    is_unknown: bool,
}

impl IntervalTotals {
    pub fn add(&mut self, share: &Share<'_>, threshold: f64) {
        for interval in share.intervals {
            let from = interval.start.max(share.window.start);
            let to = interval.end.min(share.window.end);
            match interval.content {
                Content::Line { first, last } => {
                    let middle = (interval.fraction_at(from) + interval.fraction_at(to)) / 2.0;
                    self.integral.add((first + (last - first) * middle) * ((to - from) as f64 / SECOND));
                    self.above += if first > threshold { to - from } else { 0 };
                    self.below += if first < threshold { to - from } else { 0 };
                    self.max_gap = self.max_gap.max(Some(to - interval.start));
                }
                Content::Silence => self.max_gap = self.max_gap.max(Some(to - interval.start)),
                // A whole amount is added as it is, so that integers stay exact beyond 2^53.
                Content::Growth(amount) if interval.lies_within(&share.window) => self.increase.merge(amount),
                Content::Growth(amount) => {
                    let grown_by = |time| amount.to_f64() * interval.fraction_at(time);
                    self.increase.add(grown_by(to) - grown_by(from));
                }
                Content::Unknown => self.is_unknown = true,
            }
            self.lies_between_values |= !matches!(interval.content, Content::Silence);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.increase.merge(other.increase);
        self.integral.merge(other.integral);
        self.above += other.above;
        self.below += other.below;
        self.max_gap = self.max_gap.max(other.max_gap);
        self.lies_between_values |= other.lies_between_values;
        self.is_unknown |= other.is_unknown;
    }

    /// `has_numbers` says whether the bucket holds a number of its own.
    pub fn result(&self, function: Function, has_numbers: bool) -> Option<Value> {
        let seconds = |nanos: i128| Value::from(nanos as f64 / SECOND);
        match function {
            _ if self.is_unknown => Some(Value::Null),
            Function::MaxGap => self.max_gap.map(seconds),
            _ if !has_numbers && !self.lies_between_values => None,
            Function::Increase => Some(Value::Number(self.increase.to_number())),
            Function::Integral => Some((self.integral.to_f64() / 3_600.0).into()),
            Function::TimeAbove => Some(seconds(self.above)),
            Function::TimeBelow => Some(seconds(self.below)),
            _ => None,
        }
    }
}
