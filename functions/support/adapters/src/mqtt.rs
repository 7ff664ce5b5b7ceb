//! Stores MQTT messages that the AWS IoT Core rule delivers. IoT Core has already checked that the
//! device may publish to its topic.

use base64::{Engine, engine::general_purpose::STANDARD};
use formats::Options;
use futures_util::FutureExt;
use serde::{Deserialize, Serialize};
use series::{InputError, Value, time::from_nanos};
use shared::access::RequestContext;
use store::{Error, Name, Result, Store, TimeBudget};
use telemetry::{WriteOptions, WriteOutcome};

use crate::ingest;

/// The event that the rule in template.yaml builds. No event from API Gateway has this shape.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Message {
    /// The message's body, in base64.
    payload: String,
    #[serde(default)]
    domain: String,
    #[serde(default)]
    thing: String,
    /// The ID of the device's certificate.
    #[serde(default)]
    principal: String,
    /// When the broker received the message, in milliseconds since 1970.
    received: i64,
}

/// The Lambda's result for a message. The device never sees this result.
#[derive(Serialize)]
pub struct Receipt {
    stored: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    errors: Vec<InputError>,
}

/// Stores a message. Returns an error only for an outage, because Lambda retries on an error.
pub async fn receive(store: &Store, message: Message, request_id: &str) -> Result<Receipt> {
    let request = RequestContext::new(store.with_budget(TimeBudget::REQUEST));
    let receipt = match write(&request, &message).boxed().await {
        Ok(WriteOutcome { stored, errors, .. }) => Receipt { stored, errors },
        Err(error) if error.is_outage() => return Err(error),
        Err(error) => Receipt {
            stored: 0,
            errors: vec![InputError::new(error)],
        },
    };
    if let Some(first) = receipt.errors.first() {
        tracing::warn!(request_id, domain = message.domain, thing = message.thing, cause = %first, "refused by MQTT");
        request
            .log_sampled_refusal(Some(&format!("`{:.128}`: {first}", message.thing)))
            .await;
    }
    Ok(receipt)
}

async fn write(request: &RequestContext, message: &Message) -> Result<WriteOutcome> {
    let parse_name = |text: &str| {
        text.parse::<Name>()
            .map_err(|cause| Error::invalid("topic", cause))
    };
    let thing = parse_name(&message.thing)?;
    let access = telemetry::certificates::ingest_access(
        request,
        &parse_name(&message.domain)?,
        &thing,
        &message.principal,
    )
    .await?;
    let bytes = STANDARD
        .decode(&message.payload)
        .map_err(|cause| Error::malformed("payload", cause))?;
    let options = Options {
        zone: access.domain().timezone.clone(),
        ..Options::default()
    };
    let parsed =
        formats::decode(&bytes).and_then(|text| formats::json::parse(&text, &options, false, true));
    let mut readings = parsed.map_err(|cause| Error::malformed("payload", cause))?;
    // The device is never told of a refusal. So a single reading with an unacceptable time is
    // stored at its arrival time, and keeps the device's time as a field.
    if let [Ok(only)] = readings.as_mut_slice()
        && !only.fields.is_empty()
        && let Some(sent) = only
            .at
            .take_if(|at| !ingest::is_accepted_time(&access, *at))
    {
        only.fields
            .entry("sent_time".to_owned())
            .or_insert_with(|| Value::Text(sent.to_string()));
    }
    // Use the broker's time, so that a message that is delivered twice is stored only once.
    let arrival = Some(from_nanos(i128::from(message.received) * 1_000_000));
    let options = WriteOptions {
        thing: Some(thing),
        partial: true,
        arrival,
        ..WriteOptions::default()
    };
    telemetry::write(&access, readings, &options).await
}
