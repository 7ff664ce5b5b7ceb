//! The parameters of an aggregate, and how they make a query. The metrics routes take them from the
//! URL, and a dashboard's widgets from their definitions.

use serde::Deserialize;
use series::{
    Period, Range, Zone,
    aggregate::Function,
    bucket::Offset,
    weekly::{Schedule, WeeklyWindow},
};
use store::Error;
use utoipa::IntoParams;

use super::{
    fill::Fill,
    group_params::GroupParams,
    interval_params::IntervalParams,
    query::{AggregateQuery, BucketSize},
};
use crate::FieldFilter;

/// The most buckets on a page.
pub const MAX_BUCKETS: usize = 10_000;
const MAX_FUNCTIONS: usize = 32;
const MAX_WINDOWS: usize = 32;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct AggregateParams {
    /// The size of a bucket, such as `5m`, `1d` or `1mo`. Buckets follow the calendar of `tz`. By
    /// default the whole range is one bucket.
    #[param(value_type = Option<String>)]
    pub every: Option<Period>,
    /// Moves the edges of the buckets of `every` by local clock time. With `9h`, each day starts at
    /// 09:00, also across a clock change. It can be negative.
    #[param(value_type = Option<String>)]
    pub offset: Option<Offset>,
    /// Only this weekly window counts, in local time: days such as `mon-fri`, hours such as
    /// `22:00-06:00`, or both with a comma. Can be repeated.
    #[serde(default)]
    #[param(value_type = Vec<String>)]
    pub during: Vec<WeeklyWindow>,
    /// In place of `every`: choose a round bucket size that gives at most this many buckets. The
    /// reply's `every` shows the chosen size.
    #[param(minimum = 1, maximum = 10_000)]
    pub points: Option<i64>,
    /// The functions to compute, separated by commas: `count`, `sum`, `mean`, `min`, `max`,
    /// `first`, `last`, `stddev`, `median`, `p0` to `p100`, `circular_mean`, `increase`,
    /// `integral`, `time_mean`, `coverage`, `time_above`, `time_below`, `max_gap`. Defaults to
    /// `mean`.
    #[serde(rename = "fn")]
    pub functions: Option<String>,
    /// The value that `time_above` and `time_below` compare with.
    pub threshold: Option<f64>,
    /// What a bucket shows for a field that has no value in the bucket. With `none`, empty buckets
    /// are left out.
    #[serde(default)]
    #[param(inline)]
    pub fill: Fill,
}

impl AggregateParams {
    /// The requested functions, without repeats.
    pub fn functions(&self) -> Result<Vec<Function>, Error> {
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

    /// Whether the query has edges of buckets or of windows, which depend on the time zone.
    pub fn needs_zone(&self) -> bool {
        self.every.is_some() || self.points.is_some() || !self.during.is_empty()
    }

    /// Checks the parameters, and makes the query for the first page of all fields. `first_field` is
    /// the field by which groups are ranked.
    pub fn to_query(
        &self,
        intervals: &IntervalParams,
        grouping: &GroupParams,
        first_field: Option<&str>,
        range: Range,
        zone: Zone,
    ) -> Result<AggregateQuery, Error> {
        Ok(AggregateQuery {
            range,
            cursor: None,
            bucket_size: self.bucket_size()?,
            offset: self.offset()?,
            schedule: self.schedule(&zone)?,
            zone,
            group_by: grouping.group_by()?,
            ranking: grouping.ranking(first_field)?,
            fields: FieldFilter::default(),
            functions: self.functions()?,
            threshold: self.threshold,
            interval_settings: intervals.settings()?,
            fill: self.fill,
            limit: MAX_BUCKETS,
        })
    }
}
