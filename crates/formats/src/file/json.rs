//! Streams the readings of a JSON file of any size: an array of objects, or one object after
//! another.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use series::{Fields, InputError, InputLocation, Value, quote};

use super::{dynamodb::flatten, json_objects::objects};
use crate::{
    BodyError, Entry, Options,
    dates::{
        detect::{is_clock_without_colons, is_time, time_name_rank},
        parse::{self, ParsedDate},
        time_parser::{ParseState, RowContext, TimeParser, TimeStyle},
        zone::{self, zone_in_name},
    },
    json::syntax_error,
    options::{DateOrder, FileOptions},
    report::FileReport,
    row::{NameInterner, Row, RowVisitor},
    source::DecodedText,
    table::{field_name_error, is_missing_number},
};

type Values = BTreeMap<String, Value>;

/// Visits each object of a JSON or NDJSON file as a row.
pub(super) fn stream(
    text: DecodedText,
    options: &FileOptions,
    visit: RowVisitor,
) -> Result<FileReport, BodyError> {
    let mut objects = objects(text)?;
    let mut object = Vec::new();
    let mut index = 0;
    let mut reader = ObjectReader::new(options);
    while let Some(line) = objects.next(&mut object)? {
        let place = if objects.is_one_line {
            InputLocation::Index(index)
        } else {
            InputLocation::Line(line)
        };
        let filled = reader.fill(place, &String::from_utf8_lossy(&object));
        if visit(
            filled
                .map(|()| &reader.row)
                .map_err(|error| error.at(place)),
        )
        .is_break()
        {
            break;
        }
        index += 1;
    }
    let ObjectReader {
        time_keys,
        time_parser,
        state,
        unseen_option_keys,
        ..
    } = reader;
    if let Some(name) = unseen_option_keys.first() {
        return Err(BodyError::unclear(format!(
            "no reading has the key {} that `number` or `ignore` names",
            quote(name)
        )));
    }
    let zone = if state.used_zone {
        format!(", local to {}", time_parser.zone)
    } else {
        String::new()
    };
    Ok(FileReport {
        format: format!(
            "{}, {}",
            if objects.is_ndjson { "NDJSON" } else { "JSON" },
            text.encoding.name()
        ),
        time: Vec::from_iter(time_keys.iter().map(|key| quote(key))).join(" and ") + &zone,
        needs_zone: state.used_zone && time_parser.zone == options.entry.zone,
        has_bare_dates: state.bare_dates > 0,
        has_keys: options.key_field.is_some(),
        notes: Vec::new(),
    })
}

/// Converts JSON objects to rows, and remembers what the first objects showed about the time.
struct ObjectReader<'a> {
    options: &'a FileOptions,
    entry_options: Options,
    /// The key of the time, or the keys of the date and of the time of day. The first reading that
    /// has a time decides them.
    time_keys: Vec<String>,
    time_parser: TimeParser,
    state: ParseState,
    row: Row,
    /// The keys that the options `number` and `ignore` name, and that no reading has had so far.
    unseen_option_keys: Vec<&'a String>,
}

impl<'a> ObjectReader<'a> {
    fn new(options: &'a FileOptions) -> Self {
        let time_parser = TimeParser {
            style: TimeStyle::Calendar,
            zone: options.entry.zone.clone(),
            precision: options.entry.precision,
            order: options.date_order.unwrap_or(DateOrder::Dmy),
            is_newest_first: false,
            has_spans: false,
        };
        Self {
            options,
            entry_options: options.entry.clone(),
            time_keys: Vec::new(),
            time_parser,
            state: ParseState::default(),
            row: Row::new(NameInterner::default()),
            unseen_option_keys: options.number.iter().chain(&options.ignore).collect(),
        }
    }

