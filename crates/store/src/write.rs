//! Writes to DynamoDB: single writes, transactions and batches.

use aws_sdk_dynamodb::{
    error::{BuildError, ProvideErrorMetadata, SdkError},
    operation::transact_write_items::TransactWriteItemsError,
    types::{
        AttributeValue, ConditionCheck, Delete, DeleteRequest, Put, PutRequest,
        ReturnConsumedCapacity::Total, TransactWriteItem, Update, WriteRequest,
    },
};
use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream};

use crate::{
    Condition, Error, Item, Key, Result, Store, UpdateAction,
    expression::Placeholders,
    handle::consumed_units,
    random_hex, random_id,
    retry::Backoff,
    schema::Table,
    text,
    throttle::{ThrottleBackoff, is_throttling},
};

/// DynamoDB's limit for one `BatchWriteItem`.
const MAX_BATCH_ITEMS: usize = 25;
const CONCURRENT_BATCHES: usize = 8;
const CONCURRENT_WRITES: usize = 16;

#[derive(Debug, Clone)]
enum Action {
    Put(Item),
    Update(Vec<UpdateAction>),
    Delete,
    Check,
}

/// A change to one item, with an optional condition. Nothing is sent until the write is passed to a
/// method such as [`Store::write`] or [`Store::commit`].
#[derive(Debug, Clone)]
pub struct Write {
    key: Key,
    action: Action,
    condition: Option<Condition>,
}

/// Sets the table, the condition and the placeholders. This is a macro because the SDK's builders
/// share these method names, but no trait.
macro_rules! with_common_fields {
    ($builder:expr, $store:expr, $write:expr, $placeholders:expr) => {{
        let builder = $builder;
        let condition = $write
            .condition
            .as_ref()
            .map(|condition| $placeholders.condition(condition));
        let (names, values) = $placeholders.finish();
        builder
            .table_name($store.table_name($write.key.table))
            .set_condition_expression(condition)
            .set_expression_attribute_names(names)
            .set_expression_attribute_values(values)
    }};
}

impl Write {
    /// Creates the item, or replaces it completely.
    pub fn put(table: Table, item: Item) -> Self {
        Self {
            key: Key::from_item(table, &item),
            action: Action::Put(item),
            condition: None,
        }
    }

    /// Puts the item with a new random version in `attribute`, on condition that the stored version
    /// is still `read_version`. `None` means that the item or its version was missing. Returns the
    /// write and the new version.
    ///
    /// The condition also accepts the new version, so that the write succeeds if the SDK sends it a
    /// second time.
    pub fn put_versioned(
        table: Table,
        mut item: Item,
        attribute: &'static str,
        read_version: Option<AttributeValue>,
    ) -> (Self, AttributeValue) {
        let version = text(random_id());
        item.insert(attribute.to_owned(), version.clone());
        let is_unchanged = Condition::unchanged(attribute, read_version);
        let is_resent = Condition::Equals(attribute, version.clone());
        let write = Self::put(table, item).when(Condition::Any(vec![is_unchanged, is_resent]));
        (write, version)
    }

    /// Changes some attributes. DynamoDB creates a missing item, unless a condition forbids that.
    pub fn update(key: Key, actions: Vec<UpdateAction>) -> Self {
        Self {
            key,
            action: Action::Update(actions),
            condition: None,
        }
    }

    pub fn delete(key: Key) -> Self {
        Self {
            key,
            action: Action::Delete,
            condition: None,
        }
    }

    /// Changes nothing, but makes its transaction fail unless `condition` holds.
    pub fn check(key: Key, condition: Condition) -> Self {
        Self {
            key,
            action: Action::Check,
            condition: Some(condition),
        }
    }

    /// Sets the write's condition, and replaces any earlier condition.
    #[must_use]
    pub fn when(self, condition: Condition) -> Self {
        Self {
            condition: Some(condition),
            ..self
        }
    }

