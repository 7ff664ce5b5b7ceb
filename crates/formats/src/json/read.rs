//! Splits a body into readings: one object, an array of them, or one after another.

use std::fmt;

use serde::de::{IgnoredAny, SeqAccess, Visitor};
use serde_json::{Deserializer, value::RawValue};
use series::{InputError, InputLocation};

use super::value::flatten;
use crate::{BodyError, Entry, Options, ParsedEntries, limits};

const NON_FINITE_WORDS: [&str; 4] = ["NaN", "nan", "Infinity", "inf"];

type RawReadings<'a> = Vec<(InputLocation, Result<&'a RawValue, InputError>)>;

/// Parses a JSON or NDJSON body, and detects which of the two it is.
///
/// An NDJSON line with a syntax error fails the whole body, unless `skip_broken_lines` is set: then
/// only that line fails. `declared_ndjson` says that the content type is NDJSON, which matters only
/// if the first line is broken.
pub fn parse(
    text: &str,
    options: &Options,
    declared_ndjson: bool,
    skip_broken_lines: bool,
) -> Result<ParsedEntries, BodyError> {
    let is_ndjson = || declared_ndjson || starts_with_object_line(text);
    let raw_readings = match split_values(text) {
        Ok(raw_readings) => raw_readings,
        // Only NDJSON can go on after an error. In other layouts, a nested object could be mistaken
        // for a reading.
        Err(_) if skip_broken_lines && is_ndjson() => split_lines(text),
        Err(body_flaw) => {
            // The parser notices an unfinished line only on the next line, so parse each line alone
            // to find the right one.
            let lines = if is_ndjson() {
                split_lines(text)
            } else {
                Vec::new()
            };
            let broken_line = lines
                .into_iter()
                .find_map(|(place, raw_reading)| Some(raw_reading.err()?.at(place)));
            return Err(BodyError::Malformed(broken_line.unwrap_or(body_flaw)));
        }
    };
    if raw_readings.len() > limits::MAX_READINGS {
        let detail = format!(
            "a request has at most {} readings; send them in several requests",
            limits::MAX_READINGS
        );
        return Err(BodyError::TooLarge(detail));
    }
    let mut parsed = Vec::with_capacity(raw_readings.len());
    let mut budget = limits::Budget::default();
    for (place, raw_reading) in raw_readings {
        let entry = raw_reading
            .and_then(|raw| entry(place, raw, options))
            .map_err(|error| error.at(place));
        if let Ok(entry) = &entry {
            budget.spend(&entry.fields)?;
        }
        parsed.push(entry);
    }
    Ok(parsed)
}

fn entry(place: InputLocation, raw: &RawValue, options: &Options) -> Result<Entry, InputError> {
    if !raw.get().starts_with('{') {
        return Err(InputError::new(
            r#"a reading is a JSON object, such as {"temperature": 21.5}"#,
        ));
    }
    if raw.get().len() > limits::MAX_READING_TEXT_BYTES {
        return Err(InputError::new("a reading takes at most 1 MiB of JSON"));
    }
    Entry::new(place, flatten(raw)?, options)
}

/// Splits the body into unparsed readings. It stops one reading past the limit, so that the caller
/// can tell that there are too many.
fn split_values(text: &str) -> Result<RawReadings<'_>, InputError> {
    let to_syntax_error = |error| syntax_error(text, &error);
    if text.trim_start().starts_with('[') {
        let mut deserializer = Deserializer::from_str(text);
        let elements = elements(&mut deserializer).map_err(to_syntax_error)?;
        deserializer.end().map_err(to_syntax_error)?;
        return Ok(elements
            .into_iter()
            .enumerate()
            .map(|(index, raw)| (InputLocation::Index(index), Ok(raw)))
            .collect());
    }
    let mut values = Deserializer::from_str(text).into_iter::<&RawValue>();
    let mut raw_readings = Vec::new();
    let mut line = 1;
    let mut counted_up_to = 0;
    while raw_readings.len() <= limits::MAX_READINGS
        && let Some(raw) = values.next()
    {
        let raw = raw.map_err(to_syntax_error)?;
        let start = values.byte_offset() - raw.get().len();
        line += text[counted_up_to..start]
            .bytes()
            .filter(|byte| *byte == b'\n')
            .count();
        counted_up_to = start;
        raw_readings.push((InputLocation::Line(line), Ok(raw)));
    }
    if raw_readings.is_empty() {
        return Err(InputError::new(
            r#"the body is empty; send a reading such as {"temperature": 21.5}"#,
        ));
    }
    Ok(raw_readings)
}

