//! Writes the rows of a request, in such a way that a request that cannot finish gets further each
//! time it is sent.
//!
//! The first pass writes at full speed, and is usually the only pass. It stops if DynamoDB
//! throttles it, or if it has used half of the request's time or write units. The remaining
//! readings are then compared with the stored rows, which is much cheaper than writing them. The
//! second pass writes the readings that no earlier attempt has stored, and retries when it is
//! throttled.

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
/// DynamoDB can overwrite this many rows in one call. A merge always takes one call for each row.
const MAX_REPLACED_PER_CALL: usize = 25;
/// The comparison reads at most this many stored rows for each reading. Unrelated rows can lie
/// between the rows of a request.
const MAX_COMPARED_PER_READING: usize = 4;

/// Readings of one thing that are still to be written.
#[derive(Clone)]
pub struct RowBatch<'a> {
    pub thing: &'a ThingAccess<WriteReadings>,
    /// In time order, with at most one reading for each instant.
    pub readings: Vec<&'a Reading>,
    /// The clock skew to record on the rows, if any.
    pub skew: Option<SignedDuration>,
}

/// Writes the rows. If DynamoDB rejects a row, the others are still written, because clients do not
/// retry a rejected request. The caller must invalidate the digests afterwards, even after an
/// error.
pub async fn write_rows(batches: Vec<RowBatch<'_>>, mode: RowMode) -> Result<()> {
    let Some(thing_access) = batches.first().map(|batch| batch.thing) else {
        return Ok(());
    };
    let store = thing_access.readings_unchecked().store();
    let first = run_pass(
        &store.without_throttle_retries(),
        &batches,
        mode,
        Pass::First,
    )
    .await;
    if first.is_complete() {
        return first.refusal.map_or(Ok(()), Err);
    }
    if let Some(outage) = first.outage.filter(|_| !store.was_throttled()) {
        return Err(outage);
    }

    let comparisons = Vec::from_iter(
        first
            .remaining
            .into_iter()
            .map(|batch| without_stored(batch, mode).boxed()),
    );
    let compared: Vec<_> = stream::iter(comparisons)
        .buffered(CALLS_IN_FLIGHT)
        .collect()
        .await;
    let remaining = compared.into_iter().collect::<Result<Vec<_>>>()?;
    let second = run_pass(store, &remaining, mode, Pass::Second).await;
    if !second.is_complete() {
        return Err(second.outage.unwrap_or_else(|| unfinished_error(store)));
    }
    first.refusal.or(second.refusal).map_or(Ok(()), Err)
}

fn unfinished_error(store: &Store) -> Error {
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

struct PassOutcome<'a> {
    /// For each batch, the readings whose call was not started or met an outage.
    remaining: Vec<RowBatch<'a>>,
    /// The first error that a retry could cure.
    outage: Option<Error>,
    /// The first error of any other kind.
    refusal: Option<Error>,
}

/// The rows that one DynamoDB call writes.
struct Call<'a, 'b> {
    /// The index of the batch that the rows belong to.
    batch: usize,
    /// The index of this call among the calls of its batch.
    position: usize,
    readings: &'b [&'a Reading],
}

fn plan_calls<'a, 'b>(batches: &'b [RowBatch<'a>], mode: RowMode, pass: Pass) -> Vec<Call<'a, 'b>> {
    let rows_per_call = if mode == RowMode::Replace {
        MAX_REPLACED_PER_CALL
    } else {
        1
    };
    let mut calls = Vec::new();
    for (batch, rows) in batches.iter().enumerate() {
        let chunks = rows.readings.chunks(rows_per_call).enumerate();
        calls.extend(chunks.map(|(position, readings)| Call {
            batch,
            position,
            readings,
        }));
    }
    if pass == Pass::Second {
        // DynamoDB throttles each partition separately, so alternate between the things.
        calls.sort_by_key(|call| call.position);
    }
    calls
}

/// After an outage no further call starts, but running calls are awaited, because an abandoned
/// write could be applied after the reply.
async fn run_pass<'a>(
    store: &Store,
    batches: &[RowBatch<'a>],
    mode: RowMode,
    pass: Pass,
) -> PassOutcome<'a> {
    let calls = plan_calls(batches, mode, pass);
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

    let results = results.into_iter().map(|(_, result)| result);
    PassOutcome::new(batches, &calls, results)
}

impl<'a> PassOutcome<'a> {
    /// `results` has an element for each call, which is `None` if the call was not started.
    fn new(
        batches: &[RowBatch<'a>],
        calls: &[Call<'a, '_>],
        results: impl Iterator<Item = Option<Result<()>>>,
    ) -> Self {
        let remaining = batches
            .iter()
            .map(|batch| RowBatch {
                readings: Vec::new(),
                ..*batch
            })
            .collect();
        let mut outcome = Self {
            remaining,
            outage: None,
            refusal: None,
        };
        for (call, result) in calls.iter().zip(results) {
            match result {
                Some(Ok(())) => continue,
                Some(Err(error)) if !error.is_outage() => {
                    outcome.refusal.get_or_insert(error);
                    continue;
                }
                Some(Err(error)) => _ = outcome.outage.get_or_insert(error),
                None => {}
            }
            outcome.remaining[call.batch].readings.extend(call.readings);
        }
        outcome
    }

    fn is_complete(&self) -> bool {
        self.remaining.iter().all(|batch| batch.readings.is_empty())
    }
}

/// Removes the readings that are already stored exactly as this write would store them. It stops at
/// the first page of rows that has no such reading.
async fn without_stored(mut batch: RowBatch<'_>, mode: RowMode) -> Result<RowBatch<'_>> {
    let thing_readings = batch.thing.readings_unchecked();
    let store = thing_readings.store();
    let [first, .., last] = batch.readings[..] else {
        return Ok(batch);
    };
    let mut rows_allowed = MAX_COMPARED_PER_READING * batch.readings.len();
    let sort = SortKeyCondition::Between(sort_key(first.at), sort_key(last.at));
    let mut query = Query {
        sort,
        ..Query::new(Table::Metrics, thing_readings.key().as_str())
    };
    let mut is_stored = vec![false; batch.readings.len()];
    while rows_allowed > 0 && !store.is_budget_spent() && store.usage().read < MAX_READ_UNITS {
        query.limit = query.limit.min(rows_allowed);
        let page = store.query(&query).await?;
        rows_allowed = rows_allowed.saturating_sub(page.items.len());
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
