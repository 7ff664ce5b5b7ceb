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

/// Of things, in CSV, where they go into a header.
const MAX_WARNINGS: usize = 5;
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
    Ok(Json(
        telemetry::latest(thing_access.readings(), &fields.into_filter()).await?,
    ))
}

/// Read the newest values of many things, by name, 100 things at a time or up to 1,000.
///
/// CSV has a row for each thing and field. With no `limit`, CSV and NDJSON have all things.
#[utoipa::path(get, path = "/v1/domains/{domain}/metrics/latest",
    params(DomainPath, ThingsParams, FieldParams, FormatParams, PageParams),
    responses((status = 200, description = "A page of things, those that have no reading too",
        content((List<LatestValues> = "application/json"), (String = "application/x-ndjson"), (String = "text/csv")))))]
pub async fn read_domain_latest(
    Auth(access): Auth<Access<View>>,
    (Query(things), Query(fields)): (Query<ThingsParams>, Query<FieldParams>),
    (Query(format), headers, pagination): (Query<FormatParams>, HeaderMap, Pagination),
) -> Result<Response> {
    let thing_filter = things.into_filter()?;
    let mut writer = format.writer(&headers);
    let mut request = pagination.page_request()?;
    if pagination.wants_all(writer.format) {
        request.limit = MAX_THINGS_IN_FILE;
    }
    let mut of_things = Vec::new();
    let take = |latest: &LatestValues| {
        if writer.format != Format::Csv {
            return writer.push(latest);
        }
        let fits = writer.push_all(rows(latest));
        of_things.extend(
            latest
                .warnings
                .iter()
                .filter(|_| fits)
                .map(|what| format!("`{}`: {what}", latest.thing)),
        );
        fits
    };
    let mut ending = telemetry::latest_of_things(
        &access,
        &thing_filter,
        &request,
        &fields.into_filter(),
        take,
    )
    .await?;
    let more = of_things.len().saturating_sub(MAX_WARNINGS);
    ending
        .warnings
        .extend(of_things.into_iter().take(MAX_WARNINGS));
    ending.warnings.extend(
        (more > 0).then(|| format!("{more} more warnings about things; JSON has them all")),
    );
    writer.finish_or_refuse(&pagination, ending.next.as_ref(), &ending.warnings)
}

#[derive(Serialize)]
struct Row<'a> {
    timestamp: Timestamp,
    thing: &'a str,
    field: &'a str,
    value: &'a Value,
}

fn rows(latest: &LatestValues) -> impl Iterator<Item = Row<'_>> {
    let thing = &latest.thing;
    latest.fields.iter().map(|(field, newest)| Row {
        timestamp: newest.timestamp,
        thing,
        field,
        value: &newest.value,
    })
}
