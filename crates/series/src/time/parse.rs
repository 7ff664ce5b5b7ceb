//! Parses times as people and devices write them.

use jiff::{
    Timestamp,
    civil::{Date, DateTime, Time},
    fmt::temporal::Pieces,
    tz::AmbiguousOffset,
};
use serde::Deserialize;

use super::instant::{END, FIRST};
use crate::{Period, Zone, digits::Digits, quote};

/// The unit of an epoch number.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    S,
    Ms,
    Us,
    Ns,
}

impl Precision {
    /// Infers the unit from the number's size, which is correct for times from 1973 to 5138.
    fn guess(epoch: &Digits) -> Self {
        match epoch.magnitude() {
            ..=11 => Self::S,
            12..=14 => Self::Ms,
            15..=17 => Self::Us,
            _ => Self::Ns,
        }
    }

    /// The power of ten that converts this unit to nanoseconds.
    fn decimal_places(self) -> i64 {
        match self {
            Self::S => 9,
            Self::Ms => 6,
            Self::Us => 3,
            Self::Ns => 0,
        }
    }
}

/// What to do with a local time that a clock change repeats or skips.
#[derive(Clone, Copy, PartialEq)]
enum OnClockChange {
    Refuse,
    /// Takes the first of two repeated times, and moves a skipped time forward by the gap.
    Resolve,
}

/// Why a text could not be parsed as a time. Each variant holds the quoted text, and two also hold
/// the name of the zone.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum TimeError {
    #[error(
        "{0} is not a time; write RFC 3339 such as 2025-08-11T15:00:00Z, a local date and time, or an epoch number"
    )]
    Syntax(String),
    #[error("{0} is outside the years 1 to 9998; if it is an epoch number, check its unit")]
    Range(String),
    #[error(
        "{0} happens twice in {1}, where the clocks go back; add the offset, or give the zone of the sender as `tz`"
    )]
    Repeated(String, String),
    #[error(
        "{0} does not exist in {1}, where the clocks skip it; add the offset, or give the zone of the sender as `tz`"
    )]
    Skipped(String, String),
    #[error(
        "{0} is a local time, and the domain's `timezone` is not a time zone; have an admin set one, or give `tz`"
    )]
    UnknownZone(String),
}

/// Parses a time since 1970. Without a `precision`, the unit is inferred from the number's size.
pub fn parse_epoch(text: &str, precision: Option<Precision>) -> Result<Timestamp, TimeError> {
    let number = Digits::parse(text).ok_or_else(|| TimeError::Syntax(quote(text)))?;
    let precision = precision.unwrap_or_else(|| Precision::guess(&number));
    number
        .scaled(precision.decimal_places())
        .filter(|nanos| (FIRST.as_nanosecond()..END.as_nanosecond()).contains(nanos))
        .and_then(|nanos| Timestamp::from_nanosecond(nanos).ok())
        .ok_or_else(|| TimeError::Range(quote(text)))
}

/// Parses the time of a reading: an epoch number, or a date and time that is local to `zone` unless
/// it has an offset. A local time that a clock change repeats or skips is refused.
pub fn parse_instant(
    text: &str,
    zone: &Zone,
    precision: Option<Precision>,
) -> Result<Timestamp, TimeError> {
    let text = text.trim();
    if Digits::parse(text).is_some() {
        parse_epoch(text, precision)
    } else {
        parse_calendar(text, zone, OnClockChange::Refuse)
    }
}

fn parse_calendar(
    text: &str,
    zone: &Zone,
    on_clock_change: OnClockChange,
) -> Result<Timestamp, TimeError> {
    let utc = Zone::UTC;
    let (rest, zone) = text
        .strip_suffix(" UTC")
        .map_or((text, zone), |rest| (rest, &utc));
    // Ruby and git put a space before the offset.
    let rest = rest.replace(" +", "+").replace(" -", "-");
    let pieces = Pieces::parse(&rest).map_err(|_| TimeError::Syntax(quote(text)))?;
    let local = pieces
        .date()
        .to_datetime(pieces.time().unwrap_or(Time::midnight()));
    let at = if let Some(offset) = pieces.to_numeric_offset() {
        offset.to_timestamp(local)
    } else {
        let named_zone = pieces
            .to_time_zone()
            .map_err(|_| TimeError::Syntax(quote(text)))?
            .map(Zone);
        let zone = named_zone.as_ref().unwrap_or(zone);
        if zone.is_unknown() {
            return Err(TimeError::UnknownZone(quote(text)));
        }
        // A date without a time means the start of that day, even if the clocks change at midnight.
        if on_clock_change == OnClockChange::Refuse && pieces.time().is_some() {
            check_unambiguous(text, local, zone)?;
        }
        zone.tz().to_ambiguous_timestamp(local).compatible()
    };
    at.ok()
        .filter(|at| (FIRST..END).contains(at))
        .ok_or_else(|| TimeError::Range(quote(text)))
}

