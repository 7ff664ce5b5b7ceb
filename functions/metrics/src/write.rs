//! Write readings. [`crate::parse`] parses the body, and `telemetry` checks and stores the result.

use std::collections::BTreeMap;

use axum::Json;
use formats::{Options, ParsedEntries, report::FileReport};
use serde::{Deserialize, Serialize};
use series::{InputError, InputErrorCode, Zone, time::Precision};
use shared::access::{Access, WriteReadings};
use store::Name;
use telemetry::{WriteMode, WriteOptions, WriteOutcome};
use utoipa::{IntoParams, ToSchema};
use web::{Auth, Body, DomainPath, ErrorEntry, MAX_ERRORS, Path, Query, Result, ThingPath};

use crate::{
    parse::{ParseSettings, ParsedBody, parse_body},
    preview::Preview,
    table::TableParams,
};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct WriteParams {
    /// The time zone of times that have no offset. Defaults to the domain's time zone.
    #[param(value_type = Option<String>, example = "Europe/Berlin")]
    tz: Option<Zone>,
    /// The unit of times that are given as epoch numbers. By default it is inferred from their
    /// size.
    #[param(value_type = Option<String>, pattern = "^(s|ms|us|ns)$")]
    precision: Option<Precision>,
    /// The key or column that holds the time. Defaults to `timestamp` in any letter case, and
    /// otherwise to `time`, `ts` or another common name.
    time_field: Option<String>,
    /// What happens if the thing already has a reading at that time. `merge` sets the given fields
    /// and keeps the other fields. `replace` overwrites the reading. A thing's key always merges.
    #[serde(default)]
    #[param(inline)]
    mode: WriteMode,
    /// Store the valid readings even if other readings are refused.
    #[serde(default)]
    partial: bool,
    /// Store nothing. The reply's `preview` shows how the body was parsed.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ThingFieldParams {
    /// The key or column that names the thing. Defaults to `thing`, `device_id`, `DeviceId` or
    /// `device`.
    thing_field: Option<String>,
}

#[derive(ToSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "it only describes the request")]
enum Readings {
    One(SentReading),
    Many(Vec<SentReading>),
}

/// One reading: each field under its own name, and optionally a `timestamp`.
#[derive(ToSchema)]
#[schema(example = json!({"timestamp": "2025-08-11T15:00:00Z", "temperature": 23.5}))]
struct SentReading {}

/// The result of a write.
#[derive(Serialize, ToSchema)]
#[schema(as = Stored)]
pub struct WriteReply {
    /// The number of readings that were stored.
    stored: usize,
    /// With `partial=true`: the number of readings that were refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    rejected: Option<usize>,
    /// With `partial=true`, if any reading was refused: the number of errors for each `code`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schema(value_type = Option<BTreeMap<String, usize>>)]
    rejected_by_code: BTreeMap<InputErrorCode, usize>,
    /// With `partial=true`: the errors of the first 100 refused readings.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<ErrorEntry>>)]
    errors: Option<Vec<InputError>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    /// With `skip`, if the body has more rows: the `skip` for the next request.
    #[serde(skip_serializing_if = "Option::is_none")]
    next_skip: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    preview: Option<Preview>,
}

/// Write one thing's readings as a JSON object, a JSON array, NDJSON, CSV or SenML.
///
/// Every key except the time is a field. If any reading is refused, nothing is stored, unless
/// `partial=true` is given.
#[utoipa::path(post, path = "/v1/domains/{domain}/things/{thing}/metrics", params(ThingPath, WriteParams, TableParams),
    request_body(content((Readings = "application/json"), (String = "application/x-ndjson"), (String = "text/csv"),
        (Vec<Object> = "application/senml+json"), ("application/senml+cbor"))),
    responses((status = 200, description = "The readings are stored", body = WriteReply)))]
pub async fn write_thing_readings(
    Auth(access): Auth<Access<WriteReadings>>,
    Path(path): Path<ThingPath>,
    Query(params): Query<WriteParams>,
    Query(table): Query<TableParams>,
    body: Body,
) -> Result<Json<WriteReply>> {
    write(&access, Some(path.thing), None, params, table, body).await
}

