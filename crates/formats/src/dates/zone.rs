//! Time zones that a file states outside its time cells: in a column of their own, or in a column's
//! name.

use std::collections::BTreeMap;

use series::{Value, Zone, quote};

use super::parse::{self, TimeSuffix};
use crate::{BodyError, options::FileOptions};

/// Words that label a time zone, in lower case and without spaces or punctuation.
pub const ZONE_LABELS: [&str; 8] = [
    "timezone",
    "zeitzone",
    "tijdzone",
    "fuseau",
    "zonahoraria",
    "fusoorario",
    "utcoffset",
    "gmtoffset",
];
/// Abbreviations of zones that are ordinary words too.
pub const WORDLIKE_ABBREVIATIONS: [&str; 2] = ["WEST", "WET"];

pub fn lowercase_letters(text: &str) -> String {
    text.to_lowercase()
        .replace(|c: char| !c.is_alphabetic(), "")
}

/// The zone or UTC offset that a cell holds on its own, such as `UTC+09:00`, `-5`, `CEST` or
/// `Asia/Tokyo`.
pub fn parse(cell: &str) -> Option<TimeSuffix<'_>> {
    if cell.contains('/') {
        return cell.parse::<Zone>().ok().map(|_| TimeSuffix::Name(cell));
    }
    let is_hhmm = cell.len() == 5 && cell.starts_with(['+', '-']) && !cell.contains(['.', ',']);
    if !is_hhmm && let Ok(number) = cell.replace(',', ".").parse::<f64>() {
        // Minutes are not accepted, because JavaScript counts them westwards and other tools
        // eastwards.
        let seconds = if number.abs() <= 14.0 {
            number * 3_600.0
        } else {
            number
        };
        return (seconds % 900.0 == 0.0 && seconds.abs() <= 50_400.0)
            .then_some(TimeSuffix::Offset(seconds as i32));
    }
    match parse::date_time(&format!("2000-01-01 00:00 {cell}"))?.suffix {
        TimeSuffix::Offset(seconds) => Some(TimeSuffix::Offset(seconds)),
        TimeSuffix::Name(name) if name == cell => Some(TimeSuffix::Name(cell)),
        _ => None,
    }
}

/// Whether a column with these non-empty cells holds the zone of each row's time.
pub fn is_zone_column(name: &str, cells: &[&str]) -> bool {
    let Some(first) = cells.first() else {
        return false;
    };
    let name = lowercase_letters(name);
    if ZONE_LABELS.iter().any(|label| name.contains(label)) {
        return true;
    }
    let is_zone = |cell: &&str| {
        let is_unmistakable =
            cell.starts_with("UTC") || cell.starts_with("GMT") || cell.contains('/');
        let fits_name = match name.as_str() {
            // A column of varying numbers under `tz` is a measurement along the z axis.
            "tz" | "tzcd" | "tzname" | "tzoffset" => cell.parse::<f64>().map_or(true, |hours| {
                first
                    .parse()
                    .is_ok_and(|first: f64| (first - hours).abs() <= 1.0)
            }),
            "zone" | "offset" => {
                // `-1000` may be a calibration's offset, but no number is written as `+0900` or
                // `-0500`.
                let is_hhmm = cell.len() == 5
                    && !cell.contains(['.', ','])
                    && ["+0", "-0", "+1"]
                        .iter()
                        .any(|start| cell.starts_with(start));
                is_hhmm
                    || cell.contains(':')
                    || (is_abbreviation(cell) && !WORDLIKE_ABBREVIATIONS.contains(cell))
            }
            _ => false,
        };
        (is_unmistakable || fits_name) && parse(cell).is_some()
    };
    10 * cells.iter().filter(|cell| is_zone(cell)).count() >= 9 * cells.len()
}

/// Returns the row's zone cell, or `None` if the cell names no known zone and the user has given
/// `tz` to use instead.
pub fn zone_cell_to_use<'a>(cell: &'a str, options: &FileOptions) -> Option<&'a str> {
    (!options.zone_is_given || parse(cell).is_some()).then_some(cell)
}

/// The zone that a JSON object states beside its time, unless the time's key names a zone itself.
pub fn zone_in_object<'a>(
    values: &'a BTreeMap<String, Value>,
    time_key: &str,
    options: &FileOptions,
) -> Option<&'a str> {
    let stated = values.iter().find_map(|(name, value)| match value {
        Value::Text(text) if is_zone_column(name, &[text.as_str()]) => Some(text),
        _ => None,
    })?;
    zone_cell_to_use(stated, options)
        .filter(|_| !matches!(zone_in_name(time_key, true), Ok(Some(_))))
}

