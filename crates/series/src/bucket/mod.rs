//! Buckets that follow the calendar and the wall clock of a time zone.

mod offset;

use jiff::{
    SignedDuration, Timestamp,
    civil::{Date, DateTime, date},
    tz::AmbiguousOffset,
};

use crate::{
    Period, Range, Unit, Zone,
    time::{floor_second, from_second, just_after},
};

pub use self::offset::Offset;

const EPOCH: Date = date(1970, 1, 1);
/// The sizes that [`Buckets::size_for`] chooses from, in ascending order.
const ROUND_SIZES: [(Unit, &[u16]); 7] = [
    (Unit::Second, &[1, 2, 5, 10, 15, 30]),
    (Unit::Minute, &[1, 2, 5, 10, 15, 30]),
    (Unit::Hour, &[1, 2, 3, 6, 12]),
    (Unit::Day, &[1, 2]),
    (Unit::Week, &[1, 2]),
    (Unit::Month, &[1, 3, 6]),
    (Unit::Year, &[1, 2, 5, 10, 100, 1_000]),
];

/// Divides time into buckets of one size, with no gap and no overlap.
///
/// Buckets are aligned in local time: to 1970-01-01, to a Monday for weeks, and to year 0 for
/// months and years. An [`Offset`] moves that alignment. A bucket's bounds therefore do not depend on
/// the range of a query.
#[derive(Debug, Clone)]
pub struct Buckets {
    every: Period,
    offset: Offset,
    zone: Zone,
}

impl Buckets {
    /// Returns `None` if the size is zero.
    pub fn new(every: Period, zone: Zone) -> Option<Self> {
        (every.count() > 0).then_some(Self {
            every,
            offset: Offset::default(),
            zone,
        })
    }

    /// Moves the edges by an offset that [`Offset::check`] accepts for this size.
    #[must_use]
    pub fn with_offset(self, offset: Offset) -> Self {
        Self {
            offset: offset.reduced(self.every),
            ..self
        }
    }

    /// The smallest round size that divides `range` into at most `max_buckets` buckets, if any.
    pub fn size_for(range: Range, max_buckets: usize, zone: &Zone) -> Option<Period> {
        let seconds = range.to.duration_since(range.from).as_secs();
        let fits = |every: &Period| {
            // The cheap estimate avoids counting buckets for sizes that are far too small.
            seconds / every.seconds() <= 2 * max_buckets as i64
                && Self {
                    every: *every,
                    offset: Offset::default(),
                    zone: zone.clone(),
                }
                .overlapping(range)
                .nth(max_buckets)
                .is_none()
        };
        let mut sizes = ROUND_SIZES
            .iter()
            .flat_map(|(unit, counts)| counts.iter().map(|count| Period::new(*count, *unit)));
        sizes.find(fits)
    }

    /// The buckets that overlap `range`, in time order.
    pub fn overlapping(&self, range: Range) -> impl Iterator<Item = Range> {
        let bucket_at = move |at: Timestamp| (at < range.to).then(|| self.containing(at));
        std::iter::successors(bucket_at(range.from), move |bucket| bucket_at(bucket.to))
    }

    /// The bucket that contains `at`.
    pub fn containing(&self, at: Timestamp) -> Range {
        if matches!(self.every.unit(), Unit::Second | Unit::Minute | Unit::Hour) {
            let second = floor_second(at);
            return Range {
                from: from_second(self.clock_start(second)),
                to: from_second(self.clock_end(second)),
            };
        }
        self.calendar_bucket(at)
    }

    /// The bucket that contains `at`, for sizes in days, weeks, months or years.
    fn calendar_bucket(&self, at: Timestamp) -> Range {
        let count = self.every.months().unwrap_or(self.every.count());
        let local = self.zone.tz().to_datetime(at);
        let day = local
            .saturating_sub(SignedDuration::from_secs(self.offset.seconds))
            .date();
        let mut index = self.calendar_index(day).div_euclid(count) * count;
        // When clocks go back across midnight, the previous date occurs again after the next bucket
        // has started.
        while self.calendar_start(index + count) <= at && at < Timestamp::MAX {
            index += count;
        }
        Range {
            from: self.calendar_start(index),
            to: self.calendar_start(index + count),
        }
    }

