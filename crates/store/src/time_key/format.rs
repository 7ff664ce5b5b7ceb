//! The ways in which tools write a time as a sort key.

use std::borrow::Cow;

use jiff::{Timestamp, civil::DateTime, tz::Offset};
use serde::{Deserialize, Serialize};
use series::{
    Range, Zone,
    time::{END, FIRST, floor_second, from_second, parse_epoch},
};

use super::parse_sort_key;

/// The shape of our own keys.
const STANDARD_SHAPE: &str = "0000-00-00T00:00:00";
/// Epoch seconds of ten digits that share their first two.
const ERA_SECONDS: i64 = 100_000_000;
/// Sorts after every character that can follow the time in a key.
const AFTER_ALL: char = '~';

/// A kind of sort key whose text order is time order, at least to the second.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SortKeyFormat {
    /// Seconds, milliseconds, microseconds or nanoseconds since 1970. All start with the ten digits of
    /// the second, and `era` is the first two. Without it, a range would reach keys such as `2025-...`.
    Epoch { era: i64 },
    /// A date and time, `offset` seconds ahead of UTC. `shape` has a zero for each digit.
    Calendar {
        shape: Cow<'static, str>,
        offset: i32,
    },
}

/// What a sort key says about its time.
#[derive(Debug, Clone, PartialEq)]
pub enum KeyTime {
    At(Timestamp, SortKeyFormat),
    /// A local time, and no zone was given.
    NeedsZone,
    NoTime,
}

impl KeyTime {
    /// `zone` is that of a key which names none. A local time that happens twice is the first.
    pub fn of(sort: &str, zone: Option<&Zone>) -> Self {
        if let Some(at) = parse_sort_key(sort) {
            return Self::At(at, SortKeyFormat::standard());
        }
        read_epoch(sort)
            .or_else(|| read_calendar(sort, zone))
            .unwrap_or(Self::NoTime)
    }

    pub fn instant(&self) -> Option<Timestamp> {
        if let Self::At(at, _) = self {
            Some(*at)
        } else {
            None
        }
    }
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn read_epoch(sort: &str) -> Option<KeyTime> {
    let (whole, fraction) = sort.split_once('.').unwrap_or((sort, "0"));
    if ![10, 13, 16, 19].contains(&whole.len()) || !is_digits(whole) || !is_digits(fraction) {
        return None;
    }
    // From 2001 to 2099. Other numbers are more likely counters than times.
    let era = whole[..2]
        .parse()
        .ok()
        .filter(|era| (10..=40).contains(era))?;
    Some(KeyTime::At(
        parse_epoch(sort, None).ok()?,
        SortKeyFormat::Epoch { era },
    ))
}

/// Splits off two digits that follow `separator`.
fn two_digits<'a>(text: &'a str, separator: &str) -> Option<(i8, &'a str)> {
    let (digits, rest) = text.strip_prefix(separator)?.split_at_checked(2)?;
    Some((digits.parse().ok().filter(|_| is_digits(digits))?, rest))
}

/// The first character of the text if it is one of `marks`, or else nothing.
fn separator<'a>(text: &'a str, marks: &str) -> &'a str {
    text.get(..1)
        .filter(|first| marks.contains(first))
        .unwrap_or_default()
}

/// Reads a date with the year first, then perhaps a time, a fraction and an offset.
fn read_calendar(sort: &str, zone: Option<&Zone>) -> Option<KeyTime> {
    let (year, rest) = sort.split_at_checked(4)?;
    let year = year
        .parse()
        .ok()
        .filter(|year| (1900..2200).contains(year))?;
    let date_mark = separator(rest, "-/.");
    let (month, rest) = two_digits(rest, date_mark)?;
    let (day, rest) = two_digits(rest, date_mark)?;

    let (hour, minute, second, rest) = match two_digits(rest, separator(rest, "Tt _-")) {
        None => (0, 0, None, rest),
        Some((hour, rest)) => {
            let time_mark = separator(rest, ":-.");
            let (minute, rest) = two_digits(rest, time_mark)?;
            let second = two_digits(rest, time_mark);
            (
                hour,
                minute,
                second.map(|(second, _)| second),
                second.map_or(rest, |(_, rest)| rest),
            )
        }
    };
    let shape = sort[..sort.len() - rest.len()].replace(|c: char| c.is_ascii_digit(), "0");

    let (fraction, rest) = match rest.strip_prefix(['.', ',']).filter(|_| second.is_some()) {
        Some(rest) => rest.split_at(
            rest.find(|c: char| !c.is_ascii_digit())
                .unwrap_or(rest.len()),
        ),
        None => ("", rest),
    };
    let nanosecond = format!("{fraction:0<9.9}").parse().ok()?;
    let local = DateTime::new(
        year,
        month,
        day,
        hour,
        minute,
        second.unwrap_or(0),
        nanosecond,
    )
    .ok()?;

    let at = match (rest.trim_start(), zone) {
        ("", None) => return Some(KeyTime::NeedsZone),
        ("", Some(zone)) => zone.tz().to_timestamp(local).ok()?,
        (suffix, _) => read_offset(suffix)?.to_timestamp(local).ok()?,
    };
    let offset = Offset::UTC
        .to_timestamp(local)
        .ok()?
        .duration_since(at)
        .as_secs()
        .try_into()
        .ok()?;
    Some(KeyTime::At(
        at,
        SortKeyFormat::Calendar {
            shape: shape.into(),
            offset,
        },
    ))
}

