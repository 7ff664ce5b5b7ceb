//! Helpers that the device protocols share to build readings and write them.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use formats::{Entry, ParsedEntries, entry::TimeHint};
use jiff::Timestamp;
use series::{Fields, InputLocation, Value, is_field_name};
use shared::access::{Access, WriteReadings};
use store::{Error, Result};
use telemetry::{WriteOptions, WriteOutcome};

/// Pauses for 200 ms and then 800 ms, to stay under the 5-second timeout of typical clients.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(200))
    .with_factor(4.0)
    .with_max_times(2);

/// Makes up to three attempts while the store is unavailable, because these clients never retry.
pub async fn retry_on_outage<T, F: Future<Output = Result<T>>>(
    attempt: impl Fn() -> F,
) -> Result<T> {
    attempt
        .retry(BACKOFF)
        .when(|error| matches!(error, Error::Unavailable(_)))
        .await
}

/// Stores the valid readings, with retries. Every attempt uses the same `arrival` time, so a retry
/// cannot create duplicate rows.
pub async fn store(
    access: &Access<WriteReadings>,
    readings: ParsedEntries,
    arrival: Timestamp,
) -> Result<WriteOutcome> {
    let options = WriteOptions {
        partial: true,
        arrival: Some(arrival),
        ..WriteOptions::default()
    };
    retry_on_outage(|| Box::pin(telemetry::write(access, readings.clone(), &options))).await
}

/// Builds a reading without its null fields. These protocols allow any field name, so a name that
/// Thingstead does not allow gets `_` as a prefix.
pub fn entry(
    index: usize,
    thing: Option<String>,
    at: Option<Timestamp>,
    mut fields: Fields,
) -> Entry {
    fields.retain(|_, value| *value != Value::Null);
    let misnamed = Vec::from_iter(fields.extract_if(.., |name, _| !is_field_name(name)));
    for (mut name, value) in misnamed {
        while !is_field_name(&name) || fields.contains_key(&name) {
            name.insert(0, '_');
        }
        fields.insert(name, value);
    }
    Entry {
        place: InputLocation::Index(index),
        thing,
        at,
        time_hint: TimeHint::None,
        fields,
    }
}

/// Whether the domain accepts a reading with the time `at`.
pub fn is_accepted_time(access: &Access<WriteReadings>, at: Timestamp) -> bool {
    let domain = access.domain();
    let latest_allowed = domain.max_future.after(access.now(), &domain.timezone);
    domain.rejection_reason(at, latest_allowed).is_none()
}

/// Converts text to a number if the text looks like a number that a device printed. Text that could
/// be a code, such as `007` or `1e5`, stays text.
pub fn number_if_numeric(value: Value) -> Value {
    let Value::Text(text) = &value else {
        return value;
    };
    let text = text.trim();
    let has_bare_exponent =
        text.contains(['e', 'E']) && !text.trim_start_matches('-').contains(['+', '-']);
    let is_json_number = serde_json::from_str::<f64>(text).is_ok();
    text.parse()
        .ok()
        .filter(|_| is_json_number && !has_bare_exponent)
        .map_or(value, Value::Number)
}
