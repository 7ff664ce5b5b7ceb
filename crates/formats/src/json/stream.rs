//! A JSON file of any size, one reading at a time: an array of objects, or one object after another.

use std::{
    collections::BTreeMap,
    io::{BufRead, Read},
    ops::ControlFlow,
};

use serde_json::value::RawValue;
use series::{Flaw, Place, Value, quote};

use super::{syntax_flaw, value::flatten};
use crate::{
    BodyError, Entry, Options,
    file::Report,
    limits,
    row::{Names, Row, Visit},
    source::Text,
    table::{
        FileOptions,
        time::{
            column::{is_time, rank},
            written::{self, Suffix},
        },
    },
};

/// A stored row with every character escaped is still shorter.
const MOST_BYTES: usize = 4 * limits::READING_TEXT_BYTES;

/// Cuts out the objects by their brackets alone.
struct Objects<R> {
    input: R,
    line: usize,
    is_lines: bool,
    open_arrays: usize,
}

impl<R: BufRead> Objects<R> {
    /// Fills `object`, and returns the line that it starts on.
    fn next(&mut self, object: &mut Vec<u8>) -> Result<Option<usize>, BodyError> {
        let malformed = |detail: &str, line| Err(BodyError::Malformed(Flaw::new(detail).at(Place::Line(line))));
        let too_long =
            "a reading takes at most 4 MiB; if this object has the readings inside it, save just their array";
        object.clear();
        loop {
            match self.input.fill_buf()?.first() {
                None if self.open_arrays > 0 => {
                    return malformed("the array never closes; is the file cut short?", self.line);
                }
                None => return Ok(None),
                Some(b'\n') => self.line += 1,
                Some(b' ' | b'\t' | b'\r' | b',') => {}
                Some(_) if self.is_lines => break,
                Some(b'[') if self.open_arrays == 0 => self.open_arrays = 1,
                Some(b']') if self.open_arrays == 1 => self.open_arrays = 0,
                Some(b'{') => break,
                Some(_) => {
                    return malformed(
                        r#"a reading is a JSON object, such as {"timestamp": ..., "t": 21.5}"#,
                        self.line,
                    );
                }
            }
            self.input.consume(1);
        }
        let start = self.line;
        if self.is_lines {
            self.line += 1;
            let length = self.input.by_ref().take(MOST_BYTES as u64).read_until(b'\n', object)?;
            return if length < MOST_BYTES { Ok(Some(start)) } else { malformed(too_long, start) };
        }
        let (mut depth, mut in_text, mut is_escaped) = (0_usize, false, false);
        while object.len() < MOST_BYTES {
            let bytes = self.input.fill_buf()?;
            let end = bytes.iter().position(|byte| {
                match (byte, in_text) {
                    _ if std::mem::take(&mut is_escaped) => {}
                    (b'\\', true) => is_escaped = true,
                    (b'"', _) => in_text = !in_text,
                    (b'{', false) => depth += 1,
                    (b'}', false) => depth -= 1,
                    (b'\n', _) => self.line += 1,
                    _ => {}
                }
                depth == 0
            });
            let length = end.map_or(bytes.len(), |end| end + 1);
            object.extend_from_slice(&bytes[..length]);
            self.input.consume(length);
            if end.is_some() || length == 0 {
                return Ok(Some(start));
            }
        }
        malformed(too_long, start)
    }
}

pub(crate) fn stream(text: Text, options: &FileOptions, visit: Visit) -> Result<Report, BodyError> {
    let mut first = String::new();
    for line in text.open()?.take(MOST_BYTES as u64).split(b'\n') {
        first = String::from_utf8_lossy(&line?).trim().to_owned();
        if !first.is_empty() {
            break;
        }
    }
    let is_lines = first.starts_with('{') && serde_json::from_str::<&RawValue>(&first).is_ok();
    let (mut objects, mut object) = (Objects { input: text.open()?, line: 1, is_lines, open_arrays: 0 }, Vec::new());
    let mut reader =
        Reader { options, entry: options.entry.clone(), row: Row::new(Names::default()), needs_zone: false };
    let (is_one_line, mut index) = (first.starts_with('[') && first.ends_with(']'), 0);
    while let Some(line) = objects.next(&mut object)? {
        let place = if is_one_line { Place::Index(index) } else { Place::Line(line) };
        let filled = reader.fill(place, &String::from_utf8_lossy(&object));
        if visit(filled.map(|()| &reader.row).map_err(|flaw| flaw.at(place))) == ControlFlow::Break(()) {
            break;
        }
        index += 1;
    }
    let key = reader.entry.time_field.as_deref().map_or("`timestamp`, `time` or `ts`".into(), quote);
    let zone = if reader.needs_zone { format!(", local to {}", options.entry.zone) } else { String::new() };
    let format = format!("{}, {}", if is_lines { "NDJSON" } else { "JSON" }, text.encoding.name());
    Ok(Report {
        format,
        time: key + &zone,
        needs_zone: reader.needs_zone,
        has_keys: options.key_field.is_some(),
        notes: Vec::new(),
    })
}