    fn to_transaction_item(&self, store: &Store) -> Result<TransactWriteItem, BuildError> {
        let builder = TransactWriteItem::builder();
        let key = Some(self.key.to_item());
        let mut placeholders = Placeholders::default();
        let builder = match &self.action {
            Action::Put(item) => {
                let put = Put::builder().set_item(Some(item.clone()));
                builder.put(with_common_fields!(put, store, self, placeholders).build()?)
            }
            Action::Update(actions) => {
                let update = Update::builder()
                    .set_key(key)
                    .update_expression(placeholders.update(actions));
                builder.update(with_common_fields!(update, store, self, placeholders).build()?)
            }
            Action::Delete => {
                let delete = Delete::builder().set_key(key);
                builder.delete(with_common_fields!(delete, store, self, placeholders).build()?)
            }
            Action::Check => {
                let check = ConditionCheck::builder().set_key(key);
                let check = with_common_fields!(check, store, self, placeholders);
                builder.condition_check(check.build()?)
            }
        };
        Ok(builder.build())
    }
}

/// DynamoDB's answer to one attempt at a write or a transaction.
enum Outcome {
    Applied {
        units: f64,
    },
    ConditionFailed,
    /// A concurrent transaction was changing one of the items.
    TransactionConflict,
    Throttled,
}

/// DynamoDB charges for a write whose condition fails, but does not report the units. This is the
/// least that it can charge.
fn min_units_of_failed_write(item_count: usize) -> f64 {
    if item_count == 1 {
        1.0
    } else {
        2.0 * item_count as f64
    }
}

/// Classifies the result of a single write, which holds the consumed units on success.
fn outcome<E>(result: Result<f64, SdkError<E>>) -> Result<Outcome>
where
    E: ProvideErrorMetadata + std::error::Error + 'static,
{
    match result {
        Ok(units) => Ok(Outcome::Applied { units }),
        Err(error) => match error.code() {
            Some("ConditionalCheckFailedException") => Ok(Outcome::ConditionFailed),
            Some("TransactionConflictException") => Ok(Outcome::TransactionConflict),
            code if is_throttling(code) => Ok(Outcome::Throttled),
            _ => Err(error.into()),
        },
    }
}

impl Store {
    /// Applies one write. Returns `false` if its condition failed.
    pub async fn write(&self, write: Write) -> Result<bool> {
        self.commit(vec![write]).await
    }

