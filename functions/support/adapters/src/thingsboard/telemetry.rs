//! ThingsBoard's telemetry upload.

use formats::{Entry, json, limits};
use serde_json::value::RawValue;
use series::{
    InputError, InputLocation, Value,
    time::{Precision, parse_epoch},
};
use shared::access::{Access, WriteReadings};
use store::Error;
use web::{Body, Result};

use super::{
    body::{as_bad_request, lenient_json},
    device::{Device, KeyPath},
};
use crate::ingest;

/// Write readings as a ThingsBoard device does.
///
/// The body is an object of values, an object with `ts` in milliseconds and `values`, or an array
/// of either. If some readings are refused, the others are stored and the status is 400.
#[utoipa::path(post, path = "/api/v1/{key}/telemetry", params(KeyPath), request_body = Object, security(()),
    responses((status = 200, description = "The readings are stored")))]
pub async fn thingsboard_telemetry(device: Device, body: Body) -> Result<()> {
    let (access, _) = device.authorize::<WriteReadings>().await?;
    let json = lenient_json(&body)?;
    let arrival = telemetry::arrival_time(access.now());
    let elements = json::elements(&mut serde_json::Deserializer::from_str(json.get()))
        .unwrap_or_else(|_| vec![&*json]);
    if elements.len() > limits::MAX_READINGS {
        return Err(Error::TooLarge(format!(
            "a request has at most {} readings",
            limits::MAX_READINGS
        ))
        .into());
    }
    let is_live = have_same_time(&elements);
    let mut readings = Vec::new();
    let mut budget = limits::Budget::default();
    for (index, element) in elements.into_iter().enumerate() {
        let mut refused_values = Vec::new();
        let entry = parse_reading(&access, index, element, is_live, &mut refused_values);
        entry
            .iter()
            .try_for_each(|entry| budget.spend(&entry.fields))?;
        let results = [entry]
            .into_iter()
            .chain(refused_values.into_iter().map(Err));
        readings.extend(
            results.map(|result| result.map_err(|error| error.at(InputLocation::Index(index)))),
        );
    }
    let written = ingest::store(&access, readings, arrival)
        .await
        .map_err(|error| as_bad_request(error.into()))?;
    if written.errors.is_empty() {
        Ok(())
    } else {
        Err(as_bad_request(Error::Invalid(written.errors).into()))
    }
}

/// The members `ts` and `values`, if the element has both. Without `values`, `ts` is an ordinary
/// field.
fn time_and_values(element: &RawValue) -> Option<(&RawValue, &RawValue)> {
    if element.get().len() > limits::MAX_READING_TEXT_BYTES {
        return None;
    }
    let members = json::members(element.get()).ok()?;
    let member = |name: &str| {
        members
            .iter()
            .find(|(key, _)| key == name)
            .map(|(_, value)| *value)
    };
    member("ts").zip(member("values"))
}

/// Whether all elements have the same `ts`, and so form one live reading. Elements with different
/// times are a backlog, for which the arrival time would be wrong.
fn have_same_time(elements: &[&RawValue]) -> bool {
    let mut times = elements
        .iter()
        .map(|element| time_and_values(element).map(|(ts, _)| ts.get()));
    let first = times.next().flatten();
    times.all(|time| time == first)
}

/// Converts one element to a reading. A live reading with an unacceptable time gets the arrival
/// time, and keeps `ts` as a field.
fn parse_reading(
    access: &Access<WriteReadings>,
    index: usize,
    element: &RawValue,
    is_live: bool,
    refused_values: &mut Vec<InputError>,
) -> Result<Entry, InputError> {
    if element.get().len() > limits::MAX_READING_TEXT_BYTES {
        return Err(InputError::new("a reading takes at most 1 MiB"));
    }
    if !element.get().starts_with('{') {
        return Err(InputError::new("a reading is a JSON object"));
    }
    let mut fields = json::flatten_storable(element, refused_values)?;
    let mut at = None;
    if let Some((ts, values)) = time_and_values(element) {
        let sent_time = fields.remove("ts");
        // ThingsBoard ignores members other than `ts` and `values`. Here they are kept as fields.
        fields.retain(|name, _| name.split('.').next() != Some("values"));
        // Flattening the whole element has already reported the values that cannot be stored.
        fields.extend(json::flatten_storable(values, &mut Vec::new())?);
        let parsed = parse_epoch(ts.get().trim_matches('"'), Some(Precision::Ms));
        let is_accepted = |at: &_| ingest::is_accepted_time(access, *at);
        if is_live && !parsed.as_ref().is_ok_and(is_accepted) {
            let has_values = fields.values().any(|value| *value != Value::Null);
            let name = if fields.contains_key("ts") {
                "_ts"
            } else {
                "ts"
            };
            fields.extend(
                sent_time
                    .filter(|_| has_values)
                    .map(|time| (name.to_owned(), time)),
            );
        } else {
            at = Some(parsed.map_err(|cause| InputError::for_field("ts", cause))?);
        }
    }
    let fields = fields
        .into_iter()
        .map(|(name, value)| (name, ingest::number_if_numeric(value)));
    Ok(ingest::entry(index, None, at, fields.collect()))
}
