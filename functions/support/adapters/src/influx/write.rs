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

use super::{errors::Version, key, open, policy};
use crate::{ingest, request::Params};

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
#[expect(dead_code, reason = "it only describes the request")]
struct LineParams {
    /// The unit of timestamps, in any version's spelling.
    precision: Option<String>,
    /// The domain, for a user's token; `bucket` means the same. A key has its own.
    db: Option<String>,
    /// The retention policy, which a database or bucket can also name as `DATABASE/POLICY`. Policies are kept apart.
    rp: Option<String>,
}

/// Write line protocol as to InfluxDB 1. The key is the password. Good lines are stored even if others are refused.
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

/// Write line protocol as to InfluxDB 2. The key is the token.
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

/// Write line protocol as to InfluxDB 3. With `accept_partial=false` one bad line stops them all.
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
    let access = open(
        &key_auth,
        &key(&headers, &params)?,
        params.any(&["db", "bucket"]),
    )
    .await?;
    let scale = params
        .get("precision")
        .unwrap_or(if version == Version::Three {
            "auto"
        } else {
            "ns"
        });
    let scale = scale
        .parse()
        .map_err(|cause| Error::malformed("precision", cause))?;
    let LinesBody(body) = body?;
    let partial = version != Version::Three || params.get("accept_partial") != Some("false");

    let (readings, metadata) =
        Box::pin(read(&access, body.bytes(), scale, policy(&params), partial)).await?;
    let written = match telemetry::write(
        &access,
        readings,
        &WriteOptions {
            partial,
            ..WriteOptions::default()
        },
    )
    .await
    {
        Err(Error::Invalid(flaws)) if !partial => {
            return Ok(version.line_errors_response(body.bytes(), &flaws, None));
        }
        written => written,
    };
    // Also if the rows failed in part, since a stored row is found by its thing's label.
    let saved = metadata.save(&access).await;
    let written = written?;
    saved?
        .iter()
        .for_each(|warning| tracing::warn!(domain = %access.domain_name(), warning));
    Ok(match written.errors.as_slice() {
        [] => StatusCode::NO_CONTENT.into_response(),
        flaws => version.line_errors_response(body.bytes(), flaws, Some(written.stored)),
    })
}

/// The readings, and their things with the tags that name them as labels.
async fn read(
    access: &Access<WriteReadings>,
    body: &[u8],
    scale: TimestampUnit,
    policy: Option<&str>,
    partial: bool,
) -> Result<(ParsedEntries, MetadataUpdates)> {
    let mut naming = PointMapping {
        own_thing: access.own_thing().map(Name::to_string),
        thing_tag: access.caller().thing_tag().map(str::to_owned),
        policy: policy.map(str::to_owned),
        ..PointMapping::default()
    };
    let mut points = lines::parse(body, &naming, scale)?;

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
            naming.unlabelled.insert(device.clone());
        }
    }
    let with_new_policy = adopt_policies(access, &points, &mut metadata);
    // Two requests must agree on which policy was first before either writes a row. A request that is all or nothing
    // must not create a thing yet.
    if partial {
        metadata.save_before_write(access, &with_new_policy).await?;
    }
    for device in devices {
        let first = metadata
            .thing_mut(&device.name)
            .and_then(|thing| thing.influx_policies.first());
        if let Some(first) = first.filter(|first| **first != device.policy) {
            naming
                .first_policies
                .insert(device.name.clone(), first.clone());
        }
    }
    if !naming.unlabelled.is_empty() || !naming.first_policies.is_empty() {
        points = lines::parse(body, &naming, scale)?;
    }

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
            Err(flaw) => readings.push(Err(flaw)),
        }
    }
    Ok((readings, metadata))
}

/// Notes each point's retention policy on its thing, and returns the devices whose thing gained one. A point that will
/// be refused for its time does not count.
fn adopt_policies<'a>(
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
