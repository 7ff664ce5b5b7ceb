//! Windows of local time that repeat every week, such as `mon-fri,08:00-15:00`.

use std::{ops, str::FromStr};

use jiff::Timestamp;
use serde_with::DeserializeFromStr;

use crate::{
    Zone, quote,
    time::{floor_second, from_second},
};

const DAY_NAMES: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];
const MINUTES_PER_DAY: usize = 24 * 60;
const MINUTES_PER_WEEK: usize = 7 * MINUTES_PER_DAY;
const SECONDS_PER_WEEK: i64 = 60 * MINUTES_PER_WEEK as i64;
/// 1970-01-01 was a Thursday, so its week began this many seconds earlier.
const EPOCH_SECOND_OF_WEEK: i64 = 3 * 86_400;

/// The same hours on some days of the week. It is written `DAYS`, `HH:MM-HH:MM`, or both with a
/// comma.
#[derive(Debug, Clone, PartialEq, DeserializeFromStr)]
pub struct WeeklyWindow {
    /// Whether the window starts on each day, from Monday.
    days: [bool; 7],
    /// Minutes since the start of the day. The end can lie in the next day.
    minutes: ops::Range<usize>,
}

/// The times at which a zone's clock shows a time within any of some [`WeeklyWindow`]s.
///
/// So a time that a clock change repeats is within a window twice, and a skipped time never is.
#[derive(Debug, Clone)]
pub struct Schedule {
    /// The seconds since Monday 00:00 at which the schedule opens or closes, in ascending order.
    edges: Vec<i64>,
    is_open_at_end_of_week: bool,
    zone: Zone,
}

/// A stretch of time during which a [`Schedule`] stays open or stays closed.
#[derive(Debug, Clone, Copy)]
pub struct Stretch {
    pub is_open: bool,
    pub end: Timestamp,
}

impl Schedule {
    pub fn new(windows: &[WeeklyWindow], zone: Zone) -> Self {
        let mut is_open = vec![false; MINUTES_PER_WEEK];
        for window in windows {
            for day in (0..7).filter(|day| window.days[*day]) {
                for minute in window.minutes.clone() {
                    is_open[(day * MINUTES_PER_DAY + minute) % MINUTES_PER_WEEK] = true;
                }
            }
        }
        let is_open_at_end_of_week = is_open[MINUTES_PER_WEEK - 1];
        let mut edges = Vec::new();
        let mut was_open = is_open_at_end_of_week;
        for (minute, is_open) in (0..).zip(is_open) {
            if is_open != was_open {
                edges.push(minute * 60);
            }
            was_open = is_open;
        }
        Self {
            edges,
            is_open_at_end_of_week,
            zone,
        }
    }

    pub fn contains(&self, at: Timestamp) -> bool {
        self.ignoring_clock_changes(at).is_open
    }

    /// Whether the schedule is open at `at`, and when that next changes.
    pub fn stretch_from(&self, at: Timestamp) -> Stretch {
        let mut stretch = self.ignoring_clock_changes(at);
        if self.edges.is_empty() {
            return stretch;
        }
        // Whole seconds, because clock changes are looked up by the second.
        for change in self.zone.tz().following(from_second(floor_second(at))) {
            if change.timestamp() > stretch.end {
                break;
            }
            let after_change = self.ignoring_clock_changes(change.timestamp());
            if after_change.is_open != stretch.is_open {
                stretch.end = change.timestamp();
                break;
            }
            stretch = after_change;
        }
        stretch
    }

    /// The stretch from `at`, if the zone kept the UTC offset that it has at that time.
    fn ignoring_clock_changes(&self, at: Timestamp) -> Stretch {
        let second = floor_second(at);
        let utc_offset = i64::from(self.zone.tz().to_offset(from_second(second)).seconds());
        let second_of_week =
            (second + utc_offset + EPOCH_SECOND_OF_WEEK).rem_euclid(SECONDS_PER_WEEK);
        let passed = self.edges.partition_point(|edge| *edge <= second_of_week);
        let first_of_next_week = self.edges.first().map(|edge| edge + SECONDS_PER_WEEK);
        let next_edge = self.edges.get(passed).copied().or(first_of_next_week);
        Stretch {
            is_open: self.is_open_at_end_of_week == passed.is_multiple_of(2),
            end: next_edge.map_or(Timestamp::MAX, |edge| {
                from_second(second + edge - second_of_week)
            }),
        }
    }
}

