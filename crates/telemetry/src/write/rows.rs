//! Writes all the rows of a request, so that one that cannot finish gets further each time that it is sent.
//!
//! The first pass writes at full speed, and is usually the only one. If DynamoDB throttles it, or it has used half of
//! the request's time or write units, the rest is compared with what is stored, which costs a small part of writing it. The
//! second pass writes what an earlier try has not, and waits out throttling.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use futures_util::{FutureExt, StreamExt, stream};
use jiff::SignedDuration;
use series::Reading;
use shared::{
    access::WriteReadings,
    metrics::{RowMode, ThingAccess},
};
use store::{
    Error, Key, MAX_READ_UNITS, Query, Result, SortKeyCondition, Store,
    schema::Table,
    time_key::{parse_sort_key, sort_key},
};

const CALLS_IN_FLIGHT: usize = 32;
/// DynamoDB can overwrite this many rows in a call, but can merge only into one.
const MAX_REPLACED_PER_CALL: usize = 25;
/// Comparing reads at most this many stored rows for each reading, since other rows can lie between a request's.
const MAX_COMPARED_PER_READING: usize = 4;

/// Readings of one thing that are still to be written.
#[derive(Clone)]
pub struct RowBatch<'a> {
    pub thing: &'a ThingAccess<WriteReadings>,
    /// In time order, and of distinct instants.
    pub readings: Vec<&'a Reading>,
    pub skew: Option<SignedDuration>,
}

/// A row that DynamoDB refuses stops no other, since nobody sends those again. The caller invalidates the days
/// afterwards, also after an error.
pub async fn write_rows(batches: Vec<RowBatch<'_>>, mode: RowMode) -> Result<()> {
    let Some(thing_access) = batches.first().map(|batch| batch.thing) else {
        return Ok(());
    };
    let store = thing_access.readings_unchecked().store();
    let first = pass(
        &store.without_throttle_retries(),
        &batches,
        mode,
        Pass::First,
    )
    .await;
    if first.left.iter().all(|batch| batch.readings.is_empty()) {
        return first.refusal.map_or(Ok(()), Err);
    }
    if let Some(outage) = first.outage.filter(|_| !store.was_throttled()) {
        return Err(outage);
    }

    let comparisons = Vec::from_iter(
        first
            .left
            .into_iter()
            .map(|batch| without_stored(batch, mode).boxed()),
    );
    let compared: Vec<_> = stream::iter(comparisons)
        .buffered(CALLS_IN_FLIGHT)
        .collect()
        .await;
    let left = compared.into_iter().collect::<Result<Vec<_>>>()?;
    let second = pass(store, &left, mode, Pass::Second).await;
    if second.left.iter().any(|batch| !batch.readings.is_empty()) {
        return Err(second.outage.unwrap_or_else(|| unfinished(store)));
    }
    first.refusal.or(second.refusal).map_or(Ok(()), Err)
}

fn unfinished(store: &Store) -> Error {
    let cause = if store.share_of_units_used() >= 1.0 {
        "the request has used all its write units, since a merge pays for the whole of the stored row"
    } else if store.was_throttled() {
        "the request ran out of time while DynamoDB was throttling it"
    } else {
        "the request ran out of time"
    };
    Error::Unavailable(format!(
        "{cause}; send it again, or send fewer readings at once"
    ))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Pass {
    First,
    Second,
}

struct Outcome<'a> {
    /// For each batch, what was not started or met an outage.
    left: Vec<RowBatch<'a>>,
    outage: Option<Error>,
    refusal: Option<Error>,
}

/// One call's rows.
struct Call<'a, 'b> {
    /// The index of its batch.
    batch: usize,
    /// Its place among that batch's calls.
    rank: usize,
    readings: &'b [&'a Reading],
}

