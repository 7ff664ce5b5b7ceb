//! Converts the text of a time to an instant, also across a clock change.

use std::collections::HashMap;

use jiff::{
    SignedDuration, Timestamp,
    civil::{DateTime, date},
    tz::{AmbiguousOffset, Offset, TimeZone},
};
use series::{
    Zone, quote,
    time::{END, FIRST, Precision, TimeError, parse_epoch},
};

use super::{
    parse::{self, ParsedTime, TimeSuffix},
    zone::{self, fixed_abbreviation_offset},
};
use crate::options::DateOrder;

/// How a file writes its times.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TimeStyle {
    /// As a date, with or without a time of day.
    Calendar,
    /// As seconds, or a smaller unit, since 1970.
    Epoch,
    /// As days since the end of 1899, which is how spreadsheets count.
    SpreadsheetDays,
}

/// How far one group of rows has come through the hour that occurs twice.
struct RepeatedHour {
    last: DateTime,
    is_in_second_pass: bool,
}

/// Parses the times of one file, in the format and the zone that were decided for the file.
pub struct TimeParser {
    pub style: TimeStyle,
    pub zone: Zone,
    pub precision: Option<Precision>,
    pub order: DateOrder,
    pub is_newest_first: bool,
    /// Whether `00:00-01:00` is a span of one hour, and not a time with an offset.
    pub has_spans: bool,
}

/// What a [`TimeParser`] remembers during one pass over a file.
#[derive(Default)]
pub struct ParseState {
    repeated_hours: HashMap<usize, RepeatedHour>,
    /// How many local times were in an hour that occurs twice.
    pub repeated_hour_times: usize,
    /// Whether any time had no zone of its own.
    pub used_zone: bool,
    /// How many dates had no time of day.
    pub bare_dates: usize,
}

/// What a row says about its time outside the time's own text.
#[derive(Clone, Copy, Default)]
pub struct RowContext<'a> {
    /// The row's cell in a column of time zones.
    pub zone: Option<&'a str>,
    /// In a table with one row for each day, the time to add to the row's date.
    pub time_of_day: Option<SignedDuration>,
}

/// A parsed time whose UTC offset is still to be found.
struct LocalTime<'a> {
    /// The time as the file writes it, for messages.
    text: &'a str,
    local: DateTime,
    suffix: TimeSuffix<'a>,
    is_bare_date: bool,
}

fn not_a_time(text: &str) -> String {
    format!("{} is not a date and time", quote(text))
}

impl TimeParser {
    /// Parses one time. The rows of each `group` must come in the order of the file, because that
    /// order resolves the hour that occurs twice.
    pub fn parse(
        &self,
        text: &str,
        group: usize,
        state: &mut ParseState,
    ) -> Result<Timestamp, String> {
        self.parse_in_row(text, RowContext::default(), group, state)
    }

    /// Like [`Self::parse`], for a row that states its zone or its time of day in another cell.
    pub fn parse_in_row(
        &self,
        text: &str,
        context: RowContext,
        group: usize,
        state: &mut ParseState,
    ) -> Result<Timestamp, String> {
        if text.is_empty() {
            return Err("the time is missing".into());
        }
        if self.style == TimeStyle::Epoch
            && let Some(at) = self.parse_epoch_cell(text)
        {
            return Ok(at);
        }
        let days = if self.style == TimeStyle::SpreadsheetDays {
            text.replace(',', ".").parse::<f64>().ok()
        } else {
            None
        };
        let parsed = if days.is_some() {
            None
        } else {
            Some(parse::date_time(text).ok_or_else(|| not_a_time(text))?)
        };
        let local = match &parsed {
            Some(parsed) => self.local_date_time(parsed),
            None => days.and_then(from_spreadsheet_days),
        };
        let mut local = local.ok_or_else(|| {
            format!(
                "{} is not a valid date in the file's `date_order`",
                quote(text)
            )
        })?;
        if let Some(time) = context.time_of_day {
            local = local.checked_add(time).map_err(|_| not_a_time(text))?;
        }
        let time = LocalTime {
            text,
            local,
            suffix: self.effective_suffix(
                parsed.map_or(TimeSuffix::None, |parsed| parsed.suffix),
                context.zone,
            )?,
            is_bare_date: context.time_of_day.is_none()
                && parsed.is_some_and(|parsed| parsed.time.is_none()),
        };
        let offset = self.utc_offset(&time, group, state)?;
        offset
            .to_timestamp(local)
            .ok()
            .filter(|at| (FIRST..END).contains(at))
            .ok_or_else(|| not_a_time(text))
    }

