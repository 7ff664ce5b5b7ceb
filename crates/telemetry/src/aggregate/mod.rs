//! Computes aggregates by time bucket, for one thing or for groups of things, one page at a time.

mod bucket_set;
mod fill;
mod fill_context;
mod group;
mod open_range;
mod page_writer;
mod query;
mod units;

use std::collections::BTreeMap;

use futures_util::{StreamExt, TryStreamExt, stream};
use series::{Period, Range, bucket::Buckets, time::FIRST};
use shared::metrics::ThingReadings;
use store::{Error, Result};

use self::{bucket_set::AggregateSpec, page_writer::PageWriter, query::reply_too_large};
use crate::{PageInfo, ThingSet, thing_set::CONCURRENT_THINGS, warnings};

pub use self::{
    fill::Fill,
    query::{AggregateCursor, AggregateQuery, Bucket, BucketSize, GroupBy},
};

/// Hands complete buckets to `take`, group by group, until it declines one, the limit is reached or
/// the request's time is up. Also returns the size of the buckets.
pub async fn aggregate(
    thing_set: ThingSet,
    query: &AggregateQuery,
    take: impl FnMut(&Bucket<'_>) -> bool,
) -> Result<(PageInfo<AggregateCursor>, Option<Period>)> {
    if !thing_set.unknown.is_empty() && !matches!(query.group_by, GroupBy::Thing) {
        let names = warnings::abbreviated_list(&thing_set.unknown);
        return Err(Error::invalid(
            "things",
            format!("a pooled figure would lack {names}, because no thing has such a name"),
        ));
    }
    let mut start = match &query.cursor {
        Some(cursor) => AggregateCursor {
            range: cursor.range.intersection(Range::ALL),
            ..cursor.clone()
        },
        None => AggregateCursor {
            range: open_range::resolve(query, &thing_set).await?,
            group: None,
            from: FIRST,
        },
    };
    let every = query.every(start.range)?;
    let zero_length = || Error::invalid("every", "this must be longer than zero");
    let buckets = every
        .map(|every| Buckets::new(every, query.zone.clone()).ok_or_else(zero_length))
        .transpose()?;
    let plan = query.plan();
    if plan.measures_silence && query.range == Range::ALL && query.cursor.is_none() {
        start.range.to = open_range::end_of_last_bucket(&thing_set, buckets.as_ref()).await?;
    }
    let spec = AggregateSpec {
        buckets,
        fields: &query.fields,
        plan,
        limit: query.limit,
    };

    let mut groups = group_things(&thing_set.things, query)?;
    groups.retain(|group, _| *group >= start.group.as_deref());
    // A group of several things already reads its things concurrently.
    let concurrency = if groups.values().all(|things| things.len() == 1) {
        CONCURRENT_THINGS
    } else {
        1
    };
    let computations: Vec<_> = groups
        .into_iter()
        .map(|(group, things)| query.compute_group(&spec, &start, group, things))
        .collect();

    let mut writer = PageWriter::new(query, &spec, take);
    let mut results = stream::iter(computations).buffered(concurrency);
    let mut next = None;
    while next.is_none()
        && let Some(group) = results.try_next().await?
    {
        next = writer.write(group, start.range);
    }
    drop(results);
    if next.is_some() && !writer.has_progressed {
        return Err(reply_too_large());
    }
    let warnings = [writer.warnings.into_messages(), thing_set.warnings].concat();
    Ok((PageInfo { next, warnings }, every))
}

/// Sorts the things into groups. Fails if a group would combine values of different units.
fn group_things<'a>(
    things: &'a [ThingReadings],
    query: &AggregateQuery,
) -> Result<BTreeMap<Option<&'a str>, Vec<&'a ThingReadings>>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for thing in things {
        groups
            .entry(query.group_by.group_of(thing))
            .or_default()
            .push(thing);
    }
    if query
        .functions
        .iter()
        .any(|function| function.depends_on_unit())
    {
        for things in groups.values() {
            units::check_units(things, &query.fields)?;
        }
    }
    Ok(groups)
}