fn split_lines(text: &str) -> RawReadings<'_> {
    let lines = text
        .lines()
        .zip(1..)
        .filter(|(line, _)| !line.trim().is_empty())
        .take(limits::MAX_READINGS + 1);
    let raw_reading = |line| serde_json::from_str(line).map_err(|error| syntax_error(line, &error));
    lines
        .map(|(line, number)| (InputLocation::Line(number), raw_reading(line)))
        .collect()
}

fn starts_with_object_line(text: &str) -> bool {
    let first = text.trim_start().lines().next().unwrap_or_default();
    first.starts_with('{') && serde_json::from_str::<IgnoredAny>(first).is_ok()
}

/// Describes a JSON syntax error in `text`, with an excerpt and a hint for common mistakes.
pub fn syntax_error(text: &str, error: &serde_json::Error) -> InputError {
    let message = error.to_string();
    let cause = message.split(" at line ").next().unwrap_or_default();
    let line = text
        .lines()
        .nth(error.line().saturating_sub(1))
        .unwrap_or_default();
    let excerpt: String = line[line.floor_char_boundary(error.column().saturating_sub(12))..]
        .chars()
        .take(32)
        .collect();
    let hint = if excerpt
        .split(|c: char| !c.is_alphanumeric() && c != '"')
        .any(|word| NON_FINITE_WORDS.contains(&word))
    {
        "; JSON has no NaN or infinity, so send null"
    } else if excerpt.contains('\0') {
        "; if this is UTF-16, save it as UTF-8"
    } else if !is_json(text) && text.contains([',', ';']) {
        "; if this is CSV, its line ends are lost: give curl --data-binary in place \
         of -d"
    } else {
        ""
    };
    InputError::new(format!(
        "not valid JSON: {cause} at column {}, near `{excerpt}`{hint}",
        error.column()
    ))
    .at(InputLocation::Line(error.line().max(1)))
}

/// Deserializes an array into its unparsed elements. It keeps at most one element more than
/// [`limits::MAX_READINGS`].
pub fn elements<'de, D: serde::Deserializer<'de>>(
    array: D,
) -> Result<Vec<&'de RawValue>, D::Error> {
    array.deserialize_seq(ElementsVisitor)
}

struct ElementsVisitor;

impl<'de> Visitor<'de> for ElementsVisitor {
    type Value = Vec<&'de RawValue>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> Result<Self::Value, A::Error> {
        let mut elements = Vec::new();
        while let Some(element) = array.next_element()? {
            if elements.len() <= limits::MAX_READINGS {
                elements.push(element);
            }
        }
        Ok(elements)
    }
}

/// Whether the text starts like JSON. A CSV header such as `[time],[°C]` does not.
pub fn is_json(start: &str) -> bool {
    let mut characters = start.chars().filter(|c| !c.is_whitespace());
    matches!(
        (characters.next(), characters.next()),
        (Some('{'), _) | (Some('['), Some('{' | '[' | ']') | None)
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<ParsedEntries, BodyError> {
        parse(text, &Options::default(), false, false)
    }

    #[test]
    fn every_layout_gives_the_same_readings_with_its_own_places() {
        for (text, second) in [
            ("[{\"a\":1},{\"a\":2}]", InputLocation::Index(1)),
            ("{\"a\":1}\r\n\r\n{\"a\":2}\r\n", InputLocation::Line(3)),
            ("{\n \"a\": 1\n}\n{\n \"a\": 2\n}", InputLocation::Line(4)),
        ] {
            let entries: Vec<_> = read(text)
                .unwrap()
                .into_iter()
                .map(Result::unwrap)
                .collect();
            assert_eq!(
                (entries.len(), entries[1].place, &entries[1].fields["a"]),
                (2, second, &2.0.into())
            );
        }
    }

    #[test]
    fn an_error_names_the_unfinished_line_and_not_the_next() {
        let Err(BodyError::Malformed(error)) = read("{\"a\":1}\n{\"a\":\n{\"a\":3}\n{\"a\":4}")
        else {
            panic!()
        };
        assert_eq!(error.location, Some(InputLocation::Line(2)));
    }

    #[test]
    fn a_broken_document_yields_no_nested_object_as_a_reading() {
        assert!(parse("{\"outer\":\n{\"a\":1}\n", &Options::default(), false, true).is_err());
    }

    #[test]
    fn time_and_ts_are_the_time_only_if_they_hold_an_instant() {
        for (text, is_time) in [
            (r#"{"ts":1750000000,"v":1}"#, true),
            (r#"{"time":"1970-01-01T00:00:07Z","v":1}"#, true),
            (r#"{"ts":21.5,"v":1}"#, false),
            (r#"{"time":"noon","v":1}"#, false),
        ] {
            let entry = read(text).unwrap().remove(0).unwrap();
            assert_eq!(
                (entry.at.is_some(), entry.fields.len() == 1),
                (is_time, is_time),
                "{text}"
            );
        }
    }
}
