//! Guesses whether a name or a cell stands for a time.

use series::time::parse_epoch;

use super::parse;

const COMMON_TIME_NAMES: [&str; 7] = [
    "time",
    "_time",
    "ts",
    "datetime",
    "date_time",
    "last_changed",
    "created_at",
];

const TIME_WORDS: &str = "timestamp time date datetime ts epoch unix unixtime utc day hour zeit \
    uhrzeit zeitstempel zeitpunkt yyyymmdd datum tijd tijdstip heure horodate \
    fecha hora ora tid dato czas klo aika orario godzina klockslag klokkeslett \
    время дата 时间 日期 日時 時刻";

/// A column whose name consists only of these words holds times of day.
const CLOCK_WORDS: &str = "time zeit uhrzeit tijd tijdstip heure hora ora orario tid klo aika czas \
    godzina klockslag klokkeslett время local utc start from of day hh mm ss";

/// The years 2000 to 2099.
const LIKELY_EPOCH_SECONDS: std::ops::Range<i64> = 946_684_800..4_102_444_800;

/// How strongly a name suggests the time: 3 for `timestamp`, 2 for other common names, 1 if it
/// contains a word for time or date, and otherwise 0.
pub fn time_name_rank(name: &str) -> u8 {
    let mut spaced = String::new();
    for (before, letter) in std::iter::once(' ').chain(name.chars()).zip(name.chars()) {
        if before.is_lowercase() && letter.is_uppercase() {
            spaced.push(' ');
        }
        spaced.extend(letter.to_lowercase());
    }
    match name.to_lowercase().as_str() {
        "timestamp" => 3,
        name if COMMON_TIME_NAMES.contains(&name) => 2,
        _ => spaced
            .split(|c: char| !c.is_alphabetic())
            .any(|word| TIME_WORDS.split(' ').any(|known| known == word))
            .into(),
    }
}

/// Parses a finite number that has a decimal point or a decimal comma.
pub fn parse_number(cell: &str) -> Option<f64> {
    cell.replace(',', ".")
        .parse()
        .ok()
        .filter(|number: &f64| number.is_finite())
}

pub fn is_likely_epoch(cell: &str) -> bool {
    parse_epoch(&cell.replace(',', "."), None)
        .is_ok_and(|at| LIKELY_EPOCH_SECONDS.contains(&at.as_second()))
}

pub fn is_date(cell: &str) -> bool {
    let is_digits = cell.bytes().all(|byte| byte.is_ascii_digit());
    (!is_digits || cell.starts_with("19") || cell.starts_with("20"))
        && parse::date_time(cell).is_some()
}

/// Whether a cell could be a time, whatever its column is called.
pub fn is_time(cell: &str) -> bool {
    cell.len() > 5 && (is_date(cell) || is_likely_epoch(cell))
}

/// Whether a column holds times of day that are written without colons, such as `09.00.00`,
/// `09-00`, `09h00` or `0900`.
///
/// Such cells could also be numbers or dates, so the column's name must say that it holds a time.
pub fn is_clock_without_colons(name: &str, cells: &[&str]) -> bool {
    let lower = name.to_lowercase();
    let mut words = lower
        .split(|c: char| !c.is_alphabetic())
        .filter(|word| !word.is_empty());
    if time_name_rank(name) == 0
        || lower == "day"
        || !words.all(|word| CLOCK_WORDS.split(' ').any(|known| known == word))
    {
        return false;
    }
    let is_clock = |cell: &str| {
        let is_four_digits = cell.len() == 4 && cell.bytes().all(|byte| byte.is_ascii_digit());
        (cell.contains(['.', '-', 'h']) || is_four_digits)
            && parse::date_time(&format!("2000-01-01 {cell}")).is_some_and(|parsed| {
                parsed.time.is_some() && parsed.suffix == parse::TimeSuffix::None
            })
    };
    let all = |fits: &dyn Fn(&str) -> bool| cells.iter().all(|cell| fits(cell));
    let is_numbers = all(&|cell| parse_number(cell).is_some());
    let is_day_fractions = all(&|cell| cell.starts_with("0."));
    let is_decimal_hours = all(&|cell| [".00", ".25", ".50"].iter().any(|end| cell.ends_with(end)))
        && !all(&|cell| cell.ends_with(".00"));
    let min_clock_cells = if is_numbers {
        cells.len()
    } else {
        cells.len().div_ceil(2)
    };
    !cells.is_empty()
        && cells.iter().filter(|cell| is_clock(cell)).count() >= min_clock_cells
        && !(is_numbers && (is_day_fractions || is_decimal_hours))
}
