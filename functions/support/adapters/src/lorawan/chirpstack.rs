//! The HTTP integration of ChirpStack v4.

use std::collections::BTreeMap;

use axum::{Json, http::HeaderMap};
use serde::Deserialize;
use serde_json::value::RawValue;
use web::{Body, KeyAuth, Result};

use super::uplink::{DeviceName, EventReceipt, Reception, Uplink, authenticate, parse_event};
use crate::request::Params;

/// The body of an `up` event.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Up {
    time: Option<String>,
    device_info: Device,
    #[serde(default)]
    f_cnt: u64,
    #[serde(default)]
    f_port: u64,
    data: Option<String>,
    object: Option<Box<RawValue>>,
    #[serde(default)]
    rx_info: Vec<Reception>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Device {
    dev_eui: String,
    device_name: Option<String>,
    #[serde(default)]
    tags: BTreeMap<String, String>,
}

/// Receive an event from ChirpStack's HTTP integration.
///
/// An uplink is stored as a reading. The device's tag `thing` names the thing. Without that tag,
/// the thing is named after the device's `devEui`.
#[utoipa::path(post, path = "/integrations/chirpstack", request_body = Object,
    params(("event" = Option<String>, Query, description = "The type of event. Only `up`, the default, is stored")),
    responses((status = 200, description = "The event was processed", body = EventReceipt)))]
pub async fn chirpstack_event(
    key_auth: KeyAuth,
    headers: HeaderMap,
    params: Params,
    body: Body,
) -> Result<Json<EventReceipt>> {
    let access = authenticate(&key_auth, &headers).await?;
    if params.get("event").is_some_and(|event| event != "up") {
        return Ok(Json(EventReceipt::default()));
    }
    let Up {
        time,
        mut device_info,
        f_cnt,
        f_port,
        data,
        object,
        rx_info,
    } = parse_event(&body)?;
    let device_name = device_info.device_name.filter(|name| !name.is_empty());
    let display_name = device_name.map(|name| DeviceName {
        eui: device_info.dev_eui.clone(),
        name,
    });
    let uplink = Uplink {
        device: device_info
            .tags
            .remove("thing")
            .filter(|name| !name.is_empty())
            .unwrap_or(device_info.dev_eui),
        application: None,
        display_name,
        time,
        decoded: object,
        has_decoder_warnings: false,
        payload: data,
        frame_count: f_cnt,
        port: f_port,
        receptions: rx_info,
    };
    uplink.store(&access).await
}
