//! One endpoint that answers as DynamoDB, CloudFormation and the SSO portal, in two Regions.

use std::{
    collections::{BTreeMap, BTreeSet},
    process::Command,
    sync::{Arc, Mutex},
};

use aws_smithy_runtime_api::client::{http::HttpConnector, orchestrator::HttpRequest};
use aws_smithy_types::byte_stream::ByteStream;
use axum::{
    Router,
    extract::State,
    http::{HeaderMap, StatusCode},
    routing::{get, post},
};

use crate::{init::Account, serve::program, support::*};

pub const SSO_TOKEN: &str = "sso-access-token";

type Response = (StatusCode, String);
/// Can change DynamoDB's reply to an operation.
type Tamper = Box<dyn Fn(&str, &mut StatusCode, &mut Value) + Send>;

#[derive(Default)]
struct Shared {
    /// The endpoint of each Region's tables.
    stores: BTreeMap<String, String>,
    /// CloudFormation's reply, by Region and stack name.
    stacks: BTreeMap<(String, String), Response>,
    key_ids: BTreeSet<String>,
    tamper: Option<Tamper>,
}

/// A stand-in for AWS on loopback, and a folder to run commands in.
pub struct Aws {
    pub url: String,
    /// us-east-1, which `AWS_REGION` names.
    pub east: Account,
    /// eu-west-1.
    pub ireland: Account,
    /// The commands' working folder, and their home.
    pub folder: tempfile::TempDir,
    shared: Arc<Mutex<Shared>>,
}

/// CloudFormation's description of a stack. `parts` is XML.
pub fn stack(status: &str, parts: &str) -> Response {
    let xml = format!(
        r#"<DescribeStacksResponse xmlns="http://cloudformation.amazonaws.com/doc/2010-05-15/">
          <DescribeStacksResult><Stacks><member>
            <Capabilities><member>CAPABILITY_IAM</member></Capabilities><Tags/>
            {parts}<StackStatus>{status}</StackStatus>
          </member></Stacks></DescribeStacksResult>
        </DescribeStacksResponse>"#
    );
    (StatusCode::OK, xml)
}

pub fn error(status: StatusCode, code: &str, message: &str) -> Response {
    (
        status,
        format!(
            "<ErrorResponse><Error><Code>{code}</Code><Message>{message}</Message></Error></ErrorResponse>"
        ),
    )
}

impl Aws {
    pub async fn start() -> Self {
        let east = Account::empty().await;
        let ireland = Account::empty().await;
        let stores = [
            ("us-east-1".into(), east.endpoint.clone()),
            ("eu-west-1".into(), ireland.endpoint.clone()),
        ];
        let shared = Arc::new(Mutex::new(Shared {
            stores: stores.into(),
            ..Shared::default()
        }));
        let routes = Router::new()
            .route("/", post(signed_call))
            .route("/federation/credentials", get(sso_credentials));
        let routes = routes.with_state(shared.clone());
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(async { axum::serve(listener, routes).await });
        Self {
            url,
            east,
            ireland,
            folder: tempfile::tempdir().unwrap(),
            shared,
        }
    }

    /// Sets CloudFormation's reply for a stack.
    pub fn put_stack(&self, region: &str, name: &str, reply: Response) {
        self.shared
            .lock()
            .unwrap()
            .stacks
            .insert((region.into(), name.into()), reply);
    }

    /// Installs a function that can change each of DynamoDB's replies.
    pub fn tamper(&self, tamper: impl Fn(&str, &mut StatusCode, &mut Value) + Send + 'static) {
        self.shared.lock().unwrap().tamper = Some(Box::new(tamper));
    }

    /// The ids of the access keys that have signed requests since the last call of this method.
    pub fn take_key_ids(&self) -> Vec<String> {
        std::mem::take(&mut self.shared.lock().unwrap().key_ids)
            .into_iter()
            .collect()
    }

    /// Writes a file in the commands' folder.
    pub fn write(&self, name: &str, content: &str) {
        let path = self.folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    /// `thingstead init` with these flags.
    pub fn init(&self, flags: &str) -> Command {
        let mut command = program(&["init"]);
        command
            .args(flags.split_whitespace())
            .current_dir(self.folder.path());
        command
            .env("AWS_ENDPOINT_URL", &self.url)
            .env("HOME", self.folder.path());
        command
    }

    /// The number of tables in us-east-1 and in eu-west-1.
    pub async fn table_counts(&self) -> [usize; 2] {
        [
            self.east.table_count().await,
            self.ireland.table_count().await,
        ]
    }
}

async fn signed_call(
    State(shared): State<Arc<Mutex<Shared>>>,
    headers: HeaderMap,
    body: String,
) -> Response {
    let authorization = headers["authorization"].to_str().unwrap();
    let scope: Vec<&str> = authorization
        .split_once("Credential=")
        .unwrap()
        .1
        .split('/')
        .collect();
    let [key_id, _date, region, service, ..] = scope[..] else {
        panic!("{authorization}")
    };
    shared.lock().unwrap().key_ids.insert(key_id.into());
    if service == "cloudformation" {
        let form: BTreeMap<String, String> = form_urlencoded::parse(body.as_bytes())
            .into_owned()
            .collect();
        assert_eq!(
            [&form["Action"], &form["Version"]],
            ["DescribeStacks", "2010-05-15"]
        );
        let name = &form["StackName"];
        let found = shared
            .lock()
            .unwrap()
            .stacks
            .get(&(region.to_owned(), name.clone()))
            .cloned();
        let missing = format!("Stack with id {name} does not exist");
        return found
            .unwrap_or_else(|| error(StatusCode::BAD_REQUEST, "ValidationError", &missing));
    }

    let mut request = HttpRequest::new(body.into());
    request.set_method("POST").unwrap();
    request
        .set_uri(format!("{}/", shared.lock().unwrap().stores[region]))
        .unwrap();
    for (name, value) in &headers {
        request
            .headers_mut()
            .insert(name.to_string(), value.to_str().unwrap().to_owned());
    }
    let response = proxy::http().call(request).await.unwrap();
    let mut status = StatusCode::from_u16(response.status().as_u16()).unwrap();
    let bytes = ByteStream::new(response.into_body())
        .collect()
        .await
        .unwrap()
        .to_vec();
    let mut reply = serde_json::from_slice(&bytes).unwrap();
    if let Some(tamper) = &shared.lock().unwrap().tamper {
        tamper(
            headers["x-amz-target"]
                .to_str()
                .unwrap()
                .rsplit('.')
                .next()
                .unwrap(),
            &mut status,
            &mut reply,
        );
    }
    (status, reply.to_string())
}

async fn sso_credentials(headers: HeaderMap) -> Response {
    if headers["x-amz-sso_bearer_token"] != SSO_TOKEN {
        return (
            StatusCode::UNAUTHORIZED,
            json!({"message": "Session token not found or invalid"}).to_string(),
        );
    }
    let keys = json!({
        "accessKeyId": "from-sso",
        "secretAccessKey": "dummy",
        "sessionToken": "dummy",
        "expiration": 4_102_444_800_000_i64,
    });
    (StatusCode::OK, json!({"roleCredentials": keys}).to_string())
}
