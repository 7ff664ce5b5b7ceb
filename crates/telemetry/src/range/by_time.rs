//! Reads the readings in a range, sorted by time and then by thing.

use std::sync::{Mutex, PoisonError};

use futures_util::{StreamExt, TryStreamExt, future::try_join_all, stream};
use shared::{
    access::{Access, View},
    metrics::ThingReadings,
};
use store::{Error, Result};

use super::{
    page::{Page, lock},
    query::{RangeCursor, RangeQuery, TakeReading},
};
use crate::{
    PageInfo, ROWS_PER_PAGE, ThingFilter, ThingSet,
    scan::ReadingScan,
    thing_set::{CONCURRENT_THINGS, time_slice_end},
    time_index::{TimeIndexShard, require_complete_index, time_index_shards, unindexed_things},
};

/// Hands readings to `take`, until it declines one, the limit is reached or the request's time is
/// up.
pub async fn range(
    thing_set: &ThingSet,
    query: &RangeQuery,
    take: TakeReading<'_>,
) -> Result<PageInfo<RangeCursor>> {
    let page = Page::new(query);
    read_things(&thing_set.things, &page).await?;
    let mut page_info = page
        .into_inner()
        .unwrap_or_else(PoisonError::into_inner)
        .finish(take);
    page_info
        .warnings
        .extend(thing_set.warnings.iter().cloned());
    Ok(page_info)
}

async fn read_things(things: &[ThingReadings], page: &Mutex<Page<'_>>) -> Result<()> {
    let reads: Vec<_> = things
        .iter()
        .enumerate()
        .map(|(done, thing)| read_thing(thing, page, done, things.len()))
        .collect();
    stream::iter(reads)
        .buffer_unordered(CONCURRENT_THINGS)
        .try_collect()
        .await
}

/// Offers one thing's readings to the page. `done` of the query's `count` things come before this
/// thing.
async fn read_thing(
    thing: &ThingReadings,
    page: &Mutex<Page<'_>>,
    done: usize,
    count: usize,
) -> Result<()> {
    if done >= CONCURRENT_THINGS && thing.is_budget_spent() {
        return Err(Error::QueryTooLarge(format!(
            "only {done} of {count} things could be read in time; add `by=thing`, select fewer with `things` or `label`, \
             or read a domain that has `time_index` with `via=time_index`"
        )));
    }
    let (query, cutoff) = {
        let page = lock(page);
        (page.query, page.cutoff.clone())
    };
    let range = cutoff.map_or(query.start.range, |(time, _)| query.split(time + 1).0);
    let mut scan = Box::new(ReadingScan::new(
        thing,
        range.intersection(thing.retained_range()),
        query.order,
        &query.fields,
    ));
    let until = time_slice_end(thing, count - done);
    let mut want = query.limit.div_ceil(count).min(ROWS_PER_PAGE);
    let mut reached = query.first_rank().0;
    let mut read_count = 0;
    while let Some(readings) = Box::pin(scan.next_readings(want)).await? {
        let mut page = lock(page);
        read_count += readings.len();
        for reading in readings {
            reached = query.rank(reading.at) + 1;
            page.offer(&thing.thing().thing, reading);
        }
        if scan.is_done() || !page.should_continue(reached, thing.budget_time() >= until) {
            break;
        }
        let still_needed = if query.fields.is_all() {
            query.limit.saturating_sub(read_count).max(16)
        } else {
            ROWS_PER_PAGE
        };
        want = (want * 4).min(still_needed).min(ROWS_PER_PAGE);
    }
    lock(page).row_warnings += scan.row_warnings();
    Ok(())
}

/// Like [`range`], but reads the time index, so the cost does not grow with the number of things.
pub async fn range_by_index(
    access: &Access<View>,
    thing_filter: &ThingFilter,
    query: &RangeQuery,
    take: TakeReading<'_>,
) -> Result<PageInfo<RangeCursor>> {
    require_complete_index(access).await?;
    if access.scope().is_some() {
        // The index has the rows of all things. Reading it would cost by the size of the domain,
        // and a cursor could hold the time of a hidden row.
        let thing_set = ThingSet::select(access, thing_filter).await?;
        return Box::pin(range(&thing_set, query, take)).await;
    }
    let page = Page::new(query);
    let unindexed = unindexed_things(access, thing_filter).await?;
    let shards = time_index_shards(
        access,
        thing_filter,
        &unindexed,
        query.start.range,
        query.order,
    );
    let want = query.limit.div_ceil(shards.len().max(1)) + 1;
    let reads: Vec<_> = shards
        .into_iter()
        .map(|shard| read_shard(access, shard, &page, want))
        .collect();
    try_join_all(reads).await?;
    read_things(&unindexed, &page).await?;
    let mut page_info = page
        .into_inner()
        .unwrap_or_else(PoisonError::into_inner)
        .finish(take);
    if !thing_filter.names.is_empty() {
        page_info
            .warnings
            .extend(ThingSet::select(access, thing_filter).await?.warnings);
    }
    Ok(page_info)
}

async fn read_shard(
    access: &Access<View>,
    mut shard: TimeIndexShard<'_>,
    page: &Mutex<Page<'_>>,
    mut want: usize,
) -> Result<()> {
    let query = lock(page).query;
    loop {
        let readings = shard.next(want, &query.fields).await?;
        let mut page = lock(page);
        for row in readings {
            page.offer_indexed(row);
        }
        if shard.reached.is_none_or(|reached| {
            !page.should_continue(query.rank(reached), access.is_budget_spent())
        }) {
            return Ok(());
        }
        want = (want * 2).min(ROWS_PER_PAGE);
    }
}
