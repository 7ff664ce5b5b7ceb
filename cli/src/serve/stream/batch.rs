//! Hands one batch of stream records to the worker.

use anyhow::Result;
use embedded::{Record, Stream};
use shared::access::System;

/// As in the template.
pub(super) const MAX_RECORDS: usize = 1_000;

#[derive(Debug, PartialEq, Eq)]
pub enum Batch {
    /// More records may be waiting.
    Full,
    Last,
    /// Its first record failed.
    Stuck,
}

/// Returns how many of the records, from the first on, are dealt with. With `give_up`, that includes a first record
/// that fails, so that it holds up the others no longer.
pub(super) async fn handle(system: &System, batch: &[Record], give_up: bool) -> Result<usize> {
    let records = batch
        .iter()
        .map(|record| serde_json::from_str(&record.json))
        .collect::<Result<Vec<_>, _>>()?;
    Ok(
        match thingstead_worker::stream::handle(system, &records).await {
            Some(0) if give_up => {
                tracing::error!(
                    "a stream record is skipped; run `thingstead rebuild` for the thing named above"
                );
                1
            }
            failed => failed.unwrap_or(batch.len()),
        },
    )
}

/// One step through the stream in its own order, as Lambda takes it: hands the next records of all domains to the
/// worker, and consumes those that it dealt with.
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
