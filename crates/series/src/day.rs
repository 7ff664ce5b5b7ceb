//! UTC days. Readings are packed into one block for each thing and day.

use std::{fmt, str::FromStr};

use jiff::{SignedDuration, Timestamp, civil::Date, tz::Offset};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::{
    Range,
    time::{floor_second, from_second},
};

const SECONDS_PER_DAY: i64 = 86_400;
/// How long a day stays open for late readings after it ends.
const GRACE_PERIOD: SignedDuration = SignedDuration::from_hours(1);

/// A calendar day in UTC, counted from 1970-01-01 and written as `2025-08-11`.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, SerializeDisplay, DeserializeFromStr,
)]
pub struct Day(i64);

impl Day {
    /// The day that contains `at`.
    pub fn of(at: Timestamp) -> Self {
        Self(floor_second(at).div_euclid(SECONDS_PER_DAY))
    }

    /// The day of the last instant before `end`.
    pub fn before(end: Timestamp) -> Self {
        Self::of(
            end.checked_sub(SignedDuration::from_nanos(1))
                .unwrap_or(end),
        )
    }

    /// The earliest day that is still open for late readings at `now`.
    pub fn first_open(now: Timestamp) -> Self {
        Self::of(now - GRACE_PERIOD)
    }

    pub fn start(self) -> Timestamp {
        from_second(self.0 * SECONDS_PER_DAY)
    }

    pub fn end(self) -> Timestamp {
        Self(self.0 + 1).start()
    }

    pub fn range(self) -> Range {
        Range {
            from: self.start(),
            to: self.end(),
        }
    }

    /// The time at which the day's grace period for late readings ends.
    pub fn closes_at(self) -> Timestamp {
        self.end() + GRACE_PERIOD
    }

    /// The calendar month that contains this day.
    pub fn month(self) -> Range {
        let first = self.0 - i64::from(self.date().day() - 1);
        Range {
            from: Self(first).start(),
            to: Self(first + i64::from(self.date().days_in_month())).start(),
        }
    }

    fn date(self) -> Date {
        Offset::UTC.to_datetime(self.start()).date()
    }
}

impl fmt::Display for Day {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.date().fmt(f)
    }
}

impl FromStr for Day {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let start = text
            .parse::<Date>()
            .and_then(|date| Offset::UTC.to_timestamp(date.into()))
            .ok();
        let day = start
            .filter(|start| Range::ALL.contains(*start))
            .map(Self::of);
        day.filter(|day| day.to_string() == text)
            .ok_or_else(|| format!("{text} is not a day"))
    }
}
