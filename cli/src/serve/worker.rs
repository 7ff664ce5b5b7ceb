//! The worker, driven by a loop in place of Lambda's triggers.

use std::time::Duration;

use anyhow::Result;
use shared::{Budget, Store, access::System};

use super::Stop;

/// Short, so that Ctrl-C need not wait long for a tick.
const TICK: Budget = Budget::seconds(2, 50);

pub async fn run(store: Store, stop: Stop) -> Result<()> {
    while !stop.is_requested() {
        let pause = tokio::time::sleep(Duration::from_secs(1));
        if let Err(error) = thingstead_worker::tick(&System::new(store.begin(TICK))).await {
            tracing::error!(%error, "the tick failed");
        }
        tokio::select! {
            () = pause => {}
            () = stop.requested() => {}
        }
    }
    Ok(())
}
