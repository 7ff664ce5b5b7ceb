//! Which columns hold the time, found from a sample of rows and from their names.

use series::quote;

use super::records::Record;
use crate::{
    BodyError, Options,
    dates::{
        clock::Style,
        detect::{is_date, is_dotted_clock, is_likely_epoch, is_time, number, rank},
        written::{self, WrittenDate},
        zone::{self, zone_in_name},
    },
    options::{FileOptions, no_such},
};

const PART_NAMES: [&str; 6] = [
    "year yyyy yr jahr jaar",
    "month mo mm monat maand",
    "day dd dy tag dag",
    "hour hh hr h stunde uur",
    "minute min mn mi",
    "second sec ss",
];
/// These grow as an epoch does.
const COUNTER_WORDS: &str = "wh kwh energy meter count counter total pulses bytes serial id";
const LIKELY_SERIALS: std::ops::Range<f64> = 36_526.0..73_051.0;

#[derive(Debug, Clone)]
pub struct TimeColumns {
    pub style: Style,
    /// One, or year, month and day.
    pub date: Vec<usize>,
    /// None, one, or hour, minute and second.
    clock: Vec<usize>,
    clock_style: ClockStyle,
    /// AM or PM.
    tail: Vec<usize>,
    /// The column that has each row's zone or offset.
    pub zone: Option<usize>,
    /// Whether the rows have local dates and no time of day.
    pub is_date_only: bool,
}

#[derive(Debug, Clone, Copy)]
enum ClockStyle {
    Text,
    /// `930` for 09:30, in so many digits.
    Digits(usize),
    /// Of a day, as spreadsheets count.
    Fraction,
}

impl TimeColumns {
    pub fn all(&self) -> impl Iterator<Item = usize> {
        self.date.iter().chain(&self.clock).chain(&self.tail).chain(&self.zone).copied()
    }

    /// The cells as one text.
    pub fn text<'a>(&self, record: &Record<'a>, joined: &'a mut String) -> &'a str {
        let first = record.cell(self.date[0]);
        if first.is_empty() || self.date.len() + self.clock.len() + self.tail.len() == 1 {
            return first;
        }
        joined.clear();
        let midnight = first.find(" 00:00").or(first.find("T00:00")).filter(|_| !self.clock.is_empty());
        joined.push_str(&first[..midnight.unwrap_or(first.len())]);
        self.date[1..].iter().for_each(|column| joined.extend(["-", record.cell(*column)]));
        for (index, column) in self.clock.iter().enumerate() {
            // A time of day that is missing must not pass for midnight.
            let cell = Some(record.cell(*column)).filter(|cell| !cell.is_empty()).unwrap_or("?");
            joined.push(if index == 0 { ' ' } else { ':' });
            let days = matches!(self.clock_style, ClockStyle::Fraction).then(|| number(cell)).flatten();
            match (self.clock_style, days.map(|days| (days * 86_400.0).round() as u32)) {
                (ClockStyle::Digits(width), _) => {
                    let mut digits = format!("{cell:0>width$}");
                    if digits.len() == width && digits.bytes().all(|byte| byte.is_ascii_digit()) {
                        (2..width).step_by(2).rev().for_each(|at| digits.insert(at, ':'));
                    }
                    joined.push_str(&digits);
                }
                (ClockStyle::Fraction, Some(at)) => {
                    joined.push_str(&format!("{}:{:02}:{:02}", at / 3_600, at / 60 % 60, at % 60))
                }
                _ => joined.extend([if cell.len() == 1 { "0" } else { "" }, cell]),
            }
        }
        self.tail.iter().for_each(|column| joined.extend([" ", record.cell(*column)]));
        joined
    }
}

/// The cells of a column that are not empty.
struct Column<'a>(Vec<&'a str>);

