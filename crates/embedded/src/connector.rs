//! An HTTP connector for the SDK client that calls the store directly, without a network.

use std::sync::Arc;

use aws_smithy_runtime_api::{
    box_error::BoxError,
    client::{
        http::{HttpConnector, HttpConnectorFuture},
        orchestrator::{HttpRequest, HttpResponse},
        result::ConnectorError,
    },
    http::StatusCode,
};
use tokio::sync::oneshot;

use crate::{
    Account, CallQueue, Syncer, batch, dispatch::dispatch, engine::Engine, readers::Readers,
};

/// The operations that read items.
const ITEM_READS: [&str; 4] = ["GetItem", "Query", "Scan", "BatchGetItem"];
/// The other operations that change nothing.
const TABLE_READS: [&str; 3] = ["DescribeTable", "DescribeTimeToLive", "ListTagsOfResource"];

/// The body of the reply, or the DynamoDB error to return.
type CallResult = dynoxide::Result<Vec<u8>>;

#[derive(Clone)]
pub struct Connector {
    pub engine: Engine,
    pub readers: Arc<Readers>,
    pub syncer: Syncer,
    pub calls: CallQueue,
}

impl Connector {
    async fn execute(&self, request: &HttpRequest) -> Result<CallResult, BoxError> {
        let account = Account::current();
        let target = request.headers().get("x-amz-target").unwrap_or_default();
        let operation = target.rsplit('.').next().unwrap_or_default();
        let body = request.body().bytes().unwrap_or_default();
        if account.is_background && ITEM_READS.contains(&operation) {
            // Without this yield, a task that only reads would never release its thread, and could
            // not be cancelled.
            tokio::task::yield_now().await;
            if let Some(reply) = self.readers.read(&self.syncer, operation, body) {
                return Ok(Ok(reply));
            }
        }
        if account.is_background
            && let Some(parts) = batch::split(operation, body)
        {
            return self.write_in_parts(&account, operation, parts).await;
        }
        Ok(self.enqueue(&account, operation, body.to_vec()).await?)
    }

    /// Queues all parts of a split batch, and returns their combined reply or the first error.
    async fn write_in_parts(
        &self,
        account: &Account,
        operation: &str,
        parts: Vec<Vec<u8>>,
    ) -> Result<CallResult, BoxError> {
        let queued: Vec<_> = parts
            .into_iter()
            .map(|part| self.enqueue(account, operation, part))
            .collect();
        let mut replies = Vec::new();
        for part in queued {
            match part.await? {
                Ok(reply) => replies.push(reply),
                Err(error) => return Ok(Err(error)),
            }
        }
        Ok(Ok(batch::join(&replies)?))
    }

    fn enqueue(
        &self,
        account: &Account,
        operation: &str,
        body: Vec<u8>,
    ) -> oneshot::Receiver<CallResult> {
        let is_read = ITEM_READS.contains(&operation) || TABLE_READS.contains(&operation);
        let operation = operation.to_owned();
        let Self {
            engine,
            readers,
            syncer,
            ..
        } = self.clone();
        let account = account.clone();
        self.calls.run(account.name.clone(), move || {
            let call = || dispatch(&engine, &operation, &body);
            if is_read {
                return call();
            }
            readers
                .run_write(&syncer, call)
                .inspect(|reply| account.record_write(&body, reply))
        })
    }

    async fn respond(&self, request: HttpRequest) -> Result<HttpResponse, BoxError> {
        let (status, body) = match self.execute(&request).await? {
            Ok(body) => (200, body),
            Err(error) => (error.status_code(), error.to_json().into_bytes()),
        };
        Ok(HttpResponse::new(
            StatusCode::try_from(status)?,
            body.into(),
        ))
    }
}

impl std::fmt::Debug for Connector {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("embedded store")
    }
}

impl HttpConnector for Connector {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let connector = self.clone();
        HttpConnectorFuture::new(async move {
            connector
                .respond(request)
                .await
                .map_err(|error| ConnectorError::other(error, None))
        })
    }
}
