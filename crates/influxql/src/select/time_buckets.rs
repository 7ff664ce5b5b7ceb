//! The buckets of `GROUP BY time()`.

use std::ops::Range;

use series::{Zone, bucket::Buckets, time::from_nanos};

use crate::syntax::{Nanos, SECOND};

const DAY: Nanos = 86_400 * SECOND;

/// Multiples of `length` since 1970, in local time, and moved by `offset`.
pub struct TimeBuckets {
    pub length: Nanos,
    offset: Nanos,
    local: Option<Buckets>,
}

impl TimeBuckets {
    pub fn new(length: Nanos, offset: Nanos, zone: &Zone) -> Self {
        // In days and not weeks, because InfluxDB's weeks start on a Thursday, as 1970 did.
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

    pub fn containing(&self, time: Nanos) -> Range<Nanos> {
        let shifted = time - self.offset;
        let plain = shifted - shifted.rem_euclid(self.length);
        let local = self
            .local
            .as_ref()
            .map(|buckets| buckets.containing(from_nanos(shifted)));
        let local = local.map(|bucket| bucket.from.as_nanosecond()..bucket.to.as_nanosecond());
        // At the ends of time the calendar gives out.
        let bucket = local
            .filter(|bucket| bucket.contains(&shifted))
            .unwrap_or(plain..plain + self.length);
        bucket.start + self.offset..bucket.end + self.offset
    }

    /// Of each bucket that has a part of `span`.
    pub fn starts(&self, span: Range<Nanos>) -> impl Iterator<Item = Nanos> {
        let from = move |time: Nanos| (time < span.end).then(|| self.containing(time));
        std::iter::successors(from(span.start), move |bucket| from(bucket.end))
            .map(|bucket| bucket.start)
    }
}
