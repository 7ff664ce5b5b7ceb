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
    params::{FieldParams, FormatParams, ThingsParams},
    range::Point,
};

const MAX_BUCKETS: usize = 10_000;
const MAX_FUNCTIONS: usize = 32;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct AggregateParams {
    /// The size of a bucket, such as `5m`, `1d` or `1mo`, by the calendar of `tz`. By default there is one bucket.
    #[param(value_type = Option<String>)]
    every: Option<Period>,
    /// In place of `every`: picks a round size that gives at most this many buckets. The reply's `every` names it.
    #[param(minimum = 1, maximum = 10_000)]
    points: Option<i64>,
    /// With commas between them: `count`, `sum`, `mean`, `min`, `max`, `first`, `last`, `stddev`, `median`,
    /// `p0` to `p100`, `increase`, `integral`, `time_above`, `time_below`, `max_gap`. By default `mean`.
    #[serde(rename = "fn")]
    functions: Option<String>,
    /// For `time_above` and `time_below`.
    threshold: Option<f64>,
    /// What a bucket shows for a field that it lacks. With `none`, empty buckets are left out.
    #[serde(default)]
    #[param(inline)]
    fill: Fill,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct GroupByParams {
    /// `thing` or `label:KEY` splits the things, and items carry `thing` or `label`. By default they are pooled.
    by: Option<String>,
}

impl AggregateParams {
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
        match (
            functions.iter().find(|function| function.needs_threshold()),
            self.threshold,
        ) {
            _ if functions.len() > MAX_FUNCTIONS => Err(Error::invalid(
                "fn",
                format!("name at most {MAX_FUNCTIONS}"),
            )),
            (Some(function), None) => Err(Error::invalid(
                "threshold",
                format!("`{function}` needs this"),
            )),
            (None, Some(_)) => Err(Error::invalid(
                "threshold",
                "this is only for `time_above` and `time_below`",
            )),
            (_, Some(threshold)) if !threshold.is_finite() => {
                Err(Error::malformed("threshold", "this is not a number"))
            }
            _ => Ok(functions),
        }
    }

    fn size(&self) -> Result<BucketSize, Error> {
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
    fn split(&self) -> Result<GroupBy, Error> {
        match self.by.as_deref().map(|by| (by, by.strip_prefix("label:"))) {
            None => Ok(GroupBy::None),
            Some(("thing", _)) => Ok(GroupBy::Thing),
            Some((_, Some(key))) if !key.contains(':') => Ok(GroupBy::Label(key.to_owned())),
            Some((by, _)) => Err(Error::malformed(
                "by",
                format!("{} is neither `thing` nor `label:KEY`", quote(by)),
            )),
        }
    }
}

type Params = (
    Query<TimeParams>,
    Query<FieldParams>,
    Query<AggregateParams>,
);

fn query<N>(
    access: &Access<N>,
    params: Params,
    split: GroupBy,
    pagination: &Pagination,
) -> Result<AggregateQuery> {
    let (Query(range), Query(fields), Query(params)) = params;
    Ok(AggregateQuery {
        range: range.range(access)?,
        cursor: pagination.decode_cursor()?,
        bucket_size: params.size()?,
        zone: if matches!(params.size()?, BucketSize::Whole) {
            range.zone(access)
        } else {
            range.known_zone(access)?
        },
        group_by: split,
        fields: fields.into_filter(),
        functions: params.functions()?,
        threshold: params.threshold,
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
    let take = |bucket: &Bucket<'_>| {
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
    let (ending, every) = telemetry::aggregate(thing_set, query, take).await?;
    writer.every = every.filter(|_| matches!(query.bucket_size, BucketSize::Points(_)));
    writer.finish_or_refuse(pagination, ending.next.as_ref(), &ending.warnings)
}

/// Work out figures for a thing's fields, by bucket. Each is named `FIELD.FUNCTION`.
///
/// Booleans count as 0 and 1, and text such as `"30.0"` as its number. Other text counts only for `count`, `first`
/// and `last`. The interval between two values is split at the edges of the buckets and of the range.
#[utoipa::path(get, path = "/v1/domains/{domain}/things/{thing}/metrics/aggregate",
    params(ThingPath, TimeParams, FieldParams, AggregateParams, FormatParams, PageParams),
    responses((status = 200, description = "A page of buckets, each with its start in `tz`",
        content((List<Point> = "application/json"), (String = "application/x-ndjson"), (String = "text/csv")))))]
pub async fn aggregate_thing(
    Auth(access): Auth<Access<ReadReadings>>,
    Path(path): Path<ThingPath>,
    params: Params,
    (Query(format), headers, pagination): (Query<FormatParams>, HeaderMap, Pagination),
) -> Result<Response> {
    let query = query(&access, params, GroupBy::None, &pagination)?;
    let writer = format.writer(&headers);
    reply(
        metrics::thing_access(&access, &path.thing)
            .await?
            .into_readings()
            .into(),
        &query,
        writer,
        &pagination,
    )
    .await
}

/// Work out figures across things: pooled, or for each thing or value of a label.
#[utoipa::path(get, path = "/v1/domains/{domain}/metrics/aggregate",
    params(DomainPath, ThingsParams, GroupByParams, TimeParams, FieldParams, AggregateParams, FormatParams, PageParams),
    responses((status = 200, description = "A page of buckets, group by group and then by time",
        content((List<Point> = "application/json"), (String = "application/x-ndjson"), (String = "text/csv")))))]
pub async fn aggregate_domain(
    Auth(access): Auth<Access<View>>,
    (Query(things), Query(split)): (Query<ThingsParams>, Query<GroupByParams>),
    params: Params,
    (Query(format), headers, pagination): (Query<FormatParams>, HeaderMap, Pagination),
) -> Result<Response> {
    let query = query(&access, params, split.split()?, &pagination)?;
    let writer = format.writer(&headers);
    reply(
        ThingSet::select(&access, &things.into_filter()?).await?,
        &query,
        writer,
        &pagination,
    )
    .await
}
