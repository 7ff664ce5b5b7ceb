//! Sends a backup's items to one of the restore routes, in gzipped batches and several at once.

use std::{io::Write, thread, time::Duration};

use anyhow::{Context, Result, anyhow};
use flate2::{Compression, write::GzEncoder};
use serde::{Deserialize, Serialize};

use super::refusals::Refusals;
use crate::client::{Client, ErrorEntry, Retry, status_of};

const BATCHES_AT_ONCE: usize = 4;
/// Half of what the server takes. An item that is larger goes alone.
const MAX_BATCH_BYTES: usize = 512 * 1024;
const MAX_CONNECTION_RETRIES: u32 = 3;

struct Item {
    /// Its line in the backup.
    line: usize,
    json: String,
}

#[derive(Deserialize)]
struct Outcome {
    errors: Vec<ErrorEntry>,
}

pub struct Sender<'a> {
    client: &'a Client,
    path: String,
    /// What the items are, for [`Refusals`].
    kind: &'static str,
    max_items: usize,
    batches: Vec<Vec<Item>>,
    last_batch_bytes: usize,
}

impl<'a> Sender<'a> {
    pub fn new(client: &'a Client, path: String, kind: &'static str, max_items: usize) -> Self {
        Self {
            client,
            path,
            kind,
            max_items,
            batches: Vec::new(),
            last_batch_bytes: 0,
        }
    }

    /// Queues the item, after sending what is queued if there is no more room.
    pub fn push(
        &mut self,
        line: usize,
        item: &impl Serialize,
        refusals: &mut Refusals,
    ) -> Result<()> {
        let item = Item {
            line,
            json: serde_json::to_string(item)?,
        };
        self.last_batch_bytes += item.json.len();
        if let Some(batch) = self.batches.last_mut()
            && batch.len() < self.max_items
            && self.last_batch_bytes <= MAX_BATCH_BYTES
        {
            batch.push(item);
            return Ok(());
        }
        if self.batches.len() == BATCHES_AT_ONCE {
            self.flush(refusals)?;
        }
        self.last_batch_bytes = item.json.len();
        self.batches.push(vec![item]);
        Ok(())
    }

    /// Sends all that is queued.
    pub fn flush(&mut self, refusals: &mut Refusals) -> Result<()> {
        let batches = std::mem::take(&mut self.batches);
        let sender = &*self;
        let results: Vec<_> = thread::scope(|scope| {
            let threads: Vec<_> = batches
                .iter()
                .map(|batch| scope.spawn(move || sender.send(batch)))
                .collect();
            threads.into_iter().map(|thread| thread.join()).collect()
        });
        for result in results {
            for (line, fault) in result.map_err(|_| anyhow!("a sending thread failed"))?? {
                let field = fault
                    .field
                    .map(|field| format!("`{field}`: "))
                    .unwrap_or_default();
                refusals.add(
                    self.kind,
                    fault.code,
                    line,
                    &format!("{field}{}", fault.detail),
                );
            }
        }
        Ok(())
    }

    /// Returns each refusal with its line. A busy server gets smaller batches, since it may be the size that it cannot
    /// finish in time.
    fn send(&self, mut left: &[Item]) -> Result<Vec<(usize, ErrorEntry)>> {
        let mut faults = Vec::new();
        let mut size = left.len();
        let mut retry = Retry::default();
        let mut retries = 0;
        while !left.is_empty() {
            let (batch, rest) = left.split_at(size.min(left.len()));
            match self.client.send("POST", &self.path, &pack(batch)?) {
                Ok(reply) => {
                    for fault in self.client.parse::<Outcome>(&reply.text)?.errors {
                        let item = fault.index.and_then(|index| batch.get(index));
                        faults.push((
                            item.with_context(|| self.client.unexpected_reply_message())?
                                .line,
                            fault,
                        ));
                    }
                    left = rest;
                    retry = Retry::default();
                    retries = 0;
                }
                Err(error) if status_of(&error).is_none() && retries < MAX_CONNECTION_RETRIES => {
                    retries += 1;
                    thread::sleep(Duration::from_millis(100 << retries));
                }
                Err(error) => {
                    size = size.div_ceil(2);
                    retry.wait(error, &[429, 502, 503, 504])?;
                }
            }
        }
        Ok(faults)
    }
}

fn pack(batch: &[Item]) -> Result<Vec<u8>> {
    let items = Vec::from_iter(batch.iter().map(|item| item.json.as_str())).join(",");
    let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
    write!(packed, r#"{{"items":[{items}]}}"#)?;
    Ok(packed.finish()?)
}
