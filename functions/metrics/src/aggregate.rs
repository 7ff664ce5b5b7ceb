//! Aggregate readings into time buckets, for one thing or for many things.

use axum::{http::HeaderMap, response::Response};
use formats::json::FlatObject;
use serde::Deserialize;
use series::{Period, aggregate::Function, quote};
use shared::{
    access::{Access, ReadReadings, View},
    metrics,
};
use store::Error;
use telemetry::{AggregateQuery, Bucket, BucketSize, Fill, GroupBy, ThingSet};
use utoipa::IntoParams;
use web::{
    Auth, DomainPath, List, ListWriter, PageParams, Pagination, Path, Query, Result, ThingPath,
    TimeParams,
};

use crate::{
    interval_params::IntervalParams,
    params::{FieldParams, FormatParams, ThingsParams},
    range::Point,
};

const MAX_BUCKETS: usize = 10_000;
const MAX_FUNCTIONS: usize = 32;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct AggregateParams {
    /// The size of a bucket, such as `5m`, `1d` or `1mo`. Buckets follow the calendar of `tz`. By
    /// default the whole range is one bucket.
    #[param(value_type = Option<String>)]
    every: Option<Period>,
    /// In place of `every`: choose a round bucket size that gives at most this many buckets. The
    /// reply's `every` shows the chosen size.
    #[param(minimum = 1, maximum = 10_000)]
    points: Option<i64>,
    /// The functions to compute, separated by commas: `count`, `sum`, `mean`, `min`, `max`,
    /// `first`, `last`, `stddev`, `median`, `p0` to `p100`, `circular_mean`, `increase`,
    /// `integral`, `time_mean`, `coverage`, `time_above`, `time_below`, `max_gap`. Defaults to
    /// `mean`.
    #[serde(rename = "fn")]
    functions: Option<String>,
    /// The value that `time_above` and `time_below` compare with.
    threshold: Option<f64>,
    /// What a bucket shows for a field that has no value in the bucket. With `none`, empty buckets
    /// are left out.
    #[serde(default)]
    #[param(inline)]
    fill: Fill,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct GroupByParams {
    /// Group by `thing` or by `label:KEY`. Each item then has a `thing` or a `label`. By default
    /// all things are aggregated together.
    by: Option<String>,
}

impl AggregateParams {
    /// The requested functions, without repeats.
    fn functions(&self) -> Result<Vec<Function>, Error> {
        let mut functions = Vec::<Function>::new();
        for name in self.functions.as_deref().unwrap_or("mean").split(',') {
            let function = name
                .trim()
                .parse()
                .map_err(|why: String| Error::malformed("fn", why))?;
            if !functions.contains(&function) {
                functions.push(function);
            }
        }
        if functions.len() > MAX_FUNCTIONS {
            return Err(Error::invalid(
                "fn",
                format!("name at most {MAX_FUNCTIONS}"),
            ));
        }
        self.check_threshold(&functions)?;
        Ok(functions)
    }

    /// A threshold must be given exactly when one of the functions needs it.
    fn check_threshold(&self, functions: &[Function]) -> Result<(), Error> {
        let needed_by = functions.iter().find(|function| function.needs_threshold());
        match (needed_by, self.threshold) {
            (Some(function), None) => Err(Error::invalid(
                "threshold",
                format!("`{function}` needs this"),
            )),
            (None, Some(_)) => Err(Error::invalid(
                "threshold",
                "this is only for `time_above` and `time_below`",
            )),
            (Some(_), Some(threshold)) if !threshold.is_finite() => {
                Err(Error::malformed("threshold", "this is not a number"))
            }
            _ => Ok(()),
        }
    }

    fn bucket_size(&self) -> Result<BucketSize, Error> {
        match (self.every, self.points.map(usize::try_from)) {
            (None, None) => Ok(BucketSize::Whole),
            (Some(every), None) => Ok(BucketSize::Every(every)),
            (None, Some(Ok(points @ 1..=MAX_BUCKETS))) => Ok(BucketSize::Points(points)),
            (None, Some(_)) => Err(Error::invalid(
                "points",
                format!("this is from 1 to {MAX_BUCKETS}"),
            )),
            (Some(_), Some(_)) => Err(Error::invalid(
                "points",
                "give `points` or `every`, not both",
            )),
        }
    }
}

impl GroupByParams {
    fn group_by(&self) -> Result<GroupBy, Error> {
        let Some(by) = self.by.as_deref() else {
            return Ok(GroupBy::None);
        };
        if by == "thing" {
            return Ok(GroupBy::Thing);
        }
        match by.strip_prefix("label:") {
            Some(key) if !key.contains(':') => Ok(GroupBy::Label(key.to_owned())),
            _ => {
                let detail = format!("{} is neither `thing` nor `label:KEY`", quote(by));
                Err(Error::malformed("by", detail))
            }
        }
    }
}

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
    group_by: GroupBy,
    pagination: &Pagination,
) -> Result<AggregateQuery> {
    let range = time.range(access)?;
    let cursor = pagination.decode_cursor()?;
    let bucket_size = params.bucket_size()?;
    // The edges of buckets depend on the time zone, so an unknown zone is refused. A single bucket
    // for the whole range has no such edges.
    let zone = match bucket_size {
        BucketSize::Whole => time.zone(access),
        _ => time.known_zone(access)?,
    };
    Ok(AggregateQuery {
        range,
        cursor,
        bucket_size,
        zone,
        group_by,
        fields: fields.into_filter(),
        functions: params.functions()?,
        threshold: params.threshold,
        interval_settings: intervals.settings()?,
        fill: params.fill,
        limit: pagination.limit(MAX_BUCKETS, MAX_BUCKETS)?,
    })
}

