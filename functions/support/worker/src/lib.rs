//! The worker Lambda. It handles the records of the metrics table's stream, and a scheduled event
//! each minute, the tick, which runs the jobs that are due.

mod assignment;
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
use assignment::ShardAssignment;
pub use helpers::Helpers;
pub use invoker::WorkerInvoker;
use lambda_runtime::{Error, LambdaEvent};
use serde::Deserialize;
use serde_json::{Value, json};
use shared::access::System;
use store::{Store, TimeBudget};
pub use tick::{ShardScope, TickSummary, tick};
use tracing::{Instrument, Span};

/// The payload of an invocation. Any event without records is a tick.
#[derive(Deserialize)]
pub struct Event {
    #[serde(rename = "Records")]
    records: Option<Vec<stream::Record>>,
    /// Set if a tick that is behind has started this invocation as a helper.
    assignment: Option<ShardAssignment>,
}

/// The Lambda's entry point.
pub async fn handle(store: &Store, event: LambdaEvent<Event>) -> Result<Value, Error> {
    let span = tracing::error_span!("request", request_id = event.context.request_id);
    let Event {
        records,
        assignment,
    } = event.payload;
    let budget = match &assignment {
        Some(assignment) => assignment.budget(store.now()),
        None => TimeBudget::WORKER,
    };
    let system = System::new(store.with_budget(budget));
    match records {
        Some(records) => Ok(handle_records(&system, &records).instrument(span).await),
        None => handle_tick(&system, assignment, span).await,
    }
}

/// Returns Lambda's partial batch response, which names the first record to deliver again.
async fn handle_records(system: &System, records: &[stream::Record]) -> Value {
    let first_failed = stream::handle(system, records).await;
    let failure =
        first_failed.map(|index| json!({"itemIdentifier": records[index].sequence_number()}));
    json!({"batchItemFailures": Vec::from_iter(failure)})
}

async fn handle_tick(
    system: &System,
    assignment: Option<ShardAssignment>,
    span: Span,
) -> Result<Value, Error> {
    let is_scheduled = assignment.is_none();
    if is_scheduled && let Err(error) = stream_state::send_heartbeat(system).await {
        tracing::warn!(%error, "the worker's heartbeat was not written");
    }
    let helpers = Helpers::from_env();
    let scope = match &assignment {
        Some(assignment) => ShardScope::Assigned(&assignment.shards),
        None => ShardScope::All(helpers.as_ref()),
    };
    let summary = tick(system, &notify::Notifier::from_env(), scope)
        .instrument(span.clone())
        .await?;
    if is_scheduled {
        username_index::index_if_due(system, username_index::INDEX_INTERVAL)
            .instrument(span.clone())
            .await;
        usage::start_counting(system).instrument(span).await;
    }
    // Failed jobs are retried in any case. The invocation fails so that the alarm is raised.
    if summary.failed > 0 {
        let TickSummary { ran, failed } = summary;
        return Err(format!("{failed} of {ran} jobs failed and will be tried again").into());
    }
    Ok(json!(summary))
}
