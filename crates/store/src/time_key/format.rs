//! Recognizes the formats in which other tools write a time as a sort key, and finds the keys of a
//! time range in each format.

use std::borrow::Cow;

use jiff::{Timestamp, civil::DateTime, tz::Offset};
use serde::{Deserialize, Serialize};
use series::{
    Range, Zone,
    time::{END, FIRST, floor_second, from_second, parse_epoch},
};

use super::parse_sort_key;

/// The shape of Thingstead's own keys, up to the seconds.
const STANDARD_SHAPE: &str = "0000-00-00T00:00:00";
/// The length of an era: a span in which ten-digit epoch seconds share their first two digits.
const ERA_SECONDS: i64 = 100_000_000;
/// Sorts after every character that can follow the time in a key.
const AFTER_ALL: char = '~';

/// A format of sort keys whose text order is time order, at least to the second.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SortKeyFormat {
    /// Seconds, milliseconds, microseconds or nanoseconds since 1970. All four start with the ten
    /// digits of the second. `era` is the first two digits, which keep a range of such keys from
    /// including calendar keys such as `2025-...`.
    Epoch { era: i64 },
    /// A date and time, `offset` seconds ahead of UTC. `shape` is the key up to the seconds, with a
    /// zero for each digit.
    Calendar {
        shape: Cow<'static, str>,
        offset: i32,
    },
}

/// The result of parsing a sort key as a time.
#[derive(Debug, Clone, PartialEq)]
pub enum KeyTime {
    At(Timestamp, SortKeyFormat),
    /// The key is a local time, and no time zone was given.
    NeedsZone,
    /// The key is in no known time format.
    NoTime,
}

impl KeyTime {
    /// Parses a sort key. `zone` applies to a key that has no offset. A local time that occurs
    /// twice means its first occurrence.
    pub fn parse(sort: &str, zone: Option<&Zone>) -> Self {
        if let Some(at) = parse_sort_key(sort) {
            return Self::At(at, SortKeyFormat::standard());
        }
        parse_epoch_key(sort)
            .or_else(|| parse_calendar_key(sort, zone))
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

fn parse_epoch_key(sort: &str) -> Option<KeyTime> {
    let (whole, fraction) = sort.split_once('.').unwrap_or((sort, "0"));
    if ![10, 13, 16, 19].contains(&whole.len()) || !is_digits(whole) || !is_digits(fraction) {
        return None;
    }
    // Accept only the years 2001 to 2099. Other numbers are more likely counters than times.
    let era = whole[..2]
        .parse()
        .ok()
        .filter(|era| (10..=40).contains(era))?;
    Some(KeyTime::At(
        parse_epoch(sort, None).ok()?,
        SortKeyFormat::Epoch { era },
    ))
}

/// Parses `separator` and two digits at the start of `text`. Returns the number and the rest of the
/// text.
fn two_digits<'a>(text: &'a str, separator: &str) -> Option<(i8, &'a str)> {
    let (digits, rest) = text.strip_prefix(separator)?.split_at_checked(2)?;
    Some((digits.parse().ok().filter(|_| is_digits(digits))?, rest))
}

/// The first character of `text` if it is among `candidates`, and otherwise the empty string.
fn separator<'a>(text: &'a str, candidates: &str) -> &'a str {
    text.get(..1)
        .filter(|first| candidates.contains(first))
        .unwrap_or_default()
}

/// The time of day in a calendar key. A key that has only a date means midnight.
#[derive(Default)]
struct TimeOfDay {
    hour: i8,
    minute: i8,
    second: Option<i8>,
}

/// Parses an optional time of day that follows a date. Returns the rest of the text too.
fn parse_time_of_day(text: &str) -> Option<(TimeOfDay, &str)> {
    let Some((hour, rest)) = two_digits(text, separator(text, "Tt _-")) else {
        return Some((TimeOfDay::default(), text));
    };
    let time_separator = separator(rest, ":-.");
    let (minute, rest) = two_digits(rest, time_separator)?;
    let (second, rest) = match two_digits(rest, time_separator) {
        Some((second, rest)) => (Some(second), rest),
        None => (None, rest),
    };
    Some((
        TimeOfDay {
            hour,
            minute,
            second,
        },
        rest,
    ))
}

