use axum::{http::HeaderMap, response::Response};
use formats::json::FlatObject;
use serde::Deserialize;
use series::{Range, Reading};
use shared::{
    access::{Access, ReadReadings, View},
    metrics::{self, Order},
};
use store::Error;
use telemetry::{RangeCursor, RangeQuery, ThingFilter, ThingSet};
use utoipa::{IntoParams, ToSchema};
use web::{
    Auth, DomainPath, List, ListWriter, PageParams, Pagination, Path, Query, Result, ThingPath,
    TimeParams,
};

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
pub struct MultiThingParams {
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
    pagination: &Pagination,
) -> Result<RangeQuery> {
    // A cursor holds what is left of the range, so `now` does not move between pages.
    let start = match pagination.decode_cursor::<RangeCursor>()? {
        Some(rest) => RangeCursor {
            range: rest.range.intersection(Range::ALL),
            ..rest
        },
        None => RangeCursor {
            range: range.range(access)?,
            thing: String::new(),
            rest: None,
        },
    };
    Ok(RangeQuery {
        start,
        order: order.order,
        fields: fields.into_filter(),
        limit: pagination.limit(DEFAULT_LIMIT, MAX_LIMIT)?,
    })
}

enum Source<'a> {
    Things(ThingSet),
    ByThing(&'a Access<View>, ThingFilter),
    TimeIndex(&'a Access<View>, ThingFilter),
}

/// Writes one page, or for a file with no `limit` page after page.
async fn reply(
    source: Source<'_>,
    mut query: RangeQuery,
    mut writer: ListWriter,
    names_things: bool,
    pagination: &Pagination,
    time_is_up: impl Fn() -> bool,
) -> Result<Response> {
    let wants_all = pagination.wants_all(writer.format);
    if wants_all {
        query.limit = MAX_LIMIT;
    }
    let mut warnings = Vec::new();
    loop {
        let mut take = |thing: &str, reading: &Reading| {
            let at = reading.at.to_string();
            let head = [("timestamp", Some(at.as_str())), ("thing", Some(thing))];
            writer.push(&FlatObject {
                head: if names_things { &head[..] } else { &head[..1] },
                values: &reading.fields,
            })
        };
        let ending = match &source {
            Source::Things(thing_set) => telemetry::range(thing_set, &query, &mut take).await?,
            Source::ByThing(access, thing_filter) => {
                telemetry::range_by_thing(access, thing_filter, &query, &mut take).await?
            }
            Source::TimeIndex(access, thing_filter) => {
                telemetry::range_by_index(access, thing_filter, &query, &mut take).await?
            }
        };
        for warning in ending.warnings {
            if !warnings.contains(&warning) {
                warnings.push(warning);
            }
        }
        match ending.next {
            Some(rest) if wants_all && !writer.is_full && !time_is_up() => query.start = rest,
            next => return writer.finish_or_refuse(pagination, next.as_ref(), &warnings),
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
    Auth(access): Auth<Access<ReadReadings>>,
    Path(path): Path<ThingPath>,
    params: Params,
    (Query(format), headers, pagination): (Query<FormatParams>, HeaderMap, Pagination),
) -> Result<Response> {
    let query = query(&access, params, &pagination)?;
    let writer = format
        .writer(&headers)
        .with_columns(query.fields.names().map(String::as_str));
    let source = Source::Things(
        metrics::thing_access(&access, &path.thing)
            .await?
            .into_readings()
            .into(),
    );
    reply(source, query, writer, false, &pagination, || {
        access.is_budget_spent()
    })
    .await
}

/// Read many things' readings in a range, by time and then by thing.
///
/// In that order each page reads every selected thing, and has by default 10 readings for each, from 1,000 to 10,000.
/// To read a long range of many things, add `by=thing`.
#[utoipa::path(get, path = "/v1/domains/{domain}/metrics",
    params(DomainPath, ThingsParams, TimeParams, FieldParams, OrderParams, MultiThingParams, FormatParams, PageParams),
    responses((status = 200, description = "A page of readings, each with its `thing`",
        content((List<Point> = "application/json"), (String = "application/x-ndjson"), (String = "text/csv")))))]
pub async fn read_domain_range(
    Auth(access): Auth<Access<View>>,
    (Query(things), Query(across)): (Query<ThingsParams>, Query<MultiThingParams>),
    params: Params,
    (Query(format), headers, pagination): (Query<FormatParams>, HeaderMap, Pagination),
) -> Result<Response> {
    let mut query = query(&access, params, &pagination)?;
    let thing_filter = things.into_filter()?;
    let writer = format
        .writer(&headers)
        .with_columns(["thing"])
        .with_columns(query.fields.names().map(String::as_str));
    let source = match (across.by, across.via) {
        (Some(_), Some(_)) => {
            return Err(Error::invalid(
                "by",
                "the time index is in time order; leave out `by` or `via`",
            )
            .into());
        }
        (Some(By::Thing), None) => Source::ByThing(&access, thing_filter),
        (None, Some(Via::TimeIndex)) => Source::TimeIndex(&access, thing_filter),
        (None, None) => {
            let thing_set = ThingSet::select(&access, &thing_filter).await?;
            let default =
                (DEFAULT_LIMIT_PER_THING * thing_set.thing_count()).clamp(DEFAULT_LIMIT, MAX_LIMIT);
            query.limit = pagination.limit(default, MAX_LIMIT)?;
            Source::Things(thing_set)
        }
    };
    reply(source, query, writer, true, &pagination, || {
        access.is_budget_spent()
    })
    .await
}
