//! Consumes the metrics table's DynamoDB stream for `serve --aws`, unless a deployed worker does
//! so.
//!
//! The worker accepts records twice and in any order. So the shards are read independently, a child
//! shard does not wait for its parent, and positions are saved only rarely.

mod record;
mod shard;
mod source;

use std::{collections::HashSet, time::Duration};

use anyhow::{Context, Result};
use shared::access::System;
use store::Store;
use thingstead_worker::stream_state;
use tokio::{sync::watch, task::JoinSet};

use self::{shard::ShardReader, source::StreamSource};
use super::Shutdown;

/// How often the shards are listed. DynamoDB replaces a shard every few hours, and the records in
/// the new shard wait at most this long.
const LIST_INTERVAL: Duration = Duration::from_secs(5);

/// Runs a reader for each shard of the stream.
pub struct AwsStreamConsumer {
    source: StreamSource,
}

impl AwsStreamConsumer {
    /// Fails if the stream is needed and cannot be read, because no rule would then fire.
    pub async fn connect(store: Store) -> Result<Self> {
        let consumer = Self {
            source: StreamSource::connect(store).await?,
        };
        consumer.shards_to_read().await.context(
            "cannot read the metrics table's stream, without which no rule fires; allow dynamodb:DescribeStream, \
             GetShardIterator and GetRecords on it, or add --no-worker",
        )?;
        Ok(consumer)
    }

    pub async fn run(self, shutdown: Shutdown) -> Result<()> {
        let (is_reading, _) = watch::channel(true);
        let mut started = HashSet::new();
        let mut readers = JoinSet::new();
        while !shutdown.is_requested() {
            match self.shards_to_read().await {
                Ok(Some(shards)) => {
                    is_reading.send_replace(true);
                    for shard in shards.iter().filter(|shard| !started.contains(*shard)) {
                        let reader = ShardReader::new(self.source.clone(), shard.clone());
                        readers.spawn(reader.run(is_reading.subscribe()));
                    }
                    started = shards;
                }
                Ok(None) => {
                    is_reading.send_replace(false);
                    std::mem::take(&mut readers).join_all().await;
                    started.clear();
                }
                Err(error) => tracing::error!(
                    error = format!("{error:#}"),
                    "the stream's shards cannot be listed"
                ),
            }
            while let Some(ended) = readers.try_join_next() {
                ended?;
            }
            shutdown.sleep(LIST_INTERVAL).await;
        }
        is_reading.send_replace(false);
        readers.join_all().await;
        Ok(())
    }

    /// The ids of the stream's shards, or `None` while a deployed worker reads the stream.
    async fn shards_to_read(&self) -> Result<Option<HashSet<String>>> {
        let system = System::new(self.source.store.clone());
        if stream_state::has_deployed_worker(&system).await? {
            return Ok(None);
        }
        self.source.list_shards().await.map(Some)
    }
}