    /// The time's own suffix or, if the time is local, the zone that the row states in `zone_cell`.
    fn effective_suffix<'t>(
        &self,
        own: TimeSuffix<'t>,
        zone_cell: Option<&'t str>,
    ) -> Result<TimeSuffix<'t>, String> {
        let is_local = matches!(own, TimeSuffix::None | TimeSuffix::SpanEnd)
            || (self.has_spans && matches!(own, TimeSuffix::OffsetOrSpanEnd(_)));
        let Some(cell) = zone_cell.filter(|_| is_local) else {
            return Ok(own);
        };
        zone::parse(cell).ok_or_else(|| match cell {
            "" => "the row's time zone is missing; give the zone of such rows as `tz`".to_owned(),
            _ => format!(
                "the row's time zone {} is not a known zone or offset; give it as `tz`",
                quote(cell)
            ),
        })
    }

    fn utc_offset(
        &self,
        time: &LocalTime,
        group: usize,
        state: &mut ParseState,
    ) -> Result<Offset, String> {
        let fixed_offset =
            |seconds| Offset::from_seconds(seconds).map_err(|_| not_a_time(time.text));
        let named_zone = match time.suffix {
            TimeSuffix::Offset(seconds) => return fixed_offset(seconds),
            TimeSuffix::OffsetOrSpanEnd(minutes) if !self.has_spans => {
                return fixed_offset(-60 * minutes);
            }
            TimeSuffix::Name(name) if !name.contains('/') => {
                return self.abbreviation_offset(name, time.local).ok_or_else(|| {
                    format!(
                        "{} could be more than one zone; give the zone that uses it as `tz`",
                        quote(name)
                    )
                });
            }
            TimeSuffix::Name(name) => Some(name.parse::<Zone>()?),
            _ => None,
        };
        let zone = named_zone.as_ref().unwrap_or(&self.zone);
        if zone.is_unknown() {
            return Err(TimeError::UnknownZone(quote(time.text)).to_string());
        }
        state.used_zone |= named_zone.is_none();
        state.bare_dates += usize::from(time.is_bare_date);
        self.zone_offset(zone.tz(), time.local, time.is_bare_date, group, state)
            .map_err(|problem| {
                format!(
                    "{} {problem} in {zone}; give the zone or offset of the logger as `tz`",
                    quote(time.text)
                )
            })
    }

    fn parse_epoch_cell(&self, text: &str) -> Option<Timestamp> {
        match (text.len(), self.precision, text.parse::<u64>()) {
            (10, None, Ok(seconds)) => Timestamp::from_second(seconds as i64).ok(),
            (13, None, Ok(millis)) if !text.starts_with('0') => {
                Timestamp::from_millisecond(millis as i64).ok()
            }
            // A spreadsheet shortens a long number to `1.75E+12`, which loses the time.
            _ if text.find(['e', 'E']).is_some_and(|index| index < 11) => None,
            _ => parse_epoch(&text.replace(',', "."), self.precision).ok(),
        }
    }

    fn local_date_time(&self, parsed: &ParsedTime) -> Option<DateTime> {
        let mut date = parsed.date.in_order(self.order)?;
        if parsed.is_next_day {
            date = date.tomorrow().ok()?;
        }
        Some(date.to_datetime(parsed.time.unwrap_or_default()))
    }

    /// The offset of an abbreviation such as `CEST`. The meaning that it has in the file's own zone
    /// takes precedence.
    fn abbreviation_offset(&self, name: &str, local: DateTime) -> Option<Offset> {
        let candidates = self.zone.tz().to_ambiguous_timestamp(local);
        let infos = [candidates.earlier(), candidates.later()]
            .into_iter()
            .flatten()
            .map(|at| self.zone.tz().to_offset_info(at));
        let own = infos
            .filter(|info| info.abbreviation() == name)
            .map(|info| info.offset())
            .next();
        own.or_else(|| Offset::from_seconds(fixed_abbreviation_offset(name)?).ok())
    }

    /// The offset of a local time in `zone`. The error is a phrase that the caller completes into a
    /// message.
    fn zone_offset(
        &self,
        zone: &TimeZone,
        local: DateTime,
        is_bare_date: bool,
        group: usize,
        state: &mut ParseState,
    ) -> Result<Offset, &'static str> {
        let (first, second) = match zone.to_ambiguous_timestamp(local).offset() {
            AmbiguousOffset::Unambiguous { offset } => return Ok(offset),
            // A bare date means the start of that day, whenever that is.
            AmbiguousOffset::Gap { before, .. } | AmbiguousOffset::Fold { before, .. }
                if is_bare_date =>
            {
                return Ok(before);
            }
            AmbiguousOffset::Gap { .. } => return Err("is skipped by the clock change"),
            AmbiguousOffset::Fold { before, after } if self.is_newest_first => (after, before),
            AmbiguousOffset::Fold { before, after } => (before, after),
        };
        state.repeated_hour_times += 1;
        let hour = state
            .repeated_hours
            .get_mut(&group)
            .filter(|hour| hour.last.duration_until(local).abs().as_hours() < 24);
        let Some(hour) = hour else {
            state.repeated_hours.insert(
                group,
                RepeatedHour {
                    last: local,
                    is_in_second_pass: false,
                },
            );
            return Ok(first);
        };
        let last = std::mem::replace(&mut hour.last, local);
        let steps_back = local != last && (local < last) != self.is_newest_first;
        if steps_back && hour.is_in_second_pass {
            return Err("happens twice, and the order of the rows does not tell which it is,");
        }
        hour.is_in_second_pass |= steps_back;
        // A repeat of the same local time is the other instant: the file has one row per hour, or
        // is sorted by local time.
        Ok(if hour.is_in_second_pass || local == last {
            second
        } else {
            first
        })
    }
}

/// Converts a spreadsheet date. The result is rounded to the millisecond, which is all that a
/// spreadsheet keeps, or to the second if the number looks like a whole second that was printed
/// with few digits.
fn from_spreadsheet_days(days: f64) -> Option<DateTime> {
    let millis = (days * 86_400_000.0).round();
    let seconds = (days * 86_400.0).round();
    let is_rounded = [1e5, 1e6, 1e7, 1e8]
        .iter()
        .any(|scale| (seconds / 86_400.0 * scale).round() / scale == days);
    let millis = if is_rounded {
        seconds * 1_000.0
    } else {
        millis
    };
    let elapsed = SignedDuration::from_millis(millis as i64);
    date(1899, 12, 30)
        .at(0, 0, 0, 0)
        .checked_add(elapsed)
        .ok()
        .filter(|_| days.is_finite() && days > 60.0)
}
