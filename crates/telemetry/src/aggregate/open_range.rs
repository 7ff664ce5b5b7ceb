//! Finds the ends of a range for which the query gives no `from` or no `to`.

use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use series::{
    Range,
    bucket::Buckets,
    time::{END, FIRST, just_after},
};
use shared::metrics::{Order, ThingReadings};
use store::{Error, Result};

use super::{
    fill::Fill,
    query::{AggregateQuery, BucketSize},
};
use crate::{ThingSet, intervals::FieldPlans, thing_set::CONCURRENT_THINGS};

/// The range as if the query gave the start of the tenancy, and its end if that has passed. The
/// time between such an edge and the nearest reading belongs to the caller's figures.
pub(super) fn closed_by_tenancy(range: Range, thing_set: &ThingSet) -> Range {
    let tenancy = thing_set.tenancy();
    let first_thing = thing_set.things.first();
    if first_thing.is_some_and(|thing| tenancy.to <= thing.now()) {
        range.intersection(tenancy)
    } else {
        range.since(tenancy.from)
    }
}

/// The range, with both ends set if `fill` or `points` needs them.
///
/// An open end becomes the time of the first or last reading. If only `from` is given, the range
/// lasts at least until now, so that a thing's silence shows.
pub(super) async fn resolve(
    query: &AggregateQuery,
    mut range: Range,
    thing_set: &ThingSet,
) -> Result<Range> {
    let needs_both_ends = match query.bucket_size {
        BucketSize::Whole => false,
        BucketSize::Every(_) => query.fill != Fill::None,
        BucketSize::Points(_) => true,
    };
    if !needs_both_ends {
        return Ok(range);
    }
    if range.to == END {
        let now = thing_set
            .things
            .first()
            .map(ThingReadings::now)
            .filter(|_| range.from != FIRST);
        let last_times = edge_times(thing_set, range, Order::Desc).await?;
        let mut after_last = None;
        if let Some(last) = last_times.into_iter().max() {
            after_last = Some(end_of_figures(query, thing_set, last).await?);
        }
        range.to = after_last.max(now).unwrap_or(FIRST).max(range.from);
    }
    if range.from == FIRST {
        let first_times = edge_times(thing_set, range, Order::Asc).await?;
        range.from = first_times.into_iter().min().unwrap_or(range.to);
    }
    Ok(range)
}

/// The end of a range that includes the reading at `last`, and the time that counts after it
/// because of `hold` or a recorded replacement.
async fn end_of_figures(
    query: &AggregateQuery,
    thing_set: &ThingSet,
    last: Timestamp,
) -> Result<Timestamp> {
    let plan = query.plan();
    let mut end = just_after(last);
    if plan.uses_intervals() {
        for thing in &thing_set.things {
            let plans = FieldPlans::load(thing, &query.fields, plan, Range::ALL).await?;
            end = end.max(plans.end_of_intervals(last));
        }
    }
    Ok(end)
}

/// Where `max_gap` stops counting silence if the query gives no range. Otherwise data imported from
/// last year would show a gap that lasts until now.
pub(super) async fn end_of_last_bucket(
    thing_set: &ThingSet,
    buckets: Option<&Buckets>,
) -> Result<Timestamp> {
    let Some(last) = edge_times(thing_set, Range::ALL, Order::Desc)
        .await?
        .into_iter()
        .max()
    else {
        return Ok(FIRST);
    };
    Ok(buckets.map_or(just_after(last), |buckets| {
        buckets.containing(last).to.min(END)
    }))
}

/// The time of each thing's first reading in `range`, or of its last reading if `order` is
/// descending.
async fn edge_times(thing_set: &ThingSet, range: Range, order: Order) -> Result<Vec<Timestamp>> {
    let mut reads = Vec::new();
    for thing in &thing_set.things {
        reads.push(async move {
            if thing.is_budget_spent() {
                return Err(Error::QueryTooLarge(
                    "finding the range of so many things takes too long; give `from` and `to`"
                        .into(),
                ));
            }
            Ok(
                Box::pin(thing.first_row(range.intersection(thing.retained_range()), order))
                    .await?
                    .map(|reading| reading.at),
            )
        });
    }
    let times: Vec<_> = stream::iter(reads)
        .buffer_unordered(4 * CONCURRENT_THINGS)
        .try_collect()
        .await?;
    Ok(times.into_iter().flatten().collect())
}
