//! Authenticates ThingSpeak requests, and converts the untyped parameters of an update to a
//! reading.

use axum::http::HeaderMap;
use formats::{
    Entry,
    entry::{RepeatedTime, TimeHint, resolve_repeated_times},
    json, limits,
};
use jiff::Timestamp;
use series::{
    Fields, InputError, Value, Zone,
    time::{TimeError, parse_instant},
};
use shared::{
    access::{Access, WriteReadings},
    models::Secret,
};
use store::Error;
use web::KeyAuth;

use crate::{ingest, request::Params};

pub const CREATED_AT: &str = "created_at";
/// The parameter names for each field. The first name is also the stored field's name.
pub const FIELDS: [&[&str]; 12] = [
    &["field1", "1"],
    &["field2", "2"],
    &["field3", "3"],
    &["field4", "4"],
    &["field5", "5"],
    &["field6", "6"],
    &["field7", "7"],
    &["field8", "8"],
    &["latitude", "lat"],
    &["longitude", "long"],
    &["elevation"],
    &["status"],
];

/// Checks the key, which ThingSpeak clients send in a header or in one of several parameters.
pub async fn authenticate(
    key_auth: &KeyAuth,
    headers: &HeaderMap,
    params: &Params,
) -> Result<Access<WriteReadings>, Error> {
    let in_header = ["x-thingspeakapikey", "thingspeakapikey"]
        .iter()
        .find_map(|name| headers.get(*name)?.to_str().ok());
    let key = in_header.or_else(|| params.any(&["write_api_key", "api_key", "key", "apikey"]));
    let key = key
        .and_then(|key| Secret::parse(key.trim()))
        .ok_or(Error::Unauthenticated)?;
    ingest::retry_on_outage(|| key_auth.access(&key, None)).await
}

/// Adds the members of a JSON object as parameters.
pub fn add_members(params: &mut Params, object: &str) -> Result<(), InputError> {
    if object.len() > limits::MAX_READING_TEXT_BYTES {
        return Err(InputError::new("an update takes at most 1 MiB"));
    }
    for (name, value) in
        json::members(object).map_err(|error| json::syntax_error(object, &error))?
    {
        let text = serde_json::from_str::<Option<String>>(value.get())
            .unwrap_or_else(|_| Some(value.get().to_owned()));
        params.add(name, text.unwrap_or_default());
    }
    Ok(())
}

/// Converts an update to a reading. If `created_at` is invalid, ambiguous or not accepted by the
/// domain, the reading has no time and keeps `created_at` as a field.
pub fn parse(
    access: &Access<WriteReadings>,
    index: usize,
    params: &Params,
) -> Result<Entry, InputError> {
    let mut fields = Fields::new();
    for names in FIELDS {
        let Some(text) = params.any(names).map(|text| Value::Text(text.to_owned())) else {
            continue;
        };
        let name = names[0];
        let value = if name == "status" {
            text
        } else {
            ingest::number_if_numeric(text)
        };
        fields.insert(name.to_owned(), value);
    }
    if fields.is_empty() {
        return Err(InputError::new(
            "there is nothing to store; send `field1` to `field8`, a position or a `status`",
        ));
    }
    let mut entry = ingest::entry(index, None, None, fields);
    let Some(created_at) = params.get(CREATED_AT) else {
        return Ok(entry);
    };
    if let Ok(zone) = params.get("timezone").map_or(Ok(Zone::UTC), str::parse) {
        entry.at =
            parse_created_at(created_at, &zone).filter(|at| ingest::is_accepted_time(access, *at));
        if let Some(time) = RepeatedTime::parse(CREATED_AT, created_at, &zone) {
            entry.time_hint = TimeHint::Repeated(Box::new(time));
        }
    }
    if entry.at.is_none() {
        entry
            .fields
            .insert(CREATED_AT.to_owned(), Value::Text(created_at.to_owned()));
    }
    Ok(entry)
}

/// Resolves local times that occur twice when daylight saving time ends. An update whose time stays
/// ambiguous keeps `created_at` as a field.
pub fn resolve_ambiguous_times(entries: &mut [&mut Entry], arrival: Timestamp) {
    resolve_repeated_times(entries, arrival);
    for entry in entries {
        entry.time_hint = TimeHint::None;
        if entry.at.is_some() {
            entry.fields.remove(CREATED_AT);
        }
    }
}

fn parse_created_at(text: &str, zone: &Zone) -> Option<Timestamp> {
    // The Arduino library escapes nothing, so the `+` of an offset arrives as a space.
    let repaired = || {
        text.rsplit_once(' ')
            .map(|(time, offset)| format!("{time}+{offset}"))
    };
    match parse_instant(text, zone, None) {
        // Repair only a syntax error. Repairing an ambiguous time would turn its time of day into
        // an offset.
        Err(TimeError::Syntax(_)) => parse_instant(&repaired()?, zone, None).ok(),
        result => result.ok(),
    }
}