/// Write the readings of many things. Each reading names the thing that it belongs to.
#[utoipa::path(post, path = "/v1/domains/{domain}/metrics", params(DomainPath, WriteParams, ThingFieldParams, TableParams),
    request_body(content((Readings = "application/json"), (String = "application/x-ndjson"), (String = "text/csv"),
        (Vec<Object> = "application/senml+json"), ("application/senml+cbor"))),
    responses((status = 200, description = "The readings are stored", body = WriteReply)))]
pub async fn write_domain_readings(
    Auth(access): Auth<Access<WriteReadings>>,
    Query(params): Query<WriteParams>,
    Query(table): Query<TableParams>,
    Query(naming): Query<ThingFieldParams>,
    body: Body,
) -> Result<Json<WriteReply>> {
    write(&access, None, naming.thing_field, params, table, body).await
}

/// Parses the body, and then stores or previews its readings. `thing` is the thing in the
/// request's path.
async fn write(
    access: &Access<WriteReadings>,
    thing: Option<Name>,
    thing_field: Option<String>,
    params: WriteParams,
    table: TableParams,
    body: Body,
) -> Result<Json<WriteReply>> {
    if params.dry_run {
        access.stop_tracking_refusal();
    }
    let arrival = telemetry::arrival_time(access.now());
    let settings = ParseSettings {
        thing: thing.as_ref(),
        zone_is_given: params.tz.is_some(),
        options: Options {
            zone: params
                .tz
                .unwrap_or_else(|| access.domain().timezone.clone()),
            precision: params.precision,
            time_field: params.time_field,
            thing_field,
            many_things: thing.is_none(),
        },
        table,
        partial: params.partial,
        arrival,
    };
    let parsed = parse_body(access, body, settings).await?;

    let options = WriteOptions {
        thing,
        mode: params.mode,
        partial: params.partial,
        arrival: Some(arrival),
        overwrites: parsed.overwrites,
    };
    let reply = if params.dry_run {
        dry_run(access, parsed, &options).await?
    } else {
        store_readings(access, parsed, &options).await?
    };
    Ok(Json(reply))
}

async fn store_readings(
    access: &Access<WriteReadings>,
    parsed: ParsedBody,
    options: &WriteOptions,
) -> Result<WriteReply> {
    let mut outcome = telemetry::write(access, parsed.entries, options).await?;
    // The units are saved second, because writing the readings is what creates new things.
    if let Some(metadata) = parsed.metadata {
        outcome.warnings.extend(metadata.save(access).await?);
    }
    Ok(WriteReply::new(
        outcome,
        options.partial,
        parsed.report,
        parsed.next_skip,
    ))
}

/// Makes the checks of a write and stores nothing.
async fn dry_run(
    access: &Access<WriteReadings>,
    parsed: ParsedBody,
    options: &WriteOptions,
) -> Result<WriteReply> {
    let mut preview = None;
    let make_preview = |entries: &ParsedEntries| {
        preview = Some(Preview::of(entries, parsed.report.as_ref()));
    };
    let outcome = telemetry::dry_run(access, parsed.entries, options, make_preview).await?;
    if let Some(preview) = &mut preview {
        preview.readings = outcome.stored;
    }
    Ok(WriteReply {
        stored: 0,
        preview,
        ..WriteReply::new(outcome, options.partial, parsed.report, parsed.next_skip)
    })
}

impl WriteReply {
    fn new(
        outcome: WriteOutcome,
        partial: bool,
        report: Option<FileReport>,
        next_skip: Option<usize>,
    ) -> Self {
        let mut rejected_by_code = BTreeMap::new();
        for error in &outcome.errors {
            *rejected_by_code.entry(error.code).or_default() += 1;
        }
        let mut warnings = report.map(|report| report.notes).unwrap_or_default();
        warnings.extend(outcome.warnings);
        Self {
            stored: outcome.stored,
            rejected: partial.then_some(outcome.errors.len()),
            rejected_by_code,
            errors: partial.then(|| outcome.errors.into_iter().take(MAX_ERRORS).collect()),
            warnings,
            next_skip,
            preview: None,
        }
    }
}