async fn reply(
    thing_set: ThingSet,
    query: &AggregateQuery,
    mut writer: ListWriter,
    pagination: &Pagination,
) -> Result<Response> {
    let write_bucket = |bucket: &Bucket<'_>| {
        let start = query.zone.format(bucket.start);
        let mut head = vec![("timestamp", Some(start.as_str()))];
        match query.group_by {
            GroupBy::None => {}
            GroupBy::Thing => head.push(("thing", bucket.group)),
            GroupBy::Label(_) => head.push(("label", bucket.group)),
        }
        writer.push(&FlatObject {
            head: &head,
            values: bucket.values.iter().map(|(name, value)| (name, value)),
        })
    };
    let (ending, every) = telemetry::aggregate(thing_set, query, write_bucket).await?;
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
    let query = build_query(&access, params, GroupBy::None, &pagination)?;
    let writer = format.writer(&headers);
    let thing_access = metrics::thing_access(&access, &path.thing).await?;
    let thing_set = thing_access.into_readings().into();
    reply(thing_set, &query, writer, &pagination).await
}

/// Aggregate the readings of many things: all together, by thing, or by the value of a label.
#[utoipa::path(get, path = "/v1/domains/{domain}/metrics/aggregate",
    params(DomainPath, ThingsParams, GroupByParams, TimeParams, FieldParams, AggregateParams, IntervalParams, FormatParams, PageParams),
    responses((status = 200, description = "A page of buckets, ordered by group and then by time",
        content((List<Point> = "application/json"), (String = "application/x-ndjson"), (String = "text/csv")))))]
pub async fn aggregate_domain(
    Auth(access): Auth<Access<View>>,
    Query(things): Query<ThingsParams>,
    Query(grouping): Query<GroupByParams>,
    params: CommonParams,
    Query(format): Query<FormatParams>,
    headers: HeaderMap,
    pagination: Pagination,
) -> Result<Response> {
    let query = build_query(&access, params, grouping.group_by()?, &pagination)?;
    let writer = format.writer(&headers);
    let thing_set = ThingSet::select(&access, &things.into_filter()?).await?;
    reply(thing_set, &query, writer, &pagination).await
}