    /// Applies up to 100 writes atomically. Returns `false`, with nothing written, if a condition
    /// failed.
    ///
    /// Throttling and conflicts with other transactions are retried here. To retry a failed
    /// condition, use [`crate::retry_on_conflict`].
    pub fn commit(&self, writes: Vec<Write>) -> BoxFuture<'_, Result<bool>> {
        Box::pin(async move {
            let mut conflict_backoff = Backoff::default();
            let mut throttle = ThrottleBackoff::default();
            loop {
                // Unboxed, the SDK's large futures would nest deeper than the compiler allows.
                let outcome = match writes.as_slice() {
                    [only] => self.send_one(only).boxed().await,
                    many => self.send_transaction(many).boxed().await,
                };
                // Invalidate after an error too, because the write may have been applied.
                for write in &writes {
                    self.connection.item_cache.remove(&write.key);
                }
                match outcome? {
                    Outcome::Applied { units } => {
                        self.meter_write(units);
                        return Ok(true);
                    }
                    Outcome::ConditionFailed => {
                        self.meter_write(min_units_of_failed_write(writes.len()));
                        return Ok(false);
                    }
                    Outcome::TransactionConflict => conflict_backoff.wait().await?,
                    Outcome::Throttled => throttle.wait(self).await?,
                }
            }
        })
    }

    /// Applies independent writes concurrently. A write whose condition fails is skipped without an
    /// error.
    pub fn write_each(&self, writes: Vec<Write>) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let writes: Vec<_> = writes
                .into_iter()
                .map(|write| Box::pin(self.write(write)))
                .collect();
            let results: Vec<_> = stream::iter(writes)
                .buffer_unordered(CONCURRENT_WRITES)
                .collect()
                .await;
            results.into_iter().try_for_each(|result| result.map(drop))
        })
    }

    async fn send_one(&self, write: &Write) -> Result<Outcome> {
        let key = Some(write.key.to_item());
        let mut placeholders = Placeholders::default();
        macro_rules! send {
            ($call:expr) => {{
                let sent = with_common_fields!($call, self, write, placeholders)
                    .return_consumed_capacity(Total)
                    .send()
                    .await;
                outcome(sent.map(|output| consumed_units(&output.consumed_capacity)))
            }};
        }
        match &write.action {
            Action::Put(item) => send!(self.begin_call()?.put_item().set_item(Some(item.clone()))),
            Action::Update(actions) => {
                send!(
                    self.begin_call()?
                        .update_item()
                        .set_key(key)
                        .update_expression(placeholders.update(actions))
                )
            }
            Action::Delete => send!(self.begin_call()?.delete_item().set_key(key)),
            Action::Check => self.send_transaction(std::slice::from_ref(write)).await,
        }
    }

    async fn send_transaction(&self, writes: &[Write]) -> Result<Outcome> {
        let items = writes
            .iter()
            .map(|write| write.to_transaction_item(self))
            .collect::<Result<_, _>>()?;
        let call = self
            .connection
            .client
            .transact_write_items()
            .set_transact_items(Some(items));
        // Use one idempotency token for all attempts. An attempt that seemed to fail may have been
        // applied before the SDK's retry was throttled.
        let call = call
            .client_request_token(random_hex::<16>())
            .return_consumed_capacity(Total);
        let error = match self.send(|| call.clone().send()).await? {
            Ok(output) => {
                return Ok(Outcome::Applied {
                    units: consumed_units(output.consumed_capacity()),
                });
            }
            Err(error) => error,
        };
        if let Some(TransactWriteItemsError::TransactionCanceledException(cancelled)) =
            error.as_service_error()
        {
            let has_reason = |codes: &[&str]| {
                cancelled
                    .cancellation_reasons()
                    .iter()
                    .any(|reason| codes.contains(&reason.code().unwrap_or_default()))
            };
            if has_reason(&["ConditionalCheckFailed"]) {
                return Ok(Outcome::ConditionFailed);
            }
            if has_reason(&["ThrottlingError", "ProvisionedThroughputExceeded"]) {
                return Ok(Outcome::Throttled);
            }
            if has_reason(&["TransactionConflict"]) {
                return Ok(Outcome::TransactionConflict);
            }
        }
        Err(error.into())
    }

    /// Puts up to 25 items with distinct keys. This does not invalidate the cache.
    pub fn put_batch(&self, table: Table, items: Vec<Item>) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let mut requests = Vec::new();
            for item in items {
                let put = PutRequest::builder()
                    .set_item(Some(item))
                    .build()
                    .map_err(Error::storage)?;
                requests.push(WriteRequest::builder().put_request(put).build());
            }
            self.send_batch(table, requests).await
        })
    }

    /// Deletes any number of items from one table. The keys must be distinct.
    pub fn delete_many<'a>(&'a self, table: Table, keys: &'a [Key]) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let mut requests = Vec::new();
            for key in keys {
                let delete = DeleteRequest::builder()
                    .set_key(Some(key.to_item()))
                    .build()
                    .map_err(Error::storage)?;
                requests.push(WriteRequest::builder().delete_request(delete).build());
            }
            let batches: Vec<_> = requests
                .chunks(MAX_BATCH_ITEMS)
                .map(|batch| self.send_batch(table, batch.to_vec()))
                .collect();
            // Wait for all batches before returning an error, so that no delete is still in flight
            // when the caller continues.
            let results: Vec<_> = stream::iter(batches)
                .buffer_unordered(CONCURRENT_BATCHES)
                .collect()
                .await;
            for key in keys {
                self.connection.item_cache.remove(key);
            }
            results.into_iter().collect()
        })
    }

    /// Sends one `BatchWriteItem`, and retries the requests that DynamoDB leaves unprocessed.
    async fn send_batch(&self, table: Table, mut requests: Vec<WriteRequest>) -> Result<()> {
        let name = self.table_name(table);
        let mut throttle = ThrottleBackoff::default();
        loop {
            let sent = requests.len();
            let call = || {
                self.connection
                    .client
                    .batch_write_item()
                    .request_items(&name, requests.clone())
            };
            let output = self
                .send(|| call().return_consumed_capacity(Total).send())
                .await??;
            self.meter_write(consumed_units(output.consumed_capacity()));
            requests = output
                .unprocessed_items
                .unwrap_or_default()
                .remove(&name)
                .unwrap_or_default();
            if requests.is_empty() {
                return Ok(());
            }
            if requests.len() < sent {
                throttle.reset();
            }
            throttle.wait(self).await?;
        }
    }
}
