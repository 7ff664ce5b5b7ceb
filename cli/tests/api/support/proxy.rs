//! A proxy between the AWS SDK and the emulator. It checks each DynamoDB call against the calling
//! function's IAM policy, records the permissions used, and lets a test intercept the call.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, atomic::AtomicBool},
};

use aws_sdk_dynamodb::config::timeout::TimeoutConfig;
use aws_smithy_runtime_api::client::{
    http::{HttpConnector, HttpConnectorFuture, SharedHttpConnector},
    orchestrator::{HttpRequest, HttpResponse},
};
use embedded::{Embedded, Stream};
use futures_util::{FutureExt, future::BoxFuture};
use serde_json::{Value, json};

use super::template::{self, Grant};

/// Set this variable to run the tests against another emulator, which must be on loopback.
const ENDPOINT_VARIABLE: &str = "THINGSTEAD_TEST_ENDPOINT";
const HOUR: std::time::Duration = std::time::Duration::from_secs(3_600);

type Hook = Arc<dyn Fn(DbCall) -> BoxFuture<'static, DbReply> + Send + Sync>;

/// One test's embedded store, and the proxy in front of it.
pub struct DbProxy {
    /// The start of every table name.
    pub prefix: String,
    pub embedded: Embedded,
    /// The metrics table's stream. It stays empty when the tests use another emulator.
    pub stream: Stream,
    /// Whether the store's back-off sleeps move the test's clock.
    pub waits_take_time: AtomicBool,
    inner: SharedHttpConnector,
    endpoint: String,
    hook: Mutex<Option<Hook>>,
    used_grants: Mutex<BTreeSet<(&'static str, Grant)>>,
    _folder: tempfile::TempDir,
}

/// An intercepted DynamoDB request. A hook can forward it, change it first, or reply without
/// forwarding it.
pub struct DbCall {
    /// The operation's name, such as `PutItem`.
    pub operation: String,
    pub body: Value,
    request: HttpRequest,
    proxy: Arc<DbProxy>,
}

/// The reply to a [`DbCall`]: either the emulator's, or a reply that a hook made up.
pub struct DbReply {
    pub status: u16,
    pub body: Value,
}

impl DbReply {
    pub fn ok(body: Value) -> Self {
        Self { status: 200, body }
    }

    /// A DynamoDB error. `kind` is its name, such as `InternalServerError`.
    pub fn error(status: u16, kind: &str) -> Self {
        Self {
            status,
            body: json!({"__type": format!("com.amazonaws.dynamodb.v20120810#{kind}"), "message": "injected"}),
        }
    }
}

impl DbCall {
    /// Whether the call, or a part of a transaction or batch, performs `action` on `resource`. The
    /// resource is a table's name without the prefix, or `TABLE/index/NAME`.
    pub fn is(&self, action: &str, resource: &str) -> bool {
        self.grants()
            .contains(&(action.to_owned(), resource.to_owned()))
    }

    /// Sends the call to the emulator, with any changes that were made to `body`.
    pub async fn forward(mut self) -> DbReply {
        let body = self.body.to_string();
        self.request
            .headers_mut()
            .insert("content-length", body.len().to_string());
        *self.request.body_mut() = body.into();
        let response = self.proxy.inner.call(self.request).await.unwrap();
        let status = response.status().as_u16();
        let bytes = aws_smithy_types::byte_stream::ByteStream::new(response.into_body())
            .collect()
            .await
            .unwrap();
        DbReply {
            status,
            body: serde_json::from_slice(&bytes.to_vec()).unwrap(),
        }
    }

