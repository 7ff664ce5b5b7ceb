//! InfluxDB's endpoints for writing line protocol.

use std::collections::BTreeSet;

use axum::{
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
};
use formats::{
    Entry, ParsedEntries,
    entry::TimeHint,
    lines::{self, Device, Point, PointMapping, TimestampUnit},
};
use series::{InputError, InputLocation};
use shared::access::{Access, WriteReadings};
use store::{Error, Name};
use telemetry::{MetadataUpdates, WriteOptions};
use utoipa::IntoParams;
use web::{KeyAuth, LinesBody, Result};

use super::{
    errors::Version,
    params::{authorize, request_key, request_policy},
};
use crate::{ingest, request::Params};

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
#[expect(dead_code, reason = "it only describes the request")]
struct LineParams {
    /// The unit of the timestamps, as any InfluxDB version spells it.
    precision: Option<String>,
    /// The domain, which can also be given as `bucket`. Only a user's token needs it, because an
    /// API key belongs to one domain.
    db: Option<String>,
    /// The retention policy, which can also be given in `db` or `bucket` as `DATABASE/POLICY`. The
    /// points of different policies are kept apart.
    rp: Option<String>,
}

/// Write line protocol through the InfluxDB 1 API.
///
/// Send the key as the password. Valid lines are stored even if other lines are refused.
#[utoipa::path(post, path = "/write", params(LineParams), request_body = String,
    responses((status = 204, description = "Every line is stored")))]
pub async fn influx_write_v1(
    key_auth: KeyAuth,
    headers: HeaderMap,
    params: Params,
    body: Result<LinesBody>,
) -> Response {
    write(Version::One, key_auth, headers, params, body)
        .await
        .unwrap_or_else(|problem| Version::One.error_response(&problem))
}

/// Write line protocol through the InfluxDB 2 API.
///
/// Send the key as the token. Valid lines are stored even if other lines are refused.
#[utoipa::path(post, path = "/api/v2/write", params(LineParams), request_body = String,
    responses((status = 204, description = "Every line is stored")))]
pub async fn influx_write_v2(
    key_auth: KeyAuth,
    headers: HeaderMap,
    params: Params,
    body: Result<LinesBody>,
) -> Response {
    write(Version::Two, key_auth, headers, params, body)
        .await
        .unwrap_or_else(|problem| Version::Two.error_response(&problem))
}

/// Write line protocol through the InfluxDB 3 API.
///
/// With `accept_partial=false`, nothing is stored if any line is invalid.
#[utoipa::path(post, path = "/api/v3/write_lp", params(LineParams), request_body = String,
    responses((status = 204, description = "Every line is stored")))]
pub async fn influx_write_v3(
    key_auth: KeyAuth,
    headers: HeaderMap,
    params: Params,
    body: Result<LinesBody>,
) -> Response {
    write(Version::Three, key_auth, headers, params, body)
        .await
        .unwrap_or_else(|problem| Version::Three.error_response(&problem))
}

async fn write(
    version: Version,
    key_auth: KeyAuth,
    headers: HeaderMap,
    params: Params,
    body: Result<LinesBody>,
) -> Result<Response> {
    let key = request_key(&headers, &params)?;
    let access = authorize(&key_auth, &key, params.any(&["db", "bucket"])).await?;
    let default_precision = match version {
        Version::One | Version::Two => "ns",
        Version::Three => "auto",
    };
    let precision = params
        .get("precision")
        .unwrap_or(default_precision)
        .parse()
        .map_err(|cause| Error::malformed("precision", cause))?;
    let LinesBody(body) = body?;
    let partial = version != Version::Three || params.get("accept_partial") != Some("false");

    let policy = request_policy(&params);
    let (readings, metadata) = Box::pin(parse_readings(
        &access,
        body.bytes(),
        precision,
        policy,
        partial,
    ))
    .await?;
    let options = WriteOptions {
        partial,
        ..WriteOptions::default()
    };
    let written = match telemetry::write(&access, readings, &options).await {
        Err(Error::Invalid(errors)) if !partial => {
            return Ok(version.line_errors_response(body.bytes(), &errors, None));
        }
        written => written,
    };
    // Save the labels even if the write failed, because some rows may have been stored, and queries
    // find those rows by their thing's label.
    let saved = metadata.save(&access).await;
    let written = written?;
    saved?
        .iter()
        .for_each(|warning| tracing::warn!(domain = %access.domain_name(), warning));
    Ok(match written.errors.as_slice() {
        [] => StatusCode::NO_CONTENT.into_response(),
        errors => version.line_errors_response(body.bytes(), errors, Some(written.stored)),
    })
}

