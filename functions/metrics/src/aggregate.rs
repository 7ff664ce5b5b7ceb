//! Aggregate readings into time buckets, for one thing or for many things.

use axum::{http::HeaderMap, response::Response};
use formats::json::FlatObject;
use serde::Deserialize;
use series::{
    Period, Zone,
    aggregate::Function,
    bucket::Offset,
    weekly::{Schedule, WeeklyWindow},
};
use shared::{
    access::{Access, ReadReadings, View},
    metrics,
};
use store::Error;
use telemetry::{AggregateQuery, Bucket, BucketSize, Fill, ThingSet};
use utoipa::IntoParams;
use web::{
    Auth, DomainPath, List, ListWriter, PageParams, Pagination, Path, Query, Result, ThingPath,
    TimeParams,
};

use crate::{
    grouping::{GroupParams, group_properties},
    interval_params::IntervalParams,
    params::{FieldParams, FormatParams, ThingsParams},
    range::Point,
};

const MAX_BUCKETS: usize = 10_000;
const MAX_FUNCTIONS: usize = 32;
const MAX_WINDOWS: usize = 32;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct AggregateParams {
    /// The size of a bucket, such as `5m`, `1d` or `1mo`. Buckets follow the calendar of `tz`. By
    /// default the whole range is one bucket.
    #[param(value_type = Option<String>)]
    every: Option<Period>,
    /// Moves the edges of the buckets of `every` by local clock time. With `9h`, each day starts at
    /// 09:00, also across a clock change. It can be negative.
    #[param(value_type = Option<String>)]
    offset: Option<Offset>,
    /// Only this weekly window counts, in local time: days such as `mon-fri`, hours such as
    /// `22:00-06:00`, or both with a comma. Can be repeated.
    #[serde(default)]
    #[param(value_type = Vec<String>)]
    during: Vec<WeeklyWindow>,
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

    fn offset(&self) -> Result<Offset, Error> {
        let Some(offset) = self.offset else {
            return Ok(Offset::default());
        };
        let checked = match self.every {
            Some(every) => offset.check(every),
            None => Err("this moves the edges of buckets, so it needs `every`"),
        };
        checked.map_err(|why| Error::invalid("offset", why))?;
        Ok(offset)
    }

    fn schedule(&self, zone: &Zone) -> Result<Option<Schedule>, Error> {
        if self.during.len() > MAX_WINDOWS {
            let detail = format!("give at most {MAX_WINDOWS} windows");
            return Err(Error::invalid("during", detail));
        }
        // The last bucket with a `time_mean` could be any number of weeks before the page.
        let repeats_time_mean =
            self.fill == Fill::Previous && self.functions()?.contains(&Function::TimeMean);
        if repeats_time_mean && !self.during.is_empty() {
            let detail =
                "`previous` cannot repeat `time_mean` together with `during`; use `fill=null`";
            return Err(Error::invalid("fill", detail));
        }
        Ok((!self.during.is_empty()).then(|| Schedule::new(&self.during, zone.clone())))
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
    grouping: &GroupParams,
    pagination: &Pagination,
) -> Result<AggregateQuery> {
    let range = time.range(access)?;
    let cursor = pagination.decode_cursor()?;
    let bucket_size = params.bucket_size()?;
    // The edges of buckets and of windows depend on the time zone, so an unknown zone is refused. A
    // single bucket for the whole range has no such edges.
    let zone = match bucket_size {
        BucketSize::Whole if params.during.is_empty() => time.zone(access),
        _ => time.known_zone(access)?,
    };
    Ok(AggregateQuery {
        range,
        cursor,
        bucket_size,
        offset: params.offset()?,
        schedule: params.schedule(&zone)?,
        zone,
        group_by: grouping.group_by()?,
        ranking: grouping.ranking(fields.first())?,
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
        let group = group_properties(&query.group_by, bucket.group, writer.format);
        let values = group.iter().chain(&bucket.values);
        writer.push(&FlatObject {
            head: &[("timestamp", Some(start.as_str()))],
            values: values.map(|(name, value)| (name, value)),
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
