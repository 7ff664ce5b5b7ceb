//! Webhooks for LoRaWAN network servers.
//!
//! These servers never resend an event, and The Things Stack suspends a failing webhook for all of
//! its devices. So an error that concerns only one device is reported with status 200.

mod application;
mod chirpstack;
mod decoded;
mod ttn;
mod uplink;

use utoipa_axum::{router::OpenApiRouter, routes};

pub fn routes() -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(ttn::ttn_event))
        .routes(routes!(ttn::ttn_event_by_path))
        .routes(routes!(chirpstack::chirpstack_event))
}
