//! The parameters, the cursor and the results of an aggregate query.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use series::{
    Period, Range, Value, Zone,
    aggregate::{Function, IntervalSettings, Plan},
    bucket::Buckets,
};
use shared::metrics::ThingReadings;
use store::{Error, Result};

use super::fill::Fill;
use crate::FieldFilter;

/// How the range is divided into buckets.
#[derive(Debug, Clone, Copy)]
pub enum BucketSize {
    /// One bucket for the whole range.
    Whole,
    Every(Period),
    /// A round size that gives at most this many buckets.
    Points(usize),
}

/// Which things are combined into one series of buckets.
#[derive(Debug, Clone)]
pub enum GroupBy {
    /// All things form one group.
    None,
    /// Each thing is its own group.
    Thing,
    /// One group for each value of this label, and one for the things without the label.
    Label(String),
}

/// Where a page of an aggregate query starts.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AggregateCursor {
    /// The whole range, so that `now` and open ends do not move between pages.
    pub(super) range: Range,
    pub(super) group: Option<String>,
    pub(super) from: Timestamp,
}

/// A request for one page of buckets.
pub struct AggregateQuery {
    pub range: Range,
    pub cursor: Option<AggregateCursor>,
    pub bucket_size: BucketSize,
    /// The time zone in which buckets are aligned.
    pub zone: Zone,
    pub group_by: GroupBy,
    pub fields: FieldFilter,
    pub functions: Vec<Function>,
    /// The threshold for `time_above` and `time_below`.
    pub threshold: Option<f64>,
    /// These win over the fields' own settings.
    pub interval_settings: IntervalSettings,
    pub fill: Fill,
    /// The maximum number of buckets on the page.
    pub limit: usize,
}

/// One bucket of a reply.
pub struct Bucket<'a> {
    /// The thing's name, or the label's value.
    pub group: Option<&'a str>,
    pub start: Timestamp,
    /// The results, each named `FIELD.FUNCTION`.
    pub values: Vec<(String, Value)>,
}

impl GroupBy {
    pub(super) fn group_of<'a>(&self, thing: &'a ThingReadings) -> Option<&'a str> {
        match self {
            Self::None => None,
            Self::Thing => Some(&thing.thing().thing),
            Self::Label(key) => thing.thing().labels.get(key).map(String::as_str),
        }
    }
}

impl AggregateQuery {
    pub(super) fn plan(&self) -> Plan {
        Plan::new(&self.functions, self.threshold).with_settings(self.interval_settings)
    }

    /// The length of a bucket. `None` if the whole range is one bucket.
    pub(super) fn every(&self, range: Range) -> Result<Option<Period>> {
        let too_few = || {
            Error::invalid(
                "points",
                "no round bucket size gives so few points; ask for more, or leave it out for one bucket",
            )
        };
        match self.bucket_size {
            BucketSize::Whole => Ok(None),
            BucketSize::Every(every) => Ok(Some(every)),
            BucketSize::Points(max_points) => Buckets::size_for(range, max_points, &self.zone)
                .map(Some)
                .ok_or_else(too_few),
        }
    }
}

pub(super) fn reply_too_large() -> Error {
    Error::QueryTooLarge(
        "not even one bucket fits a reply; ask for a shorter range, a smaller `every`, fewer `fields`, \
         or fewer things with `things` or `label`"
            .into(),
    )
}
