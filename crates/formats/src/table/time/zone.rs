//! Time zones that a file states outside its time cells: in a column of their own, or in a title.

use std::collections::BTreeMap;

use jiff::Timestamp;
use series::{Value, Zone, quote};

use super::{
    clock::{is_abbreviation, zone_in_name},
    written::{self, Suffix},
};
use crate::{
    BodyError,
    table::{FileOptions, Line},
};

/// Lower case, without spaces or punctuation.
const ZONE_LABELS: [&str; 8] =
    ["timezone", "zeitzone", "tijdzone", "fuseau", "zonahoraria", "fusoorario", "utcoffset", "gmtoffset"];
/// As in `Eastern Standard Time`.
const ZONE_PHRASES: [&str; 8] = [
    "standardtime",
    "daylighttime",
    "summertime",
    "easterntime",
    "centraltime",
    "mountaintime",
    "pacifictime",
    "europeantime",
];
/// Abbreviations of zones that are ordinary words too.
const ALSO_WORDS: [&str; 2] = ["WEST", "WET"];
/// One instant in January and one in July, so that both of a zone's abbreviations show.
const SEASONS: [Timestamp; 2] = [Timestamp::constant(1_736_942_400, 0), Timestamp::constant(1_752_580_800, 0)];

fn letters(text: &str) -> String {
    text.to_lowercase().replace(|c: char| !c.is_alphabetic(), "")
}

/// The zone or UTC offset that a cell holds on its own, such as `UTC+09:00`, `-5`, `CEST` or `Asia/Tokyo`.
pub fn parse(cell: &str) -> Option<Suffix<'_>> {
    if cell.contains('/') {
        return cell.parse::<Zone>().ok().map(|_| Suffix::Name(cell));
    }
    let is_hhmm = cell.len() == 5 && cell.starts_with(['+', '-']) && !cell.contains(['.', ',']);
    if !is_hhmm && let Ok(number) = cell.replace(',', ".").parse::<f64>() {
        // Minutes are not accepted, because JavaScript counts them westwards and other tools eastwards.
        let seconds = if number.abs() <= 14.0 { number * 3_600.0 } else { number };
        return (seconds % 900.0 == 0.0 && seconds.abs() <= 50_400.0).then_some(Suffix::Offset(seconds as i32));
    }
    match written::parse(&format!("2000-01-01 00:00 {cell}"))?.suffix {
        Suffix::Offset(seconds) => Some(Suffix::Offset(seconds)),
        Suffix::Name(name) if name == cell => Some(Suffix::Name(cell)),
        _ => None,
    }
}

/// Whether a column with these non-empty cells holds the zone of each row's time.
pub fn is_zone_column(name: &str, cells: &[&str]) -> bool {
    let Some(first) = cells.first() else { return false };
    let name = letters(name);
    if ZONE_LABELS.iter().any(|label| name.contains(label)) {
        return true;
    }
    let is_zone = |cell: &&str| {
        let is_unmistakable = cell.starts_with("UTC") || cell.starts_with("GMT") || cell.contains('/');
        let fits_name = match name.as_str() {
            // A column of varying numbers under `tz` is a measurement along the z axis.
            "tz" | "tzcd" | "tzname" | "tzoffset" => {
                cell.parse::<f64>().map_or(true, |hours| first.parse().is_ok_and(|it: f64| (it - hours).abs() <= 1.0))
            }
            "zone" | "offset" => {
                // `-1000` may be a calibration's offset, but no number is written as `+0900` or `-0500`.
                let is_hhmm = cell.len() == 5
                    && !cell.contains(['.', ','])
                    && ["+0", "-0", "+1"].iter().any(|start| cell.starts_with(start));
                is_hhmm || cell.contains(':') || (is_abbreviation(cell) && !ALSO_WORDS.contains(cell))
            }
            _ => false,
        };
        (is_unmistakable || fits_name) && parse(cell).is_some()
    };
    10 * cells.iter().filter(|cell| is_zone(cell)).count() >= 9 * cells.len()
}

/// The zone cell to read a row's time with. A `tz` that the user gave stands in for a cell that names no zone.
pub fn usable<'a>(cell: &'a str, options: &FileOptions) -> Option<&'a str> {
    (!options.zone_is_given || parse(cell).is_some()).then_some(cell)
}

/// The zone that a JSON object states beside its time, unless the time's key names a zone itself.
pub fn in_object<'a>(values: &'a BTreeMap<String, Value>, time_key: &str, options: &FileOptions) -> Option<&'a str> {
    let stated = values.iter().find_map(|(name, value)| match value {
        Value::Text(text) if is_zone_column(name, &[text.as_str()]) => Some(text),
        _ => None,
    })?;
    usable(stated, options).filter(|_| !matches!(zone_in_name(time_key, true), Ok(Some(_))))
}

/// Fails if a line above the header or below the rows mentions a zone other than `assumed`.
///
/// The line may be about something other than the rows' times, so the user has to decide.
pub fn check_titles(titles: &[Line], assumed: &Zone) -> Result<(), BodyError> {
    for title in titles {
        let text = Vec::from_iter(title.filled()).join(" ");
        if mentions_other_zone(title, &text, assumed) {
            return Err(BodyError::unclear(format!(
                "line {} mentions a time zone ({}), and times would be read in {assumed}; give `tz` as a zone such as \
                 Europe/Berlin, or as an offset such as -04:00",
                title.number,
                quote(&text)
            )));
        }
    }
    Ok(())
}

fn mentions_other_zone(title: &Line, text: &str, assumed: &Zone) -> bool {
    let named = Vec::from_iter(title.filled().filter_map(|cell| zone_in_name(cell, true).ok().flatten()));
    let label = letters(text);
    let is_about_time = label.contains("time") || label.contains("zone") || text.split(' ').any(written::is_clock);
    let is_zone = |word: &&str| is_abbreviation(word) && (is_about_time || !ALSO_WORDS.contains(word));
    let abbreviations = Vec::from_iter(text.split(|c: char| !c.is_ascii_alphabetic()).filter(is_zone));
    let is_assumed = |word: &&str| SEASONS.iter().any(|at| assumed.tz().to_offset_info(*at).abbreviation() == *word);
    if named.iter().any(|zone| zone != assumed) || !abbreviations.iter().all(is_assumed) {
        return true;
    }
    // Tools stamp their exports in UTC whatever the zone of the rows, so only other offsets count.
    let words = Vec::from_iter(text.split_whitespace());
    let has_other_offset = (1..=3).flat_map(|count| words.windows(count)).any(|phrase| {
        matches!(
            written::parse(&phrase.join(" ")).map(|time| time.suffix),
            Some(Suffix::Offset(seconds))
                if seconds != 0 && SEASONS.iter().all(|at| assumed.tz().to_offset(*at).seconds() != seconds)
        )
    });
    let is_about_zone = ZONE_LABELS.iter().chain(&ZONE_PHRASES).any(|it| label.contains(it));
    let is_nonzero_offset = label.contains("offset") && text.contains(|c: char| ('1'..='9').contains(&c));
    let names_a_zone = !named.is_empty() || !abbreviations.is_empty();
    let confirms_assumed = names_a_zone && !is_nonzero_offset;
    has_other_offset || (is_about_zone && !confirms_assumed)
}