    /// The IAM permissions that the call needs. IAM authorises each part of a transaction
    /// separately.
    fn grants(&self) -> Vec<Grant> {
        let table = |name: &str| name.strip_prefix(&self.proxy.prefix).unwrap().to_owned();
        let resource = |part: &Value| {
            let index = part["IndexName"]
                .as_str()
                .map(|index| format!("/index/{index}"))
                .unwrap_or_default();
            table(part["TableName"].as_str().unwrap_or(&self.proxy.prefix)) + &index
        };
        if let Some(parts) = self.body["TransactItems"].as_array() {
            let parts = parts.iter().flat_map(|part| part.as_object().unwrap());
            parts
                .map(|(kind, part)| (format!("{kind}Item"), resource(part)))
                .collect()
        } else if let Some(tables) = self.body["RequestItems"].as_object() {
            tables
                .keys()
                .map(|name| (self.operation.clone(), table(name)))
                .collect()
        } else {
            vec![(self.operation.clone(), resource(&self.body))]
        }
    }
}

/// A plain HTTP connector, for an emulator that listens on a port.
pub fn http() -> SharedHttpConnector {
    SharedHttpConnector::new(aws_smithy_http_client::Connector::builder().build_http())
}

impl DbProxy {
    /// Opens an empty embedded store in a temporary folder.
    pub fn new() -> Arc<Self> {
        let folder = tempfile::tempdir().unwrap();
        let embedded = Embedded::open(folder.path()).unwrap();
        let (prefix, inner, endpoint) = match std::env::var(ENDPOINT_VARIABLE) {
            Ok(endpoint) => {
                let port = endpoint
                    .strip_prefix("http://127.0.0.1:")
                    .and_then(|port| port.parse::<u16>().ok());
                assert!(
                    port.is_some(),
                    "{ENDPOINT_VARIABLE} must be http://127.0.0.1:PORT"
                );
                (format!("t{}-", store::random_id()), http(), endpoint)
            }
            Err(_) => (
                "iot-".into(),
                embedded.connector(),
                "http://test.invalid".into(),
            ),
        };
        let stream = embedded.stream("iot-metrics").unwrap();
        Arc::new(Self {
            prefix,
            embedded,
            stream,
            waits_take_time: AtomicBool::new(false),
            inner,
            endpoint,
            hook: Mutex::default(),
            used_grants: Mutex::default(),
            _folder: folder,
        })
    }

    /// A client whose calls are checked against the IAM policy of `function`. With the name `test`,
    /// calls bypass both the check and the hook.
    pub fn client(self: &Arc<Self>, function: &'static str) -> aws_sdk_dynamodb::Client {
        let connector = SharedHttpConnector::new(FunctionConnector {
            function,
            proxy: self.clone(),
        });
        let client = store::client(embedded::config(connector).endpoint_url(&self.endpoint));
        // The timeouts are long because a hook may delay a call indefinitely, and because a busy
        // machine must not fail a test.
        let config = client.config().to_builder().timeout_config(
            TimeoutConfig::builder()
                .operation_timeout(HOUR)
                .operation_attempt_timeout(HOUR)
                .build(),
        );
        aws_sdk_dynamodb::Client::from_conf(config.build())
    }

    /// Passes every later call of the functions and the worker to `hook`, which returns the reply.
    /// Replaces any earlier hook.
    pub fn hook<F: Future<Output = DbReply> + Send + 'static>(
        &self,
        hook: impl Fn(DbCall) -> F + Send + Sync + 'static,
    ) {
        *self.hook.lock().unwrap() = Some(Arc::new(move |call| hook(call).boxed()));
    }

    /// Removes the hook, so that calls go straight to the emulator again.
    pub fn unhook(&self) {
        *self.hook.lock().unwrap() = None;
    }

    /// The permissions that each function has used so far.
    pub fn used_grants(&self) -> BTreeSet<(&'static str, Grant)> {
        self.used_grants.lock().unwrap().clone()
    }
}

/// The HTTP connector of one function's SDK client.
struct FunctionConnector {
    function: &'static str,
    proxy: Arc<DbProxy>,
}

impl std::fmt::Debug for FunctionConnector {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.function)
    }
}

impl HttpConnector for FunctionConnector {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let function = self.function;
        let proxy = self.proxy.clone();
        if function == "test" {
            return proxy.inner.call(request);
        }
        let operation = request
            .headers()
            .get("x-amz-target")
            .unwrap()
            .rsplit('.')
            .next()
            .unwrap()
            .to_owned();
        let body = serde_json::from_slice(request.body().bytes().unwrap()).unwrap();
        let call = DbCall {
            operation,
            body,
            request,
            proxy: proxy.clone(),
        };
        for grant in call.grants() {
            assert!(
                template::grants(function).contains(&grant),
                "template.yaml would deny {function}: {grant:?}"
            );
            proxy.used_grants.lock().unwrap().insert((function, grant));
        }
        let Some(hook) = proxy.hook.lock().unwrap().clone() else {
            return proxy.inner.call(call.request);
        };
        HttpConnectorFuture::new(async move {
            let reply = hook(call).await;
            Ok(HttpResponse::new(
                reply.status.try_into().unwrap(),
                reply.body.to_string().into(),
            ))
        })
    }
}
