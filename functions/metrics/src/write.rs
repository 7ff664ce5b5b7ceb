use std::collections::BTreeMap;

use axum::Json;
use formats::{Options, ParsedEntries, options::Duplicates};
use serde::{Deserialize, Serialize};
use series::{InputError, InputErrorCode, Zone, time::Precision};
use shared::access::{Access, WriteReadings};
use store::{Error, Name};
use telemetry::{OverwritePolicy, WriteMode, WriteOptions};
use utoipa::{IntoParams, ToSchema};
use web::{Auth, Body, DomainPath, ErrorEntry, MAX_ERRORS, Path, Query, Result, ThingPath};

use crate::{preview::Preview, senml, table::TableParams};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct WriteParams {
    /// The zone of times that have no offset. By default the domain's.
    #[param(value_type = Option<String>, example = "Europe/Berlin")]
    tz: Option<Zone>,
    /// The unit of epoch numbers. By default their size tells.
    #[param(value_type = Option<String>, pattern = "^(s|ms|us|ns)$")]
    precision: Option<Precision>,
    /// The key that holds the time. By default `timestamp` in any letter case, else `time`, `ts` or another usual name.
    time_field: Option<String>,
    /// `merge` sets fields in the row of that thing and time; `replace` overwrites the row. A thing's key always merges.
    #[serde(default)]
    #[param(inline)]
    mode: WriteMode,
    /// Store the good readings even if others are refused.
    #[serde(default)]
    partial: bool,
    /// Store nothing, and say in `preview` how the body was read.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ThingFieldParams {
    /// The key that names the thing. By default `thing`, `device_id`, `DeviceId` or `device`.
    thing_field: Option<String>,
}

#[derive(ToSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "it only describes the request")]
enum Readings {
    One(SentReading),
    Many(Vec<SentReading>),
}

/// Fields by name, and optionally a `timestamp`.
#[derive(ToSchema)]
#[schema(example = json!({"timestamp": "2025-08-11T15:00:00Z", "temperature": 23.5}))]
struct SentReading {}

#[derive(Serialize, ToSchema)]
#[schema(as = Stored)]
pub struct WriteReply {
    /// The readings accepted. All of them are in the table.
    stored: usize,
    /// With `partial=true`: the readings refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    rejected: Option<usize>,
    /// With `partial=true`, if any were refused: how many for each `code` of the errors.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schema(value_type = Option<BTreeMap<String, usize>>)]
    rejected_by_code: BTreeMap<InputErrorCode, usize>,
    /// With `partial=true`: why, for the first 100.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<ErrorEntry>>)]
    errors: Option<Vec<InputError>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    /// With `skip`, if there are more rows: its next value.
    #[serde(skip_serializing_if = "Option::is_none")]
    next_skip: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    preview: Option<Preview>,
}

/// Write one thing's readings: a JSON object, an array of them, NDJSON, CSV or SenML.
///
/// Every key but the time is a field. If any reading is refused, none is stored.
#[utoipa::path(post, path = "/v1/domains/{domain}/things/{thing}/metrics", params(ThingPath, WriteParams, TableParams),
    request_body(content((Readings = "application/json"), (String = "application/x-ndjson"), (String = "text/csv"),
        (Vec<Object> = "application/senml+json"), ("application/senml+cbor"))),
    responses((status = 200, description = "The readings are stored", body = WriteReply)))]
pub async fn write_thing_readings(
    Auth(access): Auth<Access<WriteReadings>>,
    Path(path): Path<ThingPath>,
    (Query(params), Query(table)): (Query<WriteParams>, Query<TableParams>),
    body: Body,
) -> Result<Json<WriteReply>> {
    write(&access, Some(path.thing), None, params, table, body).await
}

/// Write readings of many things, each of which names its own.
#[utoipa::path(post, path = "/v1/domains/{domain}/metrics", params(DomainPath, WriteParams, ThingFieldParams, TableParams),
    request_body(content((Readings = "application/json"), (String = "application/x-ndjson"), (String = "text/csv"),
        (Vec<Object> = "application/senml+json"), ("application/senml+cbor"))),
    responses((status = 200, description = "The readings are stored", body = WriteReply)))]