/// Reads `Z`, `UTC`, `+03`, `+0300` or `+03:00`. Go and Java put the zone's name behind the offset.
fn read_offset(suffix: &str) -> Option<Offset> {
    let offset = suffix.split([' ', '[']).next()?;
    if ["Z", "z", "UTC", "GMT"].contains(&offset) {
        return Some(Offset::UTC);
    }
    let sign = separator(offset, "+-");
    let (hours, rest) = two_digits(offset, sign).filter(|_| !sign.is_empty())?;
    let (minutes, rest) = two_digits(rest, separator(rest, ":")).unwrap_or((0, rest));
    let seconds = i32::from(hours) * 3_600 + i32::from(minutes) * 60;
    Offset::from_seconds(if sign == "-" { -seconds } else { seconds })
        .ok()
        .filter(|_| rest.is_empty())
}

impl SortKeyFormat {
    /// Ours, and that of other tools' keys that sort with ours.
    pub fn standard() -> Self {
        Self::Calendar {
            shape: Cow::Borrowed(STANDARD_SHAPE),
            offset: 0,
        }
    }

    /// The seconds that keys of this kind can stand for.
    fn seconds(&self) -> std::ops::Range<i64> {
        match self {
            Self::Epoch { era } => era * ERA_SECONDS..(era + 1) * ERA_SECONDS,
            Self::Calendar { offset, .. } => {
                FIRST.as_second() - i64::from(*offset)..END.as_second() - i64::from(*offset)
            }
        }
    }

    /// What the keys of that second start with.
    fn prefix(&self, second: i64) -> String {
        let Self::Calendar { shape, offset } = self else {
            return second.to_string();
        };
        let digits = from_second(second + i64::from(*offset))
            .strftime("%Y%m%d%H%M%S")
            .to_string();
        let mut digits = digits.chars();
        shape
            .chars()
            .filter_map(|mark| {
                if mark == '0' {
                    digits.next()
                } else {
                    Some(mark)
                }
            })
            .collect()
    }

    /// The lowest and the highest key that a row of `range` can have. `None` if no row can be in it.
    pub fn bounds(&self, range: Range) -> Option<(String, String)> {
        let first = floor_second(range.from).max(self.seconds().start);
        let last = floor_second(range.to).min(self.seconds().end - 1);
        (first <= last).then(|| {
            (
                self.prefix(first),
                format!("{}{AFTER_ALL}", self.prefix(last)),
            )
        })
    }

    /// The first second that can have a key at or after `sort`, which may be of any kind.
    pub fn first_second_from(&self, sort: &str) -> i64 {
        self.first_second(|prefix| format!("{prefix}{AFTER_ALL}").as_str() >= sort)
    }

    /// The first second whose keys all sort after `sort`.
    pub fn first_second_after(&self, sort: &str) -> i64 {
        self.first_second(|prefix| prefix > sort)
    }

    /// A binary search for the first second whose prefix is accepted.
    fn first_second(&self, accepts: impl Fn(&str) -> bool) -> i64 {
        let mut seconds = self.seconds();
        while !seconds.is_empty() {
            let middle = seconds.start.midpoint(seconds.end).min(seconds.end - 1);
            if accepts(&self.prefix(middle)) {
                seconds.end = middle;
            } else {
                seconds.start = middle + 1;
            }
        }
        seconds.start
    }

    /// For epoch numbers: a key that sorts after all of this kind.
    pub fn end_of_keys(&self) -> Option<String> {
        if let Self::Epoch { era } = self {
            Some(format!("{era}{AFTER_ALL}"))
        } else {
            None
        }
    }
}