    /// Parses one object into `self.row`.
    fn fill(&mut self, place: InputLocation, json: &str) -> Result<(), InputError> {
        let raw: &RawValue =
            serde_json::from_str(json).map_err(|error| syntax_error(json, &error))?;
        if !raw.get().starts_with('{') {
            return Err(InputError::new("a reading is a JSON object"));
        }
        let mut values = flatten(raw)?;
        let key = self.take_key(&mut values)?;
        self.unseen_option_keys
            .retain(|name| !values.contains_key(*name) && key.as_ref() != Some(name));
        values.retain(|name, _| !self.options.ignore.contains(name));
        self.normalize_time(&mut values)?;
        let value_count = values.len();
        let entry = Entry::without_field_limit(place, values, &self.entry_options)?;
        self.row.place = place;
        self.row.at = entry.at.unwrap_or_default();
        self.row.thing = entry.thing.map(|name| self.row.names.id(&name));
        self.row.key = key.as_ref().map(|name| self.row.names.id(name));
        self.fill_fields(entry.fields, key.as_ref())?;
        let time_and_thing = 1 + usize::from(self.row.thing.is_some());
        let expected = if key.is_some() {
            1
        } else {
            value_count.saturating_sub(time_and_thing)
        };
        self.row.missing = expected.saturating_sub(self.row.fields.len());
        Ok(())
    }

    /// Removes and returns the field name that is stored under `key_field`, if that option is set.
    fn take_key(&self, values: &mut Values) -> Result<Option<String>, InputError> {
        let Some(key_field) = &self.options.key_field else {
            return Ok(None);
        };
        let Some(Value::Text(name)) = values.remove(key_field) else {
            return Err(InputError::for_field(
                key_field,
                "`key_field` names this key, but the reading has no text in it",
            ));
        };
        match field_name_error(&name) {
            Some(problem) => Err(InputError::for_field(key_field, problem)),
            None => Ok(Some(name)),
        }
    }

    /// Puts the values into `self.row`, and applies the options `value_field`, `missing` and
    /// `number`.
    fn fill_fields(&mut self, mut fields: Fields, key: Option<&String>) -> Result<(), InputError> {
        if key.is_some() {
            let first_present = self
                .options
                .value_field
                .iter()
                .find_map(|name| fields.remove_entry(name));
            fields = Fields::from_iter(first_present);
        }
        self.row.fields.clear();
        for (name, value) in fields {
            let is_number = self
                .options
                .number
                .iter()
                .any(|chosen| *chosen == name || Some(chosen) == key);
            let value = match value {
                value if self.options.is_missing_value(&value) => continue,
                Value::Text(text) if is_number && is_missing_number(&text) => continue,
                Value::Text(text) if is_number => {
                    Value::Number(text.trim().parse().map_err(|cause| {
                        InputError::for_field(&name, format!("{}: {cause}", quote(&text)))
                    })?)
                }
                value => value,
            };
            let id = self.row.key.unwrap_or_else(|| self.row.names.id(&name));
            self.row.fields.push((id, value));
        }
        Ok(())
    }

    /// Decides from one object which keys hold the time, and in which zone.
    fn choose_time_keys(&mut self, values: &Values) -> Result<(), InputError> {
        let keys = find_time_keys(values, self.options.entry.time_field.as_deref())?;
        let zone = zone_in_name(&keys[0], self.options.zone_is_given).map_err(InputError::new)?;
        self.time_parser.zone = zone.unwrap_or_else(|| self.options.entry.zone.clone());
        self.entry_options.time_field = Some(keys[0].clone());
        self.time_keys = keys;
        Ok(())
    }

