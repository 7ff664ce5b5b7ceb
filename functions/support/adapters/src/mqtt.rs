//! Messages that AWS IoT Core's rule hands over. IoT Core has checked that the device may use its topic.

use base64::{Engine, engine::general_purpose::STANDARD};
use formats::Options;
use futures_util::FutureExt;
use serde::{Deserialize, Serialize};
use series::{InputError, Value, time::from_nanos};
use shared::access::RequestContext;
use store::{Error, Name, Result, Store, TimeBudget};
use telemetry::{WriteOptions, WriteOutcome};

use crate::ingest;

/// What the rule in template.yaml selects. No request from the gateway has these members.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Message {
    /// In base64.
    payload: String,
    #[serde(default)]
    domain: String,
    #[serde(default)]
    thing: String,
    /// The ID of the device's certificate.
    #[serde(default)]
    principal: String,
    /// In milliseconds since 1970.
    received: i64,
}

#[derive(Serialize)]
pub struct Receipt {
    stored: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    errors: Vec<InputError>,
}

/// Fails only where trying again can help, since Lambda then does.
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
    let name = |text: &str| {
        text.parse::<Name>()
            .map_err(|cause| Error::invalid("topic", cause))
    };
    let thing = name(&message.thing)?;
    let access = telemetry::certificates::ingest_access(
        request,
        &name(&message.domain)?,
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
    // The device never hears of a refusal, so a live reading is kept even if its clock is wrong.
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
    // The broker's time and not ours, so that a message that is handed over twice is stored once.
    let arrival = Some(from_nanos(i128::from(message.received) * 1_000_000));
    let options = WriteOptions {
        thing: Some(thing),
        partial: true,
        arrival,
        ..WriteOptions::default()
    };
    telemetry::write(&access, readings, &options).await
}
