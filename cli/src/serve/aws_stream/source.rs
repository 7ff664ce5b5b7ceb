//! The connection to the metrics table's DynamoDB stream.

use std::{collections::HashSet, time::Duration};

use anyhow::{Context, Result};
use aws_sdk_dynamodbstreams::{Client, config::timeout::TimeoutConfig};
use runtime::aws::env_var;
use shared::access::System;
use store::Store;

use crate::{
    aws::{Account, AccountChoice},
    install,
};

const CALL_TIMEOUT: Duration = Duration::from_secs(30);

/// A DynamoDB stream, with the client that reads it and the store that its table belongs to.
#[derive(Clone)]
pub(super) struct StreamSource {
    pub store: Store,
    pub client: Client,
    pub stream_arn: String,
}

impl StreamSource {
    pub async fn connect(store: Store) -> Result<Self> {
        let system = System::new(store.clone());
        let stream_arn = install::stream_arn(&system)
            .await?
            .context("the metrics table has no stream")?;
        let account = Account::load(&AccountChoice::default()).await?;
        let timeouts = TimeoutConfig::builder()
            .operation_timeout(CALL_TIMEOUT)
            .build();
        let mut config = aws_sdk_dynamodbstreams::config::Builder::from(&account.config)
            .timeout_config(timeouts);
        // The SDK treats streams as a separate service, but an emulator serves them at the same
        // endpoint as its tables.
        let endpoint = env_var("AWS_ENDPOINT_URL_DYNAMODB_STREAMS")
            .or_else(|| env_var("AWS_ENDPOINT_URL_DYNAMODB"));
        if let Some(url) = endpoint {
            config = config.endpoint_url(url);
        }
        Ok(Self {
            store,
            client: Client::from_conf(config.build()),
            stream_arn,
        })
    }

    /// The ids of all shards of the stream.
    pub async fn list_shards(&self) -> Result<HashSet<String>> {
        let mut shard_ids = HashSet::new();
        let mut after = None;
        loop {
            let request = self.client.describe_stream().stream_arn(&self.stream_arn);
            let reply = request.set_exclusive_start_shard_id(after).send().await?;
            let page = reply
                .stream_description
                .context("DynamoDB did not describe the stream")?;
            let shards = page.shards.into_iter().flatten();
            shard_ids.extend(shards.filter_map(|shard| shard.shard_id));
            after = page.last_evaluated_shard_id;
            if after.is_none() {
                return Ok(shard_ids);
            }
        }
    }
}
