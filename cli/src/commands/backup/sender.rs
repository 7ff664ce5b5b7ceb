//! Sends a backup's items to one of the restore routes, in parallel gzip batches.

use std::{mem, thread};

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};

use super::refusals::{ItemKind, Refusals};
use crate::client::{Client, ErrorEntry, gzip, retry};

const PARALLEL_REQUESTS: usize = 4;
/// Half of the server's limit. A larger item is sent in a request of its own.
const MAX_BATCH_BYTES: usize = 512 * 1024;

struct Item {
    /// The item's line in the backup, for error messages.
    line_number: usize,
    json: String,
}

#[derive(Deserialize)]
struct BatchReply {
    errors: Vec<ErrorEntry>,
}

/// Queues items of one kind, and sends them whenever several batches are full.
pub struct BatchSender<'a> {
    client: &'a Client,
    path: String,
    kind: ItemKind,
    max_batch_items: usize,
    batches: Vec<Vec<Item>>,
    last_batch_bytes: usize,
}

impl<'a> BatchSender<'a> {
    pub fn new(client: &'a Client, path: String, kind: ItemKind, max_batch_items: usize) -> Self {
        Self {
            client,
            path,
            kind,
            max_batch_items,
            batches: Vec::new(),
            last_batch_bytes: 0,
        }
    }

    /// Queues an item. The queue is sent first if it is full.
    pub fn push(
        &mut self,
        line_number: usize,
        item: &impl Serialize,
        refusals: &mut Refusals,
    ) -> Result<()> {
        let item = Item {
            line_number,
            json: serde_json::to_string(item)?,
        };
        self.last_batch_bytes += item.json.len();
        if let Some(batch) = self.batches.last_mut()
            && batch.len() < self.max_batch_items
            && self.last_batch_bytes <= MAX_BATCH_BYTES
        {
            batch.push(item);
            return Ok(());
        }
        if self.batches.len() == PARALLEL_REQUESTS {
            self.flush(refusals)?;
        }
        self.last_batch_bytes = item.json.len();
        self.batches.push(vec![item]);
        Ok(())
    }

    /// Sends all queued batches, each on its own thread, and records what the server refused.
    pub fn flush(&mut self, refusals: &mut Refusals) -> Result<()> {
        let batches = mem::take(&mut self.batches);
        let sender = &*self;
        let results: Vec<_> = thread::scope(|scope| {
            let threads: Vec<_> = batches
                .iter()
                .map(|batch| scope.spawn(move || sender.send(batch)))
                .collect();
            threads.into_iter().map(|thread| thread.join()).collect()
        });
        for result in results {
            let refused = result.map_err(|_| anyhow!("a sending thread failed"))??;
            for (line_number, error) in refused {
                let cause = match error.field {
                    Some(field) => format!("`{field}`: {}", error.detail),
                    None => error.detail,
                };
                refusals.add(self.kind, error.code, line_number, &cause);
            }
        }
        Ok(())
    }

    /// Sends the items, and returns the line number and the error of each refused item. A failed
    /// request halves the batch, since the batch may have been too large to finish in time.
    fn send(&self, mut unsent: &[Item]) -> Result<Vec<(usize, ErrorEntry)>> {
        let mut refused = Vec::new();
        let mut batch_size = unsent.len();
        while !unsent.is_empty() {
            let mut backoff = retry::connection_backoff();
            let (batch, reply) = retry::on_status(retry::BUSY_OR_GATEWAY_ERROR, || {
                let batch = &unsent[..batch_size.min(unsent.len())];
                let body = request_body(batch)?;
                let post = || self.client.send("POST", &self.path, &body);
                let reply = retry::on_lost_connection(&mut backoff, post)
                    .inspect_err(|_| batch_size = batch_size.div_ceil(2))?;
                Ok((batch, reply))
            })?;
            let reply: BatchReply = self.client.parse(&reply.text)?;
            for error in reply.errors {
                let item = error.index.and_then(|index| batch.get(index));
                let item = item.with_context(|| self.client.unexpected_reply_message())?;
                refused.push((item.line_number, error));
            }
            unsent = &unsent[batch.len()..];
        }
        Ok(refused)
    }
}

fn request_body(batch: &[Item]) -> Result<Vec<u8>> {
    let items: Vec<_> = batch.iter().map(|item| item.json.as_str()).collect();
    gzip(format!(r#"{{"items":[{}]}}"#, items.join(",")).as_bytes())
}
