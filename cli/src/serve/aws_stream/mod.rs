//! Follows the metrics table's DynamoDB stream for `serve --aws`, while no stack's worker does.
//!
//! The worker accepts records twice and in any order. So shards are read independently, a child need not wait for
//! its parent, and positions are saved rarely.

mod record;
mod shard;

use std::{collections::HashSet, time::Duration};

use anyhow::{Context, Result};
use aws_sdk_dynamodbstreams::{Client, config::timeout::TimeoutConfig};
use runtime::aws::env_var;
use shared::access::System;
use store::Store;
use thingstead_worker::stream_state;
use tokio::{sync::watch, task::JoinSet, time::sleep};

use self::shard::ShardReader;
use super::Shutdown;
use crate::{
    aws::{Account, AccountChoice},
    install,
};

/// DynamoDB replaces a shard every few hours. Records in the new one wait at most this long.
const LIST_INTERVAL: Duration = Duration::from_secs(5);
const CALL_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct AwsStreamConsumer {
    store: Store,
    client: Client,
    stream_arn: String,
}

impl AwsStreamConsumer {
    /// Fails if the stream is needed and cannot be read, since no rule would then fire.
    pub async fn connect(store: Store) -> Result<Self> {
        let system = System::new(store.clone());
        let stream_arn = install::stream_arn(&system)
            .await?
            .context("the metrics table has no stream")?;
        let account = Account::load(&AccountChoice::default()).await?;
        let mut config = aws_sdk_dynamodbstreams::config::Builder::from(&account.config)
            .timeout_config(
                TimeoutConfig::builder()
                    .operation_timeout(CALL_TIMEOUT)
                    .build(),
            );
        // The SDK treats the stream as another service. Tables in an emulator have their stream there too.
        if let Some(url) = env_var("AWS_ENDPOINT_URL_DYNAMODB_STREAMS")
            .or_else(|| env_var("AWS_ENDPOINT_URL_DYNAMODB"))
        {
            config = config.endpoint_url(url);
        }
        let follower = Self {
            store,
            client: Client::from_conf(config.build()),
            stream_arn,
        };
        follower.shards_to_read().await.context(
            "cannot read the metrics table's stream, without which no rule fires; allow dynamodb:DescribeStream, \
             GetShardIterator and GetRecords on it, or add --no-worker",
        )?;
        Ok(follower)
    }

    pub async fn run(self, stop: Shutdown) -> Result<()> {
        let (is_reading, _) = watch::channel(true);
        let mut started = HashSet::new();
        let mut readers = JoinSet::new();
        while !stop.is_requested() {
            match self.shards_to_read().await {
                Ok(Some(shards)) => {
                    is_reading.send_replace(true);
                    for shard in shards.iter().filter(|shard| !started.contains(*shard)) {
                        readers.spawn(
                            ShardReader::new(self.clone(), shard.clone())
                                .run(is_reading.subscribe()),
                        );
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
            tokio::select! {
                () = sleep(LIST_INTERVAL) => {}
                () = stop.requested() => {}
            }
        }
        is_reading.send_replace(false);
        readers.join_all().await;
        Ok(())
    }

    /// `None` while a stack's worker reads them.
    async fn shards_to_read(&self) -> Result<Option<HashSet<String>>> {
        if stream_state::has_deployed_worker(&System::new(self.store.clone())).await? {
            return Ok(None);
        }
        let mut shards = HashSet::new();
        let mut after = None;
        loop {
            let request = self.client.describe_stream().stream_arn(&self.stream_arn);
            let reply = request.set_exclusive_start_shard_id(after).send().await?;
            let page = reply
                .stream_description
                .context("DynamoDB did not describe the stream")?;
            shards.extend(
                page.shards
                    .into_iter()
                    .flatten()
                    .filter_map(|shard| shard.shard_id),
            );
            after = page.last_evaluated_shard_id;
            if after.is_none() {
                return Ok(Some(shards));
            }
        }
    }
}