pub async fn write_domain_readings(
    Auth(access): Auth<Access<WriteReadings>>,
    (Query(params), Query(table)): (Query<WriteParams>, Query<TableParams>),
    Query(naming): Query<ThingFieldParams>,
    body: Body,
) -> Result<Json<WriteReply>> {
    write(&access, None, naming.thing_field, params, table, body).await
}

async fn write(
    access: &Access<WriteReadings>,
    thing: Option<Name>,
    thing_field: Option<String>,
    WriteParams {
        tz,
        precision,
        time_field,
        mode,
        partial,
        dry_run,
    }: WriteParams,
    table: TableParams,
    body: Body,
) -> Result<Json<WriteReply>> {
    let zone_is_given = tz.is_some();
    let zone = tz.unwrap_or_else(|| access.domain().timezone.clone());
    let options = Options {
        zone,
        precision,
        time_field,
        thing_field,
        many_things: thing.is_none(),
    };
    let mut metadata = None;
    let mut next_skip = None;
    let skip = table.skip;
    let arrival = telemetry::arrival_time(access.now());
    if dry_run {
        access.stop_tracking_refusal();
    }
    let mut overwrites = OverwritePolicy::Allow;
    let (parsed, report) = if let Some(bytes) = body.as_table() {
        let part =
            formats::file::parse_csv_part(bytes, &table.options(options, zone_is_given), skip)?;
        next_skip = skip
            .filter(|_| part.has_more)
            .map(|skip| skip + part.parsed.len());
        (part.parsed, Some(part.report))
    } else if senml::is_pack(&body) && table == TableParams::default() {
        if options.precision.is_some()
            || options.time_field.is_some()
            || options.thing_field.is_some()
        {
            return Err(Error::Invalid(vec![InputError::new(
                "SenML has no use for `precision`, `time_field` or `thing_field`",
            )])
            .into());
        }
        let (parsed, things) = senml::read(access, thing.as_ref(), &body, arrival).await?;
        metadata = Some(things);
        (parsed, None)
    } else if table.applies_to_json() && !senml::is_pack(&body) {
        body.require_json()?;
        let is_ndjson = body.media_type.contains("ndjson") || body.media_type.contains("jsonl");
        overwrites = match table.duplicates {
            Some(Duplicates::Last) => OverwritePolicy::Allow,
            Some(Duplicates::Refuse) => OverwritePolicy::RefuseAll,
            _ => OverwritePolicy::RefuseOtherSources,
        };
        (
            formats::json::parse(&body.text()?, &options, is_ndjson, partial)?,
            None,
        )
    } else {
        return Err(Error::Invalid(vec![InputError::new(
            "some parameters are for CSV, and this body is not `text/csv`",
        )])
        .into());
    };
    drop(body);
    let options = WriteOptions {
        thing,
        mode,
        partial,
        arrival: Some(arrival),
        overwrites,
    };
    let mut preview = None;
    let mut written = if dry_run {
        let inspect =
            |settled: &ParsedEntries| preview = Some(Preview::of(settled, report.as_ref()));
        telemetry::dry_run(access, parsed, &options, inspect).await?
    } else {
        telemetry::write(access, parsed, &options).await?
    };
    if let Some(preview) = &mut preview {
        preview.readings = std::mem::take(&mut written.stored);
    } else if let Some(metadata) = metadata {
        written.warnings.extend(metadata.save(access).await?);
    }
    let mut rejected_by_code = BTreeMap::new();
    for flaw in &written.errors {
        *rejected_by_code.entry(flaw.code).or_default() += 1;
    }
    Ok(Json(WriteReply {
        stored: written.stored,
        rejected: partial.then_some(written.errors.len()),
        rejected_by_code,
        errors: partial.then(|| written.errors.into_iter().take(MAX_ERRORS).collect()),
        warnings: [
            report.map(|report| report.notes).unwrap_or_default(),
            written.warnings,
        ]
        .concat(),
        next_skip,
        preview,
    }))
}
