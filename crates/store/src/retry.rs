//! Retries an optimistic write that has lost a race against another writer.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

use crate::{Error, Result};

/// The result of one attempt to read, change and conditionally write an item.
pub enum Attempt<T> {
    Done(T),
    /// A condition failed, because another writer changed the item after it was read.
    Conflict,
}

impl<T> Attempt<T> {
    /// `is_committed` is the result of [`crate::Store::commit`] or [`crate::Store::write`].
    pub fn done_if(is_committed: bool, value: T) -> Self {
        if is_committed {
            Self::Done(value)
        } else {
            Self::Conflict
        }
    }
}

/// Runs `attempt` until it is done, with back-off. Each attempt must read the item again. After ten
/// retries, whose pauses add up to between 1.5 and 3 seconds, this fails with
/// [`Error::Unavailable`].
pub async fn retry_on_conflict<T, F>(mut attempt: impl FnMut() -> F) -> Result<T>
where
    F: Future<Output = Result<Attempt<T>>>,
{
    let mut backoff = Backoff::default();
    loop {
        match attempt().await? {
            Attempt::Done(value) => return Ok(value),
            Attempt::Conflict => backoff.wait().await?,
        }
    }
}

/// Exponential back-off with jitter, for conflicts between writers.
pub(crate) struct Backoff(ExponentialBackoff);

impl Default for Backoff {
    fn default() -> Self {
        let pauses = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(2))
            .with_max_delay(Duration::from_millis(500))
            .with_max_times(10)
            .with_jitter();
        Self(pauses.build())
    }
}

impl Backoff {
    /// Sleeps before the next attempt, or fails if no retry is left.
    pub async fn wait(&mut self) -> Result<()> {
        let busy = || Error::Unavailable("DynamoDB is busy with these items; try again".into());
        tokio::time::sleep(self.0.next().ok_or_else(busy)?).await;
        Ok(())
    }
}
