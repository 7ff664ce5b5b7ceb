//! One request for one widget: who asks, for which time, and with which variables.

use dashboards::{Dashboard, Widget, WidgetKind, WidgetQuery};
use series::{Period, Range, Unit, Zone, bucket::Buckets};
use shared::{
    access::{Access, View},
    models::Label,
};
use store::{Error, Result};
use telemetry::{AggregateQuery, BucketSize, MAX_BUCKETS, ThingFilter, ThingSet};

use crate::{params::WidgetParams, reply::WidgetData};

const DEFAULT_POINTS: usize = 200;
/// A chart of many series gets fewer points by default, so that it has about this many in all.
const DEFAULT_POINTS_PER_CHART: usize = 20_000;
/// A bar needs more room than a point of a line. This many are enough for the hours of two days.
const MAX_DEFAULT_BARS: usize = 50;
const TREND_POINTS: usize = 36;
/// How many things are asked for their latest values or their state at once.
pub(crate) const CONCURRENT_READS: usize = 32;

/// The caller, the definition and the parameters with which a widget runs.
pub(crate) struct Context<'a> {
    pub access: &'a Access<View>,
    pub dashboard: &'a Dashboard,
    pub widget: &'a Widget,
    pub zone: &'a Zone,
    /// The time that the widget shows, within the times that the caller may see.
    pub range: Range,
    points: Option<usize>,
    variables: &'a [Label],
}

impl<'a> Context<'a> {
    pub fn new(
        access: &'a Access<View>,
        dashboard: &'a Dashboard,
        widget: &'a Widget,
        params: &'a WidgetParams,
    ) -> Result<Self> {
        let zone = access.timezone()?;
        // All queries of a widget have the same buckets.
        let query = widget.effective_queries().pop().unwrap_or_default();
        let buckets = buckets_of(&query.to_aggregate(Range::ALL, zone.clone())?);
        let shown_buckets = buckets.filter(|_| widget.kind != WidgetKind::Value);
        let saved_range = widget.range.as_deref().or(dashboard.range.as_deref());
        let mut range = params
            .range(saved_range, shown_buckets.as_ref(), access.now(), zone)?
            .intersection(access.visible_times());
        range.from = range.from.min(range.to);
        Ok(Self {
            access,
            dashboard,
            widget,
            zone,
            range,
            points: params.points()?,
            variables: params.variables(dashboard)?,
        })
    }

    pub fn is_share_link(&self) -> bool {
        self.access.caller().token().shared_dashboard().is_some()
    }

    /// A reply without items.
    pub fn reply(&self) -> WidgetData {
        WidgetData {
            from: self.zone.format(self.range.from),
            to: self.zone.format(self.range.to),
            timezone: self.zone.to_string(),
            ..WidgetData::default()
        }
    }

    /// Selects the query's things, narrowed by the variables.
    pub fn thing_filter(&self, query: &WidgetQuery) -> Result<ThingFilter> {
        let mut filter = query.thing_filter()?;
        if !query.ignore_variables {
            filter.labels.extend_from_slice(self.variables);
        }
        Ok(filter)
    }

    /// Loads the query's things that the caller can see.
    pub async fn select(&self, query: &WidgetQuery) -> Result<ThingSet> {
        let mut things = ThingSet::select(self.access, &self.thing_filter(query)?).await?;
        things.leave_out(&query.except);
        if self.access.scope().is_some() {
            // The stored definition may name things that do not exist for this caller.
            things.forget_missing_things();
        }
        Ok(things)
    }

    /// Whether the definition itself groups or ranks. Such a `bar` compares its groups, unless it has `every`.
    fn names_a_grouping(&self) -> bool {
        let mut queries = self.widget.queries.values().chain([&self.widget.query]);
        queries.any(|query| {
            let is_grouped = query.by.as_deref().is_some_and(|by| by != "none");
            is_grouped || query.top.or(query.bottom).is_some()
        })
    }

    /// The aggregate that gives the widget's items. A chart is expected to have `series` series.
    pub fn aggregate(&self, query: &WidgetQuery, series: usize) -> Result<AggregateQuery> {
        let mut aggregate = query.to_aggregate(self.range, self.zone.clone())?;
        match self.widget.kind {
            WidgetKind::Value => aggregate.bucket_size = BucketSize::Whole,
            WidgetKind::Bar if query.every.is_none() && self.names_a_grouping() => {
                aggregate.bucket_size = BucketSize::Whole;
            }
            WidgetKind::Bar if query.every.is_none() && self.points.is_none() => {
                aggregate.bucket_size = self.bar_size();
            }
            WidgetKind::Line | WidgetKind::Bar if query.every.is_none() => {
                let usual = (DEFAULT_POINTS_PER_CHART / series.max(1)).clamp(1, DEFAULT_POINTS);
                aggregate.bucket_size = self.round_size(self.points.unwrap_or(usual));
            }
            _ => {}
        }
        self.check_bucket_count(aggregate)
    }

    /// The aggregate that gives the trend of a single figure.
    pub fn trend(&self, query: &WidgetQuery) -> Result<AggregateQuery> {
        let mut aggregate = query.to_aggregate(self.range, self.zone.clone())?;
        if query.every.is_none() {
            aggregate.bucket_size = self.round_size(TREND_POINTS);
        }
        self.check_bucket_count(aggregate)
    }

    /// Readers take a bar for one day, week or month, so a size such as 2 days becomes the next of those.
    fn bar_size(&self) -> BucketSize {
        let size = self.round_size(MAX_DEFAULT_BARS);
        let BucketSize::Every(every) = size else {
            return size;
        };
        let larger_unit = match every.unit() {
            _ if every == Period::new(1, every.unit()) => return size,
            Unit::Hour => Unit::Day,
            Unit::Day => Unit::Week,
            Unit::Week => Unit::Month,
            _ => return size,
        };
        BucketSize::Every(Period::new(1, larger_unit))
    }

    fn round_size(&self, points: usize) -> BucketSize {
        Buckets::size_for(self.range, points, self.zone)
            .map_or(BucketSize::Whole, BucketSize::Every)
    }

    fn check_bucket_count(&self, query: AggregateQuery) -> Result<AggregateQuery> {
        let is_too_fine =
            |buckets: Buckets| buckets.overlapping(self.range).nth(MAX_BUCKETS).is_some();
        if buckets_of(&query).is_some_and(is_too_fine) {
            return Err(Error::QueryTooLarge(format!(
                "a widget has at most {MAX_BUCKETS} buckets; choose a shorter range, or give the widget a larger `every`"
            )));
        }
        Ok(query)
    }

    /// Refuses the request once it is out of time or read units, since results may then be incomplete.
    pub fn require_budget(&self) -> Result<()> {
        if self.access.is_budget_spent() {
            return Err(Error::QueryTooLarge(
                "this widget reads too much for one request; choose a shorter range, or give the widget fewer \
                 things with `things` or `labels`"
                    .into(),
            ));
        }
        Ok(())
    }
}

/// The query's buckets. `None` if the whole range is one bucket.
pub(crate) fn buckets_of(query: &AggregateQuery) -> Option<Buckets> {
    let BucketSize::Every(every) = query.bucket_size else {
        return None;
    };
    Some(Buckets::new(every, query.zone.clone())?.with_offset(query.offset))
}
