//! Settings that are secret, and reading them from AWS Secrets Manager.
//!
//! A secret is read when it is first needed, so it adds nothing to a cold start, and a failure stops
//! only what needs it.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use store::{Error, Result};
use tokio::sync::Mutex;

use super::{CallError, SignedClient};

/// A changed secret is in use after this long.
const CACHE_TIME: Duration = Duration::from_secs(300);
const HEADERS: [(&str, &str); 2] = [
    ("content-type", "application/x-amz-json-1.1"),
    ("x-amz-target", "secretsmanager.GetSecretValue"),
];

/// Has no `Debug`, so that it cannot slip into a log.
#[derive(Clone)]
pub enum SecretSetting {
    Literal(String),
    SecretsManager(Arc<StoredSecret>),
}

pub struct StoredSecret {
    arn: String,
    service: SignedClient,
    cached: Mutex<Option<(Instant, String)>>,
}

impl SecretSetting {
    /// The secret that the variable `NAME_ARN` names, or else the variable `NAME` itself. `setting` looks
    /// up a variable, as [`super::env_var`] does.
    pub fn from_env(name: &str, setting: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let Some(arn) = setting(&format!("{name}_ARN")) else {
            return setting(name).map(Self::Literal);
        };
        // A function whose tables are an emulator's must not call AWS either.
        let endpoint = [
            "AWS_ENDPOINT_URL_SECRETS_MANAGER",
            "AWS_ENDPOINT_URL",
            "AWS_ENDPOINT_URL_DYNAMODB",
        ]
        .into_iter()
        .find_map(&setting);
        let service = SignedClient::for_lambda("secretsmanager", endpoint, &setting);
        Some(Self::SecretsManager(Arc::new(StoredSecret {
            arn,
            service,
            cached: Mutex::default(),
        })))
    }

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
            .filter(|(read_at, _)| read_at.elapsed() < CACHE_TIME)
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
            .service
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
