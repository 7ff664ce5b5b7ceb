//! The buckets of `GROUP BY time()`.

use std::ops::Range;

use series::{
    Zone,
    bucket::{Buckets, Offset},
    time::from_nanos,
};

use crate::syntax::{Nanos, SECOND};

const DAY: Nanos = 86_400 * SECOND;

/// Buckets that start at multiples of `length` since 1970 in local time, moved by an offset on the
/// local clock.
pub struct TimeBuckets {
    pub length: Nanos,
    offset: Nanos,
    /// Calendar buckets, for a zone other than UTC and a length in whole seconds.
    local: Option<Buckets>,
}

impl TimeBuckets {
    pub fn new(length: Nanos, offset: Nanos, zone: &Zone) -> Self {
        // Use days rather than weeks, because InfluxDB's weeks start on a Thursday, as 1970 did.
        let period = [(DAY, "d"), (SECOND, "s")]
            .into_iter()
            .find(|(unit, _)| length % unit == 0);
        let period =
            period.and_then(|(unit, suffix)| format!("{}{suffix}", length / unit).parse().ok());
        let offset = offset % length;
        let whole_seconds = Offset::from_seconds((offset / SECOND) as i64);
        let local = period
            .filter(|_| *zone != Zone::UTC)
            .and_then(|period| Buckets::new(period, zone.clone()))
            .map(|buckets| buckets.with_offset(whole_seconds));
        Self {
            length,
            offset,
            local,
        }
    }

    /// The bucket that contains `time`.
    pub fn containing(&self, time: Nanos) -> Range<Nanos> {
        // The local buckets already have the offset's whole seconds.
        let fraction = self.offset % SECOND;
        let local = self.local.as_ref().map(|buckets| {
            let bucket = buckets
                .containing(from_nanos(time - fraction))
                .nanoseconds();
            bucket.start + fraction..bucket.end + fraction
        });
        // Outside the calendar's range of dates, fall back to buckets in UTC.
        let utc_start = time - (time - self.offset).rem_euclid(self.length);
        local
            .filter(|bucket| bucket.contains(&time))
            .unwrap_or(utc_start..utc_start + self.length)
    }

    /// The start of each bucket that overlaps `span`.
    pub fn starts(&self, span: Range<Nanos>) -> impl Iterator<Item = Nanos> {
        let bucket_at = move |time: Nanos| (time < span.end).then(|| self.containing(time));
        std::iter::successors(bucket_at(span.start), move |bucket| bucket_at(bucket.end))
            .map(|bucket| bucket.start)
    }
}
