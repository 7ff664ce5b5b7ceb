//! Calendar months in UTC.

use std::{fmt, str::FromStr};

use jiff::Timestamp;
use serde_with::{DeserializeFromStr, SerializeDisplay};
use series::{Day, Range, time::floor_second};
use store::{Error, Result};

pub(crate) const SECONDS_PER_DAY: i64 = 86_400;

/// A calendar month in UTC, written as `2026-11`.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, SerializeDisplay, DeserializeFromStr,
)]
pub struct Month {
    first_day: Day,
}

impl Month {
    /// The month that contains `at`.
    pub(crate) fn of(at: Timestamp) -> Self {
        Self {
            first_day: Day::of(Day::of(at).month().from),
        }
    }

    /// The month that a request asks for, which is the current month by default.
    pub(crate) fn requested(month: Option<Self>, now: Timestamp) -> Result<Self> {
        let current = Self::of(now);
        match month {
            Some(month) if month > current => {
                let detail = format!("{month} has not begun; in UTC it is now {current}");
                Err(Error::invalid("month", detail))
            }
            month => Ok(month.unwrap_or(current)),
        }
    }

    pub(crate) fn range(self) -> Range {
        self.first_day.month()
    }

    /// This month and the months before it, newest first.
    pub(crate) fn and_earlier(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |month| {
            let start = month.first_day.start();
            (start > Range::ALL.from).then(|| Self::of(Day::before(start).start()))
        })
    }

    /// The whole days from the month's start to `at`. The first day is 0, and a time outside the
    /// month gives a negative or a larger number.
    pub(crate) fn day_number(self, at: Timestamp) -> i64 {
        (floor_second(at) - floor_second(self.first_day.start())).div_euclid(SECONDS_PER_DAY)
    }

    pub(crate) fn day_count(self) -> i64 {
        self.day_number(self.range().to)
    }
}

impl fmt::Display for Month {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let day = self.first_day.to_string();
        f.write_str(day.strip_suffix("-01").unwrap_or(&day))
    }
}

impl FromStr for Month {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let first_day = format!("{text}-01").parse::<Day>();
        first_day
            .map(|first_day| Self { first_day })
            .map_err(|_| "a month is written as 2026-11")
    }
}