fn check_unambiguous(text: &str, local: DateTime, zone: &Zone) -> Result<(), TimeError> {
    match zone.tz().to_ambiguous_timestamp(local).offset() {
        AmbiguousOffset::Fold { .. } => Err(TimeError::Repeated(quote(text), zone.to_string())),
        AmbiguousOffset::Gap { .. } => Err(TimeError::Skipped(quote(text), zone.to_string())),
        _ => Ok(()),
    }
}

/// Parses the `from` or `to` of a query: a date, a time with or without an offset, an epoch number,
/// `now`, or a relative time such as `-24h`. A local time that happens twice means its first
/// occurrence.
pub fn parse_bound(text: &str, zone: &Zone, now: Timestamp) -> Result<Timestamp, String> {
    if let Some(at) = parse_relative_bound(text, zone, now) {
        return Ok(at);
    }
    if Digits::parse(text).is_some() {
        return parse_epoch_bound(text);
    }
    parse_calendar_bound(text, zone).map_err(|error| match error {
        TimeError::Syntax(_) => format!("{error}; `now` and offsets such as -24h work too"),
        _ => error.to_string(),
    })
}

fn parse_relative_bound(text: &str, zone: &Zone, now: Timestamp) -> Option<Timestamp> {
    if text == "now" {
        return Some(now);
    }
    let offset = text.strip_prefix("now").unwrap_or(text);
    let period: Period = offset.strip_prefix(['-', '+', ' '])?.parse().ok()?;
    let at = if offset.starts_with('-') {
        period.before(now, zone)
    } else {
        period.after(now, zone)
    };
    Some(at.clamp(FIRST, END))
}

fn parse_epoch_bound(text: &str) -> Result<Timestamp, String> {
    if text.starts_with('-') {
        return Err(format!(
            "{} needs a unit, such as -24h; write a time before 1970 as a date",
            quote(text)
        ));
    }
    let is_year = text.len() == 4 && ("1900".."2200").contains(&text);
    let is_date = text.len() == 8 && text.parse::<Date>().is_ok();
    if is_year || is_date {
        return Err(format!(
            "{} could be a date or seconds since 1970; write a date as 2025-08-11",
            quote(text)
        ));
    }
    parse_epoch(text, None).map_err(|error| error.to_string())
}

fn parse_calendar_bound(text: &str, zone: &Zone) -> Result<Timestamp, TimeError> {
    let parse = |text: &str| parse_calendar(text, zone, OnClockChange::Resolve);
    parse(text).or_else(|error| {
        // A `+` that was not escaped in a query string arrives as a space.
        let Some((time, offset)) = text.rsplit_once(' ') else {
            return Err(error);
        };
        parse(&format!("{time}+{offset}")).map_err(|_| error)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn berlin() -> Zone {
        "Europe/Berlin".parse().unwrap()
    }

    #[test]
    fn instants_are_parsed_exactly() {
        for (text, expected) in [
            ("1750000000.123456789", "2025-06-15T15:06:40.123456789Z"),
            ("1.75e12", "2025-06-15T15:06:40Z"),
            ("1750000000000000001", "2025-06-15T15:06:40.000000001Z"),
            ("2025-06-15 17:06:40", "2025-06-15T15:06:40Z"),
            ("2025-06-15 17:06:40 UTC", "2025-06-15T17:06:40Z"),
            ("2025-06-15T17:06-0330", "2025-06-15T20:36:00Z"),
            ("2025-06-15 17:06:40 +0200", "2025-06-15T15:06:40Z"),
            ("2025-01-15", "2025-01-14T23:00:00Z"),
        ] {
            assert_eq!(
                parse_instant(text, &berlin(), None).unwrap().to_string(),
                expected
            );
        }
    }

    #[test]
    fn repeated_and_skipped_local_times_are_refused() {
        assert!(matches!(
            parse_instant("2024-10-27T02:30", &berlin(), None),
            Err(TimeError::Repeated(..))
        ));
        assert!(matches!(
            parse_instant("2024-03-31T02:30", &berlin(), None),
            Err(TimeError::Skipped(..))
        ));
    }

    #[test]
    fn bounds_parse_in_every_documented_form() {
        let now = "2024-03-31T12:00:00Z".parse().unwrap();
        for (text, expected) in [
            ("now", "2024-03-31T12:00:00Z"),
            ("-24h", "2024-03-30T12:00:00Z"),
            ("now-1d", "2024-03-30T13:00:00Z"),
            (" 1h", "2024-03-31T13:00:00Z"),
            ("0", "1970-01-01T00:00:00Z"),
            ("2025-06-15T17:00:00 03:00", "2025-06-15T14:00:00Z"),
            ("2025-06-15 17:00", "2025-06-15T15:00:00Z"),
        ] {
            assert_eq!(
                parse_bound(text, &berlin(), now).unwrap().to_string(),
                expected,
                "{text}"
            );
        }
        for text in [
            "-24",
            "2025",
            "20250615",
            "yesterday",
            "",
            "1e99",
            "-000001-01-01",
        ] {
            assert!(parse_bound(text, &berlin(), now).is_err(), "{text}");
        }
    }
}
