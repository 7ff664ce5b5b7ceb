//! Read the readings in a time range, of one thing or of many things.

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
    /// `asc` returns the oldest reading first, and `desc` the newest.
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
    /// Order by thing and then by time. Paging through the range then reads each thing only once,
    /// and works for any number of things.
    #[param(inline)]
    by: Option<By>,
    /// Read from the time index, in a domain that has `time_index` enabled. The cost then depends
    /// on the readings in the range, not on the number of things. The index can lag by a moment.
    /// The request is refused with 409 while the index is being filled.
    #[param(inline)]
    via: Option<Via>,
}

/// One reading or bucket: a time, and each value under its own name.
#[derive(ToSchema)]
#[expect(dead_code, reason = "it only describes the reply")]
pub struct Point {
    #[schema(format = DateTime)]
    timestamp: String,
    /// Present in queries of many things, unless the things are aggregated together.
    thing: Option<String>,
    /// In an aggregate by one label: the label's value, or null for the things without the label.
    label: Option<String>,
    /// In an aggregate by several labels: each label's value, or null. CSV has a column `label:KEY`
    /// for each label instead.
    #[schema(value_type = Option<Object>)]
    labels: Option<()>,
}

const DEFAULT_LIMIT: usize = 1_000;
const MAX_LIMIT: usize = 10_000;
/// In time order, every page reads every thing. So the default page grows with the number of
/// things, which keeps the number of pages down.
const DEFAULT_LIMIT_PER_THING: usize = 10;

/// The parameters that both range operations take.
type RangeParams = (Query<TimeParams>, Query<FieldParams>, Query<OrderParams>);

fn build_query<N>(
    access: &Access<N>,
    (Query(time), Query(fields), Query(order)): RangeParams,
    pagination: &Pagination,
) -> Result<RangeQuery> {
    // A cursor holds what is left of the range, so `now` does not move between pages.
    let start = match pagination.decode_cursor::<RangeCursor>()? {
        Some(cursor) => RangeCursor {
            range: cursor.range.intersection(Range::ALL),
            ..cursor
        },
        None => RangeCursor {
            range: time.range(access)?,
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

/// Where the readings come from, and in which order.
enum Source<'a> {
    /// The things' own rows, merged in time order.
    Things(ThingSet),
    /// The things' own rows, one thing after another.
    ByThing(&'a Access<View>, ThingFilter),
    /// The domain's time index.
    TimeIndex(&'a Access<View>, ThingFilter),
}

/// Builds the reply from one page. For CSV or NDJSON without a `limit`, it keeps reading pages
/// until the range ends, the reply is full or the time is up.
async fn reply<N>(
    access: &Access<N>,
    source: Source<'_>,
    mut query: RangeQuery,
    mut writer: ListWriter,
    has_thing_column: bool,
    pagination: &Pagination,
) -> Result<Response> {
    let wants_all = pagination.wants_all(writer.format);
    if wants_all {
        query.limit = MAX_LIMIT;
    }
    let mut warnings = Vec::new();
    loop {
        let mut write_reading = |thing: &str, reading: &Reading| {
            let timestamp = reading.at.to_string();
            let head = [
                ("timestamp", Some(timestamp.as_str())),
                ("thing", Some(thing)),
            ];
            writer.push(&FlatObject {
                head: if has_thing_column {
                    &head[..]
                } else {
                    &head[..1]
                },
                values: &reading.fields,
            })
        };
        let ending = match &source {
            Source::Things(thing_set) => {
                telemetry::range(thing_set, &query, &mut write_reading).await?
            }
            Source::ByThing(access, thing_filter) => {
                telemetry::range_by_thing(access, thing_filter, &query, &mut write_reading).await?
            }
            Source::TimeIndex(access, thing_filter) => {
                telemetry::range_by_index(access, thing_filter, &query, &mut write_reading).await?
            }
        };
        for warning in ending.warnings {
            if !warnings.contains(&warning) {
                warnings.push(warning);
            }
        }
        match ending.next {
            Some(rest) if wants_all && !writer.is_full && !access.is_budget_spent() => {
                query.start = rest
            }
            next => return writer.finish_or_refuse(pagination, next.as_ref(), &warnings),
        }
    }
}

/// Read a thing's readings in a time range.
///
/// A page has 1,000 readings by default, and at most 10,000. Without a `limit`, a CSV or NDJSON
/// reply has all readings of the range, and the request is refused if they do not fit one reply.
#[utoipa::path(get, path = "/v1/domains/{domain}/things/{thing}/metrics",
    params(ThingPath, TimeParams, FieldParams, OrderParams, FormatParams, PageParams),
    responses((status = 200, description = "A page of readings, with their times in UTC",
        content((List<Point> = "application/json"), (String = "application/x-ndjson"), (String = "text/csv")))))]
pub async fn read_thing_range(
    Auth(access): Auth<Access<ReadReadings>>,
    Path(path): Path<ThingPath>,
    params: RangeParams,
    Query(format): Query<FormatParams>,
    headers: HeaderMap,
    pagination: Pagination,
) -> Result<Response> {
    let query = build_query(&access, params, &pagination)?;
    let writer = format
        .writer(&headers)
        .with_columns(query.fields.names().map(String::as_str));
    let thing_access = metrics::thing_access(&access, &path.thing).await?;
    let source = Source::Things(thing_access.into_readings().into());
    reply(&access, source, query, writer, false, &pagination).await
}

/// Read the readings of many things in a time range, ordered by time and then by thing.
///
/// In this order, every page has to read every selected thing. The default page size is 10
/// readings for each thing, but at least 1,000 and at most 10,000. To read a long range of many
/// things, add `by=thing`.
#[utoipa::path(get, path = "/v1/domains/{domain}/metrics",
    params(DomainPath, ThingsParams, TimeParams, FieldParams, OrderParams, MultiThingParams, FormatParams, PageParams),
    responses((status = 200, description = "A page of readings, each with its `thing`",
        content((List<Point> = "application/json"), (String = "application/x-ndjson"), (String = "text/csv")))))]
pub async fn read_domain_range(
    Auth(access): Auth<Access<View>>,
    Query(things): Query<ThingsParams>,
    Query(strategy): Query<MultiThingParams>,
    params: RangeParams,
    Query(format): Query<FormatParams>,
    headers: HeaderMap,
    pagination: Pagination,
) -> Result<Response> {
    let mut query = build_query(&access, params, &pagination)?;
    let thing_filter = things.into_filter()?;
    let writer = format
        .writer(&headers)
        .with_columns(["thing"])
        .with_columns(query.fields.names().map(String::as_str));
    let source = match (strategy.by, strategy.via) {
        (Some(_), Some(_)) => {
            let detail = "the time index is in time order; leave out `by` or `via`";
            return Err(Error::invalid("by", detail).into());
        }
        (Some(By::Thing), None) => Source::ByThing(&access, thing_filter),
        (None, Some(Via::TimeIndex)) => Source::TimeIndex(&access, thing_filter),
        (None, None) => {
            let thing_set = ThingSet::select(&access, &thing_filter).await?;
            let default_limit =
                (DEFAULT_LIMIT_PER_THING * thing_set.thing_count()).clamp(DEFAULT_LIMIT, MAX_LIMIT);
            query.limit = pagination.limit(default_limit, MAX_LIMIT)?;
            Source::Things(thing_set)
        }
    };
    reply(&access, source, query, writer, true, &pagination).await
}
