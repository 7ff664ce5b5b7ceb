//! ChirpStack v4.

use std::collections::BTreeMap;

use axum::{Json, http::HeaderMap};
use serde::Deserialize;
use serde_json::value::RawValue;
use web::{Body, KeyAuth, Result};

use super::{EventReceipt, Reception, Uplink, open, read};
use crate::request::Params;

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

/// Take an event from ChirpStack's HTTP integration.
///
/// An uplink is a reading of the thing that the device's tag `thing` names, or else its `devEui`.
#[utoipa::path(post, path = "/integrations/chirpstack", request_body = Object,
    params(("event" = Option<String>, Query, description = "Only `up`, the default, is stored")),
    responses((status = 200, description = "The event is dealt with", body = EventReceipt)))]
pub async fn chirpstack_event(
    key_auth: KeyAuth,
    headers: HeaderMap,
    params: Params,
    body: Body,
) -> Result<Json<EventReceipt>> {
    let access = open(&key_auth, &headers).await?;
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
    } = read(&body)?;
    let uplink = Uplink {
        device: device_info
            .tags
            .remove("thing")
            .filter(|name| !name.is_empty())
            .unwrap_or(device_info.dev_eui),
        application: None,
        display_name: device_info.device_name,
        time,
        decoded: object,
        decoder_complained: false,
        payload: data,
        frame_count: f_cnt,
        port: f_port,
        receptions: rx_info,
    };
    uplink.store(&access).await
}
