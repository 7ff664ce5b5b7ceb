//! Sits between the SDK and the emulator: holds every call against its function's IAM policy,
//! records it, and lets a test tamper with it.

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

/// Runs the tests against another emulator, which must be on loopback.
const ENDPOINT: &str = "THINGSTEAD_TEST_ENDPOINT";
const HOUR: std::time::Duration = std::time::Duration::from_secs(3_600);

type Hook = Arc<dyn Fn(Call) -> BoxFuture<'static, Answer> + Send + Sync>;

pub struct Wire {
    pub prefix: String,
    pub embedded: Embedded,
    /// Of the metrics table. Against another emulator it stays empty.
    pub stream: Stream,
    /// Whether waiting out a throttle moves the test's clock.
    pub waits_take_time: AtomicBool,
    inner: SharedHttpConnector,
    endpoint: String,
    hook: Mutex<Option<Hook>>,
    used: Mutex<BTreeSet<(&'static str, Grant)>>,
    _folder: tempfile::TempDir,
}

pub struct Call {
    pub operation: String,
    pub body: Value,
    request: HttpRequest,
    wire: Arc<Wire>,
}

pub struct Answer {
    pub status: u16,
    pub body: Value,
}

impl Answer {
    pub fn ok(body: Value) -> Self {
        Self { status: 200, body }
    }

    pub fn error(status: u16, kind: &str) -> Self {
        Self {
            status,
            body: json!({"__type": format!("com.amazonaws.dynamodb.v20120810#{kind}"), "message": "injected"}),
        }
    }
}

impl Call {
    /// Whether it is this operation on this table or `table/index/name`.
    pub fn is(&self, action: &str, resource: &str) -> bool {
        self.grants()
            .contains(&(action.to_owned(), resource.to_owned()))
    }

    /// Sends it on, with any change to `body`.
    pub async fn pass(mut self) -> Answer {
        let body = self.body.to_string();
        self.request
            .headers_mut()
            .insert("content-length", body.len().to_string());
        *self.request.body_mut() = body.into();
        let response = self.wire.inner.call(self.request).await.unwrap();
        let status = response.status().as_u16();
        let bytes = aws_smithy_types::byte_stream::ByteStream::new(response.into_body())
            .collect()
            .await
            .unwrap();
        Answer {
            status,
            body: serde_json::from_slice(&bytes.to_vec()).unwrap(),
        }
    }

    /// What IAM would be asked. A transaction is authorised part by part.
    fn grants(&self) -> Vec<Grant> {
        let table = |name: &str| name.strip_prefix(&self.wire.prefix).unwrap().to_owned();
        let resource = |part: &Value| {
            let index = part["IndexName"]
                .as_str()
                .map(|index| format!("/index/{index}"))
                .unwrap_or_default();
            table(part["TableName"].as_str().unwrap_or(&self.wire.prefix)) + &index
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

pub fn http() -> SharedHttpConnector {
    SharedHttpConnector::new(aws_smithy_http_client::Connector::builder().build_http())
}

impl Wire {
    pub fn new() -> Arc<Self> {
        let folder = tempfile::tempdir().unwrap();
        let embedded = Embedded::open(folder.path()).unwrap();
        let (prefix, inner, endpoint) = match std::env::var(ENDPOINT) {
            Ok(endpoint) => {
                let port = endpoint
                    .strip_prefix("http://127.0.0.1:")
                    .and_then(|port| port.parse::<u16>().ok());
                assert!(port.is_some(), "{ENDPOINT} must be http://127.0.0.1:PORT");
                (format!("t{}-", store::random_id()), http(), endpoint)
            }
            Err(_) => (
                "iot-".into(),
                embedded.connector(),
                "http://test.invalid".into(),
            ),
        };
        let stream = embedded.stream("iot-metrics").unwrap();
        let (hook, used) = Default::default();
        Arc::new(Self {
            prefix,
            embedded,
            stream,
            waits_take_time: AtomicBool::new(false),
            inner,
            endpoint,
            hook,
            used,
            _folder: folder,
        })
    }

    /// A client whose calls count as `function`'s. Those of `test` are neither checked nor hooked.
    pub fn client(self: &Arc<Self>, function: &'static str) -> aws_sdk_dynamodb::Client {
        let tap = SharedHttpConnector::new(Tap {
            function,
            wire: self.clone(),
        });
        let client = store::client(embedded::config(tap).endpoint_url(&self.endpoint));
        // A hook may hold a call for as long as it likes, and a busy machine must not fail a test.
        let patient = client.config().to_builder().timeout_config(
            TimeoutConfig::builder()
                .operation_timeout(HOUR)
                .operation_attempt_timeout(HOUR)
                .build(),
        );
        aws_sdk_dynamodb::Client::from_conf(patient.build())
    }

    /// From now on `hook` answers the functions' calls.
    pub fn hook<F: Future<Output = Answer> + Send + 'static>(
        &self,
        hook: impl Fn(Call) -> F + Send + Sync + 'static,
    ) {
        *self.hook.lock().unwrap() = Some(Arc::new(move |call| hook(call).boxed()));
    }

    pub fn unhook(&self) {
        *self.hook.lock().unwrap() = None;
    }

    pub fn used(&self) -> BTreeSet<(&'static str, Grant)> {
        self.used.lock().unwrap().clone()
    }
}

struct Tap {
    function: &'static str,
    wire: Arc<Wire>,
}

impl std::fmt::Debug for Tap {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.function)
    }
}

impl HttpConnector for Tap {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let function = self.function;
        let wire = self.wire.clone();
        if function == "test" {
            return wire.inner.call(request);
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
        let call = Call {
            operation,
            body,
            request,
            wire: wire.clone(),
        };
        for grant in call.grants() {
            assert!(
                template::grants(function).contains(&grant),
                "template.yaml would deny {function}: {grant:?}"
            );
            wire.used.lock().unwrap().insert((function, grant));
        }
        let Some(hook) = wire.hook.lock().unwrap().clone() else {
            return wire.inner.call(call.request);
        };
        HttpConnectorFuture::new(async move {
            let answer = hook(call).await;
            Ok(HttpResponse::new(
                answer.status.try_into().unwrap(),
                answer.body.to_string().into(),
            ))
        })
    }
}
