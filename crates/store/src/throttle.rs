//! Waits out DynamoDB's throttling for as long as the request has time.
//!
//! The SDK cannot do that. It gives up after a fixed number of attempts, and pays for each retry from one token bucket
//! for the whole process, which a hot partition empties. Failed calls of other requests would then get no retry.

use std::time::Duration;

use aws_sdk_dynamodb::{
    config::retry::{ClassifyRetry, RetryAction},
    error::{ProvideErrorMetadata, SdkError},
    operation::{
        batch_get_item::BatchGetItemError, batch_write_item::BatchWriteItemError,
        delete_item::DeleteItemError, get_item::GetItemError, put_item::PutItemError,
        query::QueryError, scan::ScanError, transact_write_items::TransactWriteItemsError,
        update_item::UpdateItemError,
    },
};
use aws_smithy_runtime_api::client::interceptors::context::InterceptorContext;
use jiff::{SignedDuration, Timestamp};

use crate::{Error, Result, Store};

pub(crate) const THROTTLED: &str =
    "DynamoDB is throttling requests; try again shortly, or raise the tables' capacity";

const FIRST_PAUSE: Duration = Duration::from_millis(25);
/// A partition earns its units by the second, so longer pauses would leave some unused.
const MAX_PAUSE: Duration = Duration::from_millis(400);
/// The end of a request's time is kept for the calls that must follow its work, such as invalidating days.
const RESERVE: SignedDuration = SignedDuration::from_secs(4);
/// For a handle that has no time budget.
const DEFAULT_RETRY_TIMEOUT: SignedDuration = SignedDuration::from_secs(5);

pub(crate) fn is_throttling(code: Option<&str>) -> bool {
    matches!(
        code,
        Some(
            "ProvisionedThroughputExceededException"
                | "ThrottlingException"
                | "RequestLimitExceeded"
        )
    )
}

/// Keeps the SDK from retrying throttled calls on items. It still retries those that manage tables.
#[derive(Debug)]
pub struct NoRetryOnThrottling;

impl ClassifyRetry for NoRetryOnThrottling {
    fn classify_retry(&self, context: &InterceptorContext) -> RetryAction {
        let error = context
            .output_or_error()
            .and_then(|result| result.err()?.as_operation_error());
        let Some(error) = error else {
            return RetryAction::NoActionIndicated;
        };
        macro_rules! code_of {
            ($($kind:ty),*) => { None$(.or_else(|| error.downcast_ref::<$kind>()?.code()))* };
        }
        let read = code_of!(GetItemError, BatchGetItemError, QueryError, ScanError);
        let write = code_of!(
            PutItemError,
            UpdateItemError,
            DeleteItemError,
            BatchWriteItemError,
            TransactWriteItemsError
        );
        if is_throttling(read.or(write)) {
            RetryAction::RetryForbidden
        } else {
            RetryAction::NoActionIndicated
        }
    }

    fn name(&self) -> &'static str {
        "leave throttling to the store"
    }
}

/// The pauses between the attempts of one call.
#[derive(Default)]
pub(crate) struct ThrottleBackoff {
    attempts: u32,
    /// `None` until the call is first throttled.
    give_up: Option<Timestamp>,
    /// When the last pause was to end. It bounds the wait even if the clock steps back.
    resumed: Timestamp,
}

impl ThrottleBackoff {
    /// Pauses before the next attempt, or fails if there is no time for one.
    pub async fn wait(&mut self, store: &Store) -> Result<()> {
        store.request_state().was_throttled = true;
        if !store.retries_throttled {
            return Err(Error::Unavailable(THROTTLED.into()));
        }
        let now = store.now().max(self.resumed);
        let longest = (FIRST_PAUSE * (1 << self.attempts.min(8))).min(MAX_PAUSE);
        let pause = longest.mul_f64(0.5 + fastrand::f64() / 2.0);
        self.attempts += 1;
        self.resumed = now + pause;
        if self.resumed
            >= *self
                .give_up
                .get_or_insert_with(|| store.retry_deadline(now))
        {
            tracing::warn!(
                attempts = self.attempts,
                "DynamoDB throttled a call for as long as it could wait"
            );
            return Err(Error::Unavailable(THROTTLED.into()));
        }
        store.clock().sleep(pause).await;
        Ok(())
    }

    /// A part of a batch got through, so the next pause is short again.
    pub fn reset(&mut self) {
        self.attempts = 0;
    }
}

impl Store {
    /// A handle on the same request whose calls fail at once if they are throttled.
    #[must_use]
    pub fn without_throttle_retries(&self) -> Self {
        Self {
            retries_throttled: false,
            ..self.clone()
        }
    }

    /// Whether any call of this request has been throttled.
    pub fn was_throttled(&self) -> bool {
        self.request_state().was_throttled
    }

    fn retry_deadline(&self, now: Timestamp) -> Timestamp {
        let Some((start, budget)) = self.budget else {
            return now + DEFAULT_RETRY_TIMEOUT;
        };
        let end = start + budget.hard_limit;
        if now < end - RESERVE - MAX_PAUSE {
            end - RESERVE
        } else {
            end
        }
    }

    /// Makes the call until it is not throttled. The inner result is DynamoDB's answer.
    pub(crate) async fn send<T, E, F>(&self, call: impl Fn() -> F) -> Result<Result<T, SdkError<E>>>
    where
        E: ProvideErrorMetadata,
        F: Future<Output = Result<T, SdkError<E>>>,
    {
        let mut throttle = ThrottleBackoff::default();
        loop {
            self.begin_call()?;
            match call().await {
                Err(error) if is_throttling(error.code()) => {}
                answer => return Ok(answer),
            }
            throttle.wait(self).await?;
        }
    }
}
