//! Turns named values into a reading, by deciding which value is the time and which names the
//! thing.

mod repeated_hour;
mod repeated_time;
mod spacing;
mod time_keys;

use std::collections::BTreeMap;

use jiff::Timestamp;
use series::{
    Fields, InputError, InputLocation, Number, Value, Zone, is_field_name, quote,
    time::{Precision, TimeError, parse_epoch, parse_instant},
};

pub use self::{
    repeated_hour::resolve_repeated_times,
    repeated_time::RepeatedTime,
    spacing::TimestampSpacer,
    time_keys::{take_times_from_fields, unknown_time_key},
};
use crate::limits;

/// 2000-01-01. Under a key such as `time` or `ts`, a smaller number is an uptime or a measurement.
const MIN_PLAUSIBLE_TIME: Timestamp = Timestamp::constant(946_684_800, 0);
const THING_KEYS: [&str; 4] = ["thing", "device_id", "DeviceId", "device"];

/// How to find the time and the thing among a reading's values.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// The zone of times that have no offset.
    pub zone: Zone,
    /// The unit of epoch numbers. By default it is inferred from their size.
    pub precision: Option<Precision>,
    /// The key that holds the time.
    pub time_field: Option<String>,
    /// The key that names the thing.
    pub thing_field: Option<String>,
    /// Whether the readings may belong to several things. Then keys such as `device_id` name the
    /// thing too, and not only the key `thing`.
    pub many_things: bool,
}

impl Options {
    /// The keys that name the thing if `thing_field` is not set, in order of precedence.
    pub(crate) fn usual_thing_keys(&self) -> &'static [&'static str] {
        if self.many_things {
            &THING_KEYS
        } else {
            &THING_KEYS[..1]
        }
    }
}

/// What is known about the time of a reading whose time has not been determined yet.
#[derive(Debug, Clone, PartialEq)]
pub enum TimeHint {
    /// Nothing more is known.
    None,
    /// The reading is free-form JSON, so one of its fields may hold the time.
    MaybeInFields,
    /// The reading has a local time that happens twice.
    Repeated(Box<RepeatedTime>),
}

/// The value of a reading's time key.
enum SentTime {
    Exact(Timestamp),
    Repeated(RepeatedTime),
}

/// One parsed reading, before it is checked against its domain and stored.
#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    /// Where the reading is in the body, for messages.
    pub place: InputLocation,
    pub thing: Option<String>,
    /// `None` means the time of arrival, unless `time_hint` leads to another time.
    pub at: Option<Timestamp>,
    pub time_hint: TimeHint,
    /// Empty if every value was null.
    pub fields: Fields,
}

/// A body's readings, each with its own result.
pub type ParsedEntries = Vec<Result<Entry, InputError>>;

impl Entry {
    /// Takes the time and the thing out of `values`, which must be flattened and may contain nulls.
    pub fn new(
        place: InputLocation,
        values: BTreeMap<String, Value>,
        options: &Options,
    ) -> Result<Self, InputError> {
        let entry = Self::from_values(place, values, options)?;
        if entry.fields.len() > limits::MAX_FIELDS {
            Err(too_many_fields())
        } else {
            Ok(entry)
        }
    }

    /// Like [`Self::new`], but for a file, with no limit on the number of fields. A local time that
    /// occurs twice is refused, because a file's readings are handled one at a time.
    pub(crate) fn without_field_limit(
        place: InputLocation,
        values: BTreeMap<String, Value>,
        options: &Options,
    ) -> Result<Self, InputError> {
        let entry = Self::from_values(place, values, options)?;
        match entry.time_hint {
            TimeHint::Repeated(time) => Err(time.error),
            _ => Ok(entry),
        }
    }

    fn from_values(
        place: InputLocation,
        mut values: BTreeMap<String, Value>,
        options: &Options,
    ) -> Result<Self, InputError> {
        let (at, time_hint) = match take_time(&mut values, options)? {
            Some(SentTime::Exact(at)) => (Some(at), TimeHint::None),
            Some(SentTime::Repeated(time)) => (None, TimeHint::Repeated(Box::new(time))),
            None => (None, TimeHint::MaybeInFields),
        };
        let thing = take_thing(&mut values, options)?;
        if values.is_empty() {
            return Err(InputError::new("the reading has no fields"));
        }
        values.retain(|_, value| *value != Value::Null);
        match values.keys().find(|name| !is_field_name(name)) {
            Some(name) => Err(InputError::for_field(
                name,
                "a field's name cannot be empty, start with `$`, or be `timestamp`, `thing` \
                 or `domain.thing`",
            )),
            None => Ok(Self {
                place,
                thing,
                at,
                time_hint,
                fields: values,
            }),
        }
    }

    pub fn repeated_time(&self) -> Option<&RepeatedTime> {
        if let TimeHint::Repeated(time) = &self.time_hint {
            Some(time)
        } else {
            None
        }
    }