    /// The sequence number of the day, week or month that contains `day`. Years are counted in months.
    fn calendar_index(&self, day: Date) -> i64 {
        let days = || day.duration_since(EPOCH).as_hours() / 24;
        match self.every.unit() {
            Unit::Month | Unit::Year => {
                i64::from(day.year()) * 12 + i64::from(day.month()) - 1 - self.offset.months
            }
            Unit::Week => (days() + 3).div_euclid(7),
            _ => days(),
        }
    }

    /// The start of the day, week or month that has this sequence number.
    fn calendar_start(&self, index: i64) -> Timestamp {
        let first_of_month = |months: i64| {
            let year = months.div_euclid(12).try_into().ok()?;
            Date::new(year, months.rem_euclid(12) as i8 + 1, 1).ok()
        };
        let day_after_epoch = |days: i64| {
            EPOCH
                .checked_add(SignedDuration::from_hours(days * 24))
                .ok()
        };
        let day = match self.every.unit() {
            Unit::Month | Unit::Year => first_of_month(index + self.offset.months),
            Unit::Week => day_after_epoch(index * 7 - 3),
            _ => day_after_epoch(index),
        };
        let offset = SignedDuration::from_secs(self.offset.seconds);
        let local = day.and_then(|day| DateTime::from(day).checked_add(offset).ok());
        let start = local.and_then(|local| self.first_instant_from(local));
        start.unwrap_or(if index < 0 {
            Timestamp::MIN
        } else {
            Timestamp::MAX
        })
    }

    /// The first instant at which the clock shows `local` or a later time.
    fn first_instant_from(&self, local: DateTime) -> Option<Timestamp> {
        let zone = self.zone.tz();
        let instants = zone.to_ambiguous_timestamp(local);
        let earlier = instants.earlier().ok()?;
        if matches!(instants.offset(), AmbiguousOffset::Gap { .. }) {
            return Some(zone.following(earlier).next()?.timestamp());
        }
        Some(earlier)
    }

    /// What to add to an epoch second, so that buckets start at the multiples of their size.
    fn clock_shift(&self, second: i64) -> i64 {
        let utc_offset = self.zone.tz().to_offset(from_second(second)).seconds();
        i64::from(utc_offset) - self.offset.seconds
    }

    /// Whether a bucket starts at the clock change in the epoch second `change`. That is the case
    /// if the local time lands on a multiple of the bucket size, or jumps over a multiple.
    fn starts_at_change(&self, change: i64) -> bool {
        let into_bucket = (change + self.clock_shift(change)).rem_euclid(self.every.seconds());
        into_bucket <= (self.clock_shift(change) - self.clock_shift(change - 1)).max(0)
    }

    /// The start of the bucket that contains the epoch second, for sizes in seconds, minutes or
    /// hours.
    fn clock_start(&self, mut second: i64) -> i64 {
        loop {
            let start =
                second - (second + self.clock_shift(second)).rem_euclid(self.every.seconds());
            let change = self
                .zone
                .tz()
                .preceding(just_after(from_second(second)))
                .next();
            match change
                .map(|change| change.timestamp().as_second())
                .filter(|change| *change > start)
            {
                None => return start,
                Some(change) if self.starts_at_change(change) => return change,
                Some(change) => second = change - 1,
            }
        }
    }