/// Parses the body into readings, and into the labels and retention policies to save on their
/// things.
///
/// Field names depend on a thing's existing labels and policies. If those change the mapping, the
/// body is parsed a second time.
async fn parse_readings(
    access: &Access<WriteReadings>,
    body: &[u8],
    precision: TimestampUnit,
    policy: Option<&str>,
    partial: bool,
) -> Result<(ParsedEntries, MetadataUpdates)> {
    let own_aliases = access.key_thing().into_iter().flat_map(|own| &own.aliases);
    let own_aliases = own_aliases.map(Name::to_string).collect();
    let mut mapping = PointMapping {
        own_thing: access.own_thing().map(Name::to_string),
        own_aliases,
        thing_tag: access.caller().thing_tag().map(str::to_owned),
        policy: policy.map(str::to_owned),
        ..PointMapping::default()
    };
    let mut points = lines::parse(body, &mapping, precision)?;

    let devices: BTreeSet<&Device> = points.iter().flatten().map(|point| &point.device).collect();
    let mut metadata = MetadataUpdates::read(
        access,
        devices.iter().map(|device| device.name.as_str()).collect(),
    )
    .await?;
    for &device in &devices {
        if let Some((thing, tag)) = metadata.thing_mut(&device.name).zip(device.tag.as_deref())
            && !thing.add_label_if_absent(tag, &device.name)
        {
            mapping.unlabelled.insert(device.clone());
        }
    }
    let with_new_policy = record_policies(access, &points, &mut metadata);
    // Concurrent requests must agree on a thing's first policy before either writes a row. An
    // all-or-nothing request skips this step, because it must not create a thing yet.
    if partial {
        metadata.save_before_write(access, &with_new_policy).await?;
    }
    for device in devices {
        let first = metadata
            .thing_mut(&device.name)
            .and_then(|thing| thing.influx_policies.first());
        if let Some(first) = first.filter(|first| **first != device.policy) {
            mapping
                .first_policies
                .insert(device.name.clone(), first.clone());
        }
    }
    if !mapping.unlabelled.is_empty() || !mapping.first_policies.is_empty() {
        points = lines::parse(body, &mapping, precision)?;
    }

    Ok((into_readings(points, &metadata), metadata))
}

fn into_readings(
    points: Vec<Result<Point, InputError>>,
    metadata: &MetadataUpdates,
) -> ParsedEntries {
    let mut readings = ParsedEntries::with_capacity(points.len());
    for point in points {
        match point {
            Ok(Point {
                line,
                device,
                at,
                fields,
                refusal,
            }) => {
                let thing = Some(metadata.thing_name(&device.name).to_string());
                readings.push(Ok(Entry {
                    place: InputLocation::Line(line),
                    thing,
                    at,
                    time_hint: TimeHint::None,
                    fields,
                }));
                readings.extend(refusal.map(Err));
            }
            Err(error) => readings.push(Err(error)),
        }
    }
    readings
}

/// Records each point's retention policy on its thing, and returns the devices whose thing gained a
/// policy. Ignores points that will be refused for their time.
fn record_policies<'a>(
    access: &Access<WriteReadings>,
    points: &'a [Result<Point, InputError>],
    metadata: &mut MetadataUpdates,
) -> BTreeSet<&'a str> {
    let mut devices = BTreeSet::new();
    for Point { device, at, .. } in points.iter().flatten() {
        let Some(thing) = metadata.thing_mut(&device.name) else {
            continue;
        };
        let is_known = thing.influx_policies.contains(&device.policy);
        if !is_known
            && at.is_none_or(|at| ingest::is_accepted_time(access, at))
            && thing.add_influx_policy(&device.policy)
        {
            devices.insert(device.name.as_str());
        }
    }
    devices
}