    /// For a reading without a time, returns a field that seems to hold the time or a list of whole
    /// readings.
    pub fn possible_time_field(&self) -> Option<&str> {
        let is_time_key = |key: &str| {
            ["time", "ts", "timestamp"]
                .iter()
                .any(|name| key.eq_ignore_ascii_case(name))
        };
        let is_doubtful = |value: &Value| match value {
            Value::Text(text) => {
                text.contains(':') && parse_instant(text, &Zone::UTC, None).is_ok()
            }
            Value::List(list) => {
                matches!(list.first(), Some(Value::Map(inner)) if inner.keys().any(|key| is_time_key(key)))
            }
            _ => false,
        };
        let mut fields = self
            .fields
            .iter()
            .filter(|_| self.time_hint == TimeHint::MaybeInFields);
        fields
            .find(|(key, value)| is_time_key(key) || is_doubtful(value))
            .map(|(key, _)| key.as_str())
    }
}

pub(crate) fn too_many_fields() -> InputError {
    InputError::new(format!(
        "a reading has at most {} fields; send the rest in another reading with the \
         same time",
        limits::MAX_FIELDS
    ))
}

fn take_time(
    values: &mut BTreeMap<String, Value>,
    options: &Options,
) -> Result<Option<SentTime>, InputError> {
    if let Some(key) = &options.time_field {
        let value = values.remove(key).filter(|value| *value != Value::Null);
        let value = value.ok_or_else(|| {
            InputError::for_field(key, "`time_field` names this key, but the reading lacks it")
        })?;
        return parse_sent_time(key, &value, options)
            .map(Some)
            .map_err(|error| InputError::for_field(key, error));
    }
    let timestamps = values.extract_if(.., |key, _| key.eq_ignore_ascii_case("timestamp"));
    let timestamps: Vec<_> = timestamps
        .filter(|(_, value)| *value != Value::Null)
        .collect();
    match timestamps.as_slice() {
        [] => {
            let time = take_likely_time(values, options)?;
            if time.is_none()
                && let Some(key) = values.keys().find(|key| is_inside_timestamp(key))
            {
                return Err(InputError::for_field(
                    key,
                    "the time is an object; name the key within it with `time_field`",
                ));
            }
            Ok(time)
        }
        [(key, value)] => parse_sent_time(key, value, options)
            .map(Some)
            .map_err(|error| InputError::for_field(key, error)),
        [(key, _), (other, _), ..] => Err(InputError::for_field(
            key,
            format!(
                "{} could be the time too; choose one with `time_field`",
                quote(other)
            ),
        )),
    }
}

fn is_inside_timestamp(key: &str) -> bool {
    key.split_once('.')
        .is_some_and(|(outer, _)| outer.eq_ignore_ascii_case("timestamp"))
}

/// Takes the time from the key `time` or `ts`, but only if the value is a plausible instant.
fn take_likely_time(
    values: &mut BTreeMap<String, Value>,
    options: &Options,
) -> Result<Option<SentTime>, InputError> {
    for key in ["time", "ts"] {
        let Some(value) = values.get(key) else {
            continue;
        };
        let is_guess = options.precision.is_none()
            && match value {
                Value::Text(text) => text.trim().parse::<f64>().is_ok(),
                _ => true,
            };
        match parse_sent_time(key, value, options) {
            Ok(SentTime::Exact(at)) if is_guess && at < MIN_PLAUSIBLE_TIME => {}
            Ok(at) => {
                values.remove(key);
                return Ok(Some(at));
            }
            Err(TimeError::Syntax(_)) => {}
            Err(TimeError::Range(_)) if is_guess => {}
            Err(error) => return Err(InputError::for_field(key, error)),
        }
    }
    Ok(None)
}

fn parse_sent_time(key: &str, value: &Value, options: &Options) -> Result<SentTime, TimeError> {
    match value {
        Value::Text(text) => match parse_instant(text, &options.zone, options.precision) {
            Ok(at) => Ok(SentTime::Exact(at)),
            Err(error) => RepeatedTime::parse(key, text, &options.zone)
                .map(SentTime::Repeated)
                .ok_or(error),
        },
        Value::Number(number) => {
            parse_epoch(&number.to_string(), options.precision).map(SentTime::Exact)
        }
        other => Err(TimeError::Syntax(quote(
            &serde_json::to_string(other).unwrap_or_default(),
        ))),
    }
}

fn take_thing(
    values: &mut BTreeMap<String, Value>,
    options: &Options,
) -> Result<Option<String>, InputError> {
    let chosen_key = options.thing_field.as_deref();
    let usual_keys = options.usual_thing_keys();
    for key in chosen_key.as_ref().map_or(usual_keys, std::slice::from_ref) {
        match values.remove(*key) {
            None | Some(Value::Null) => {}
            Some(Value::Text(name)) => return Ok(Some(name)),
            Some(Value::Number(Number::Int(number))) => return Ok(Some(number.to_string())),
            Some(_) => {
                return Err(InputError::for_field(
                    key,
                    "a thing's name is text or a whole number",
                ));
            }
        }
    }
    match chosen_key {
        Some(key) => Err(InputError::for_field(
            key,
            "`thing_field` names this key, but the reading lacks it",
        )),
        None => Ok(None),
    }
}
