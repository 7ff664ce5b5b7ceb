//! Waiting for throttled tables and for the caches of running servers.

use std::time::Duration;

use backon::{ConstantBuilder, Retryable, RetryableWithContext};
use store::{CACHE_TTL, Error, Item, Pages, Result};

/// The retries last for minutes, because a table with 5 read units takes a minute to earn the
/// capacity for one page.
const BACKOFF: ConstantBuilder = ConstantBuilder::new()
    .with_delay(Duration::from_secs(5))
    .with_max_times(90);

fn is_unavailable(error: &Error) -> bool {
    matches!(error, Error::Unavailable(_))
}

/// Retries `call` while DynamoDB is throttled or unavailable.
pub(super) async fn retry_while_unavailable<T, F: Future<Output = Result<T>>>(
    call: impl Fn() -> F,
) -> Result<T> {
    call.retry(BACKOFF).when(is_unavailable).await
}

/// Reads the next page, with the same retries as [`retry_while_unavailable`].
pub(super) async fn next_page(pages: &mut Pages<'_>) -> Result<Option<Vec<Item>>> {
    // A closure cannot lend `pages` to its future, so each attempt hands `pages` back for the next
    // attempt.
    async fn attempt<'a, 's>(
        pages: &'a mut Pages<'s>,
    ) -> (&'a mut Pages<'s>, Result<Option<Vec<Item>>>) {
        let page = pages.next().await;
        (pages, page)
    }
    let (_, page) = RetryableWithContext::retry(attempt, BACKOFF)
        .context(pages)
        .when(is_unavailable)
        .await;
    page
}

/// Waits until every running server and function has dropped the items that it cached before this
/// call.
pub async fn wait_for_caches() {
    tokio::time::sleep(CACHE_TTL.unsigned_abs()).await;
}
