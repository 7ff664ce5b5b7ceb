//! Durations as the API writes them: `30s 5m 1h 1d 1w 1mo 1y`.

use std::{fmt, str::FromStr};

use jiff::{Span, Timestamp};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::{Zone, quote};

/// The unit of a [`Period`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    Second,
    Minute,
    Hour,
    Day,
    Week,
    Month,
    Year,
}

impl Unit {
    const ALL: [Self; 7] = [
        Self::Second,
        Self::Minute,
        Self::Hour,
        Self::Day,
        Self::Week,
        Self::Month,
        Self::Year,
    ];

    const fn suffix(self) -> &'static str {
        match self {
            Self::Second => "s",
            Self::Minute => "m",
            Self::Hour => "h",
            Self::Day => "d",
            Self::Week => "w",
            Self::Month => "mo",
            Self::Year => "y",
        }
    }

    const fn mean_seconds(self) -> i64 {
        match self {
            Self::Second => 1,
            Self::Minute => 60,
            Self::Hour => 3_600,
            Self::Day => 86_400,
            Self::Week => 604_800,
            Self::Month => 2_629_746,
            Self::Year => 31_556_952,
        }
    }
}

/// A duration as a count of one unit, at most 1,000 years long. Days and longer units follow the
/// calendar.
#[derive(Debug, Clone, Copy, PartialEq, Eq, SerializeDisplay, DeserializeFromStr)]
pub struct Period {
    count: u32,
    unit: Unit,
}

impl Period {
    pub const fn new(count: u16, unit: Unit) -> Self {
        Self {
            count: count as u32,
            unit,
        }
    }

    pub fn count(self) -> i64 {
        self.count.into()
    }

    pub fn unit(self) -> Unit {
        self.unit
    }

    /// The length in seconds. Calendar units count at their mean length.
    pub fn seconds(self) -> i64 {
        self.count() * self.unit.mean_seconds()
    }

    /// The length in months, if the unit is months or years.
    pub fn months(self) -> Option<i64> {
        match self.unit {
            Unit::Month => Some(self.count()),
            Unit::Year => Some(self.count() * 12),
            _ => None,
        }
    }

    /// The time one period after `at`, or the latest possible time on overflow.
    pub fn after(self, at: Timestamp, zone: &Zone) -> Timestamp {
        self.shift(at, zone, 1).unwrap_or(Timestamp::MAX)
    }

    /// The time one period before `at`, or the earliest possible time on overflow.
    pub fn before(self, at: Timestamp, zone: &Zone) -> Timestamp {
        self.shift(at, zone, -1).unwrap_or(Timestamp::MIN)
    }

    fn shift(self, at: Timestamp, zone: &Zone, sign: i64) -> Result<Timestamp, jiff::Error> {
        let count = sign * self.count();
        let span = match self.unit {
            Unit::Second | Unit::Minute | Unit::Hour => {
                Span::new().try_seconds(sign * self.seconds())
            }
            Unit::Day => Span::new().try_days(count),
            Unit::Week => Span::new().try_weeks(count),
            Unit::Month => Span::new().try_months(count),
            Unit::Year => Span::new().try_years(count),
        }?;
        Ok(at
            .to_zoned_datetime(zone.tz().clone())
            .checked_add(span)?
            .timestamp())
    }
}

impl FromStr for Period {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (count, suffix) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        let unit = Unit::ALL.into_iter().find(|unit| unit.suffix() == suffix);
        let Some((count, unit)) = count.parse().ok().zip(unit) else {
            return Err(format!(
                "{} is not a duration; write a whole number and a unit, such as 30s, 5m, 1h, 1d, 1w, 1mo or 1y",
                quote(text)
            ));
        };
        let period = Self { count, unit };
        if period.seconds() > Self::new(1_000, Unit::Year).seconds() {
            return Err(format!("{} is longer than 1000y", quote(text)));
        }
        Ok(period)
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.count, self.unit.suffix())
    }
}
