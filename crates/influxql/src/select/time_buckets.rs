//! The buckets of `GROUP BY time()`.

use std::ops::Range;

use series::{Zone, bucket::Buckets, time::from_nanos};

use crate::syntax::{Nanos, SECOND};

const DAY: Nanos = 86_400 * SECOND;

/// Buckets that start at multiples of `length` since 1970 in local time, shifted by `offset`.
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
        let local = period
            .filter(|_| *zone != Zone::UTC)
            .and_then(|period| Buckets::new(period, zone.clone()));
        Self {
            length,
            offset: offset % length,
            local,
        }
    }

    /// The bucket that contains `time`.
    pub fn containing(&self, time: Nanos) -> Range<Nanos> {
        let shifted = time - self.offset;
        let utc_start = shifted - shifted.rem_euclid(self.length);
        let local = self
            .local
            .as_ref()
            .map(|buckets| buckets.containing(from_nanos(shifted)));
        let local = local.map(|bucket| bucket.from.as_nanosecond()..bucket.to.as_nanosecond());
        // Outside the calendar's range of dates, fall back to buckets in UTC.
        let bucket = local
            .filter(|bucket| bucket.contains(&shifted))
            .unwrap_or(utc_start..utc_start + self.length);
        bucket.start + self.offset..bucket.end + self.offset
    }

    /// The start of each bucket that overlaps `span`.
    pub fn starts(&self, span: Range<Nanos>) -> impl Iterator<Item = Nanos> {
        let bucket_at = move |time: Nanos| (time < span.end).then(|| self.containing(time));
        std::iter::successors(bucket_at(span.start), move |bucket| bucket_at(bucket.end))
            .map(|bucket| bucket.start)
    }
}
