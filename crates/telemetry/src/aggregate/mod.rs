//! Computes aggregates by time bucket, for one thing or for groups of things, one page at a time.

mod bucket_set;
mod fill;
mod fill_context;
mod group;
mod group_params;
mod grouping;
mod interval_params;
mod open_range;
mod page;
mod page_writer;
mod params;
mod query;
mod ranking;
mod units;

use series::{Period, Range, bucket::Buckets};
use store::{Error, Result};

use self::{
    grouping::{ThingGroup, group_id},
    query::reply_too_large,
};
use crate::{PageInfo, ThingSet, warnings};

pub use self::{
    fill::Fill,
    group_params::GroupParams,
    grouping::GroupBy,
    interval_params::IntervalParams,
    params::{AggregateParams, MAX_BUCKETS},
    query::{AggregateCursor, AggregateQuery, Bucket, BucketSize, Ranking},
};

/// Hands complete buckets to `take`, group by group, until it declines one, the limit is reached or
/// the request's time is up. Also returns the size of the buckets.
///
/// The range is cut to the caller's tenancy, so nothing outside it is booked or filled.
pub async fn aggregate(
    thing_set: &ThingSet,
    query: &AggregateQuery,
    mut take: impl FnMut(&Bucket<'_>) -> bool + Send,
) -> Result<(PageInfo<AggregateCursor>, Option<Period>)> {
    if !thing_set.unknown.is_empty() && !matches!(query.group_by, GroupBy::Thing) {
        let names = warnings::abbreviated_list(&thing_set.unknown);
        return Err(Error::invalid(
            "things",
            format!("a pooled figure would lack {names}, because no thing has such a name"),
        ));
    }
    let asked = open_range::closed_by_tenancy(query.range, thing_set);
    let mut start = match &query.cursor {
        Some(cursor) => cursor.clone(),
        None => AggregateCursor::start_of(open_range::resolve(query, asked, thing_set).await?),
    };
    let tenancy = thing_set.tenancy();
    start.range = start.range.intersection(tenancy);
    let every = query.every(start.range)?;
    let zero_length = || Error::invalid("every", "this must be longer than zero");
    let buckets = every
        .map(|every| Buckets::new(every, query.zone.clone()).ok_or_else(zero_length))
        .transpose()?
        .map(|buckets| buckets.with_offset(query.offset));
    if query.plan().measures_silence && asked == Range::ALL && query.cursor.is_none() {
        let end = open_range::end_of_last_bucket(thing_set, buckets.as_ref()).await?;
        start.range.to = end.min(tenancy.to);
    }
    if tenancy != Range::ALL && start.range.is_empty() {
        let page_info = PageInfo {
            next: None,
            warnings: thing_set.warnings.clone(),
        };
        return Ok((page_info, every));
    }

    let groups = query.group_by.groups(&thing_set.things)?;
    for group in &groups {
        let consequence = "one figure cannot cover both; use `by=thing`, or";
        units::check_units(&group.things, query, "by", consequence)?;
    }
    let mut warnings = thing_set.warnings.clone();
    let new_ranking = query.ranking.as_ref().filter(|_| query.cursor.is_none());
    if let Some(ranking) = new_ranking {
        start.ranked = Box::pin(ranking.rank(query, &groups, start.range, &mut warnings)).await?;
    }
    let groups = remaining_groups(groups, query, &start);

    let mut page = page::write_page(query, buckets, &groups, &start, &mut take).await?;
    if let Some(next) = &mut page.next {
        // A ranking is progress too, and can leave no time for the first bucket.
        if !page.has_progressed && new_ranking.is_none() {
            return Err(reply_too_large());
        }
        next.ranked = start.ranked;
    }
    let page_info = PageInfo {
        next: page.next,
        warnings: [page.warnings.into_messages(), warnings].concat(),
    };
    Ok((page_info, every))
}

/// The groups from the one that the page starts in, in the order of the reply.
fn remaining_groups<'a>(
    mut groups: Vec<ThingGroup<'a>>,
    query: &AggregateQuery,
    start: &AggregateCursor,
) -> Vec<ThingGroup<'a>> {
    let first = start.group_key();
    if query.ranking.is_none() {
        groups.retain(|group| group.key >= first);
        return groups;
    }
    let first = group_id(&first);
    let done = start.ranked.iter().position(|id| *id == first);
    ranking::in_ranked_order(&groups, &start.ranked[done.unwrap_or(0)..])
}
