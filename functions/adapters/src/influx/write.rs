use std::collections::BTreeSet;

use axum::{
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
};
use formats::{
    Entry, Parsed,
    lines::{self, Device, Naming, Point, Scale},
};
use series::Place;
use shared::{
    Error, Name,
    access::{Access, WriteReadings},
};
use telemetry::{Sketches, WriteOptions};
use utoipa::IntoParams;
use web::{Body, Gate, Result};

use super::{key, open, refusal::Version};
use crate::request::Params;

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
#[expect(dead_code, reason = "it only describes the request")]
struct LineParams {
    /// The unit of timestamps, in any version's spelling.
    precision: Option<String>,
    /// The domain, for a user's token; `bucket` means the same. A key has its own.
    db: Option<String>,
}

/// Write line protocol as to InfluxDB 1. The key is the password. Good lines are stored even if others are refused.
#[utoipa::path(post, path = "/write", params(LineParams), request_body = String,
    responses((status = 204, description = "Every line is stored")))]
pub async fn influx_write_v1(gate: Gate, headers: HeaderMap, params: Params, body: Result<Body>) -> Response {
    write(Version::One, gate, headers, params, body).await.unwrap_or_else(|problem| Version::One.refuse(&problem))
}

/// Write line protocol as to InfluxDB 2. The key is the token.
#[utoipa::path(post, path = "/api/v2/write", params(LineParams), request_body = String,
    responses((status = 204, description = "Every line is stored")))]
pub async fn influx_write_v2(gate: Gate, headers: HeaderMap, params: Params, body: Result<Body>) -> Response {
    write(Version::Two, gate, headers, params, body).await.unwrap_or_else(|problem| Version::Two.refuse(&problem))
}

/// Write line protocol as to InfluxDB 3. With `accept_partial=false` one bad line stops them all.
#[utoipa::path(post, path = "/api/v3/write_lp", params(LineParams), request_body = String,
    responses((status = 204, description = "Every line is stored")))]
pub async fn influx_write_v3(gate: Gate, headers: HeaderMap, params: Params, body: Result<Body>) -> Response {
    write(Version::Three, gate, headers, params, body).await.unwrap_or_else(|problem| Version::Three.refuse(&problem))
}

async fn write(
    version: Version,
    gate: Gate,
    headers: HeaderMap,
    params: Params,
    body: Result<Body>,
) -> Result<Response> {
    let access = open(&gate, &key(&headers, &params)?, params.any(&["db", "bucket"])).await?;
    let scale = params.get("precision").unwrap_or(if version == Version::Three { "auto" } else { "ns" });
    let (scale, body) = (scale.parse().map_err(|cause| Error::malformed("precision", cause))?, body?);
    let partial = version != Version::Three || params.get("accept_partial") != Some("false");

    let (readings, sketches) = read(&access, body.bytes(), scale).await?;
    let written = match telemetry::write(&access, readings, &WriteOptions { partial, ..WriteOptions::default() }).await
    {
        Err(Error::Invalid(flaws)) if !partial => return Ok(version.refuse_lines(body.bytes(), &flaws, None)),
        written => written,
    };
    // Also if the rows failed in part, since a stored row is found by its thing's label.
    let saved = sketches.save(&access).await;
    let written = written?;
    saved?.iter().for_each(|warning| tracing::warn!(domain = %access.name(), warning));
    Ok(match written.errors.as_slice() {
        [] => StatusCode::NO_CONTENT.into_response(),
        flaws => version.refuse_lines(body.bytes(), flaws, Some(written.stored)),
    })
}

/// The readings, and their things with the tags that name them as labels.
async fn read(access: &Access<WriteReadings>, body: &[u8], scale: Scale) -> Result<(Parsed, Sketches)> {
    let own_thing = access.own_thing().map(Name::to_string);
    let mut naming =
        Naming { own_thing, thing_tag: access.caller().thing_tag().map(str::to_owned), ..Naming::default() };
    let mut points = lines::parse(body, &naming, scale)?;

    let devices: BTreeSet<&Device> = points.iter().flatten().map(|point| &point.device).collect();
    let mut sketches = Sketches::read(access, devices.iter().map(|device| device.name.as_str()).collect()).await?;
    for device in devices {
        if let Some((thing, tag)) = sketches.get(&device.name).zip(device.tag.as_deref())
            && !thing.adopt_label(tag, &device.name)
        {
            naming.unlabelled.insert(device.clone());
        }
    }
    if !naming.unlabelled.is_empty() {
        points = lines::parse(body, &naming, scale)?;
    }

    let arrival = telemetry::arrival(access.now());
    let reading = |Point { line, device, at, fields }| Entry {
        place: Place::Line(line),
        thing: Some(Name::like(&device.name).to_string()),
        at: at.or(Some(arrival)),
        fields,
    };
    Ok((points.into_iter().map(|point| point.map(reading)).collect(), sketches))
}
