//! Client attributes are the state's `reported`, and shared ones its `desired`.

use std::time::Duration;

use axum::{Json, http::StatusCode};
use serde::Serialize;
use shared::access::{ChangeState, ReadReadings};
use store::Attributes;
use telemetry::state::{self, State};
use utoipa::ToSchema;
use web::{Body, JsonBody, Problem, Result};

use super::{Device, KeyPath, as_bad_request, lenient_json};
use crate::{ingest, request::Params};

/// A request must end well within the gateway's 30 seconds.
const MAX_WAIT: Duration = Duration::from_secs(20);
const POLL: Duration = Duration::from_secs(1);

#[derive(Serialize, ToSchema)]
pub struct DeviceAttributes {
    #[serde(skip_serializing_if = "Attributes::is_empty")]
    #[schema(value_type = Option<Object>)]
    client: Attributes,
    #[serde(skip_serializing_if = "Attributes::is_empty")]
    #[schema(value_type = Option<Object>)]
    shared: Attributes,
}

/// Set client attributes as a ThingsBoard device does. Each replaces that key of the state's `reported`.
#[utoipa::path(post, path = "/api/v1/{key}/attributes", params(KeyPath), request_body = Object, security(()),
    responses((status = 200, description = "They are stored")))]
pub async fn thingsboard_report(device: Device, body: Body) -> Result<()> {
    let (access, thing) = device.open::<ChangeState>().await?;
    let mut document = JsonBody::new(lenient_json(&body)?.get()).map_err(as_bad_request)?;
    let sent = &*document
        .object()
        .map_err(|error| as_bad_request(error.into()))?;
    let change = |state: &mut State| {
        state.reported.extend(
            sent.clone()
                .into_iter()
                .filter(|(_, value)| !value.is_null()),
        );
        Ok(())
    };
    ingest::retry_on_outage(|| state::update(&access, &thing, change)).await?;
    Ok(())
}

/// Read attributes as a ThingsBoard device does: `client` is the state's `reported`, and `shared` its `desired`.
#[utoipa::path(get, path = "/api/v1/{key}/attributes", security(()),
    params(KeyPath, ("clientKeys" = Option<String>, Query), ("sharedKeys" = Option<String>, Query)),
    responses((status = 200, description = "Those named, or all if none is", body = DeviceAttributes)))]
pub async fn thingsboard_attributes(
    device: Device,
    params: Params,
) -> Result<Json<DeviceAttributes>> {
    let (access, thing) = device.open::<ReadReadings>().await?;
    let State {
        mut reported,
        mut desired,
        ..
    } = state::get(&access, &thing).await?;
    if params.any(&["clientKeys", "sharedKeys"]).is_some() {
        for (filter, attributes) in [("clientKeys", &mut reported), ("sharedKeys", &mut desired)] {
            attributes.retain(|key, _| {
                params
                    .get(filter)
                    .is_some_and(|keys| keys.split(',').any(|one| one == key))
            });
        }
    }
    Ok(Json(DeviceAttributes {
        client: reported,
        shared: desired,
    }))
}

/// Wait for a change of the state's `desired`, as a ThingsBoard device does. 408 if none comes.
#[utoipa::path(get, path = "/api/v1/{key}/attributes/updates", security(()),
    params(KeyPath, ("timeout" = Option<u64>, Query, description = "In milliseconds, at most 20,000")),
    responses((status = 200, description = "The keys that changed, and those removed as `deleted`", body = Object)))]
pub async fn thingsboard_updates(device: Device, params: Params) -> Result<Json<Attributes>> {
    let asked = params
        .get("timeout")
        .and_then(|millis| millis.parse().ok())
        .filter(|millis| *millis > 0);
    let end =
        tokio::time::Instant::now() + asked.map_or(MAX_WAIT, Duration::from_millis).min(MAX_WAIT);
    let before = desired(&device).await?;
    while tokio::time::Instant::now() < end {
        tokio::time::sleep_until(end.min(tokio::time::Instant::now() + POLL)).await;
        let mut now = desired(&device).await?;
        if now != before {
            let deleted =
                Vec::from_iter(before.keys().filter(|key| !now.contains_key(*key)).cloned());
            now.retain(|key, value| before.get(key) != Some(value));
            now.extend((!deleted.is_empty()).then(|| ("deleted".to_owned(), deleted.into())));
            return Ok(Json(now));
        }
    }
    Err(Problem::new(
        StatusCode::REQUEST_TIMEOUT,
        "no_change",
        "nothing changed in that time; ask again",
    ))
}

/// Checks the key each time, since a wait outlasts the 5 seconds in which a revoked one must stop working.
async fn desired(device: &Device) -> Result<Attributes> {
    let (access, thing) = device.open::<ReadReadings>().await?;
    Ok(state::get(&access, &thing).await?.desired)
}
