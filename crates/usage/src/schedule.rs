//! When the daily count runs, and how far it has got.

use futures_util::future::try_join_all;
use jiff::{SignedDuration, Timestamp};
use series::{
    Day,
    time::{floor_second, from_second},
};
use shared::jobs::Lane;
use store::{
    Query, Result, SortKeyCondition, Store, get_text,
    schema::Table,
    time_key::{parse_sort_key, sort_key},
};
use telemetry::digest::BUILD_JITTER_SECONDS;

/// How long the jobs that are due at some time may take.
const JOB_MARGIN: SignedDuration = SignedDuration::from_mins(5);
/// Outside the daily count, a large domain's month is summed at most once in this many seconds.
const SUM_INTERVAL_SECONDS: i64 = 120;
/// Another worker's clock may be ahead.
const CLOCK_MARGIN: SignedDuration = SignedDuration::from_secs(10);

/// When a large domain is summed, after all its things have had their count of `day`.
fn daily_sum_time(day: Day) -> Timestamp {
    day.closes_at() + SignedDuration::from_secs(BUILD_JITTER_SECONDS.into()) + JOB_MARGIN
}

/// When to sum a large domain whose records have changed at `now`. Many changes share one time.
pub(crate) fn next_sum_time(now: Timestamp) -> Timestamp {
    let last_closed = Day::before(Day::first_open(now).start());
    let intervals = floor_second(now + CLOCK_MARGIN).div_euclid(SUM_INTERVAL_SECONDS) + 1;
    from_second(intervals * SUM_INTERVAL_SECONDS).max(daily_sum_time(last_closed))
}

/// The end of the last day that the worker has counted.
///
/// An idle domain has no record of this. So it is taken from the job queue: the worker has done all
/// that was due before the oldest job that still waits.
pub(crate) async fn counted_until(store: &Store) -> Result<Timestamp> {
    let shards = Vec::from_iter(Lane::Upkeep.shards().map(|shard| oldest_due(store, shard)));
    let waiting = try_join_all(shards).await?;
    let done_until = waiting.into_iter().flatten().min().unwrap_or(store.now());
    let last_ended = Day::before(Day::of(done_until).start());
    Ok(if done_until >= daily_sum_time(last_ended) + JOB_MARGIN {
        last_ended.end()
    } else {
        last_ended.start()
    })
}

async fn oldest_due(store: &Store, shard: u8) -> Result<Option<Timestamp>> {
    let query = Query {
        sort: SortKeyCondition::AtMost(sort_key(store.now())),
        limit: 1,
        ..Query::index(Table::Jobs, &shard.to_string())
    };
    let page = store.query(&query).await?;
    Ok(page
        .items
        .first()
        .and_then(|job| parse_sort_key(get_text(job, "due")?)))
}
