//! The webhooks of The Things Stack v3.

use axum::{Json, http::HeaderMap};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;
use series::InputError;
use web::{Body, KeyAuth, Result};

use super::uplink::{EventReceipt, Reception, Uplink, authenticate, parse_event};

/// A webhook's body. Every member is optional, because the webhook's field mask can remove it.
#[derive(Deserialize)]
struct Event {
    end_device_ids: Option<Ids>,
    received_at: Option<String>,
    uplink_message: Option<Message>,
}

#[derive(Deserialize)]
struct Ids {
    device_id: Option<String>,
    application_ids: Option<ApplicationIds>,
}

#[derive(Deserialize)]
struct ApplicationIds {
    application_id: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    f_port: u64,
    f_cnt: u64,
    frm_payload: Option<String>,
    decoded_payload: Option<Box<RawValue>>,
    decoded_payload_warnings: Option<Vec<IgnoredAny>>,
    rx_metadata: Vec<Reception>,
    /// When the network server received the uplink. This is closer to the time of sending than
    /// the event's `received_at`, which the application server sets.
    received_at: Option<String>,
}

/// Receive an event from a webhook of The Things Stack.
///
/// An uplink is stored as a reading of the thing that `device_id` names. If that thing belongs to
/// a device of another application, the reading goes to the thing `APPLICATION:DEVICE`.
#[utoipa::path(post, path = "/integrations/ttn", request_body = Object,
    responses((status = 200, description = "The event was processed", body = EventReceipt)))]
pub async fn ttn_event(
    key_auth: KeyAuth,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<EventReceipt>> {
    let access = authenticate(&key_auth, &headers).await?;
    let event: Event = parse_event(&body)?;
    let Some(message) = event.uplink_message else {
        return Ok(Json(EventReceipt::default()));
    };
    let Some(Ids {
        device_id: Some(device),
        application_ids,
    }) = event.end_device_ids
    else {
        let error = InputError::for_field(
            "end_device_ids.device_id",
            "the device ID names the thing, so the webhook's filter must include it",
        );
        return Err(store::Error::Malformed(error).into());
    };
    let uplink = Uplink {
        device,
        application: application_ids
            .and_then(|ids| ids.application_id)
            .filter(|id| !id.is_empty()),
        display_name: None,
        time: message.received_at.or(event.received_at),
        decoded: message.decoded_payload,
        has_decoder_warnings: message
            .decoded_payload_warnings
            .is_some_and(|warnings| !warnings.is_empty()),
        payload: message.frm_payload,
        frame_count: message.f_cnt,
        port: message.f_port,
        receptions: message.rx_metadata,
    };
    uplink.store(&access).await
}

/// Receive an event from a webhook of The Things Stack that has a path for each type of event.
#[utoipa::path(post, path = "/integrations/ttn/{event}", params(("event" = String, Path, description = "Ignored")),
    request_body = Object, responses((status = 200, description = "The event was processed", body = EventReceipt)))]
pub async fn ttn_event_by_path(
    key_auth: KeyAuth,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<EventReceipt>> {
    ttn_event(key_auth, headers, body).await
}
