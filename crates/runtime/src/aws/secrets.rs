//! Secret settings, which come from an environment variable or from AWS Secrets Manager.
//!
//! A secret is fetched when it is first needed. So it does not slow a cold start, and a failure
//! affects only the requests that need the secret.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use store::{Error, Result};
use tokio::sync::Mutex;

use super::{CallError, SignedClient};

/// How long a fetched secret is reused, and so how long a rotation takes to apply.
const CACHE_TTL: Duration = Duration::from_secs(300);
const HEADERS: [(&str, &str); 2] = [
    ("content-type", "application/x-amz-json-1.1"),
    ("x-amz-target", "secretsmanager.GetSecretValue"),
];

/// A setting whose value is secret. It does not implement `Debug`, so that it cannot be logged by
/// accident.
#[derive(Clone)]
pub enum SecretSetting {
    Literal(String),
    SecretsManager(Arc<StoredSecret>),
}

/// A secret in Secrets Manager, with its cached value.
pub struct StoredSecret {
    arn: String,
    client: SignedClient,
    cached: Mutex<Option<(Instant, String)>>,
}

impl SecretSetting {
    /// Uses the secret whose ARN is in the variable `{name}_ARN`, or else the value of the variable
    /// `{name}`. `setting` looks up a variable, as [`super::env_var`] does.
    pub fn from_env(name: &str, setting: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let Some(arn) = setting(&format!("{name}_ARN")) else {
            return setting(name).map(Self::Literal);
        };
        // Fall back to DynamoDB's endpoint, so that a function that runs against an emulator never
        // calls AWS.
        let endpoint = [
            "AWS_ENDPOINT_URL_SECRETS_MANAGER",
            "AWS_ENDPOINT_URL",
            "AWS_ENDPOINT_URL_DYNAMODB",
        ]
        .into_iter()
        .find_map(&setting);
        let client = SignedClient::for_lambda("secretsmanager", endpoint, &setting);
        Some(Self::SecretsManager(Arc::new(StoredSecret {
            arn,
            client,
            cached: Mutex::default(),
        })))
    }

    /// Returns the secret's value, from the cache if possible.
    pub async fn read(&self) -> Result<String> {
        match self {
            Self::Literal(value) => Ok(value.clone()),
            Self::SecretsManager(secret) => secret.read().await,
        }
    }
}

impl StoredSecret {
    async fn read(&self) -> Result<String> {
        let mut cached = self.cached.lock().await;
        if let Some((_, value)) = cached
            .as_ref()
            .filter(|(read_at, _)| read_at.elapsed() < CACHE_TTL)
        {
            return Ok(value.clone());
        }
        let value = self.fetch().await.map_err(|cause| {
            tracing::error!(secret = self.arn, ?cause, "a secret could not be read");
            Error::Unavailable(
                "a secret of this installation cannot be read; the log has the cause".into(),
            )
        })?;
        *cached = Some((Instant::now(), value.clone()));
        Ok(value)
    }

    async fn fetch(&self) -> Result<String, CallError> {
        let reply = self
            .client
            .post("/", &HEADERS, json!({"SecretId": self.arn}).to_string())
            .await?;
        let body: Value = serde_json::from_slice(&reply.body)?;
        match body["SecretString"].as_str() {
            Some(value) => Ok(value.to_owned()),
            None => Err(format!(
                "Secrets Manager answered {} {}",
                reply.status, body["__type"]
            )
            .into()),
        }
    }
}
