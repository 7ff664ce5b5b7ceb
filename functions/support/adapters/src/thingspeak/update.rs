//! ThingSpeak's endpoints for a single update.

use axum::{
    Json,
    http::{HeaderMap, HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};
use store::Error;
use web::{Body, KeyAuth, Problem, Result};

use super::entry::{self, FIELDS};
use crate::{ingest, request::Params};

/// An entry ID is the number of seconds since this time, 2020-01-01. A real counter would cost a
/// write per entry, and client libraries only need a positive 32-bit number.
const ENTRY_ID_EPOCH: i64 = 1_577_836_800;

/// Write a reading as a ThingSpeak update.
///
/// The parameters are `api_key`, `field1` to `field8`, `lat`, `long`, `elevation`, `status` and
/// `created_at`.
#[utoipa::path(get, path = "/update", security(()),
    responses((status = 200, description = "An entry number, or `0` if nothing is stored", body = String)))]
pub async fn thingspeak_get(
    key_auth: KeyAuth,
    headers: HeaderMap,
    params: Params,
    body: Result<Body>,
) -> Response {
    match update(key_auth, headers, params, body).await {
        Ok(entry) => entry["entry_id"].to_string().into_response(),
        Err(problem) => error_response(problem),
    }
}

/// Write a reading as a ThingSpeak update, with the parameters in a form or in JSON.
#[utoipa::path(post, path = "/update", security(()), request_body(content = Object, content_type = "application/x-www-form-urlencoded"),
    responses((status = 200, description = "An entry number, or `0` if nothing is stored", body = String)))]
pub async fn thingspeak_post(
    key_auth: KeyAuth,
    headers: HeaderMap,
    params: Params,
    body: Result<Body>,
) -> Response {
    thingspeak_get(key_auth, headers, params, body).await
}

/// Write a reading as `/update` does, and return the entry as JSON.
#[utoipa::path(get, path = "/update.json", security(()), responses((status = 200, description = "The entry", body = Object)))]
pub async fn thingspeak_get_json(
    key_auth: KeyAuth,
    headers: HeaderMap,
    params: Params,
    body: Result<Body>,
) -> Response {
    update(key_auth, headers, params, body)
        .await
        .map_or_else(error_response, |entry| Json(entry).into_response())
}

/// Write a reading from a form or from JSON, and return the entry as JSON.
#[utoipa::path(post, path = "/update.json", security(()), request_body = Object,
    responses((status = 200, description = "The entry", body = Object)))]
pub async fn thingspeak_post_json(
    key_auth: KeyAuth,
    headers: HeaderMap,
    params: Params,
    body: Result<Body>,
) -> Response {
    thingspeak_get_json(key_auth, headers, params, body).await
}

/// Stores one update, and returns the entry in ThingSpeak's JSON format.
async fn update(
    key_auth: KeyAuth,
    headers: HeaderMap,
    mut params: Params,
    body: Result<Body>,
) -> Result<Value> {
    match body?.text()?.trim() {
        object if object.starts_with('{') => {
            entry::add_members(&mut params, object).map_err(Error::Malformed)?
        }
        form => params.add_form(form.as_bytes()),
    }
    let access = entry::authenticate(&key_auth, &headers, &params).await?;
    let not_a_thing_key = || {
        Error::invalid(
            "api_key",
            "the key alone selects the channel, so it must be a thing's",
        )
    };
    let channel = access
        .own_thing()
        .ok_or_else(not_a_thing_key)?
        .parse::<u32>()
        .unwrap_or(0);
    let mut reading = entry::parse(&access, 0, &params).map_err(Error::Malformed)?;
    let arrival = telemetry::arrival_time(access.now());
    entry::resolve_ambiguous_times(&mut [&mut reading], arrival);
    let at = reading.at.unwrap_or(arrival);
    let written = ingest::store(&access, vec![Ok(reading)], arrival).await?;
    if !written.errors.is_empty() {
        return Err(Error::Invalid(written.errors).into());
    }
    let entry_id = (arrival.as_second() - ENTRY_ID_EPOCH).max(1);
    let mut entry =
        json!({"channel_id": channel, "entry_id": entry_id, "created_at": format!("{at:.0}")});
    FIELDS
        .iter()
        .for_each(|names| entry[names[0]] = params.any(names).into());
    Ok(entry)
}

/// ThingSpeak's error body is always `0`, so the cause goes into the header `x-error`.
fn error_response(problem: Problem) -> Response {
    let cause = HeaderValue::from_str(&problem.detail().escape_default().to_string()).ok();
    let status = match problem.status() {
        // ThingSpeak answers a rate-limited update with 200.
        StatusCode::TOO_MANY_REQUESTS => StatusCode::OK,
        status if status.is_server_error() => status,
        _ => StatusCode::BAD_REQUEST,
    };
    let retry_after = status
        .is_server_error()
        .then(|| [(header::RETRY_AFTER, problem.retry_after())]);
    (
        status,
        retry_after,
        problem.refusal_reason(),
        cause.map(|cause| [("x-error", cause)]),
        "0",
    )
        .into_response()
}