/// Zone abbreviations that mean the same offset everywhere, each followed by that offset in hours.
const ABBREVIATIONS: &str = "WET0 WEST1 CET1 MEZ1 CEST2 MESZ2 EET2 EEST3 JST9 AEST10 AEDT11 NZST12 \
    NZDT13 EDT-4 EST-5 CDT-5 MDT-6 MST-7 PDT-7 PST-8";

/// Abbreviations that several zones use, or for which [`ABBREVIATIONS`] has no offset.
const OTHER_ABBREVIATIONS: &str = "CST BST IST AST ADT NST NDT AKST AKDT HST AWST ACST ACDT KST HKT SGT MSK \
    SAST BRT";

pub fn is_abbreviation(word: &str) -> bool {
    !word.is_empty()
        && (fixed_abbreviation_offset(word).is_some()
            || OTHER_ABBREVIATIONS.split(' ').any(|known| known == word))
}

/// The offset in seconds of one of the [`ABBREVIATIONS`].
pub fn fixed_abbreviation_offset(name: &str) -> Option<i32> {
    ABBREVIATIONS
        .split(' ')
        .find_map(|entry| entry.strip_prefix(name)?.parse::<i32>().ok())
        .map(|hours| hours * 3_600)
}

/// The zone in a column's name or unit, as in `Date Time, GMT-08:00` or `time (Europe/Berlin)`.
///
/// Fails if the name leaves open whether summer time applies, unless the user has given the zone.
pub fn zone_in_name(name: &str, zone_is_given: bool) -> Result<Option<Zone>, BodyError> {
    let words = name.split(|c: char| !c.is_ascii_alphabetic() && c != '/' && c != '_');
    if let Some(zone) = words
        .filter(|word| word.contains('/'))
        .find_map(|word| word.parse().ok())
    {
        return Ok(Some(zone));
    }
    // Windows calls a zone `(UTC+01:00) Amsterdam, Berlin`, also in summer.
    if let Some((_, places)) = name
        .split_once("(UTC")
        .and_then(|(_, rest)| rest.split_once(") "))
        && places.starts_with(char::is_uppercase)
    {
        return if zone_is_given {
            Ok(None)
        } else {
            Err(summer_time_error(places))
        };
    }
    if let Some(seconds) = offset_in_name(name) {
        return Ok(fixed_zone(seconds));
    }
    let mut words = name.split(|c: char| !c.is_ascii_alphabetic());
    match words.find(|word| is_abbreviation(word)) {
        Some(word) if !zone_is_given => Err(summer_time_error(word)),
        _ => Ok(None),
    }
}

/// The offset in seconds that follows `UTC` or `GMT` in a name. The letters do not count inside a
/// word such as `outcome`.
fn offset_in_name(name: &str) -> Option<i32> {
    let upper = name.to_ascii_uppercase();
    let is_lowercase = |index: usize| {
        name.as_bytes()
            .get(index)
            .is_some_and(u8::is_ascii_lowercase)
    };
    let is_inside_word = |start: usize| {
        is_lowercase(start + 3) || (start > 0 && is_lowercase(start) && is_lowercase(start - 1))
    };
    let starts = upper
        .match_indices("UTC")
        .chain(upper.match_indices("GMT"))
        .map(|(start, _)| start);
    starts
        .filter(|start| !is_inside_word(*start))
        .find_map(|start| parse::leading_offset(&upper[start..]))
}

fn fixed_zone(offset_seconds: i32) -> Option<Zone> {
    if offset_seconds == 0 {
        return Some(Zone::UTC);
    }
    let sign = if offset_seconds < 0 { '-' } else { '+' };
    let minutes = offset_seconds.abs() / 60;
    format!("{sign}{:02}:{:02}", minutes / 60, minutes % 60)
        .parse()
        .ok()
}

fn summer_time_error(zone: &str) -> BodyError {
    BodyError::unclear(format!(
        "the time column's name says {}, which may or may not follow summer time; \
         give `tz` as a zone such as Europe/Berlin, or as an offset such as +01:00",
        quote(zone)
    ))
}
