//! Aggregate readings into time buckets, for one thing or for many things.

use axum::{http::HeaderMap, response::Response};
use formats::json::FlatObject;
use series::Value;
use shared::{
    access::{Access, ReadReadings, View},
    metrics,
};
use telemetry::{
    AggregateParams, AggregateQuery, Bucket, BucketSize, GroupBy, GroupParams, IntervalParams,
    MAX_BUCKETS, ThingSet,
};
use web::{
    Auth, DomainPath, Format, List, ListWriter, PageParams, Pagination, Path, Query, Result,
    ThingPath, TimeParams,
};

use crate::{
    params::{FieldParams, FormatParams, ThingsParams},
    range::Point,
};

/// The parameters that both aggregate operations take.
type CommonParams = (
    Query<TimeParams>,
    Query<FieldParams>,
    Query<AggregateParams>,
    Query<IntervalParams>,
);

fn build_query<N>(
    access: &Access<N>,
    (Query(time), Query(fields), Query(params), Query(intervals)): CommonParams,
    grouping: &GroupParams,
    pagination: &Pagination,
) -> Result<AggregateQuery> {
    let range = time.range(access)?;
    let cursor = pagination.decode_cursor()?;
    let zone = if params.needs_zone() {
        time.known_zone(access)?
    } else {
        time.zone(access)
    };
    let query = params.to_query(&intervals, grouping, fields.first(), range, zone)?;
    Ok(AggregateQuery {
        cursor,
        fields: fields.into_filter(),
        limit: pagination.limit(MAX_BUCKETS, MAX_BUCKETS)?,
        ..query
    })
}

/// The properties by which an item names its group. A CSV row cannot hold the object `labels`, so it
/// has a column `label:KEY` for each label.
fn group_properties(
    group_by: &GroupBy,
    group: &[Option<&str>],
    format: Format,
) -> Vec<(String, Value)> {
    match group_by.property(group) {
        Some((_, Value::Map(labels))) if format == Format::Csv => {
            let columns = group_by.label_keys().iter();
            Vec::from_iter(columns.map(|key| (format!("label:{key}"), labels[key].clone())))
        }
        property => Vec::from_iter(property),
    }
}

async fn reply(
    thing_set: ThingSet,
    query: &AggregateQuery,
    mut writer: ListWriter,
    pagination: &Pagination,
) -> Result<Response> {
    let write_bucket = |bucket: &Bucket<'_>| {
        let start = query.zone.format(bucket.start);
        let group = group_properties(&query.group_by, bucket.group, writer.format);
        let values = group.iter().chain(&bucket.values);
        writer.push(&FlatObject {
            head: &[("timestamp", Some(start.as_str()))],
            values: values.map(|(name, value)| (name, value)),
        })
    };
    let (ending, every) = telemetry::aggregate(&thing_set, query, write_bucket).await?;
    // The reply names the bucket size only if the server chose the size.
    writer.every = every.filter(|_| matches!(query.bucket_size, BucketSize::Points(_)));
    writer.finish_or_refuse(pagination, ending.next.as_ref(), &ending.warnings)
}

/// Aggregate a thing's readings into time buckets. Each result is named `FIELD.FUNCTION`.
///
/// Booleans count as 0 and 1, and text such as `"30.0"` counts as that number. Other text is used
/// only by `count`, `first` and `last`. Functions such as `integral` work on the interval between
/// two consecutive values, and split that interval at the edges of the buckets and of the range.
#[utoipa::path(get, path = "/v1/domains/{domain}/things/{thing}/metrics/aggregate",
    params(ThingPath, TimeParams, FieldParams, AggregateParams, IntervalParams, FormatParams, PageParams),
    responses((status = 200, description = "A page of buckets, each with its start time in the zone `tz`",
        content((List<Point> = "application/json"), (String = "application/x-ndjson"), (String = "text/csv")))))]
pub async fn aggregate_thing(
    Auth(access): Auth<Access<ReadReadings>>,
    Path(path): Path<ThingPath>,
    params: CommonParams,
    Query(format): Query<FormatParams>,
    headers: HeaderMap,
    pagination: Pagination,
) -> Result<Response> {
    let query = build_query(&access, params, &GroupParams::default(), &pagination)?;
    let writer = format.writer(&headers);
    let thing_access = metrics::thing_access(&access, &path.thing).await?;
    let thing_set = thing_access.into_readings().into();
    reply(thing_set, &query, writer, &pagination).await
}

/// Aggregate the readings of many things: all together, by thing, or by the values of labels.
#[utoipa::path(get, path = "/v1/domains/{domain}/metrics/aggregate",
    params(DomainPath, ThingsParams, GroupParams, TimeParams, FieldParams, AggregateParams, IntervalParams, FormatParams, PageParams),
    responses((status = 200, description = "A page of buckets, ordered by group or by rank, and then by time",
        content((List<Point> = "application/json"), (String = "application/x-ndjson"), (String = "text/csv")))))]
pub async fn aggregate_domain(
    Auth(access): Auth<Access<View>>,
    Query(things): Query<ThingsParams>,
    Query(grouping): Query<GroupParams>,
    params: CommonParams,
    Query(format): Query<FormatParams>,
    headers: HeaderMap,
    pagination: Pagination,
) -> Result<Response> {
    let query = build_query(&access, params, &grouping, &pagination)?;
    let writer = format.writer(&headers);
    let thing_set = ThingSet::select(&access, &things.into_filter()?).await?;
    reply(thing_set, &query, writer, &pagination).await
}
