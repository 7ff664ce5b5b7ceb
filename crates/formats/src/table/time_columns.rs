//! Finds the columns that hold the time, from their names and from a sample of rows.

use std::ops::Range;

use series::quote;

use super::records::Record;
use crate::{
    BodyError, Options,
    dates::{
        detect::{
            is_clock_without_colons, is_date, is_likely_epoch, is_time, parse_number,
            time_name_rank,
        },
        parse::{self, ParsedDate},
        time_parser::TimeStyle,
        zone::{self, zone_in_name},
    },
    options::{FileOptions, unknown_column},
};

/// The column names for year, month, day, hour, minute and second, in that order.
const DATE_PART_NAMES: [&str; 6] = [
    "year yyyy yr jahr jaar",
    "month mo mm monat maand",
    "day dd dy tag dag",
    "hour hh hr h stunde uur",
    "minute min mn mi",
    "second sec ss",
];
/// Words in the names of counters, whose large and rising values could be mistaken for epoch
/// numbers.
const COUNTER_WORDS: &str = "wh kwh energy meter count counter total pulses bytes serial id";
/// The years 2000 to 2099, as spreadsheet dates.
const LIKELY_SPREADSHEET_DAYS: Range<f64> = 36_526.0..73_051.0;
/// The rank of a column that `time_field` names. It is above the rank of any name.
const USER_CHOICE_RANK: u8 = 4;

/// The columns that together give each row its time.
#[derive(Debug, Clone)]
pub struct TimeColumns {
    pub style: TimeStyle,
    /// One column, or the columns of the year, the month and the day.
    pub date: Vec<usize>,
    /// The time of day, if it is separate from the date: one column, or the columns of the hour,
    /// the minute and the second.
    clock: Vec<usize>,
    clock_style: ClockStyle,
    /// The columns that hold AM or PM.
    am_pm: Vec<usize>,
    /// The column that has each row's zone or offset.
    pub zone: Option<usize>,
    /// Whether the rows have local dates and no time of day.
    pub is_date_only: bool,
}

/// How a column writes the time of day.
#[derive(Debug, Clone, Copy)]
enum ClockStyle {
    Text,
    /// As digits, such as `930` for 09:30. The number is the width to pad to: 4, or 6 with seconds.
    Digits(usize),
    /// As a fraction of a day, which is how spreadsheets count.
    Fraction,
}

impl ClockStyle {
    /// Appends a cell of this style to `joined`, spelled as a time of day with colons or as one
    /// part of it.
    fn append(self, cell: &str, joined: &mut String) {
        if let Self::Digits(width) = self {
            let mut digits = format!("{cell:0>width$}");
            if digits.len() == width && digits.bytes().all(|byte| byte.is_ascii_digit()) {
                for position in (2..width).step_by(2).rev() {
                    digits.insert(position, ':');
                }
            }
            joined.push_str(&digits);
        } else if let Self::Fraction = self
            && let Some(days) = parse_number(cell)
        {
            let seconds = (days * 86_400.0).round() as u32;
            joined.push_str(&format!(
                "{}:{:02}:{:02}",
                seconds / 3_600,
                seconds / 60 % 60,
                seconds % 60
            ));
        } else {
            if cell.len() == 1 {
                joined.push('0');
            }
            joined.push_str(cell);
        }
    }
}

impl TimeColumns {
    pub fn all(&self) -> impl Iterator<Item = usize> {
        self.date
            .iter()
            .chain(&self.clock)
            .chain(&self.am_pm)
            .chain(&self.zone)
            .copied()
    }

    /// Joins the date and time cells of `record` into one text. `joined` is a buffer that is reused
    /// for every row.
    pub fn joined_text<'a>(&self, record: &Record<'a>, joined: &'a mut String) -> &'a str {
        let first = record.cell(self.date[0]);
        if first.is_empty() || self.date.len() + self.clock.len() + self.am_pm.len() == 1 {
            return first;
        }
        joined.clear();
        // Spreadsheets add midnight to a bare date. The column of the time of day replaces it.
        let midnight = first
            .find(" 00:00")
            .or(first.find("T00:00"))
            .filter(|_| !self.clock.is_empty());
        joined.push_str(&first[..midnight.unwrap_or(first.len())]);
        for column in &self.date[1..] {
            joined.extend(["-", record.cell(*column)]);
        }
        for (index, column) in self.clock.iter().enumerate() {
            // A time of day that is missing must not pass for midnight.
            let cell = Some(record.cell(*column))
                .filter(|cell| !cell.is_empty())
                .unwrap_or("?");
            joined.push(if index == 0 { ' ' } else { ':' });
            self.clock_style.append(cell, joined);
        }
        for column in &self.am_pm {
            joined.extend([" ", record.cell(*column)]);
        }
        joined
    }
}

