use axum::{Json, http::HeaderMap, response::Response};
use formats::json::Flat;
use serde::Deserialize;
use series::Reading;
use shared::{
    access::{Access, ReadReadings},
    metrics::Order,
};
use telemetry::{Latest, RangeQuery};
use utoipa::{IntoParams, ToSchema};
use web::{List, PageParams, Paging, Path, Proof, Query, Result, ThingPath};

use crate::params::{FieldParams, FormatParams, RangeParams};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct OrderParams {
    /// `asc` is oldest first.
    #[serde(default)]
    #[param(inline)]
    order: Order,
}

/// A time, and beside it each value under its own name.
#[derive(ToSchema)]
#[expect(dead_code, reason = "it only describes the reply")]
pub struct Point {
    #[schema(format = DateTime)]
    timestamp: String,
}

/// Read a thing's readings in a range, 1,000 at a time or up to 10,000.
#[utoipa::path(get, path = "/v1/domains/{domain}/things/{thing}/metrics",
    params(ThingPath, RangeParams, FieldParams, OrderParams, FormatParams, PageParams),
    responses((status = 200, description = "A page of readings, with their times in UTC",
        content((List<Point> = "application/json"), (String = "application/x-ndjson")))))]
pub async fn read_thing_range(
    Proof(access): Proof<Access<ReadReadings>>,
    Path(path): Path<ThingPath>,
    (Query(range), Query(fields), Query(order)): (Query<RangeParams>, Query<FieldParams>, Query<OrderParams>),
    (Query(format), headers, paging): (Query<FormatParams>, HeaderMap, Paging),
) -> Result<Response> {
    let (range, limit) = (range.range(&access, &paging)?, paging.limit(1_000, 10_000)?);
    let query = RangeQuery { range, order: order.order, fields: fields.selection(), limit };
    let mut writer = format.writer(&headers)?;
    let take = |reading: &Reading| {
        writer.push(&Flat { head: &[("timestamp", &reading.at.to_string())], values: &reading.fields })
    };
    let ending = telemetry::range(&access.series(&path.thing).await?, &query, take).await?;
    Ok(writer.finish(&paging, ending.rest.as_ref(), &ending.warnings))
}

/// Read the newest value of each of a thing's fields, each with its own time.
#[utoipa::path(get, path = "/v1/domains/{domain}/things/{thing}/metrics/latest", params(ThingPath, FieldParams),
    responses((status = 200, description = "The newest values", body = Latest)))]
pub async fn read_thing_latest(
    Proof(access): Proof<Access<ReadReadings>>,
    Path(path): Path<ThingPath>,
    Query(fields): Query<FieldParams>,
) -> Result<Json<Latest>> {
    Ok(Json(telemetry::latest(&access.series(&path.thing).await?, &fields.selection()).await?))
}
