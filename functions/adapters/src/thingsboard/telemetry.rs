use formats::{Entry, json, limits};
use jiff::Timestamp;
use serde_json::value::RawValue;
use series::{
    Flaw, Place,
    time::{Precision, parse_epoch},
};
use shared::{Error, access::WriteReadings};
use web::{Body, Result};

use super::{Device, KeyPath, as_bad_request, lenient_json};
use crate::ingest;

/// Write readings as a ThingsBoard device does: values, `{"ts", "values"}` in milliseconds, or an array of either.
///
/// If some are refused, the others are stored and the reply is 400.
#[utoipa::path(post, path = "/api/v1/{key}/telemetry", params(KeyPath), request_body = Object, security(()),
    responses((status = 200, description = "The readings are stored")))]
pub async fn thingsboard_telemetry(device: Device, body: Body) -> Result<()> {
    let (access, _) = device.open::<WriteReadings>().await?;
    let (json, arrival) = (lenient_json(&body)?, telemetry::arrival(access.now()));
    let elements = json::elements(&mut serde_json::Deserializer::from_str(json.get())).unwrap_or_else(|_| vec![&*json]);
    if elements.len() > limits::READINGS {
        return Err(Error::TooLarge(format!("a request has at most {} readings", limits::READINGS)).into());
    }
    let (mut readings, mut budget) = (Vec::new(), limits::Budget::default());
    for (index, element) in elements.into_iter().enumerate() {
        let entry = reading(index, element, arrival).map_err(|flaw| flaw.at(Place::Index(index)));
        entry.iter().try_for_each(|entry| budget.spend(&entry.fields))?;
        readings.push(entry);
    }
    let written = ingest::store(&access, readings).await.map_err(|error| as_bad_request(error.into()))?;
    if written.errors.is_empty() { Ok(()) } else { Err(as_bad_request(Error::Invalid(written.errors).into())) }
}

fn reading(index: usize, element: &RawValue, arrival: Timestamp) -> Result<Entry, Flaw> {
    if element.get().len() > limits::READING_TEXT_BYTES {
        return Err(Flaw::new("a reading takes at most 1 MiB"));
    }
    let members = json::members(element.get()).map_err(|_| Flaw::new("a reading is a JSON object"))?;
    let member = |name: &str| members.iter().find(|(key, _)| key == name).map(|(_, value)| *value);
    let mut fields = json::flatten(element)?;
    let mut at = arrival;
    if let Some((ts, values)) = member("ts").zip(member("values")) {
        at = parse_epoch(ts.get().trim_matches('"'), Some(Precision::Ms)).map_err(|cause| Flaw::of("ts", cause))?;
        // ThingsBoard ignores what stands beside these two. Here it is kept.
        fields.retain(|name, _| name != "ts" && name.split('.').next() != Some("values"));
        fields.extend(json::flatten(values)?);
    }
    let fields = fields.into_iter().map(|(name, value)| (name, ingest::number_if_numeric(value)));
    Ok(ingest::entry(index, None, at, fields.collect()))
}
