//! Starts another invocation of the worker, for some shards of the jobs.

use runtime::aws::SignedClient;
use serde_json::json;

use crate::helpers::ShardAssignment;

/// Lambda queues the event, and answers at once.
const NO_WAITING: (&str, &str) = ("x-amz-invocation-type", "Event");

#[derive(Clone)]
pub struct WorkerInvoker {
    lambda: SignedClient,
    path: String,
}

impl WorkerInvoker {
    /// From Lambda's environment. `None` elsewhere, and if the tables are an emulator's while Lambda is not.
    pub fn new(setting: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let function = setting("AWS_LAMBDA_FUNCTION_NAME")?;
        let endpoint = setting("AWS_ENDPOINT_URL_LAMBDA");
        let is_emulated = setting("AWS_ENDPOINT_URL_DYNAMODB")
            .or_else(|| setting("AWS_ENDPOINT_URL"))
            .is_some();
        (endpoint.is_some() || !is_emulated).then(|| Self {
            lambda: SignedClient::for_lambda("lambda", endpoint, &setting),
            path: format!("/2015-03-31/functions/{function}/invocations"),
        })
    }

    /// Returns whether Lambda took it.
    pub(crate) async fn invoke(&self, assignment: &ShardAssignment) -> bool {
        let event = json!({"assignment": assignment}).to_string();
        let error = match self.lambda.post(&self.path, &[NO_WAITING], event).await {
            Ok(reply) if (200..300).contains(&reply.status) => return true,
            Ok(reply) => format!("Lambda answered {}", reply.status),
            Err(cause) => format!("{cause:?}"),
        };
        tracing::error!(error, "a helper for the tick was not started");
        false
    }
}