struct Reader<'a> {
    options: &'a FileOptions,
    /// With the key of the time, once one of an unusual name was found.
    entry: Options,
    row: Row,
    needs_zone: bool,
}

impl Reader<'_> {
    fn fill(&mut self, place: Place, json: &str) -> Result<(), Flaw> {
        let raw: &RawValue = serde_json::from_str(json).map_err(|error| syntax_flaw(json, &error))?;
        if !raw.get().starts_with('{') {
            return Err(Flaw::new("a reading is a JSON object"));
        }
        let mut values = flatten(raw)?;
        values.retain(|name, _| !self.options.ignore.contains(name));
        self.look_at_time(&values);
        let key = self.options.key_field.as_ref().map(|key| match values.remove(key) {
            Some(Value::Text(name)) => Ok(name),
            _ => Err(Flaw::of(key, "`key_field` names this key, but the reading has no text in it")),
        });
        let (key, count) = (key.transpose()?, values.len());
        let mut entry = Entry::of_any_width(place, values, &self.entry)?;
        let Some(at) = entry.at else {
            let list = entry
                .fields
                .iter()
                .find(|(_, value)| matches!(value, Value::List(list) if matches!(list.first(), Some(Value::Map(_)))));
            return Err(match list {
                Some((name, _)) => Flaw::of(name, "the readings seem to be inside this key; save just its array"),
                None => Flaw::new("no key holds a time; name it with `time_field`"),
            });
        };
        if let Some(key) = &key {
            if let Some(fault) = crate::table::name_fault(key) {
                return Err(Flaw::new(fault));
            }
            let value = self.options.value_field.iter().find_map(|name| entry.fields.remove(name));
            entry.fields = value.map(|value| (key.clone(), value)).into_iter().collect();
        }
        let row = &mut self.row;
        (row.place, row.at) = (place, at);
        (row.thing, row.key) = (entry.thing.map(|name| row.names.id(&name)), key.map(|name| row.names.id(&name)));
        row.fields.clear();
        for (name, value) in entry.fields {
            let value = match value {
                Value::Text(text) if self.options.is_missing(&text) => continue,
                Value::Number(number)
                    if !self.options.missing.is_empty() && self.options.is_missing(&number.to_string()) =>
                {
                    continue;
                }
                Value::Text(text) if self.options.number.contains(&name) => Value::Number(
                    text.trim().parse().map_err(|why| Flaw::of(&name, format!("{}: {why}", quote(&text))))?,
                ),
                value => value,
            };
            row.fields.push((row.names.id(&name), value));
        }
        let expected = if row.key.is_some() { 1 } else { count.saturating_sub(1 + usize::from(row.thing.is_some())) };
        row.missing = expected.saturating_sub(row.fields.len());
        Ok(())
    }

    fn look_at_time(&mut self, values: &BTreeMap<String, Value>) {
        let is_usual = |name: &str| name.eq_ignore_ascii_case("timestamp") || name == "time" || name == "ts";
        if self.entry.time_field.is_none() && !values.keys().any(|name| is_usual(name)) {
            let holds_time = |(name, value): &(&String, &Value)| match value {
                Value::Text(text) => is_time(text) && (rank(name) > 0 || text.contains(':')),
                Value::Number(number) => rank(name) > 0 && is_time(&number.to_string()),
                _ => false,
            };
            let best = values.iter().rev().filter(holds_time).max_by_key(|(name, _)| rank(name));
            self.entry.time_field = best.map(|(name, _)| name.clone());
        }
        let is_key = |name: &str| self.entry.time_field.as_ref().map_or(is_usual(name), |key| key == name);
        let is_local = |text: &str| written::parse(text).is_some_and(|time| time.suffix == Suffix::None);
        self.needs_zone = self.needs_zone
            || values.iter().any(|(name, value)| is_key(name) && matches!(value, Value::Text(text) if is_local(text)));
    }
}
