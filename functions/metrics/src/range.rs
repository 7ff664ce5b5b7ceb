use axum::{http::HeaderMap, response::Response};
use formats::json::Flat;
use serde::Deserialize;
use series::{Range, Reading};
use shared::{
    access::{Access, ReadReadings, View},
    metrics::Order,
};
use telemetry::{Fleet, Position, RangeQuery};
use utoipa::{IntoParams, ToSchema};
use web::{DomainPath, List, PageParams, Paging, Path, Proof, Query, Result, ThingPath, TimeParams};

use crate::params::{FieldParams, FormatParams, ThingsParams};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct OrderParams {
    /// `asc` is oldest first.
    #[serde(default)]
    #[param(inline)]
    order: Order,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Via {
    TimeIndex,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ViaParams {
    /// In a domain that has `time_index`: read that, at the cost of what is in the range however many
    /// things there are. It can be a moment behind, and lacks rows that other tools wrote.
    #[param(inline)]
    via: Option<Via>,
}

/// A time, and beside it each value under its own name.
#[derive(ToSchema)]
#[expect(dead_code, reason = "it only describes the reply")]
pub struct Point {
    #[schema(format = DateTime)]
    timestamp: String,
    /// Across things, unless they are pooled.
    thing: Option<String>,
}

type Params = (Query<TimeParams>, Query<FieldParams>, Query<OrderParams>);

fn query<N>(
    access: &Access<N>,
    (Query(range), Query(fields), Query(order)): Params,
    paging: &Paging,
) -> Result<RangeQuery> {
    // A cursor holds what is left of the range, so `now` does not move between pages.
    let start = match paging.position::<Position>()? {
        Some(rest) => Position { range: rest.range.within(Range::ALL), ..rest },
        None => Position { range: range.range(access)?, thing: String::new() },
    };
    Ok(RangeQuery { start, order: order.order, fields: fields.selection(), limit: paging.limit(1_000, 10_000)? })
}

/// Read a thing's readings in a range, 1,000 at a time or up to 10,000.
#[utoipa::path(get, path = "/v1/domains/{domain}/things/{thing}/metrics",
    params(ThingPath, TimeParams, FieldParams, OrderParams, FormatParams, PageParams),
    responses((status = 200, description = "A page of readings, with their times in UTC",
        content((List<Point> = "application/json"), (String = "application/x-ndjson"), (String = "text/csv")))))]
pub async fn read_thing_range(
    Proof(access): Proof<Access<ReadReadings>>,
    Path(path): Path<ThingPath>,
    params: Params,
    (Query(format), headers, paging): (Query<FormatParams>, HeaderMap, Paging),
) -> Result<Response> {
    let query = query(&access, params, &paging)?;
    let mut writer = format.writer(&headers).with_columns(query.fields.names().map(String::as_str));
    let mut take = |_: &str, reading: &Reading| {
        writer.push(&Flat { head: &[("timestamp", Some(&reading.at.to_string()))], values: &reading.fields })
    };
    let ending = telemetry::range(access.series(&path.thing).await?.into_history().into(), &query, &mut take).await?;
    Ok(writer.finish(&paging, ending.next.as_ref(), &ending.warnings))
}

/// Read many things' readings in a range, by time and then by thing.
#[utoipa::path(get, path = "/v1/domains/{domain}/metrics",
    params(DomainPath, ThingsParams, TimeParams, FieldParams, OrderParams, ViaParams, FormatParams, PageParams),
    responses((status = 200, description = "A page of readings, each with its `thing`",
        content((List<Point> = "application/json"), (String = "application/x-ndjson"), (String = "text/csv")))))]
pub async fn read_domain_range(
    Proof(access): Proof<Access<View>>,
    (Query(things), Query(via)): (Query<ThingsParams>, Query<ViaParams>),
    params: Params,
    (Query(format), headers, paging): (Query<FormatParams>, HeaderMap, Paging),
) -> Result<Response> {
    let (query, choice) = (query(&access, params, &paging)?, things.choice()?);
    let mut writer =
        format.writer(&headers).with_columns(["thing"]).with_columns(query.fields.names().map(String::as_str));
    let mut take = |thing: &str, reading: &Reading| {
        let at = reading.at.to_string();
        writer.push(&Flat { head: &[("timestamp", Some(&at)), ("thing", Some(thing))], values: &reading.fields })
    };
    let ending = match via.via {
        Some(Via::TimeIndex) => telemetry::range_by_index(&access, &choice, &query, &mut take).await?,
        None => telemetry::range(Fleet::choose(&access, &choice).await?, &query, &mut take).await?,
    };
    Ok(writer.finish(&paging, ending.next.as_ref(), &ending.warnings))
}
