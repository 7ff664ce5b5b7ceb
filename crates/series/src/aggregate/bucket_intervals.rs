//! Assigns intervals to the buckets that they overlap. Times are nanoseconds since 1970.

use std::ops::Range;

use super::interval::{Interval, IntervalKind};

const NANOS_PER_DAY: i128 = 86_400_000_000_000;

/// One bucket and the intervals that overlap it.
pub struct BucketIntervals<'a> {
    pub bucket: Range<i128>,
    /// The part of the bucket that is within the query's range.
    pub(super) window: Range<i128>,
    pub(super) intervals: &'a [Interval],
}

impl BucketIntervals<'_> {
    /// The first time in the bucket that an interval covers.
    pub fn first_time(&self) -> i128 {
        let first = self.intervals.first();
        first.map_or(self.window.start, |first| {
            first.start.max(self.window.start)
        })
    }

    /// Whether the bucket's `increase` is only an estimate. That is the case if a counter grew
    /// during an interval that crosses an edge of the bucket, and is longer than both the bucket
    /// and a day.
    pub fn is_estimate(&self) -> bool {
        let is_estimated = |interval: &Interval| {
            matches!(interval.kind, IntervalKind::Growth(amount) if amount.to_f64() != 0.0)
                && !interval.lies_within(&self.window)
                && interval.end - interval.start
                    > NANOS_PER_DAY.max(self.bucket.end - self.bucket.start)
        };
        self.intervals
            .first()
            .into_iter()
            .chain(self.intervals.last())
            .any(is_estimated)
    }
}

/// Yields each bucket within `range` that an interval overlaps. `intervals` must be in time order.
pub fn split_by_bucket(
    mut intervals: &[Interval],
    range: Range<i128>,
    bucket_containing: impl Fn(i128) -> Range<i128>,
) -> impl Iterator<Item = BucketIntervals<'_>> {
    let mut position = range.start;
    std::iter::from_fn(move || {
        intervals = &intervals[intervals.partition_point(|interval| interval.end <= position)..];
        let time = intervals.first()?.start.max(position);
        if time >= range.end {
            return None;
        }
        let bucket = bucket_containing(time);
        let window = bucket.start.max(range.start)..bucket.end.min(range.end);
        let count = intervals.partition_point(|interval| interval.start < window.end);
        position = window.end;
        Some(BucketIntervals {
            bucket,
            window,
            intervals: &intervals[..count],
        })
    })
}
