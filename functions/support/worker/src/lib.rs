//! The worker function. It has two handlers: the metrics table's stream, and the minute tick, which
//! runs the jobs that are due.

pub mod clock_recovery;
mod helpers;
mod invoker;
pub mod lease;
mod purge;
mod queue;
mod run_job;
pub mod stream;
pub mod stream_state;
pub mod task;
mod tick;
mod upkeep;
pub mod username_index;

use alerting::notify;
pub use helpers::{Helpers, ShardAssignment};
pub use invoker::WorkerInvoker;
use lambda_runtime::{Error, LambdaEvent};
use serde::Deserialize;
use serde_json::{Value, json};
use shared::access::System;
use store::{Store, TimeBudget};
pub use tick::{ShardScope, TickSummary, tick, tick_share, tick_with};
use tracing::Instrument;

/// Any event without records is a tick.
#[derive(Deserialize)]
pub struct Event {
    #[serde(rename = "Records")]
    records: Option<Vec<stream::Record>>,
    /// From a tick that is behind.
    assignment: Option<ShardAssignment>,
}

/// The Lambda's entry point.
pub async fn handle(store: &Store, event: LambdaEvent<Event>) -> Result<Value, Error> {
    let span = tracing::error_span!("request", request_id = event.context.request_id);
    let assignment = event.payload.assignment;
    let budget = assignment
        .as_ref()
        .map_or(TimeBudget::WORKER, |assignment| {
            assignment.budget(store.now())
        });
    let system = System::new(store.with_budget(budget));
    if let Some(records) = event.payload.records {
        let failed = stream::handle(&system, &records).instrument(span).await;
        let failures =
            failed.map(|index| json!({"itemIdentifier": records[index].sequence_number()}));
        return Ok(json!({"batchItemFailures": Vec::from_iter(failures)}));
    }
    if assignment.is_none()
        && let Err(error) = stream_state::send_heartbeat(&system).await
    {
        tracing::warn!(%error, "the worker's heartbeat was not written");
    }
    let helpers = Helpers::from_env();
    let share = match &assignment {
        Some(assignment) => ShardScope::Assigned(&assignment.shards),
        None => ShardScope::All(helpers.as_ref()),
    };
    let ticked = tick_share(&system, &notify::Notifier::from_env(), share)
        .instrument(span.clone())
        .await?;
    if assignment.is_none() {
        username_index::index_if_due(&system, username_index::INDEX_INTERVAL)
            .instrument(span)
            .await;
    }
    // The jobs come back by themselves. Failing the invocation is what raises the alarm.
    if ticked.failed > 0 {
        return Err(format!(
            "{} of {} jobs failed and will be tried again",
            ticked.failed, ticked.ran
        )
        .into());
    }
    Ok(json!(ticked))
}