    /// The exclusive end of the bucket whose start [`Self::clock_start`] returns.
    fn clock_end(&self, mut second: i64) -> i64 {
        let step = self.every.seconds();
        loop {
            let end = second + step - (second + self.clock_shift(second)).rem_euclid(step);
            let change = self.zone.tz().following(from_second(second)).next();
            match change
                .map(|change| change.timestamp().as_second())
                .filter(|change| *change <= end)
            {
                None => return end,
                Some(change) if self.starts_at_change(change) => return change,
                Some(change) => second = change,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bucket(every: &str, zone: &str, at: &str) -> String {
        let zone: Zone = zone.parse().unwrap();
        let range = Buckets::new(every.parse().unwrap(), zone.clone())
            .unwrap()
            .containing(at.parse().unwrap());
        format!(
            "{} {}",
            zone.format(range.from),
            range.to.duration_since(range.from).as_mins()
        )
    }

    #[test]
    fn buckets_follow_the_local_calendar_and_clock() {
        for (every, zone, at, start_and_minutes) in [
            (
                "1d",
                "Europe/Berlin",
                "2024-03-31T12:00Z",
                "2024-03-31T00:00:00+01:00 1380",
            ),
            (
                "1d",
                "America/Sao_Paulo",
                "2018-11-04T12:00Z",
                "2018-11-04T01:00:00-02:00 1380",
            ),
            (
                "1w",
                "UTC",
                "2025-08-17T23:59Z",
                "2025-08-11T00:00:00Z 10080",
            ),
            (
                "3mo",
                "UTC",
                "2025-08-17T00:00Z",
                "2025-07-01T00:00:00Z 132480",
            ),
            (
                "1y",
                "Asia/Tokyo",
                "2024-12-31T15:00Z",
                "2025-01-01T00:00:00+09:00 525600",
            ),
            (
                "1h",
                "Asia/Kathmandu",
                "2025-01-01T00:00Z",
                "2025-01-01T05:00:00+05:45 60",
            ),
            (
                "1h",
                "Europe/Berlin",
                "2024-10-27T00:30Z",
                "2024-10-27T02:00:00+02:00 60",
            ),
            (
                "1h",
                "Europe/Berlin",
                "2024-10-27T01:30Z",
                "2024-10-27T02:00:00+01:00 60",
            ),
            (
                "6h",
                "Europe/Berlin",
                "2024-10-27T03:00Z",
                "2024-10-27T00:00:00+02:00 420",
            ),
            (
                "2h",
                "Europe/Berlin",
                "2024-03-31T01:30Z",
                "2024-03-31T03:00:00+02:00 60",
            ),
        ] {
            assert_eq!(
                bucket(every, zone, at),
                start_and_minutes,
                "{every} {zone} {at}"
            );
        }
    }

    #[test]
    fn buckets_have_no_gap_or_overlap_around_clock_changes() {
        let mut random = fastrand::Rng::with_seed(2);
        let zones = [
            "Europe/Lisbon",
            "Australia/Lord_Howe",
            "America/St_Johns",
            "Pacific/Apia",
            "America/Havana",
        ];
        for zone in zones.map(|zone| zone.parse::<Zone>().unwrap()) {
            for change in zone
                .tz()
                .following("2005-01-01T00:00Z".parse().unwrap())
                .take(20)
            {
                for every in [
                    "7s", "45m", "1h", "2h", "5h", "24h", "1d", "3d", "1w", "1mo",
                ] {
                    let offset = Offset::from_seconds(random.i64(-8..8) * 1_800);
                    let buckets = Buckets::new(every.parse().unwrap(), zone.clone()).unwrap();
                    let buckets = if random.bool() {
                        buckets.with_offset(offset)
                    } else {
                        buckets
                    };
                    let at =
                        from_second(change.timestamp().as_second() + random.i64(-7_200..7_200));
                    let range = buckets.containing(at);
                    let last = from_second(range.to.as_second() - 1);
                    assert!(range.contains(at), "{every} {zone} {at}");
                    assert_eq!(buckets.containing(range.from), range, "{every} {zone} {at}");
                    assert_eq!(buckets.containing(last), range, "{every} {zone} {at}");
                    assert_eq!(
                        buckets.containing(range.to).from,
                        range.to,
                        "{every} {zone} {at}"
                    );
                }
            }
        }
    }
}
