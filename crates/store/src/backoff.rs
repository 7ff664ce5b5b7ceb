//! Pauses between the tries of an optimistic write.

use std::time::Duration;

use crate::{Error, Result};

/// Waits between tries, a little longer each time, and gives up after about two seconds.
#[derive(Default)]
pub struct Backoff(u32);

impl Backoff {
    pub async fn wait(&mut self) -> Result<()> {
        if self.0 == 10 {
            return Err(Error::Unavailable(
                "DynamoDB is busy with these items; try again".into(),
            ));
        }
        self.0 += 1;
        tokio::time::sleep(Duration::from_millis(fastrand::u64(
            0..(4 << self.0).min(1_000),
        )))
        .await;
        Ok(())
    }
}
