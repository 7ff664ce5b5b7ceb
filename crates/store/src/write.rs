//! Writes: single, in transactions and in batches.

use aws_sdk_dynamodb::{
    error::{ProvideErrorMetadata, SdkError},
    operation::transact_write_items::TransactWriteItemsError,
    types::{
        AttributeValue, ConditionCheck, Delete, DeleteRequest, Put, PutRequest,
        ReturnConsumedCapacity::Total, TransactWriteItem, Update, WriteRequest,
    },
};
use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream};

use crate::{
    Backoff, Condition, Error, Item, Key, Result, Store, UpdateAction,
    expression::Placeholders,
    handle::units,
    random_hex, random_id,
    schema::Table,
    text,
    throttle::{ThrottleBackoff, is_throttling},
};

#[derive(Debug, Clone)]
enum Action {
    Put(Item),
    Update(Vec<UpdateAction>),
    Delete,
    Check,
}

#[derive(Debug, Clone)]
pub struct Write {
    key: Key,
    action: Action,
    condition: Option<Condition>,
}

/// Sets what every kind of write has, on SDK builders that share method names but no trait.
macro_rules! complete {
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
    pub fn put(table: Table, item: Item) -> Self {
        Self {
            key: Key::from_item(table, &item),
            action: Action::Put(item),
            condition: None,
        }
    }

    /// Puts the item with a new random version, on condition that its `attribute` still has the version that was
    /// `read`, or still has none. Returns the new version too.
    ///
    /// The condition also accepts the new version, so that the write succeeds if the SDK sends it a second time.
    pub fn put_versioned(
        table: Table,
        mut item: Item,
        attribute: &'static str,
        read: Option<AttributeValue>,
    ) -> (Self, AttributeValue) {
        let version = text(random_id());
        item.insert(attribute.to_owned(), version.clone());
        let is_unchanged = Condition::unchanged(attribute, read);
        let is_resent = Condition::Equals(attribute, version.clone());
        (
            Self::put(table, item).when(Condition::Any(vec![is_unchanged, is_resent])),
            version,
        )
    }

    /// Creates the item if it is missing, unless a condition forbids that.
    pub fn update(key: Key, edits: Vec<UpdateAction>) -> Self {
        Self {
            key,
            action: Action::Update(edits),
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

    /// Only for a transaction.
    pub fn check(key: Key, condition: Condition) -> Self {
        Self {
            key,
            action: Action::Check,
            condition: Some(condition),
        }
    }

    #[must_use]
    pub fn when(self, condition: Condition) -> Self {
        Self {
            condition: Some(condition),
            ..self
        }
    }

    fn in_transaction(&self, store: &Store) -> Result<TransactWriteItem> {
        let part = TransactWriteItem::builder();
        let key = Some(self.key.to_item());
        let mut to = Placeholders::default();
        let part = match &self.action {
            Action::Put(item) => {
                complete!(Put::builder().set_item(Some(item.clone())), store, self, to)
                    .build()
                    .map(|put| part.put(put))
            }
            Action::Update(edits) => {
                let update = Update::builder()
                    .set_key(key)
                    .update_expression(to.update(edits));
                complete!(update, store, self, to)
                    .build()
                    .map(|update| part.update(update))
            }
            Action::Delete => complete!(Delete::builder().set_key(key), store, self, to)
                .build()
                .map(|delete| part.delete(delete)),
            Action::Check => complete!(ConditionCheck::builder().set_key(key), store, self, to)
                .build()
                .map(|check| part.condition_check(check)),
        };
        Ok(part.map_err(Error::storage)?.build())
    }
}

enum Outcome {
    Applied(f64),
    ConditionFailed,
    MetTransaction,
    Throttled,
}

fn outcome<E>(result: Result<f64, SdkError<E>>) -> Result<Outcome>
where
    E: ProvideErrorMetadata + std::error::Error + 'static,
{
    match result {
        Ok(units) => Ok(Outcome::Applied(units)),
        Err(error) => match error.code() {
            Some("ConditionalCheckFailedException") => Ok(Outcome::ConditionFailed),
            Some("TransactionConflictException") => Ok(Outcome::MetTransaction),
            code if is_throttling(code) => Ok(Outcome::Throttled),
            _ => Err(error.into()),
        },
    }
}

impl Store {
    /// Returns whether the condition held.
    pub async fn write(&self, write: Write) -> Result<bool> {
        self.commit(vec![write]).await
    }

    /// All or nothing, of at most 100 writes. Returns whether every condition held.
    pub fn commit(&self, writes: Vec<Write>) -> BoxFuture<'_, Result<bool>> {
        Box::pin(async move {
            let mut backoff = Backoff::default();
            let mut throttle = ThrottleBackoff::default();
            loop {
                // Boxed, since the SDK's futures are large and nest deeper than the compiler allows under ours.
                let outcome = match writes.as_slice() {
                    [only] => self.send_one(only).boxed().await,
                    many => self.send_transaction(many).boxed().await,
                };
                writes
                    .iter()
                    .for_each(|write| self.connection.cache.remove(&write.key));
                match outcome? {
                    Outcome::Applied(units) => {
                        self.meter_write(units);
                        return Ok(true);
                    }
                    Outcome::ConditionFailed => {
                        // DynamoDB charges for it but does not say how much: count the least it can be.
                        self.meter_write(if writes.len() == 1 {
                            1.0
                        } else {
                            2.0 * writes.len() as f64
                        });
                        return Ok(false);
                    }
                    Outcome::MetTransaction => backoff.wait().await?,
                    Outcome::Throttled => throttle.wait(self).await?,
                }
            }
        })
    }

    /// Independent writes, a few at a time. One whose condition fails is left out.
    pub fn write_each(&self, writes: Vec<Write>) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let writes: Vec<_> = writes
                .into_iter()
                .map(|write| Box::pin(self.write(write)))
                .collect();
            let results: Vec<_> = stream::iter(writes).buffer_unordered(16).collect().await;
            results.into_iter().try_for_each(|result| result.map(drop))
        })
    }

    async fn send_one(&self, write: &Write) -> Result<Outcome> {
        let key = Some(write.key.to_item());
        let mut to = Placeholders::default();
        macro_rules! send {
            ($call:expr) => {{
                let sent = complete!($call, self, write, to)
                    .return_consumed_capacity(Total)
                    .send()
                    .await;
                outcome(sent.map(|output| units(&output.consumed_capacity)))
            }};
        }
        match &write.action {
            Action::Put(item) => send!(self.begin_call()?.put_item().set_item(Some(item.clone()))),
            Action::Update(edits) => {
                send!(
                    self.begin_call()?
                        .update_item()
                        .set_key(key)
                        .update_expression(to.update(edits))
                )
            }
            Action::Delete => send!(self.begin_call()?.delete_item().set_key(key)),
            Action::Check => self.send_transaction(std::slice::from_ref(write)).await,
        }
    }

    async fn send_transaction(&self, writes: &[Write]) -> Result<Outcome> {
        let parts = writes
            .iter()
            .map(|write| write.in_transaction(self))
            .collect::<Result<_>>()?;
        let call = self
            .connection
            .client
            .transact_write_items()
            .set_transact_items(Some(parts));
        // One token for all attempts, since one that failed may have been applied before the next was throttled.
        let call = call
            .client_request_token(random_hex::<16>())
            .return_consumed_capacity(Total);
        let error = match self.send(|| call.clone().send()).await? {
            Ok(output) => return Ok(Outcome::Applied(units(output.consumed_capacity()))),
            Err(error) => error,
        };
        if let Some(TransactWriteItemsError::TransactionCanceledException(cancelled)) =
            error.as_service_error()
        {
            let because = |codes: &[&str]| {
                cancelled
                    .cancellation_reasons()
                    .iter()
                    .any(|reason| codes.contains(&reason.code().unwrap_or_default()))
            };
            if because(&["ConditionalCheckFailed"]) {
                return Ok(Outcome::ConditionFailed);
            }
            if because(&["ThrottlingError", "ProvisionedThroughputExceeded"]) {
                return Ok(Outcome::Throttled);
            }
            if because(&["TransactionConflict"]) {
                return Ok(Outcome::MetTransaction);
            }
        }
        Err(error.into())
    }

    /// Puts up to 25 items with distinct keys.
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

    /// Deletes any number of distinct keys of one table.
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
                .chunks(25)
                .map(|batch| self.send_batch(table, batch.to_vec()))
                .collect();
            // Every batch runs to its end before an error is passed on, so none lands after the caller moves on.
            let results: Vec<_> = stream::iter(batches).buffer_unordered(8).collect().await;
            keys.iter()
                .for_each(|key| self.connection.cache.remove(key));
            results.into_iter().collect()
        })
    }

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
            self.meter_write(units(output.consumed_capacity()));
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