impl FromStr for WeeklyWindow {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut days = [false; 7];
        let mut minutes = None;
        for part in text.split(',').map(str::trim) {
            if !part.starts_with(|first: char| first.is_ascii_digit()) {
                add_days(part, &mut days)?;
            } else if minutes.replace(parse_hours(part)?).is_some() {
                return Err(format!(
                    "{} has two ranges of hours; give each in a window of its own",
                    quote(text)
                ));
            }
        }
        Ok(Self {
            days: if days.contains(&true) {
                days
            } else {
                [true; 7]
            },
            minutes: minutes.unwrap_or(0..MINUTES_PER_DAY),
        })
    }
}

/// Adds a day such as `sat`, or a range of days such as `mon-fri` or `fri-mon`.
fn add_days(text: &str, days: &mut [bool; 7]) -> Result<(), String> {
    let index_of = |name: &str| {
        let index = DAY_NAMES
            .iter()
            .position(|day| day.eq_ignore_ascii_case(name));
        index.ok_or_else(|| {
            format!(
                "{} is not a day or a range of days; write a window such as mon-fri,08:00-15:00, with days \
                 from mon, tue, wed, thu, fri, sat and sun",
                quote(text)
            )
        })
    };
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let first = index_of(first)?;
    let further_days = (index_of(last)? + 7 - first) % 7;
    for day in first..=first + further_days {
        days[day % 7] = true;
    }
    Ok(())
}

/// Parses `HH:MM-HH:MM`. An end before the start lies in the next day.
fn parse_hours(text: &str) -> Result<ops::Range<usize>, String> {
    let ends = text
        .split_once('-')
        .and_then(|(start, end)| parse_minute(start).zip(parse_minute(end)));
    match ends {
        Some((start, end)) if start == end => Err(format!(
            "{} starts and ends at the same time; write 00:00-24:00 for the whole day",
            quote(text)
        )),
        Some((start, end)) if start < end => Ok(start..end),
        Some((start, end)) if start < MINUTES_PER_DAY => Ok(start..end + MINUTES_PER_DAY),
        _ => Err(format!(
            "{} is not a range of hours; write it as 08:00-15:00, with times from 00:00 to 24:00",
            quote(text)
        )),
    }
}

/// The minutes since midnight of `HH:MM` or `H:MM`.
fn parse_minute(text: &str) -> Option<usize> {
    let (hour, minute) = text.split_once(':')?;
    let is_well_formed = minute.len() == 2 && !text.contains('+');
    let hour = usize::from(hour.parse::<u8>().ok()?);
    let minute = usize::from(minute.parse::<u8>().ok()?);
    let total = hour * 60 + minute;
    (is_well_formed && minute < 60 && total <= MINUTES_PER_DAY).then_some(total)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether the local time at `at` is in the window, by the calendar.
    fn is_within(window: &WeeklyWindow, zone: &Zone, at: Timestamp) -> bool {
        let local = zone.tz().to_datetime(at);
        let day = local.weekday().to_monday_zero_offset() as usize;
        let minute = local.hour() as usize * 60 + local.minute() as usize;
        (window.days[day] && window.minutes.contains(&minute))
            || (window.days[(day + 6) % 7] && window.minutes.contains(&(minute + MINUTES_PER_DAY)))
    }

    #[test]
    fn stretches_agree_with_the_local_clock_around_clock_changes() {
        let sets: [&[&str]; 5] = [
            &["mon-fri,08:00-15:00", "wed,12:00-18:00"],
            &["sat-sun,22:00-02:30"],
            &["02:00-03:00", "23:30-00:15"],
            &["fri-mon"],
            &["sun,01:45-02:15", "sat"],
        ];
        let zones = ["Europe/Berlin", "Australia/Lord_Howe", "America/Havana"];
        for zone in zones.map(|zone| zone.parse::<Zone>().unwrap()) {
            let changes = zone.tz().following("2024-01-01T00:00Z".parse().unwrap());
            for change in changes.take(2) {
                for set in sets {
                    let windows = Vec::from_iter(set.iter().map(|text| text.parse().unwrap()));
                    let schedule = Schedule::new(&windows, zone.clone());
                    let start = change.timestamp().as_second() - 4 * 86_400;
                    let mut stretch = schedule.stretch_from(from_second(start));
                    for at in (0..8 * 96).map(|quarter| from_second(start + quarter * 900)) {
                        if at == stretch.end {
                            let next = schedule.stretch_from(at);
                            assert_ne!(next.is_open, stretch.is_open, "{set:?} {zone} {at}");
                            stretch = next;
                        }
                        let expected = windows.iter().any(|window| is_within(window, &zone, at));
                        assert_eq!(stretch.is_open, expected, "{set:?} {zone} {at}");
                        assert_eq!(schedule.contains(at), expected, "{set:?} {zone} {at}");
                    }
                }
            }
        }
    }
}
