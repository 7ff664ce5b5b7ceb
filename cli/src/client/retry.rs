//! When the client retries a request, and how long it waits first.

use std::{thread, time::Duration};

use anyhow::Result;
use backon::{Backoff, BackoffBuilder, BlockingRetryable, ExponentialBuilder};
use web::Problem;

use super::error::{ApiError, status_of};

/// The statuses with which the API asks for a retry.
pub const BUSY: &[u16] = &[429, 503];
/// Adds the statuses of a failed gateway. The request may have succeeded behind the gateway, so
/// use these only for requests that are safe to repeat.
pub const BUSY_OR_GATEWAY_ERROR: &[u16] = &[429, 502, 503, 504];

/// Waits for about five minutes in all.
const BUSY_BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(200))
    .with_max_delay(Duration::from_secs(30))
    .with_max_times(15);
const CONNECTION_BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(200))
    .with_max_times(3);
const MAX_RETRY_AFTER_SECONDS: u64 = 120;

/// Repeats `attempt`, with exponential back-off, while it fails with one of `statuses`.
pub fn on_status<T>(statuses: &[u16], attempt: impl FnMut() -> Result<T>) -> Result<T> {
    // A damaged store does not recover, however long the client waits.
    let is_temporary =
        |error: &ApiError| statuses.contains(&error.status) && error.code != Problem::STORE_DAMAGED;
    attempt
        .retry(BUSY_BACKOFF)
        .when(|error| error.downcast_ref().is_some_and(is_temporary))
        .notify(|error, delay| thread::sleep(extra_delay(error, delay)))
        .call()
}

/// How long to wait on top of the back-off's `delay`: until `Retry-After` has passed, and then for
/// a random time of up to a quarter of `delay`, so that parallel requests do not retry together.
fn extra_delay(error: &anyhow::Error, delay: Duration) -> Duration {
    let retry_after = error
        .downcast_ref::<ApiError>()
        .and_then(|error| error.retry_after)
        .unwrap_or(0);
    let retry_after = Duration::from_secs(retry_after.min(MAX_RETRY_AFTER_SECONDS));
    let jitter = delay.mul_f64(fastrand::f64() / 4.0);
    retry_after.saturating_sub(delay) + jitter
}

/// The delays for [`on_lost_connection`]. Calls that share them also share their limit of retries.
pub fn connection_backoff() -> impl Backoff {
    CONNECTION_BACKOFF.build()
}

/// Repeats `attempt` while it gets no reply. The server may have handled the request all the
/// same, so the request must be safe to repeat.
pub fn on_lost_connection<T>(
    backoff: &mut impl Backoff,
    attempt: impl FnMut() -> Result<T>,
) -> Result<T> {
    attempt
        .retry(backoff)
        .when(|error| status_of(error).is_none())
        .call()
}
