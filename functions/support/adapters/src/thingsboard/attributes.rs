//! ThingsBoard's attributes. Client attributes map to the `reported` part of a thing's state, and
//! shared attributes to the `desired` part.

use std::time::Duration;

use axum::{Json, http::StatusCode};
use serde::Serialize;
use shared::access::{ChangeState, ReadReadings};
use store::Attributes;
use telemetry::state::{self, State};
use tokio::time::{Instant, sleep_until};
use utoipa::ToSchema;
use web::{Body, JsonBody, Problem, Result};

use super::{
    body::{as_bad_request, lenient_json},
    device::{Device, KeyPath},
};
use crate::{ingest, request::Params};

/// A request must end well within API Gateway's timeout of 30 seconds.
const MAX_WAIT: Duration = Duration::from_secs(20);
const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// A thing's state as ThingsBoard attributes: `client` is `reported`, and `shared` is `desired`.
#[derive(Serialize, ToSchema)]
pub struct DeviceAttributes {
    #[serde(skip_serializing_if = "Attributes::is_empty")]
    #[schema(value_type = Option<Object>)]
    client: Attributes,
    #[serde(skip_serializing_if = "Attributes::is_empty")]
    #[schema(value_type = Option<Object>)]
    shared: Attributes,
}

/// Set client attributes as a ThingsBoard device does.
///
/// Each attribute replaces the key of the same name in the `reported` part of the thing's state.
#[utoipa::path(post, path = "/api/v1/{key}/attributes", params(KeyPath), request_body = Object, security(()),
    responses((status = 200, description = "The attributes are stored")))]
pub async fn thingsboard_report(device: Device, body: Body) -> Result<()> {
    let (access, thing) = device.authorize::<ChangeState>().await?;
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

/// Read attributes as a ThingsBoard device does.
///
/// `client` is the `reported` part of the thing's state, and `shared` is the `desired` part.
#[utoipa::path(get, path = "/api/v1/{key}/attributes", security(()),
    params(KeyPath, ("clientKeys" = Option<String>, Query), ("sharedKeys" = Option<String>, Query)),
    responses((status = 200, description = "The requested attributes, or all if the request names none", body = DeviceAttributes)))]
pub async fn thingsboard_attributes(
    device: Device,
    params: Params,
) -> Result<Json<DeviceAttributes>> {
    let (access, thing) = device.authorize::<ReadReadings>().await?;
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
                    .is_some_and(|keys| keys.split(',').any(|wanted| wanted == key))
            });
        }
    }
    Ok(Json(DeviceAttributes {
        client: reported,
        shared: desired,
    }))
}

/// Wait for shared attributes to change, as a ThingsBoard device does.
///
/// Watches the `desired` part of the thing's state. The status is 408 if nothing changes in time.
#[utoipa::path(get, path = "/api/v1/{key}/attributes/updates", security(()),
    params(KeyPath, ("timeout" = Option<u64>, Query, description = "In milliseconds, at most 20,000")),
    responses((status = 200, description = "The keys that changed, and the removed keys under `deleted`", body = Object)))]
pub async fn thingsboard_updates(device: Device, params: Params) -> Result<Json<Attributes>> {
    let timeout_ms = params
        .get("timeout")
        .and_then(|millis| millis.parse().ok())
        .filter(|millis| *millis > 0);
    let deadline = Instant::now()
        + timeout_ms
            .map_or(MAX_WAIT, Duration::from_millis)
            .min(MAX_WAIT);
    let before = read_desired(&device).await?;
    while Instant::now() < deadline {
        sleep_until(deadline.min(Instant::now() + POLL_INTERVAL)).await;
        let mut current = read_desired(&device).await?;
        if current != before {
            let deleted = Vec::from_iter(
                before
                    .keys()
                    .filter(|key| !current.contains_key(*key))
                    .cloned(),
            );
            current.retain(|key, value| before.get(key) != Some(value));
            if !deleted.is_empty() {
                current.insert("deleted".to_owned(), deleted.into());
            }
            return Ok(Json(current));
        }
    }
    Err(Problem::new(
        StatusCode::REQUEST_TIMEOUT,
        "no_change",
        "nothing changed in that time; ask again",
    ))
}

/// Checks the key on every poll, because a revoked key must stop working within 5 seconds.
async fn read_desired(device: &Device) -> Result<Attributes> {
    let (access, thing) = device.authorize::<ReadReadings>().await?;
    Ok(state::get(&access, &thing).await?.desired)
}
