use axum::{http::HeaderMap, response::Response};
use formats::json::Flat;
use serde::Deserialize;
use series::{Period, aggregate::Function, bucket::Buckets};
use shared::{
    Error,
    access::{Access, ReadReadings},
};
use telemetry::{AggregateQuery, Bucket};
use utoipa::IntoParams;
use web::{List, PageParams, Paging, Path, Proof, Query, Result, ThingPath};

use crate::{
    params::{FieldParams, FormatParams, RangeParams},
    read::Point,
};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct AggregateParams {
    /// The size of a bucket, such as `5m`, `1d` or `1mo`, by the calendar of `tz`. By default there is one bucket.
    #[param(value_type = Option<String>)]
    every: Option<Period>,
    /// With commas between them: `count`, `sum`, `mean`, `min`, `max`, `first`, `last`. By default `mean`.
    #[serde(rename = "fn")]
    functions: Option<String>,
}

impl AggregateParams {
    fn functions(&self) -> Result<Vec<Function>> {
        let mut functions = Vec::new();
        for name in self.functions.as_deref().unwrap_or("mean").split(',') {
            let function = name.trim().parse().map_err(|why: String| Error::malformed("fn", why))?;
            if !functions.contains(&function) {
                functions.push(function);
            }
        }
        Ok(functions)
    }
}

/// Work out figures for a thing's fields, by bucket. Each is named `FIELD.FUNCTION`.
///
/// Booleans count as 0 and 1, and text only for `count`, `first` and `last`. Empty buckets are left out.
#[utoipa::path(get, path = "/v1/domains/{domain}/things/{thing}/metrics/aggregate",
    params(ThingPath, RangeParams, FieldParams, AggregateParams, FormatParams, PageParams),
    responses((status = 200, description = "A page of buckets, each with its start in `tz`",
        content((List<Point> = "application/json"), (String = "application/x-ndjson")))))]
pub async fn aggregate_thing(
    Proof(access): Proof<Access<ReadReadings>>,
    Path(path): Path<ThingPath>,
    (Query(range), Query(fields), Query(params)): (Query<RangeParams>, Query<FieldParams>, Query<AggregateParams>),
    (Query(format), headers, paging): (Query<FormatParams>, HeaderMap, Paging),
) -> Result<Response> {
    let zone = range.zone(&access);
    let zero = || Error::invalid("every", "this must be longer than zero");
    let query = AggregateQuery {
        range: range.range(&access, &paging)?,
        buckets: params.every.map(|every| Buckets::new(every, zone.clone()).ok_or_else(zero)).transpose()?,
        fields: fields.selection(),
        functions: params.functions()?,
        limit: paging.limit(10_000, 10_000)?,
    };
    let mut writer = format.writer(&headers)?;
    let take = |bucket: &Bucket| {
        let values = bucket.values.iter().map(|(name, value)| (name, value));
        writer.push(&Flat { head: &[("timestamp", &zone.format(bucket.start))], values })
    };
    let ending = telemetry::aggregate(&access.series(&path.thing).await?, &query, take).await?;
    Ok(writer.finish(&paging, ending.rest.as_ref(), &ending.warnings))
}
