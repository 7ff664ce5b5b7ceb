//! Read the newest value of each field, for one thing or for many things.

use axum::{Json, http::HeaderMap, response::Response};
use jiff::Timestamp;
use serde::Serialize;
use series::Value;
use shared::{
    access::{Access, ReadReadings, View},
    metrics,
};
use telemetry::LatestValues;
use web::{Auth, DomainPath, Format, List, PageParams, Pagination, Path, Query, Result, ThingPath};

use crate::params::{FieldParams, FormatParams, ThingsParams};

/// A CSV reply carries the things' warnings in an HTTP header, which has room for only a few.
const MAX_THING_WARNINGS: usize = 5;
/// The page size for a CSV or NDJSON request that has no `limit`.
const MAX_THINGS_IN_FILE: usize = 10_000;

/// Read the newest value of each of a thing's fields, each with its own time.
#[utoipa::path(get, path = "/v1/domains/{domain}/things/{thing}/metrics/latest", params(ThingPath, FieldParams),
    responses((status = 200, description = "The newest values", body = LatestValues)))]
pub async fn read_thing_latest(
    Auth(access): Auth<Access<ReadReadings>>,
    Path(path): Path<ThingPath>,
    Query(fields): Query<FieldParams>,
) -> Result<Json<LatestValues>> {
    let thing_access = metrics::thing_access(&access, &path.thing).await?;
    let latest = telemetry::latest(thing_access.readings(), &fields.into_filter()).await?;
    Ok(Json(latest))
}

/// Read the newest values of many things, ordered by thing name.
///
/// A page has 100 things by default, and at most 1,000. Without a `limit`, a CSV or NDJSON reply
/// has all things. CSV has one row for each thing and field.
#[utoipa::path(get, path = "/v1/domains/{domain}/metrics/latest",
    params(DomainPath, ThingsParams, FieldParams, FormatParams, PageParams),
    responses((status = 200, description = "A page of things, including things that have no readings",
        content((List<LatestValues> = "application/json"), (String = "application/x-ndjson"), (String = "text/csv")))))]
pub async fn read_domain_latest(
    Auth(access): Auth<Access<View>>,
    Query(things): Query<ThingsParams>,
    Query(fields): Query<FieldParams>,
    Query(format): Query<FormatParams>,
    headers: HeaderMap,
    pagination: Pagination,
) -> Result<Response> {
    let thing_filter = things.into_filter()?;
    let field_filter = fields.into_filter();
    let mut writer = format.writer(&headers);
    let mut request = pagination.page_request()?;
    if pagination.wants_all(writer.format) {
        request.limit = MAX_THINGS_IN_FILE;
    }

    // JSON and NDJSON show each thing's warnings with the thing. CSV rows have no place for them.
    let mut thing_warnings = Vec::new();
    let write_thing = |latest: &LatestValues| {
        if writer.format != Format::Csv {
            return writer.push(latest);
        }
        let fits = writer.push_all(csv_rows(latest));
        if fits {
            for warning in &latest.warnings {
                thing_warnings.push(format!("`{}`: {warning}", latest.thing));
            }
        }
        fits
    };
    let mut ending =
        telemetry::latest_of_things(&access, &thing_filter, &request, &field_filter, write_thing)
            .await?;
    ending.warnings.extend(shorten_warnings(thing_warnings));
    writer.finish_or_refuse(&pagination, ending.next.as_ref(), &ending.warnings)
}

/// Keeps the first few warnings, and replaces the rest with a count.
fn shorten_warnings(mut warnings: Vec<String>) -> Vec<String> {
    if warnings.len() > MAX_THING_WARNINGS {
        let omitted = warnings.len() - MAX_THING_WARNINGS;
        warnings.truncate(MAX_THING_WARNINGS);
        warnings.push(format!(
            "{omitted} more warnings about things; JSON has them all"
        ));
    }
    warnings
}

#[derive(Serialize)]
struct CsvRow<'a> {
    timestamp: Timestamp,
    thing: &'a str,
    field: &'a str,
    value: &'a Value,
}

fn csv_rows(latest: &LatestValues) -> impl Iterator<Item = CsvRow<'_>> {
    let thing = &latest.thing;
    latest.fields.iter().map(|(field, newest)| CsvRow {
        timestamp: newest.timestamp,
        thing,
        field,
        value: &newest.value,
    })
}