/// Parses a date that starts with the year, followed by an optional time, fraction and offset.
fn parse_calendar_key(sort: &str, zone: Option<&Zone>) -> Option<KeyTime> {
    let (year, rest) = sort.split_at_checked(4)?;
    let year = year
        .parse()
        .ok()
        .filter(|year| (1900..2200).contains(year))?;
    let date_separator = separator(rest, "-/.");
    let (month, rest) = two_digits(rest, date_separator)?;
    let (day, rest) = two_digits(rest, date_separator)?;
    let (time, rest) = parse_time_of_day(rest)?;
    let shape = sort[..sort.len() - rest.len()].replace(|c: char| c.is_ascii_digit(), "0");

    let (fraction, rest) = match rest.strip_prefix(['.', ',']) {
        Some(rest) if time.second.is_some() => {
            let digit_count = rest.bytes().take_while(u8::is_ascii_digit).count();
            rest.split_at(digit_count)
        }
        _ => ("", rest),
    };
    // Pad or cut the fraction to nine digits.
    let nanosecond = format!("{fraction:0<9.9}").parse().ok()?;
    let second = time.second.unwrap_or(0);
    let local = DateTime::new(year, month, day, time.hour, time.minute, second, nanosecond).ok()?;

    let at = match (rest.trim_start(), zone) {
        ("", None) => return Some(KeyTime::NeedsZone),
        ("", Some(zone)) => zone.tz().to_timestamp(local).ok()?,
        (suffix, _) => parse_offset(suffix)?.to_timestamp(local).ok()?,
    };
    let local_as_utc = Offset::UTC.to_timestamp(local).ok()?;
    let format = SortKeyFormat::Calendar {
        shape: shape.into(),
        offset: local_as_utc.duration_since(at).as_secs().try_into().ok()?,
    };
    Some(KeyTime::At(at, format))
}

/// Parses `Z`, `UTC`, `+03`, `+0300` or `+03:00`. Ignores the zone name that Go and Java put after
/// the offset.
fn parse_offset(suffix: &str) -> Option<Offset> {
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
    /// The format of Thingstead's own keys, and of other tools' keys that sort correctly among
    /// them.
    pub fn standard() -> Self {
        Self::Calendar {
            shape: Cow::Borrowed(STANDARD_SHAPE),
            offset: 0,
        }
    }

    /// The epoch seconds that keys in this format can represent.
    fn seconds(&self) -> std::ops::Range<i64> {
        match self {
            Self::Epoch { era } => era * ERA_SECONDS..(era + 1) * ERA_SECONDS,
            Self::Calendar { offset, .. } => {
                FIRST.as_second() - i64::from(*offset)..END.as_second() - i64::from(*offset)
            }
        }
    }

    /// The prefix that all keys of this epoch second share.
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
            .filter_map(|character| {
                if character == '0' {
                    digits.next()
                } else {
                    Some(character)
                }
            })
            .collect()
    }

    /// The lowest and the highest key that a row in `range` can have. Returns `None` if this format
    /// can represent no time in `range`.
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

    /// The first second that can have a key at or after `sort`. `sort` may be in any format.
    pub fn first_second_from(&self, sort: &str) -> i64 {
        self.first_second(|prefix| format!("{prefix}{AFTER_ALL}").as_str() >= sort)
    }

    /// The first second whose keys all sort after `sort`.
    pub fn first_second_after(&self, sort: &str) -> i64 {
        self.first_second(|prefix| prefix > sort)
    }

    /// Finds by binary search the first second whose prefix satisfies `accepts`.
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

    /// A key that sorts after all keys of an epoch format. Returns `None` for a calendar format.
    pub fn end_of_keys(&self) -> Option<String> {
        if let Self::Epoch { era } = self {
            Some(format!("{era}{AFTER_ALL}"))
        } else {
            None
        }
    }
}
