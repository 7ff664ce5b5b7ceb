//! Follows the embedded store's stream. Each domain's records are handled in order by a task of their own, so that
//! one domain's flood, or its failing record, does not delay another's alerts.

mod backlog;
mod batch;

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use embedded::{Account, Stream};
use serde::Deserialize;
use shared::{access::System, metrics::split_partition_key};
use store::Store;
use tokio::{task::JoinSet, time::sleep};

use self::backlog::Owner;
use super::worker::TURN;

pub use self::{
    backlog::Backlog,
    batch::{Batch, next_batch},
};

/// A domain's writes are held back once its records have waited this long. With the polls for records and for
/// deliveries, a notification then still leaves within 5 seconds.
pub const MAX_LAG: Duration = Duration::from_secs(1);
/// Short, since back-pressure knows nothing of the records that were written since the last poll.
const POLL: Duration = Duration::from_millis(100);
const CONSUME_INTERVAL: Duration = Duration::from_millis(250);
const RETRY_STEP: Duration = Duration::from_secs(1);
const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(10);
const MAX_TRIES: u32 = 100;
const MAX_KEYS_PER_READ: usize = 10_000;
/// Bounds the backlog's memory, at 24 bytes a record. Later records wait in the store.
const MAX_BACKLOG: usize = 1_000_000;

#[derive(Deserialize)]
struct Keys {
    #[serde(rename = "domain.thing")]
    partition: Text,
}

#[derive(Deserialize)]
struct Text {
    #[serde(rename = "S")]
    text: String,
}

fn owner_of(keys: &str) -> Owner {
    let keys: Keys = serde_json::from_str(keys).ok()?;
    split_partition_key(&keys.partition.text).map(|(domain, _)| domain)
}

#[derive(Clone)]
pub struct StreamConsumer {
    pub store: Store,
    pub stream: Stream,
    pub backlog: Arc<Backlog>,
}

impl StreamConsumer {
    /// It blocks its threads while it reads. What is under way at the `stop` is handled again after the next start.
    pub async fn run(self, stop: impl Future<Output = ()>) -> Result<()> {
        tokio::select! {
            failed = self.distribute() => return failed,
            () = self.keep_consuming() => {}
            () = stop => {}
        }
        self.backlog.note_stop();
        self.consume(0).await?;
        Ok(())
    }

    /// Sorts new records by domain. It ends only if a domain's task panics.
    async fn distribute(&self) -> Result<()> {
        let mut tasks = JoinSet::new();
        loop {
            while let Some(ended) = tasks.try_join_next() {
                ended?;
            }
            let room = MAX_BACKLOG
                .saturating_sub(self.backlog.record_count())
                .min(MAX_KEYS_PER_READ);
            let keys = match self.stream.keys_after(self.backlog.last_added(), room) {
                Ok(keys) => keys,
                Err(error) => {
                    tracing::error!(%error, "the stream cannot be read");
                    sleep(PAUSE_AFTER_ERROR).await;
                    continue;
                }
            };
            let records = keys
                .iter()
                .map(|keys| (keys.position, owner_of(&keys.json)))
                .collect();
            for owner in self.backlog.add(records) {
                // Not the account of the domain's requests, behind whose calls the worker's would have to wait.
                let account = Account::background(&format!(
                    "stream {}",
                    owner.as_deref().unwrap_or_default()
                ));
                tasks.spawn(account.scope(self.clone().work_off(owner)));
            }
            sleep(if keys.len() == MAX_KEYS_PER_READ {
                Duration::ZERO
            } else {
                POLL
            })
            .await;
        }
    }

    /// Ends when the domain has no more records waiting.
    async fn work_off(self, owner: Owner) {
        let mut tries = 0;
        loop {
            let pause = match self.handle_oldest(&owner, tries >= MAX_TRIES).await {
                Ok(Some(position)) if self.backlog.remove_through(&owner, position) => {
                    tries = 0;
                    tokio::task::yield_now().await;
                    continue;
                }
                Ok(Some(_)) => return,
                Ok(None) => RETRY_STEP * tries.min(30),
                Err(error) => {
                    tracing::error!(%error, "the stream cannot be read");
                    PAUSE_AFTER_ERROR
                }
            };
            tries += 1;
            self.backlog.note_failure(&owner);
            sleep(pause).await;
        }
    }

    /// Returns the position of the last record that is dealt with, or `None` if the first failed.
    async fn handle_oldest(&self, owner: &Owner, give_up: bool) -> Result<Option<i64>> {
        let records = self
            .stream
            .records_at(&self.backlog.oldest(owner, batch::MAX_RECORDS))?;
        let done = batch::handle(
            &System::new(self.store.with_budget(TURN)),
            &records,
            give_up,
        )
        .await?;
        Ok(records[..done].last().map(|record| record.position))
    }

    async fn keep_consuming(&self) {
        let mut consumed = 0;
        loop {
            sleep(CONSUME_INTERVAL).await;
            match self.consume(consumed).await {
                Ok(position) => consumed = position,
                Err(error) => {
                    tracing::error!(%error, "the stream cannot be trimmed");
                    sleep(PAUSE_AFTER_ERROR).await;
                }
            }
        }
    }

    /// Consumes what all domains are done with, if that goes beyond `consumed`. Returns how far it goes.
    async fn consume(&self, consumed: i64) -> Result<i64> {
        let done = self.backlog.done_through();
        if done > consumed {
            self.stream.consume(done).await?;
        }
        Ok(done)
    }
}
