use axum::{http::HeaderMap, response::Response};
use formats::json::Flat;
use serde::Deserialize;
use series::{Range, Reading};
use shared::{
    access::{Access, ReadReadings, View},
    metrics::{self, Order},
};
use store::Error;
use telemetry::{Choice, Fleet, Position, RangeQuery};
use utoipa::{IntoParams, ToSchema};
use web::{DomainPath, List, ListWriter, PageParams, Paging, Path, Proof, Query, Result, ThingPath, TimeParams};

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

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum By {
    Thing,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct AcrossParams {
    /// Order by thing and then by time. Paging then reads each thing once, and takes any number of things.
    #[param(inline)]
    by: Option<By>,
    /// In a domain that has `time_index`: read that, at the cost of what is in the range however many
    /// things there are. It can be a moment behind, and is refused with 409 while the index is being filled.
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

const DEFAULT_LIMIT: usize = 1_000;
const MAX_LIMIT: usize = 10_000;
/// Each page in time order reads every thing, so by default more things get larger pages.
const DEFAULT_LIMIT_PER_THING: usize = 10;

type Params = (Query<TimeParams>, Query<FieldParams>, Query<OrderParams>);

fn query<N>(
    access: &Access<N>,
    (Query(range), Query(fields), Query(order)): Params,
    paging: &Paging,
) -> Result<RangeQuery> {
    // A cursor holds what is left of the range, so `now` does not move between pages.
    let start = match paging.position::<Position>()? {
        Some(rest) => Position { range: rest.range.within(Range::ALL), ..rest },
        None => Position { range: range.range(access)?, thing: String::new(), rest: None },
    };
    Ok(RangeQuery {
        start,
        order: order.order,
        fields: fields.selection(),
        limit: paging.limit(DEFAULT_LIMIT, MAX_LIMIT)?,
    })
}

enum Source<'a> {
    Things(Fleet),
    ByThing(&'a Access<View>, Choice),
    TimeIndex(&'a Access<View>, Choice),
}

/// Writes one page, or for a file with no `limit` page after page.
async fn reply(
    source: Source<'_>,
    mut query: RangeQuery,
    mut writer: ListWriter,
    names_things: bool,
    paging: &Paging,
    time_is_up: impl Fn() -> bool,
) -> Result<Response> {
    let wants_all = paging.wants_all(writer.format);
    if wants_all {
        query.limit = MAX_LIMIT;
    }
    let mut warnings = Vec::new();
    loop {
        let mut take = |thing: &str, reading: &Reading| {
            let at = reading.at.to_string();
            let head = [("timestamp", Some(at.as_str())), ("thing", Some(thing))];
            writer.push(&Flat { head: if names_things { &head[..] } else { &head[..1] }, values: &reading.fields })
        };
        let ending = match &source {
            Source::Things(fleet) => telemetry::range(fleet, &query, &mut take).await?,
            Source::ByThing(access, choice) => telemetry::range_by_thing(access, choice, &query, &mut take).await?,
            Source::TimeIndex(access, choice) => telemetry::range_by_index(access, choice, &query, &mut take).await?,
        };
        for warning in ending.warnings {
            if !warnings.contains(&warning) {
                warnings.push(warning);
            }
        }
        match ending.next {
            Some(rest) if wants_all && !writer.is_full && !time_is_up() => query.start = rest,
            next => return writer.finish_or_refuse(paging, next.as_ref(), &warnings),
        }
    }
}

/// Read a thing's readings in a range, 1,000 at a time or up to 10,000.
///
/// With no `limit`, CSV and NDJSON have all readings of the range, or are refused if those do not fit one reply.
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
    let writer = format.writer(&headers).with_columns(query.fields.names().map(String::as_str));
    let source = Source::Things(metrics::series(&access, &path.thing).await?.into_history().into());
    reply(source, query, writer, false, &paging, || access.time_is_up()).await
}

/// Read many things' readings in a range, by time and then by thing.
///
/// In that order each page reads every selected thing, and has by default 10 readings for each, from 1,000 to 10,000.
/// To read a long range of many things, add `by=thing`.
#[utoipa::path(get, path = "/v1/domains/{domain}/metrics",
    params(DomainPath, ThingsParams, TimeParams, FieldParams, OrderParams, AcrossParams, FormatParams, PageParams),
    responses((status = 200, description = "A page of readings, each with its `thing`",
        content((List<Point> = "application/json"), (String = "application/x-ndjson"), (String = "text/csv")))))]
pub async fn read_domain_range(
    Proof(access): Proof<Access<View>>,
    (Query(things), Query(across)): (Query<ThingsParams>, Query<AcrossParams>),
    params: Params,
    (Query(format), headers, paging): (Query<FormatParams>, HeaderMap, Paging),
) -> Result<Response> {
    let mut query = query(&access, params, &paging)?;
    let choice = things.choice()?;
    let writer = format.writer(&headers).with_columns(["thing"]).with_columns(query.fields.names().map(String::as_str));
    let source = match (across.by, across.via) {
        (Some(_), Some(_)) => {
            return Err(Error::invalid("by", "the time index is in time order; leave out `by` or `via`").into());
        }
        (Some(By::Thing), None) => Source::ByThing(&access, choice),
        (None, Some(Via::TimeIndex)) => Source::TimeIndex(&access, choice),
        (None, None) => {
            let fleet = Fleet::choose(&access, &choice).await?;
            let default = (DEFAULT_LIMIT_PER_THING * fleet.thing_count()).clamp(DEFAULT_LIMIT, MAX_LIMIT);
            query.limit = paging.limit(default, MAX_LIMIT)?;
            Source::Things(fleet)
        }
    };
    reply(source, query, writer, true, &paging, || access.time_is_up()).await
}
