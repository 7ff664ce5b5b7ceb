//! The worker function: the minute tick, which runs the jobs that are due.

mod purge;
mod tick;

use lambda_runtime::{Error, LambdaEvent};
use serde_json::{Value, json};
use shared::{Budget, Store, access::System};
pub use tick::{Ticked, tick};
use tracing::Instrument;

/// The Lambda's entry point. Any event is a tick.
pub async fn handle(store: &Store, event: LambdaEvent<Value>) -> Result<Value, Error> {
    let span = tracing::error_span!("request", request_id = event.context.request_id);
    let system = System::new(store.begin(Budget::WORKER));
    let ticked = tick(&system).instrument(span).await?;
    // The jobs come back by themselves. Failing the invocation is what raises the alarm.
    if ticked.failed > 0 {
        return Err(format!("{} of {} jobs failed and will be tried again", ticked.failed, ticked.ran).into());
    }
    Ok(json!(ticked))
}