/// The sampled cells of one column, without the empty cells.
struct SampledColumn<'a>(Vec<&'a str>);

impl SampledColumn<'_> {
    fn mostly(&self, fits: impl Fn(&str) -> bool) -> bool {
        !self.0.is_empty() && 2 * self.0.iter().filter(|cell| fits(cell)).count() >= self.0.len()
    }

    fn varies(&self) -> bool {
        self.0.len() == 1 || self.0.iter().any(|cell| *cell != self.0[0])
    }

    fn has_time_of_day(&self) -> bool {
        self.0.iter().any(|cell| {
            parse::date_time(cell)
                .and_then(|parsed| parsed.time)
                .is_some_and(|time| time != jiff::civil::Time::MIN)
        })
    }

    fn clock_style(&self) -> ClockStyle {
        let numbers: Option<Vec<_>> = self.0.iter().map(|cell| parse_number(cell)).collect();
        let numbers = numbers.unwrap_or_default();
        let width = self.0.iter().map(|cell| cell.len()).max().unwrap_or(0);
        let max = numbers.iter().copied().fold(0.0, f64::max);
        match numbers.iter().any(|number| number.fract() != 0.0) {
            true if max <= 1.0 => ClockStyle::Fraction,
            false if max > 24.0 || (width > 2 && !numbers.is_empty()) => {
                ClockStyle::Digits(if width > 4 { 6 } else { 4 })
            }
            _ => ClockStyle::Text,
        }
    }

    /// How the column writes its times, or `None` if it does not seem to hold times. The higher
    /// `name_rank` is, the less evidence the cells need to give.
    fn style(&self, name_rank: u8, options: &Options) -> Option<TimeStyle> {
        let is_numbers = self.mostly(|cell| parse_number(cell).is_some());
        // Some epoch numbers look like a compact date by chance, so numbers count as dates only if
        // all of them do.
        let digits_spell_dates = self
            .0
            .iter()
            .all(|cell| parse_number(cell).is_none() || is_date(cell));
        let is_unambiguous = |cell: &str| {
            parse::date_time(cell).is_some_and(|parsed| {
                parsed.time.is_some() || matches!(parsed.date, ParsedDate::Known(_))
            })
        };
        if is_numbers && options.precision.is_some() {
            (name_rank > 0 || (self.varies() && self.mostly(is_likely_epoch)))
                .then_some(TimeStyle::Epoch)
        } else if self.mostly(is_date) && digits_spell_dates {
            (name_rank > 0 || self.varies() || (!is_numbers && self.mostly(is_unambiguous)))
                .then_some(TimeStyle::Calendar)
        } else if self.mostly(is_likely_epoch) {
            (name_rank > 0 || self.varies()).then_some(TimeStyle::Epoch)
        } else if name_rank > 0
            && self.mostly(|cell| {
                parse_number(cell).is_some_and(|days| LIKELY_SPREADSHEET_DAYS.contains(&days))
            })
        {
            Some(TimeStyle::SpreadsheetDays)
        } else {
            (name_rank == USER_CHOICE_RANK).then_some(if is_numbers {
                TimeStyle::Epoch
            } else {
                TimeStyle::Calendar
            })
        }
    }
}

/// The sampled cells of every column, from which the time columns are chosen.
struct Finder<'a> {
    names: &'a [String],
    columns: Vec<SampledColumn<'a>>,
    zone_column: Option<usize>,
    options: &'a FileOptions,
}

/// How likely a column is to hold the time. The fields are compared in their order, and greater is
/// better.
#[derive(PartialEq, Eq, PartialOrd, Ord, Clone, Copy)]
struct CandidateScore {
    is_named_timestamp: bool,
    is_more_than_a_number: bool,
    varies: bool,
    has_time_of_day: bool,
    names_its_zone: bool,
    name_rank: u8,
}

/// Finds the columns that hold the time, from the header's `names` and a sample of `rows`.
pub fn find(
    names: &[String],
    rows: &[&[String]],
    options: &FileOptions,
) -> Result<TimeColumns, BodyError> {
    let sample_column = |column: usize| {
        let cells = rows
            .iter()
            .filter_map(|row| row.get(column))
            .map(String::as_str);
        SampledColumn(cells.filter(|cell| !cell.is_empty()).collect())
    };
    let columns: Vec<_> = (0..names.len()).map(sample_column).collect();
    let zone_column = find_zone_column(names, &columns, options);
    let finder = Finder {
        names,
        columns,
        zone_column,
        options,
    };
    if let Some(time_field) = &options.entry.time_field {
        return finder.named_by_user(time_field);
    }
    finder
        .best_candidate()
        .or_else(|| finder.date_in_parts())
        .ok_or_else(|| {
            let names: Vec<_> = names.iter().take(12).map(|name| quote(name)).collect();
            BodyError::unclear(format!(
                "no column holds a date and time; name it with `time_field`, and the unit \
             of a number with `precision`. The columns are {}",
                names.join(", ")
            ))
        })
}

