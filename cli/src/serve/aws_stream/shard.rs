//! Reads one shard of the stream, and hands its records to the worker.

use std::{collections::VecDeque, time::Duration};

use anyhow::Result;
use aws_sdk_dynamodbstreams::{error::ProvideErrorMetadata, types::ShardIteratorType};
use shared::access::System;
use store::TimeBudget;
use thingstead_worker::{
    stream::{self, Record},
    stream_state,
};
use tokio::{sync::watch, time::timeout};

use super::{record, source::StreamSource};

/// Short, so that Ctrl-C need not wait long for a batch.
const BATCH_BUDGET: TimeBudget = TimeBudget::seconds(2, 50);
const POLL_INTERVAL: Duration = Duration::from_millis(500);
const MAX_RETRY_WAIT: Duration = Duration::from_secs(30);
/// The same number of retries as in template.yaml. After these, a record is skipped, so that it no
/// longer blocks the others.
const MAX_TRIES: u32 = 100;
/// Saving the position costs a write. After a crash, up to this many records are handled again.
const RECORDS_BETWEEN_SAVES: usize = 500;

/// The progress of reading one shard.
pub(super) struct ShardReader {
    source: StreamSource,
    shard: String,
    iterator: Option<String>,
    /// Whether the shard is closed and all its records have been fetched.
    is_exhausted: bool,
    /// The records that have been fetched but not handled yet.
    pending: VecDeque<Record>,
    /// The sequence number of the last record handled.
    position: Option<String>,
    unsaved_records: usize,
    /// The number of consecutive failures.
    failures: u32,
}

impl ShardReader {
    pub fn new(source: StreamSource, shard: String) -> Self {
        Self {
            source,
            shard,
            iterator: None,
            is_exhausted: false,
            pending: VecDeque::new(),
            position: None,
            unsaved_records: 0,
            failures: 0,
        }
    }

    /// Reads to the end of the shard, or until `is_reading` turns false.
    pub async fn run(mut self, mut is_reading: watch::Receiver<bool>) {
        while *is_reading.borrow() && !(self.is_exhausted && self.pending.is_empty()) {
            let wait = self.step().await.unwrap_or_else(|error| {
                tracing::error!(
                    shard = self.shard,
                    error = format!("{error:#}"),
                    "the stream cannot be read"
                );
                self.iterator = None;
                self.back_off()
            });
            if !wait.is_zero() {
                timeout(wait, is_reading.changed()).await.ok();
            }
        }
        if let Err(error) = self.save_position().await {
            tracing::warn!(shard = self.shard, %error, "the stream position was not saved; records will be repeated");
        }
    }

    /// Fetches and handles one batch of records. Returns how long to wait before the next step.
    async fn step(&mut self) -> Result<Duration> {
        if self.pending.is_empty() {
            self.fetch().await?;
        }
        if self.pending.is_empty() {
            self.failures = 0;
            return Ok(POLL_INTERVAL);
        }
        let system = System::new(self.source.store.with_budget(BATCH_BUDGET));
        let handled = match stream::handle(&system, self.pending.make_contiguous()).await {
            Some(0) if self.failures < MAX_TRIES => return Ok(self.back_off()),
            Some(0) => {
                tracing::error!(
                    "a stream record is skipped; run `thingstead rebuild` for the thing named above"
                );
                1
            }
            first_failed => first_failed.unwrap_or(self.pending.len()),
        };
        self.failures = 0;
        self.position = self
            .pending
            .drain(..handled)
            .next_back()
            .map(|record| record.sequence_number().to_owned());
        self.unsaved_records += handled;
        if self.unsaved_records >= RECORDS_BETWEEN_SAVES {
            self.save_position().await?;
        }
        Ok(Duration::ZERO)
    }

    fn back_off(&mut self) -> Duration {
        self.failures += 1;
        Duration::from_secs(self.failures.into()).min(MAX_RETRY_WAIT)
    }

    /// Fetches the next page of records. After an error, such as an expired iterator, the next call
    /// starts again from `position`.
    async fn fetch(&mut self) -> Result<()> {
        let iterator = match self.iterator.take() {
            Some(iterator) => Some(iterator),
            None => self.new_iterator().await?,
        };
        if let Some(iterator) = iterator {
            let page = self
                .source
                .client
                .get_records()
                .shard_iterator(iterator)
                .send()
                .await?;
            self.pending = page
                .records()
                .iter()
                .map(record::for_worker)
                .collect::<Result<_, _>>()?;
            self.iterator = page.next_shard_iterator;
        }
        self.is_exhausted = self.iterator.is_none();
        Ok(())
    }

    /// An iterator that starts after the last handled record, or else at the shard's oldest record.
    /// Returns `None` if the shard has nothing more to read.
    async fn new_iterator(&mut self) -> Result<Option<String>> {
        let StreamSource {
            store,
            client,
            stream_arn,
        } = &self.source;
        let mut after = match &self.position {
            Some(position) => Some(position.clone()),
            None => stream_state::position(&System::new(store.clone()), &self.shard).await?,
        };
        loop {
            let kind = if after.is_some() {
                ShardIteratorType::AfterSequenceNumber
            } else {
                ShardIteratorType::TrimHorizon
            };
            let request = client
                .get_shard_iterator()
                .stream_arn(stream_arn)
                .shard_id(&self.shard);
            let result = request
                .shard_iterator_type(kind)
                .set_sequence_number(after.clone())
                .send()
                .await;
            match result {
                Ok(reply) => return Ok(reply.shard_iterator),
                Err(error) if error.code() == Some("ResourceNotFoundException") => return Ok(None),
                Err(error)
                    if error.code() == Some("TrimmedDataAccessException") && after.is_some() =>
                {
                    tracing::warn!(
                        "the stream has dropped records that may be unread; run `thingstead rebuild`"
                    );
                    after = None;
                }
                Err(error) => return Err(error.into()),
            }
        }
    }

    async fn save_position(&mut self) -> store::Result<()> {
        if let Some(position) = self.position.as_ref().filter(|_| self.unsaved_records > 0) {
            let system = System::new(self.source.store.clone());
            stream_state::save_position(&system, &self.shard, position).await?;
            self.unsaved_records = 0;
        }
        Ok(())
    }
}
