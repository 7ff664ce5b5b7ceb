//! The adapters function, which accepts the protocols of other systems so that their clients work
//! unchanged.
//!
//! Each adapter imitates its protocol's replies, because the status decides whether a client
//! resends its data.

pub mod credentials;
mod influx;
mod ingest;
mod lorawan;
mod mqtt;
mod request;
mod thingsboard;
mod thingspeak;

use axum::Router;
use lambda_runtime::{Error, LambdaEvent};
use serde_json::value::{RawValue, to_raw_value};
use store::Store;
use utoipa_axum::router::OpenApiRouter;
use web::openapi::mark_foreign_protocol;

/// The HTTP routes of all adapters.
pub fn routes() -> OpenApiRouter {
    OpenApiRouter::new()
        .merge(mark_foreign_protocol("InfluxDB", influx::routes()))
        .merge(mark_foreign_protocol("LoRaWAN", lorawan::routes()))
        .merge(mark_foreign_protocol("ThingsBoard", thingsboard::routes()))
        .merge(mark_foreign_protocol("ThingSpeak", thingspeak::routes()))
}

/// The Lambda's entry point. An event is either an MQTT message from the IoT Core rule or an HTTP
/// request from API Gateway.
pub async fn handle(
    store: &Store,
    router: &Router,
    event: LambdaEvent<Box<RawValue>>,
) -> Result<Box<RawValue>, Error> {
    let LambdaEvent { payload, context } = event;
    if let Ok(message) = serde_json::from_str(payload.get()) {
        let receipt = mqtt::receive(store, message, &context.request_id).await?;
        return Ok(to_raw_value(&receipt)?);
    }
    let request = LambdaEvent::new(serde_json::from_str(payload.get())?, context);
    drop(payload);
    Ok(to_raw_value(&web::gateway::handle(router, request).await?)?)
}
