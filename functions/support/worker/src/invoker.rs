//! Invokes the worker Lambda asynchronously, to start a helper.

use runtime::aws::SignedClient;
use serde_json::json;

use crate::assignment::ShardAssignment;

/// Makes Lambda queue the event and reply at once.
const ASYNC_INVOCATION_HEADER: (&str, &str) = ("x-amz-invocation-type", "Event");

/// A client with which the worker Lambda invokes itself.
#[derive(Clone)]
pub struct WorkerInvoker {
    lambda: SignedClient,
    path: String,
}

impl WorkerInvoker {
    /// `setting` looks up an environment variable. Returns `None` outside Lambda, and also if
    /// DynamoDB is emulated but no endpoint is set for Lambda.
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

    /// Returns whether Lambda accepted the event.
    pub(crate) async fn invoke(&self, assignment: &ShardAssignment) -> bool {
        let event = json!({"assignment": assignment}).to_string();
        let error = match self
            .lambda
            .post(&self.path, &[ASYNC_INVOCATION_HEADER], event)
            .await
        {
            Ok(reply) if (200..300).contains(&reply.status) => return true,
            Ok(reply) => format!("Lambda answered {}", reply.status),
            Err(cause) => format!("{cause:?}"),
        };
        tracing::error!(error, "a helper for the tick was not started");
        false
    }
}