impl Column<'_> {
    fn mostly(&self, fits: impl Fn(&str) -> bool) -> bool {
        !self.0.is_empty() && 2 * self.0.iter().filter(|cell| fits(cell)).count() >= self.0.len()
    }

    fn varies(&self) -> bool {
        self.0.len() == 1 || self.0.iter().any(|cell| *cell != self.0[0])
    }

    fn has_clock(&self) -> bool {
        self.0
            .iter()
            .any(|cell| written::parse(cell).and_then(|it| it.time).is_some_and(|it| it != jiff::civil::Time::MIN))
    }

    fn clock_style(&self) -> ClockStyle {
        let numbers: Option<Vec<_>> = self.0.iter().map(|cell| number(cell)).collect();
        let (numbers, width) = (numbers.unwrap_or_default(), self.0.iter().map(|cell| cell.len()).max().unwrap_or(0));
        let most = numbers.iter().copied().fold(0.0, f64::max);
        match numbers.iter().any(|number| number.fract() != 0.0) {
            true if most <= 1.0 => ClockStyle::Fraction,
            false if most > 24.0 || (width > 2 && !numbers.is_empty()) => {
                ClockStyle::Digits(if width > 4 { 6 } else { 4 })
            }
            _ => ClockStyle::Text,
        }
    }

    /// `trust` is the rank of its name, or more if the user chose it.
    fn style(&self, trust: u8, options: &Options) -> Option<Style> {
        let is_numbers = self.mostly(|cell| number(cell).is_some());
        // A few epochs spell a date by chance, so all cells of digits alone must.
        let is_spelled = self.0.iter().all(|cell| number(cell).is_none() || is_date(cell));
        let is_sure = |cell: &str| {
            written::parse(cell).is_some_and(|it| it.time.is_some() || matches!(it.date, WrittenDate::Known(_)))
        };
        if is_numbers && options.precision.is_some() {
            (trust > 0 || (self.varies() && self.mostly(is_likely_epoch))).then_some(Style::Epoch)
        } else if self.mostly(is_date) && is_spelled {
            (trust > 0 || self.varies() || (!is_numbers && self.mostly(is_sure))).then_some(Style::Calendar)
        } else if self.mostly(is_likely_epoch) {
            (trust > 0 || self.varies()).then_some(Style::Epoch)
        } else if trust > 0 && self.mostly(|cell| number(cell).is_some_and(|days| LIKELY_SERIALS.contains(&days))) {
            Some(Style::Serial)
        } else {
            (trust > 3).then_some(if is_numbers { Style::Epoch } else { Style::Calendar })
        }
    }
}

