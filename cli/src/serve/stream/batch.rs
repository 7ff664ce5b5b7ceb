//! Passes a batch of the embedded store's stream records to the worker.

use anyhow::Result;
use embedded::{Record, Stream};
use shared::access::System;

/// The same batch size as in template.yaml.
pub(super) const MAX_RECORDS: usize = 1_000;

/// The result of [`next_batch`].
#[derive(Debug, PartialEq, Eq)]
pub enum Batch {
    /// More records may be waiting.
    Full,
    /// The batch reached the end of the stream.
    Last,
    /// The first record of the batch failed, so nothing was consumed.
    Stuck,
}

/// Returns how many records at the start of the batch are done. With `give_up`, a failing first
/// record is skipped and counts as done, so that it no longer blocks the others.
pub(super) async fn handle(system: &System, batch: &[Record], give_up: bool) -> Result<usize> {
    let records = batch
        .iter()
        .map(|record| serde_json::from_str(&record.json))
        .collect::<Result<Vec<_>, _>>()?;
    let first_failed = thingstead_worker::stream::handle(system, &records).await;
    Ok(match first_failed {
        Some(0) if give_up => {
            tracing::error!(
                "a stream record is skipped; run `thingstead rebuild` for the thing named above"
            );
            1
        }
        Some(index) => index,
        None => batch.len(),
    })
}

/// Passes the next records of all domains to the worker in the stream's order, as Lambda does, and
/// consumes the records that are done.
pub async fn next_batch(system: &System, stream: &Stream, give_up: bool) -> Result<Batch> {
    let batch = stream.read(MAX_RECORDS).await?;
    let done = handle(system, &batch, give_up).await?;
    match batch[..done].last() {
        Some(last) => stream.consume(last.position).await?,
        None if batch.is_empty() => {}
        None => return Ok(Batch::Stuck),
    }
    let bytes: usize = batch.iter().map(|record| record.json.len()).sum();
    let is_last = done == batch.len() && done < MAX_RECORDS && bytes < Stream::MAX_READ_BYTES;
    Ok(if is_last { Batch::Last } else { Batch::Full })
}
