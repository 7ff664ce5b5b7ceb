//! Secret settings on AWS, against a stand-in for Secrets Manager on loopback.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
};

use axum::{
    Router,
    http::{HeaderMap, StatusCode},
    routing::post,
};
use runtime::aws::SecretSetting;

use crate::support::*;

const ARN: &str = "arn:aws:secretsmanager:us-east-1:123456789012:secret:test-AbCdEf";

/// A stand-in for Secrets Manager that records its requests.
pub struct SecretsManager {
    pub url: String,
    requests: Arc<Mutex<Vec<(HeaderMap, Value)>>>,
}

impl SecretsManager {
    /// Starts a server that denies its first request, and answers all later requests with `secret`.
    pub async fn start(secret: &str) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::<Mutex<Vec<(HeaderMap, Value)>>>::default();
        let seen = requests.clone();
        let reply = json!({"ARN": ARN, "SecretString": secret}).to_string();
        let answer = move |headers: HeaderMap, body: String| async move {
            let mut seen = seen.lock().unwrap();
            seen.push((headers, serde_json::from_str(&body).unwrap()));
            match seen.len() {
                1 => (
                    StatusCode::BAD_REQUEST,
                    json!({"__type": "AccessDeniedException"}).to_string(),
                ),
                _ => (StatusCode::OK, reply),
            }
        };
        tokio::spawn(async { axum::serve(listener, Router::new().route("/", post(answer))).await });
        Self { url, requests }
    }

    /// A setting whose secret is read from this server.
    pub fn setting(&self) -> SecretSetting {
        let variables = json!({
            "TEST_ARN": ARN,
            "AWS_ENDPOINT_URL": self.url,
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_SESSION_TOKEN": "session",
        });
        SecretSetting::from_env("TEST", |name| variables[name].as_str().map(str::to_owned)).unwrap()
    }
}

#[tokio::test]
async fn a_secret_is_read_by_a_signed_call_and_kept_but_a_failure_is_not() {
    let manager = SecretsManager::start("hunter2").await;
    let setting = manager.setting();
    assert!(manager.requests.lock().unwrap().is_empty());
    assert!(setting.read().await.unwrap_err().is_outage());
    for _ in 0..2 {
        assert_eq!(setting.read().await.unwrap(), "hunter2");
    }
    let requests = manager.requests.lock().unwrap();
    assert_eq!(requests.len(), 2);
    let (headers, body) = &requests[1];
    assert_eq!(*body, json!({"SecretId": ARN}));
    assert_eq!(headers["x-amz-target"], "secretsmanager.GetSecretValue");
    assert_eq!(headers["x-amz-security-token"], "session");
    let authorization = headers["authorization"].to_str().unwrap();
    assert!(
        authorization.contains("/us-east-1/secretsmanager/aws4_request"),
        "{authorization}"
    );
    assert!(
        authorization.contains("content-type;host;x-amz-date;x-amz-security-token;x-amz-target")
    );
}

#[test]
fn the_template_puts_no_hidden_parameter_into_an_environment_and_grants_each_secret_to_its_readers()
{
    let parameters = template::TEMPLATE["Parameters"].as_object().unwrap();
    let hidden: Vec<_> = parameters
        .iter()
        .filter(|(_, parameter)| parameter["NoEcho"] == true)
        .collect();
    let resources = template::TEMPLATE["Resources"].as_object().unwrap();
    let mut needed = BTreeSet::new();
    for (name, resource) in resources {
        let variables = resource["Properties"]["Environment"]["Variables"]
            .as_object()
            .into_iter()
            .flatten();
        for reference in variables
            .flat_map(|(_, value)| template::each(value))
            .filter_map(Value::as_str)
        {
            assert!(
                hidden.iter().all(|(parameter, _)| *parameter != reference),
                "{name} has {reference}"
            );
            if resources
                .get(reference)
                .is_some_and(|target| target["Type"] == "AWS::SecretsManager::Secret")
            {
                needed.insert((format!("{name}Role"), reference.to_owned()));
            }
        }
    }
    let grant = |policy: &Value| {
        let statement = &policy["Properties"]["PolicyDocument"]["Statement"][0];
        let role = policy["Properties"]["RoleName"].as_str()?.to_owned();
        let secret = statement["Resource"].as_str()?.to_owned();
        (statement["Action"] == json!(["secretsmanager:GetSecretValue"])).then_some((role, secret))
    };
    assert_eq!(
        BTreeSet::from_iter(template::resources("AWS::IAM::RolePolicy").filter_map(grant)),
        needed
    );
    assert_eq!(needed.len(), 3);
}