pub fn find(names: &[String], rows: &[&[String]], file_options: &FileOptions) -> Result<TimeColumns, BodyError> {
    let options = &file_options.entry;
    let cells = |at: usize| rows.iter().filter_map(move |row| row.get(at)).map(String::as_str);
    let columns: Vec<_> = (0..names.len()).map(|at| Column(cells(at).filter(|it| !it.is_empty()).collect())).collect();
    let named = |words: &str| names.iter().position(|name| words.split(' ').any(|it| name.eq_ignore_ascii_case(it)));
    let is_half_day =
        |at: &usize| columns[*at].mostly(|cell| cell.eq_ignore_ascii_case("am") || cell.eq_ignore_ascii_case("pm"));
    let has_other_use = |name: &String| {
        file_options.ignore.contains(name)
            || file_options.text.contains(name)
            || file_options.number.contains(name)
            || [&options.thing_field, &file_options.key_field].iter().any(|chosen| chosen.as_ref() == Some(name))
    };
    let zone_column =
        (0..names.len()).find(|at| !has_other_use(&names[*at]) && zone::is_zone_column(&names[*at], &columns[*at].0));
    let is_dotted = |at: usize| is_dotted_clock(&names[at], &columns[at].0);
    let hours = || {
        let is_small = |at: &usize| columns[*at].mostly(|cell| cell.parse::<u8>().is_ok_and(|number| number <= 60));
        PART_NAMES[3..].iter().map_while(|words| named(words).filter(is_small)).collect::<Vec<_>>()
    };
    let clock_of = |date: usize| {
        let is_clock = |at: &usize| *at != date && (columns[*at].mostly(written::is_clock) || is_dotted(*at));
        let clocks: Vec<_> = (0..names.len()).filter(is_clock).collect();
        let repeats = columns[date].0.windows(2).any(|pair| pair[0] == pair[1]);
        let nearest = |least| {
            clocks.iter().filter(|at| rank(&names[**at]) >= least).min_by_key(|at| (**at < date, at.abs_diff(date)))
        };
        let compact = || {
            (0..names.len()).find(|at| {
                let is_numbers = !matches!(columns[*at].clock_style(), ClockStyle::Text);
                rank(&names[*at]) > 0
                    && at.abs_diff(date) == 1
                    && is_numbers
                    && columns[*at].0.iter().all(|cell| !is_time(cell))
            })
        };
        // Beside one row a day, a time of day may be the sunrise.
        let found = nearest(if repeats { 0 } else { 2 }).or(nearest(1).filter(|at| at.abs_diff(date) == 1));
        let by_parts = || if repeats || named("hour hh").is_some() { hours() } else { Vec::new() };
        found
            .copied()
            .or_else(|| compact().filter(|_| repeats && hours().is_empty()))
            .map_or_else(by_parts, |at| vec![at])
    };
    let complete = |date: Vec<usize>, style, clock: Option<Vec<usize>>| {
        let is_local =
            columns[date[0]].mostly(|cell| written::parse(cell).is_none_or(|it| it.suffix == written::Suffix::None));
        let lacks_clock = style == Style::Calendar && is_local && !columns[date[0]].has_clock();
        let clock = clock.unwrap_or_else(|| if lacks_clock { clock_of(date[0]) } else { Vec::new() });
        let takes_tail = style == Style::Calendar && !(lacks_clock && clock.is_empty());
        let tail = (0..names.len()).filter(|at| takes_tail && is_half_day(at) && is_local).collect();
        let clock_style = match clock[..] {
            [only] if !is_dotted(only) || columns[only].mostly(|cell| cell.parse::<u16>().is_ok()) => {
                columns[only].clock_style()
            }
            _ => ClockStyle::Text,
        };
        // Beside `time_utc`, a column of zones says where the device is, and not how to read the time.
        let names_its_zone = date.iter().chain(&clock).any(|at| matches!(zone_in_name(&names[*at], true), Ok(Some(_))));
        let zone = zone_column.filter(|_| style != Style::Epoch && is_local && !names_its_zone);
        let is_whole_days = style == Style::Serial && columns[date[0]].mostly(|cell| cell.parse::<u32>().is_ok());
        let is_date_only = clock.is_empty() && (lacks_clock || is_whole_days);
        TimeColumns { style, date, clock, clock_style, tail, zone, is_date_only }
    };

    if let Some(chosen) = &options.time_field {
        let position = |name: &str| names.iter().position(|it| it == name.trim());
        let several = || chosen.split(',').map(position).collect::<Option<Vec<_>>>();
        let Some(mut date) = position(chosen).map(|at| vec![at]).or_else(several) else {
            return Err(no_such("time_field", chosen, names));
        };
        let clock = date.split_off(if date.len() < 3 { 1 } else { 3 });
        let style = columns[date[0]].style(4, options).filter(|_| date.len() + clock.len() == 1);
        return Ok(complete(date, style.unwrap_or(Style::Calendar), Some(clock).filter(|it| !it.is_empty())));
    }
    let in_parts = || {
        let date = PART_NAMES[..3].iter().map(|words| named(words)).collect::<Option<_>>()?;
        Some(complete(date, Style::Calendar, None))
    };
    let candidates = (0..names.len()).rev().filter_map(|at| {
        let rank = rank(&names[at]);
        let found = complete(vec![at], columns[at].style(rank, options)?, None);
        let is_number = columns[at].mostly(|cell| cell.parse::<f64>().is_ok());
        let lower = names[at].to_lowercase();
        let counts =
            lower.split(|c: char| !c.is_alphabetic()).any(|word| COUNTER_WORDS.split(' ').any(|it| it == word));
        if is_number && rank == 0 && (counts || in_parts().is_some()) {
            return None;
        }
        let is_fine = found.style != Style::Calendar || !found.clock.is_empty() || columns[at].has_clock();
        let varies = found.all().any(|at| columns[at].varies());
        let has_zone = is_fine && matches!(zone_in_name(&names[at], true), Ok(Some(_)));
        Some(((rank == 3, rank > 0 || !is_number, varies, is_fine, has_zone, rank), found))
    });
    candidates.max_by_key(|(score, _)| *score).map(|(_, found)| found).or_else(in_parts).ok_or_else(|| {
        let names: Vec<_> = names.iter().take(12).map(|name| quote(name)).collect();
        BodyError::unclear(format!(
            "no column holds a date and time; name it with `time_field`, and the unit of a number with `precision`. \
             The columns are {}",
            names.join(", ")
        ))
    })
}