/// After an outage nothing more starts, and what has started runs to its end: a write that was abandoned could land
/// after the reply.
async fn pass<'a>(
    store: &Store,
    batches: &[RowBatch<'a>],
    mode: RowMode,
    pass: Pass,
) -> Outcome<'a> {
    let rows_per_call = if mode == RowMode::Replace {
        MAX_REPLACED_PER_CALL
    } else {
        1
    };
    let mut calls = Vec::new();
    for (batch, rows) in batches.iter().enumerate() {
        let chunks = rows.readings.chunks(rows_per_call).enumerate();
        calls.extend(chunks.map(|(rank, readings)| Call {
            batch,
            rank,
            readings,
        }));
    }
    if pass == Pass::Second {
        // Each thing's partition has a limit of its own, so they take turns.
        calls.sort_by_key(|call| call.rank);
    }
    let has_failed = AtomicBool::new(false);
    let mut attempts = Vec::new();
    for (index, call) in calls.iter().enumerate() {
        let has_failed = &has_failed;
        attempts.push(async move {
            let is_half_spent = pass == Pass::First && store.is_budget_half_spent();
            if has_failed.load(Relaxed) || is_half_spent || store.is_budget_spent() {
                return (index, None);
            }
            let RowBatch {
                thing: thing_access,
                skew,
                ..
            } = &batches[call.batch];
            // Boxed, because thousands of these wait in a list and the SDK's futures are large.
            let result = match mode {
                RowMode::Merge => {
                    thing_access
                        .merge(store, call.readings[0], *skew)
                        .boxed()
                        .await
                }
                RowMode::Replace => {
                    thing_access
                        .replace(store, call.readings, *skew)
                        .boxed()
                        .await
                }
            };
            has_failed.fetch_or(result.as_ref().is_err_and(Error::is_outage), Relaxed);
            (index, Some(result))
        });
    }
    let mut results: Vec<_> = stream::iter(attempts)
        .buffer_unordered(CALLS_IN_FLIGHT)
        .collect()
        .await;
    results.sort_unstable_by_key(|(index, _)| *index);

    let left = batches
        .iter()
        .map(|batch| RowBatch {
            readings: Vec::new(),
            ..*batch
        })
        .collect();
    let mut outcome = Outcome {
        left,
        outage: None,
        refusal: None,
    };
    for (call, (_, result)) in calls.iter().zip(results) {
        match result {
            Some(Ok(())) => continue,
            Some(Err(error)) if !error.is_outage() => {
                outcome.refusal.get_or_insert(error);
                continue;
            }
            Some(Err(error)) => _ = outcome.outage.get_or_insert(error),
            None => {}
        }
        outcome.left[call.batch].readings.extend(call.readings);
    }
    outcome
}

/// Leaves out the readings whose rows are already as writing them would make them. It reads on only while it finds some.
async fn without_stored(mut batch: RowBatch<'_>, mode: RowMode) -> Result<RowBatch<'_>> {
    let thing_readings = batch.thing.readings_unchecked();
    let store = thing_readings.store();
    let [first, .., last] = batch.readings[..] else {
        return Ok(batch);
    };
    let mut allowed = MAX_COMPARED_PER_READING * batch.readings.len();
    let sort = SortKeyCondition::Between(sort_key(first.at), sort_key(last.at));
    let mut query = Query {
        sort,
        ..Query::new(Table::Metrics, thing_readings.key().as_str())
    };
    let mut is_stored = vec![false; batch.readings.len()];
    while allowed > 0 && !store.is_budget_spent() && store.usage().read < MAX_READ_UNITS {
        query.limit = query.limit.min(allowed);
        let page = store.query(&query).await?;
        allowed = allowed.saturating_sub(page.items.len());
        let mut has_found = false;
        for row in &page.items {
            let sort = Key::from_item(Table::Metrics, row).sort;
            let Some(at) = parse_sort_key(&sort).filter(|at| sort_key(*at) == sort) else {
                continue;
            };
            if let Ok(index) = batch
                .readings
                .binary_search_by_key(&at, |reading| reading.at)
            {
                is_stored[index] = batch.thing.is_written(row, batch.readings[index], mode);
                has_found |= is_stored[index];
            }
        }
        query.after = page.next;
        if query.after.is_none() || !(has_found || page.items.is_empty()) {
            break;
        }
    }
    let mut is_stored = is_stored.into_iter();
    batch.readings.retain(|_| is_stored.next() != Some(true));
    Ok(batch)
}
