//! Retries throttled calls for as long as the request has time.
//!
//! The SDK's retries do not suit throttling. The SDK gives up after a fixed number of attempts. It
//! also pays for retries from one token bucket per process, so one hot partition would use up the
//! retries of all other requests.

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
/// A partition's capacity refills every second, so longer pauses would leave capacity unused.
const MAX_PAUSE: Duration = Duration::from_millis(400);
/// The end of a request's time budget is reserved for the calls that must follow its main work,
/// such as invalidating day digests.
const CLEANUP_TIME: SignedDuration = SignedDuration::from_secs(4);
/// How long a handle without a time budget retries one call.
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

/// Stops the SDK from retrying throttled reads and writes of items. The SDK still retries the calls
/// that manage tables.
#[derive(Debug)]
pub(crate) struct NoRetryOnThrottling;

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

/// Exponential back-off with jitter, between the attempts of one throttled call. It sleeps on the
/// store's clock, and is limited by time instead of by attempts.
#[derive(Default)]
pub(crate) struct ThrottleBackoff {
    attempts: u32,
    /// When to give up. This is set when the call is first throttled.
    deadline: Option<Timestamp>,
    /// When the last pause was due to end. Counting from here bounds the total wait even if the
    /// clock steps back.
    last_pause_end: Timestamp,
}

impl ThrottleBackoff {
    /// Sleeps before the next attempt, or fails if no time is left for another attempt.
    pub async fn wait(&mut self, store: &Store) -> Result<()> {
        store.request_state().was_throttled = true;
        if !store.retries_throttled {
            return Err(Error::Unavailable(THROTTLED.into()));
        }
        let now = store.now().max(self.last_pause_end);
        let max_pause = (FIRST_PAUSE * (1 << self.attempts.min(8))).min(MAX_PAUSE);
        let pause = max_pause.mul_f64(0.5 + fastrand::f64() / 2.0);
        self.attempts += 1;
        self.last_pause_end = now + pause;
        let deadline = *self
            .deadline
            .get_or_insert_with(|| store.retry_deadline(now));
        if self.last_pause_end >= deadline {
            tracing::warn!(
                attempts = self.attempts,
                "DynamoDB throttled a call for as long as it could wait"
            );
            return Err(Error::Unavailable(THROTTLED.into()));
        }
        store.clock().sleep(pause).await;
        Ok(())
    }

    /// Makes the next pause short again, after a part of a batch has succeeded. The deadline stays.
    pub fn reset(&mut self) {
        self.attempts = 0;
    }
}

impl Store {
    /// Returns a handle for the same request, whose calls fail at once if they are throttled.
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

    /// When to stop retrying a call that is first throttled at `now`. A call near the end of the
    /// budget may use the [`CLEANUP_TIME`], and an earlier call may not.
    fn retry_deadline(&self, now: Timestamp) -> Timestamp {
        let Some((start, budget)) = self.budget else {
            return now + DEFAULT_RETRY_TIMEOUT;
        };
        let end = start + budget.hard_limit;
        if now < end - CLEANUP_TIME - MAX_PAUSE {
            end - CLEANUP_TIME
        } else {
            end
        }
    }

    /// Makes the call, and retries it while it is throttled. The outer error means that the store
    /// gave up, and the inner result is DynamoDB's response.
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
