//! Writes checked readings, with bounded concurrency, and invalidates what was derived from their days.

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use futures_util::{StreamExt, stream};
use series::{Day, Reading};
use shared::{
    access::{Access, WriteReadings},
    metrics::{RowMode, ThingAccess, skew},
};
use store::{Error, Name, Result};

use super::{
    WriteMode,
    targets::{WriteTarget, register_thing},
};
use crate::{RowBatch, digest::Digests, pause, write_rows};

const IN_FLIGHT: usize = 32;

pub(super) type Batches = BTreeMap<Name, (WriteTarget, Vec<Reading>)>;

pub(super) async fn store(
    access: &Access<WriteReadings>,
    batches: Batches,
    mode: WriteMode,
) -> Result<()> {
    let mut opening = Vec::new();
    for (name, (target, readings)) in batches
        .into_iter()
        .filter(|(_, (_, readings))| !readings.is_empty())
    {
        opening.push(open(access, name, target, readings));
    }
    let opened = all(access, opening).await?;

    let mut rows = Vec::new();
    for (thing_access, readings) in &opened {
        let skew = readings
            .last()
            .and_then(|newest| skew::measure(newest.at, access.now()));
        rows.push(RowBatch {
            thing: thing_access,
            readings: Vec::from_iter(readings),
            skew,
        });
    }
    let row_mode = if mode == WriteMode::Replace {
        RowMode::Replace
    } else {
        RowMode::Merge
    };
    let written = Box::pin(write_rows(rows, row_mode)).await.map_err(partly);

    // After the rows, and after a failure too, since some of them may be there.
    let mut invalidations = Vec::new();
    for (thing_access, readings) in &opened {
        invalidations.push(invalidate(thing_access, readings, mode));
    }
    let invalidated: Vec<_> = stream::iter(invalidations)
        .buffer_unordered(IN_FLIGHT)
        .collect()
        .await;
    written?;
    invalidated
        .into_iter()
        .collect::<Result<_>>()
        .map_err(partly)
}

/// `readings` are in time order. It makes no call for readings that are on time.
async fn invalidate(
    thing_access: &ThingAccess<WriteReadings>,
    readings: &[Reading],
    mode: WriteMode,
) -> Result<()> {
    let days = readings.iter().map(|reading| Day::of(reading.at)).collect();
    Box::pin(Digests::unchecked(thing_access.readings_unchecked()).invalidate_days(&days)).await?;
    if let Some(first) = readings.first().filter(|_| mode == WriteMode::Replace) {
        let is_replaced = |at| {
            readings
                .binary_search_by_key(&at, |reading| reading.at)
                .is_ok()
        };
        Box::pin(
            Digests::unchecked(thing_access.readings_unchecked())
                .invalidate_checkpoint(first.at, is_replaced),
        )
        .await?;
    }
    Ok(())
}

async fn open(
    access: &Access<WriteReadings>,
    name: Name,
    target: WriteTarget,
    readings: Vec<Reading>,
) -> Result<(Box<ThingAccess<WriteReadings>>, Vec<Reading>)> {
    let target = if matches!(target, WriteTarget::Unknown) {
        Box::pin(register_thing(access, &name)).await?
    } else {
        target
    };
    match target {
        WriteTarget::Writable(thing_access) => {
            Box::pin(pause::end_pause(thing_access.readings_unchecked())).await?;
            Ok((thing_access, readings))
        }
        _ => Err(Error::Unavailable(format!(
            "the thing `{name}` changed during the request"
        ))),
    }
}

/// After an outage nothing more starts, and what has started runs to its end: a write that was
/// abandoned could land after the reply.
async fn all<T>(
    access: &Access<WriteReadings>,
    work: Vec<impl Future<Output = Result<T>>>,
) -> Result<Vec<T>> {
    let failed = AtomicBool::new(false);
    let guarded: Vec<_> = work
        .into_iter()
        .map(|one| guard(access, &failed, one))
        .collect();
    let mut results: Vec<_> = stream::iter(guarded)
        .buffer_unordered(IN_FLIGHT)
        .collect()
        .await;
    results.sort_by_key(|result| !matches!(result, Some(Err(error)) if error.is_outage()));
    results
        .into_iter()
        .flatten()
        .collect::<Result<_>>()
        .map_err(partly)
}

fn partly(error: Error) -> Error {
    match error {
        Error::Unavailable(cause) => Error::Unavailable(format!(
            "{cause}. Some readings may be stored; those with a time can be sent again without duplicates"
        )),
        other => other,
    }
}

async fn guard<T>(
    access: &Access<WriteReadings>,
    failed: &AtomicBool,
    one: impl Future<Output = Result<T>>,
) -> Option<Result<T>> {
    if failed.load(Relaxed) {
        return None;
    }
    let late =
        || Error::Unavailable("the request ran out of time; send fewer readings at once".into());
    let result = if access.is_budget_spent() {
        Err(late())
    } else {
        one.await
    };
    failed.fetch_or(result.as_ref().is_err_and(Error::is_outage), Relaxed);
    Some(result)
}