    /// Rewrites a date and time in any spelling as RFC 3339, under the first of the time keys.
    /// Epoch numbers stay as they are.
    fn normalize_time(&mut self, values: &mut Values) -> Result<(), InputError> {
        if self.time_keys.is_empty() {
            self.choose_time_keys(values)?;
        }
        let time_key = &self.time_keys[0];
        let mut text = match values.get(time_key) {
            None | Some(Value::Null) => {
                return Err(InputError::for_field(time_key, "the time is missing"));
            }
            Some(Value::Text(text))
                if parse::date_time(text).is_some() && text.parse::<f64>().is_err() =>
            {
                text.clone()
            }
            Some(_) => return Ok(()),
        };
        for key in &self.time_keys[1..] {
            text = match values.remove(key) {
                Some(Value::Text(clock)) => format!("{text} {clock}"),
                Some(Value::Number(hour)) => format!("{text} {hour}:00"),
                _ => return Err(InputError::for_field(key, "the time of day is missing")),
            };
        }
        let is_ambiguous = |date| {
            matches!(
                date,
                ParsedDate::Ambiguous {
                    is_dotted: false,
                    ..
                }
            )
        };
        if self.options.date_order.is_none()
            && parse::date_time(&text).is_some_and(|time| is_ambiguous(time.date))
        {
            return Err(InputError::for_field(
                time_key,
                format!("for dates such as {}, give `date_order`", quote(&text)),
            ));
        }
        let context = RowContext {
            zone: zone::zone_in_object(values, time_key, self.options),
            time_of_day: None,
        };
        let at = self
            .time_parser
            .parse_in_row(&text, context, 0, &mut self.state)
            .map_err(|cause| InputError::for_field(time_key, cause))?;
        if std::mem::take(&mut self.state.repeated_hour_times) > 0 {
            return Err(InputError::for_field(
                time_key,
                format!(
                    "{} happens twice in {}; give the offset as `tz`",
                    quote(&text),
                    self.time_parser.zone
                ),
            ));
        }
        values.insert(time_key.clone(), Value::Text(at.to_string()));
        Ok(())
    }
}

fn find_time_keys(values: &Values, chosen: Option<&str>) -> Result<Vec<String>, InputError> {
    match chosen {
        Some(key) if values.contains_key(key) => return Ok(vec![key.to_owned()]),
        Some(keys) if keys.split(',').all(|key| values.contains_key(key)) => {
            return Ok(keys.split(',').map(str::to_owned).collect());
        }
        Some(key) => {
            return Err(InputError::for_field(
                key,
                "`time_field` names this key, but the reading lacks it",
            ));
        }
        None if values.contains_key("timestamp") => return Ok(vec!["timestamp".into()]),
        None => {}
    }
    guess_time_keys(values)
}

/// Finds the key that holds the time from the names and the values. A bare date brings the key of
/// its time of day along.
fn guess_time_keys(values: &Values) -> Result<Vec<String>, InputError> {
    let holds_objects = |value: &Value| matches!(value, Value::List(list) if matches!(list.first(), Some(Value::Map(_))));
    if let Some((name, _)) = values.iter().find(|(_, value)| holds_objects(value)) {
        return Err(InputError::for_field(
            name,
            "the readings seem to be inside this key; save just its array, or give \
             `time_field`",
        ));
    }
    let holds_time = |(name, value): &(&String, &Value)| match value {
        // Keys such as `time.0` and `time.1` are a whole column of times, and not the time of one
        // reading.
        _ if name
            .rsplit_once('.')
            .is_some_and(|(_, last)| last.parse::<u64>().is_ok()) =>
        {
            false
        }
        Value::Text(text) => is_time(text) && (time_name_rank(name) > 0 || text.contains(':')),
        Value::Number(number) => time_name_rank(name) > 0 && is_time(&number.to_string()),
        _ => false,
    };
    let best = values
        .iter()
        .rev()
        .filter(holds_time)
        .max_by_key(|(name, _)| time_name_rank(name));
    let (key, value) = best.ok_or_else(|| {
        InputError::new("no key of this object holds a time; name the time's key with `time_field`")
    })?;
    let is_bare_date = matches!(value, Value::Text(text) if parse::date_time(text).is_some_and(|time| time.time.is_none()));
    let is_clock = |(name, value): &(&String, &Value)| match value {
        Value::Text(text) => {
            (time_name_rank(name) > 0 && parse::is_clock(text))
                || is_clock_without_colons(name, &[text.as_str()])
        }
        _ => name.eq_ignore_ascii_case("hour"),
    };
    let mut keys = vec![key.clone()];
    if is_bare_date && let Some((clock_key, _)) = values.iter().find(is_clock) {
        keys.push(clock_key.clone());
    }
    Ok(keys)
}
