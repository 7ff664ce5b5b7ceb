//! Stores checked readings, and invalidates the digests of their days.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use futures_util::{StreamExt, stream};
use series::{Day, Reading};
use shared::{
    access::{Access, WriteReadings},
    metrics::{RowMode, ThingAccess, skew},
};
use store::{Error, Result};

use super::{
    batches::ThingBatch,
    options::WriteMode,
    rows::{RowBatch, write_rows},
    targets::{WriteTarget, register_thing},
};
use crate::{digest_table::Digests, pause};

const THINGS_IN_FLIGHT: usize = 32;

/// A thing that exists and accepts readings, with the rows to store for it.
struct WritableBatch {
    thing: Box<ThingAccess<WriteReadings>>,
    readings: Vec<Reading>,
}

pub(super) async fn store(
    access: &Access<WriteReadings>,
    batches: Vec<ThingBatch>,
    mode: WriteMode,
) -> Result<()> {
    let mut preparations = Vec::new();
    for batch in batches {
        if !batch.readings.is_empty() {
            preparations.push(make_writable(access, batch));
        }
    }
    let batches = run_until_outage(access, preparations).await?;

    let mut rows = Vec::new();
    for batch in &batches {
        let newest = batch.readings.last();
        rows.push(RowBatch {
            thing: &batch.thing,
            readings: Vec::from_iter(&batch.readings),
            skew: newest.and_then(|newest| skew::measure(newest.at, access.now())),
        });
    }
    let row_mode = match mode {
        WriteMode::Merge => RowMode::Merge,
        WriteMode::Replace => RowMode::Replace,
    };
    let written = Box::pin(write_rows(rows, row_mode)).await;

    // Digests are invalidated after the rows are written. That includes a failed write, which may
    // have stored some rows.
    let mut invalidations = Vec::new();
    for batch in &batches {
        invalidations.push(invalidate_digests(&batch.thing, &batch.readings, mode));
    }
    let invalidated: Vec<_> = stream::iter(invalidations)
        .buffer_unordered(THINGS_IN_FLIGHT)
        .collect()
        .await;
    written
        .and(invalidated.into_iter().collect())
        .map_err(note_partial_write)
}

/// `readings` must be in time order. Recent readings are in no digest yet, and cost no call.
async fn invalidate_digests(
    thing_access: &ThingAccess<WriteReadings>,
    readings: &[Reading],
    mode: WriteMode,
) -> Result<()> {
    let days = readings.iter().map(|reading| Day::of(reading.at)).collect();
    let digests = Digests::unchecked(thing_access.readings_unchecked());
    Box::pin(digests.invalidate_days(&days)).await?;
    if let Some(first) = readings.first().filter(|_| mode == WriteMode::Replace) {
        let is_replaced = |at| {
            readings
                .binary_search_by_key(&at, |reading| reading.at)
                .is_ok()
        };
        Box::pin(digests.invalidate_checkpoint(first.at, is_replaced)).await?;
    }
    Ok(())
}

/// Creates the thing if it is new, and ends its pause if it was restored from a backup.
async fn make_writable(access: &Access<WriteReadings>, batch: ThingBatch) -> Result<WritableBatch> {
    let ThingBatch {
        name,
        target,
        readings,
    } = batch;
    let target = if matches!(target, WriteTarget::Unknown) {
        Box::pin(register_thing(access, &name)).await?
    } else {
        target
    };
    match target {
        WriteTarget::Writable(thing_access) => {
            Box::pin(pause::end_pause(thing_access.readings_unchecked())).await?;
            Ok(WritableBatch {
                thing: thing_access,
                readings,
            })
        }
        _ => Err(Error::Unavailable(format!(
            "the thing `{name}` changed during the request"
        ))),
    }
}

/// Runs the tasks concurrently. After an outage no further task starts, but running tasks are
/// awaited, because an abandoned write could be applied after the reply.
async fn run_until_outage<T>(
    access: &Access<WriteReadings>,
    tasks: Vec<impl Future<Output = Result<T>>>,
) -> Result<Vec<T>> {
    let has_failed = AtomicBool::new(false);
    let guarded: Vec<_> = tasks
        .into_iter()
        .map(|task| run_unless_failed(access, &has_failed, task))
        .collect();
    let mut results: Vec<_> = stream::iter(guarded)
        .buffer_unordered(THINGS_IN_FLIGHT)
        .collect()
        .await;
    // Report an outage in preference to any other error.
    results.sort_by_key(|result| !matches!(result, Some(Err(error)) if error.is_outage()));
    results
        .into_iter()
        .flatten()
        .collect::<Result<_>>()
        .map_err(note_partial_write)
}

/// Adds to an outage's message that the request may have been stored in part.
fn note_partial_write(error: Error) -> Error {
    match error {
        Error::Unavailable(cause) => Error::Unavailable(format!(
            "{cause}. Some readings may be stored; those with a time can be sent again without duplicates"
        )),
        other => other,
    }
}

/// Returns `None`, without running the task, if another task has met an outage.
async fn run_unless_failed<T>(
    access: &Access<WriteReadings>,
    has_failed: &AtomicBool,
    task: impl Future<Output = Result<T>>,
) -> Option<Result<T>> {
    if has_failed.load(Relaxed) {
        return None;
    }
    let out_of_time =
        || Error::Unavailable("the request ran out of time; send fewer readings at once".into());
    let result = if access.is_budget_spent() {
        Err(out_of_time())
    } else {
        task.await
    };
    has_failed.fetch_or(result.as_ref().is_err_and(Error::is_outage), Relaxed);
    Some(result)
}
