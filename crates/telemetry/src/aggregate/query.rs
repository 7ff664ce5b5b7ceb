//! The parameters, the cursor and the results of an aggregate query.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use series::{
    Period, Range, Value, Zone,
    aggregate::{Function, IntervalSettings, Plan},
    bucket::{Buckets, Offset},
    time::FIRST,
    weekly::Schedule,
};
use store::{Error, Result};

use super::{
    fill::Fill,
    grouping::{GroupBy, GroupId, GroupKey},
};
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

/// Keeps only the groups that rank highest or lowest by the query's first function.
#[derive(Debug, Clone)]
pub struct Ranking {
    pub field: String,
    pub count: usize,
    pub is_highest_first: bool,
}

/// Where a page of an aggregate query starts.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AggregateCursor {
    /// The whole range, so that `now` and open ends do not move between pages.
    pub(super) range: Range,
    pub(super) group: Vec<Option<String>>,
    pub(super) from: Timestamp,
    /// With a ranking: the groups that the first page chose, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) ranked: Vec<GroupId>,
}

/// A request for one page of buckets.
#[derive(Clone)]
pub struct AggregateQuery {
    pub range: Range,
    pub cursor: Option<AggregateCursor>,
    pub bucket_size: BucketSize,
    pub offset: Offset,
    /// The time zone in which buckets are aligned.
    pub zone: Zone,
    /// The times that count. `None` if all times count.
    pub schedule: Option<Schedule>,
    pub group_by: GroupBy,
    pub ranking: Option<Ranking>,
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
    /// The thing's name, or the value of each label. It is empty if all things form one group.
    pub group: &'a [Option<&'a str>],
    pub start: Timestamp,
    /// The time of the newest value in the bucket.
    pub latest_at: Option<Timestamp>,
    /// The results, each named `FIELD.FUNCTION`.
    pub values: Vec<(String, Value)>,
}

impl AggregateCursor {
    pub(super) fn start_of(range: Range) -> Self {
        Self {
            range,
            group: Vec::new(),
            from: FIRST,
            ranked: Vec::new(),
        }
    }

    /// The key of the group that the page starts in.
    pub(super) fn group_key(&self) -> GroupKey<'_> {
        self.group.iter().map(Option::as_deref).collect()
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
