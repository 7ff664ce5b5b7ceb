//! Consumes the embedded store's stream. Each domain's records are handled in order by a separate
//! task, so that a flood or a failing record in one domain does not delay another domain's alerts.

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
use super::worker::WORK_BUDGET;

pub use self::{
    backlog::Backlog,
    batch::{Batch, next_batch},
};

/// A domain's writes are delayed once its records have waited this long. Even with the polling
/// intervals for records and deliveries added, a notification is then sent within 5 seconds.
pub const MAX_LAG: Duration = Duration::from_secs(1);
/// Short, because back-pressure does not count the records written since the last poll.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
const TRIM_INTERVAL: Duration = Duration::from_millis(250);
/// The pause before a failed record is retried grows by this much each time.
const RETRY_STEP: Duration = Duration::from_secs(1);
const MAX_RETRY_PAUSE: Duration = Duration::from_secs(30);
const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(10);
/// After this many failures, a record is skipped.
const MAX_TRIES: u32 = 100;
const MAX_KEYS_PER_READ: usize = 10_000;
/// Limits the backlog's memory, at 24 bytes a record. Later records wait in the store.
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

/// Reads the embedded store's stream, and passes its records to the worker.
#[derive(Clone)]
pub struct StreamConsumer {
    pub store: Store,
    pub stream: Stream,
    pub backlog: Arc<Backlog>,
}

impl StreamConsumer {
    /// Runs until `shutdown` completes. Reading the stream blocks the thread. Records that are
    /// being handled at the shutdown are handled again after the next start.
    pub async fn run(self, shutdown: impl Future<Output = ()>) -> Result<()> {
        tokio::select! {
            failed = self.distribute() => return failed,
            () = self.trim_periodically() => {}
            () = shutdown => {}
        }
        self.backlog.record_stop();
        self.trim(0).await?;
        Ok(())
    }

    /// Adds new records to the backlog, and starts a task for each domain that has none. Returns
    /// only if such a task panics.
    async fn distribute(&self) -> Result<()> {
        let mut tasks = JoinSet::new();
        loop {
            while let Some(ended) = tasks.try_join_next() {
                ended?;
            }
            let limit = MAX_BACKLOG
                .saturating_sub(self.backlog.record_count())
                .min(MAX_KEYS_PER_READ);
            let keys = match self.stream.keys_after(self.backlog.last_added(), limit) {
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
                // The worker has its own account, so that its calls do not wait behind the calls of
                // the domain's requests.
                let domain = owner.as_deref().unwrap_or_default();
                let account = Account::background(&format!("stream {domain}"));
                tasks.spawn(account.scope(self.clone().handle_domain(owner)));
            }
            let may_have_more = keys.len() == MAX_KEYS_PER_READ;
            let pause = if may_have_more {
                Duration::ZERO
            } else {
                POLL_INTERVAL
            };
            sleep(pause).await;
        }
    }

    /// Handles a domain's records until none is waiting.
    async fn handle_domain(self, owner: Owner) {
        let mut tries = 0;
        loop {
            let pause = match self.handle_oldest(&owner, tries >= MAX_TRIES).await {
                Ok(Some(position)) => {
                    let has_more = self.backlog.remove_through(&owner, position);
                    if !has_more {
                        return;
                    }
                    tries = 0;
                    tokio::task::yield_now().await;
                    continue;
                }
                Ok(None) => (RETRY_STEP * tries).min(MAX_RETRY_PAUSE),
                Err(error) => {
                    tracing::error!(%error, "the stream cannot be read");
                    PAUSE_AFTER_ERROR
                }
            };
            tries += 1;
            self.backlog.record_failure(&owner);
            sleep(pause).await;
        }
    }

    /// Handles one batch of the owner's records. Returns the position of the last record that is
    /// done, or `None` if the first record failed.
    async fn handle_oldest(&self, owner: &Owner, give_up: bool) -> Result<Option<i64>> {
        let records = self
            .stream
            .records_at(&self.backlog.oldest(owner, batch::MAX_RECORDS))?;
        let system = System::new(self.store.with_budget(WORK_BUDGET));
        let done = batch::handle(&system, &records, give_up).await?;
        Ok(records[..done].last().map(|record| record.position))
    }

    async fn trim_periodically(&self) {
        let mut trimmed = 0;
        loop {
            sleep(TRIM_INTERVAL).await;
            match self.trim(trimmed).await {
                Ok(position) => trimmed = position,
                Err(error) => {
                    tracing::error!(%error, "the stream cannot be trimmed");
                    sleep(PAUSE_AFTER_ERROR).await;
                }
            }
        }
    }

    /// Removes the records that all domains are done with from the stream, unless they were already
    /// `trimmed`. Returns the position up to which the stream is trimmed.
    async fn trim(&self, trimmed: i64) -> Result<i64> {
        let done = self.backlog.done_through();
        if done > trimmed {
            self.stream.consume(done).await?;
        }
        Ok(done)
    }
}