impl Finder<'_> {
    fn indices(&self) -> Range<usize> {
        0..self.names.len()
    }

    /// The first column whose name is one of the space-separated `words`.
    fn column_named(&self, words: &str) -> Option<usize> {
        self.names
            .iter()
            .position(|name| words.split(' ').any(|word| name.eq_ignore_ascii_case(word)))
    }

    fn names_its_zone(&self, column: usize) -> bool {
        matches!(zone_in_name(&self.names[column], true), Ok(Some(_)))
    }

    fn has_clock_without_colons(&self, column: usize) -> bool {
        is_clock_without_colons(&self.names[column], &self.columns[column].0)
    }

    /// `time_field` is one column's name, or several separated by commas: the date first, then the
    /// time of day.
    fn named_by_user(&self, time_field: &str) -> Result<TimeColumns, BodyError> {
        let position = |wanted: &str| self.names.iter().position(|name| name == wanted.trim());
        let chosen = match position(time_field) {
            Some(column) => Some(vec![column]),
            None => time_field.split(',').map(position).collect(),
        };
        let mut date =
            chosen.ok_or_else(|| unknown_column("time_field", time_field, self.names))?;
        let is_single_column = date.len() == 1;
        let clock = date.split_off(if date.len() < 3 { 1 } else { 3 });
        let style = self.columns[date[0]]
            .style(USER_CHOICE_RANK, &self.options.entry)
            .filter(|_| is_single_column);
        let clock = (!clock.is_empty()).then_some(clock);
        Ok(self.complete(date, style.unwrap_or(TimeStyle::Calendar), clock))
    }

    /// A date whose year, month and day each have a column.
    fn date_in_parts(&self) -> Option<TimeColumns> {
        let date = DATE_PART_NAMES[..3]
            .iter()
            .map(|words| self.column_named(words))
            .collect::<Option<_>>()?;
        Some(self.complete(date, TimeStyle::Calendar, None))
    }

    /// The highest-scoring column. The leftmost column wins a tie.
    fn best_candidate(&self) -> Option<TimeColumns> {
        let candidates = self
            .indices()
            .rev()
            .filter_map(|column| self.candidate(column));
        candidates
            .max_by_key(|(score, _)| *score)
            .map(|(_, found)| found)
    }

    fn candidate(&self, column: usize) -> Option<(CandidateScore, TimeColumns)> {
        let cells = &self.columns[column];
        let name_rank = time_name_rank(&self.names[column]);
        let found = self.complete(
            vec![column],
            cells.style(name_rank, &self.options.entry)?,
            None,
        );
        let is_number = cells.mostly(|cell| cell.parse::<f64>().is_ok());
        let is_unnamed_number = is_number && name_rank == 0;
        if is_unnamed_number
            && (is_counter_name(&self.names[column]) || self.date_in_parts().is_some())
        {
            return None;
        }
        let has_time_of_day = found.style != TimeStyle::Calendar
            || !found.clock.is_empty()
            || cells.has_time_of_day();
        let score = CandidateScore {
            is_named_timestamp: name_rank == 3,
            is_more_than_a_number: !is_unnamed_number,
            varies: found.all().any(|column| self.columns[column].varies()),
            has_time_of_day,
            names_its_zone: has_time_of_day && self.names_its_zone(column),
            name_rank,
        };
        Some((score, found))
    }

    /// Adds the columns that go with `date`: the time of day (unless `clock` gives it), AM or PM,
    /// and the zone.
    fn complete(
        &self,
        date: Vec<usize>,
        style: TimeStyle,
        clock: Option<Vec<usize>>,
    ) -> TimeColumns {
        let dates = &self.columns[date[0]];
        let is_local = dates.mostly(|cell| {
            parse::date_time(cell).is_none_or(|time| time.suffix == parse::TimeSuffix::None)
        });
        let lacks_clock = style == TimeStyle::Calendar && is_local && !dates.has_time_of_day();
        let clock = clock.unwrap_or_else(|| {
            if lacks_clock {
                self.clock_columns(date[0])
            } else {
                Vec::new()
            }
        });
        let may_have_am_pm =
            style == TimeStyle::Calendar && is_local && !(lacks_clock && clock.is_empty());
        let am_pm = if may_have_am_pm {
            self.am_pm_columns()
        } else {
            Vec::new()
        };
        // Beside `time_utc`, a column of zones says where the device is, and not how to read the
        // time.
        let names_its_zone = date
            .iter()
            .chain(&clock)
            .any(|column| self.names_its_zone(*column));
        let zone = self
            .zone_column
            .filter(|_| style != TimeStyle::Epoch && is_local && !names_its_zone);
        let is_whole_days =
            style == TimeStyle::SpreadsheetDays && dates.mostly(|cell| cell.parse::<u32>().is_ok());
        let is_date_only = clock.is_empty() && (lacks_clock || is_whole_days);
        let clock_style = self.clock_style(&clock);
        TimeColumns {
            style,
            date,
            clock,
            clock_style,
            am_pm,
            zone,
            is_date_only,
        }
    }

    fn clock_style(&self, clock: &[usize]) -> ClockStyle {
        let [column] = *clock else {
            return ClockStyle::Text;
        };
        let cells = &self.columns[column];
        if self.has_clock_without_colons(column)
            && !cells.mostly(|cell| cell.parse::<u16>().is_ok())
        {
            return ClockStyle::Text;
        }
        cells.clock_style()
    }

    fn am_pm_columns(&self) -> Vec<usize> {
        let is_am_pm =
            |cell: &str| cell.eq_ignore_ascii_case("am") || cell.eq_ignore_ascii_case("pm");
        self.indices()
            .filter(|column| self.columns[*column].mostly(is_am_pm))
            .collect()
    }

    /// The columns that hold the time of day for the bare dates in the column `date`.
    fn clock_columns(&self, date: usize) -> Vec<usize> {
        let dates_repeat = self.columns[date]
            .0
            .windows(2)
            .any(|pair| pair[0] == pair[1]);
        if let Some(column) = self.written_clock_column(date, dates_repeat) {
            return vec![column];
        }
        let parts = self.clock_in_parts();
        if dates_repeat && parts.is_empty() {
            return Vec::from_iter(self.numeric_clock_column(date));
        }
        if dates_repeat || self.column_named("hour hh").is_some() {
            parts
        } else {
            Vec::new()
        }
    }

    /// The column of times such as `09:30` that is nearest to `date`, preferably to its right.
    fn written_clock_column(&self, date: usize, dates_repeat: bool) -> Option<usize> {
        let is_clock = |column: &usize| {
            *column != date
                && (self.columns[*column].mostly(parse::is_clock)
                    || self.has_clock_without_colons(*column))
        };
        let clocks: Vec<_> = self.indices().filter(is_clock).collect();
        let nearest = |min_rank| {
            let named = clocks
                .iter()
                .copied()
                .filter(|column| time_name_rank(&self.names[*column]) >= min_rank);
            named.min_by_key(|column| (*column < date, column.abs_diff(date)))
        };
        // With one row a day, a time of day may be a value such as the sunrise, so its name must
        // say that it is the time.
        let min_rank = if dates_repeat { 0 } else { 2 };
        nearest(min_rank).or(nearest(1).filter(|column| column.abs_diff(date) == 1))
    }

    /// A column next to `date` that holds times of day as numbers, such as `930` or `0.395`.
    fn numeric_clock_column(&self, date: usize) -> Option<usize> {
        self.indices().find(|column| {
            let cells = &self.columns[*column];
            time_name_rank(&self.names[*column]) > 0
                && column.abs_diff(date) == 1
                && !matches!(cells.clock_style(), ClockStyle::Text)
                && cells.0.iter().all(|cell| !is_time(cell))
        })
    }

    /// The columns of the hour, the minute and the second, as far as the table has them.
    fn clock_in_parts(&self) -> Vec<usize> {
        let is_in_range = |column: &usize| {
            self.columns[*column].mostly(|cell| cell.parse::<u8>().is_ok_and(|number| number <= 60))
        };
        DATE_PART_NAMES[3..]
            .iter()
            .map_while(|words| self.column_named(words).filter(is_in_range))
            .collect()
    }
}

/// The first column of zones or offsets for which the options name no other use.
fn find_zone_column(
    names: &[String],
    columns: &[SampledColumn],
    options: &FileOptions,
) -> Option<usize> {
    let has_other_use = |name: &String| {
        options.ignore.contains(name)
            || options.text.contains(name)
            || options.number.contains(name)
            || options.entry.thing_field.as_ref() == Some(name)
            || options.key_field.as_ref() == Some(name)
    };
    names
        .iter()
        .zip(columns)
        .position(|(name, cells)| !has_other_use(name) && zone::is_zone_column(name, &cells.0))
}

fn is_counter_name(name: &str) -> bool {
    let lower = name.to_lowercase();
    lower
        .split(|c: char| !c.is_alphabetic())
        .any(|word| COUNTER_WORDS.split(' ').any(|known| known == word))
}
