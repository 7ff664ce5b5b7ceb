//! Settings that are secret, and reading them from AWS Secrets Manager.
//!
//! A secret is read when it is first needed, so it adds nothing to a cold start, and a failure stops
//! only what needs it. The read is one signed POST: the SDK's client would add minutes to every build.

use std::{
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use aws_sdk_dynamodb::config::Credentials;
use aws_sigv4::{
    http_request::{SignableBody, SignableRequest, SigningSettings, sign},
    sign::v4::SigningParams,
};
use aws_smithy_http_client::{
    Connector,
    tls::{Provider, TlsContext, TrustStore, rustls_provider::CryptoMode},
};
use aws_smithy_runtime_api::client::{http::HttpConnector, orchestrator::HttpRequest};
use aws_smithy_types::byte_stream::ByteStream;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::{AMAZON_ROOTS, CALL_TIMEOUT};
use crate::{Error, Result};

/// A changed secret is in use after this long.
const CACHE_TIME: Duration = Duration::from_secs(300);
const HEADERS: [(&str, &str); 2] =
    [("content-type", "application/x-amz-json-1.1"), ("x-amz-target", "secretsmanager.GetSecretValue")];

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// Has no `Debug`, so that it cannot slip into a log.
#[derive(Clone)]
pub enum SecretSetting {
    Given(String),
    Stored(Arc<StoredSecret>),
}

pub struct StoredSecret {
    arn: String,
    url: String,
    region: String,
    credentials: Credentials,
    cached: Mutex<Option<(Instant, String)>>,
}

impl SecretSetting {
    /// The secret that the variable `NAME_ARN` names, or else the variable `NAME` itself. `setting` looks
    /// up a variable, as [`super::setting`] does.
    pub fn find(name: &str, setting: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let Some(arn) = setting(&format!("{name}_ARN")) else { return setting(name).map(Self::Given) };
        let region = setting("AWS_REGION").unwrap_or_default();
        let suffix = if region.starts_with("cn-") { ".cn" } else { "" };
        // A function whose tables are an emulator's must not call AWS either.
        let endpoint = ["AWS_ENDPOINT_URL_SECRETS_MANAGER", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_DYNAMODB"]
            .into_iter()
            .find_map(&setting)
            .unwrap_or_else(|| format!("https://secretsmanager.{region}.amazonaws.com{suffix}"));
        let credentials = Credentials::new(
            setting("AWS_ACCESS_KEY_ID").unwrap_or_default(),
            setting("AWS_SECRET_ACCESS_KEY").unwrap_or_default(),
            setting("AWS_SESSION_TOKEN"),
            None,
            "environment",
        );
        let url = format!("{}/", endpoint.trim_end_matches('/'));
        Some(Self::Stored(Arc::new(StoredSecret { arn, url, region, credentials, cached: Mutex::default() })))
    }

    pub async fn read(&self) -> Result<String> {
        match self {
            Self::Given(value) => Ok(value.clone()),
            Self::Stored(secret) => secret.read().await,
        }
    }
}

impl StoredSecret {
    async fn read(&self) -> Result<String> {
        let mut cached = self.cached.lock().await;
        if let Some((_, value)) = cached.as_ref().filter(|(read_at, _)| read_at.elapsed() < CACHE_TIME) {
            return Ok(value.clone());
        }
        let fetched = tokio::time::timeout(CALL_TIMEOUT, self.fetch()).await.unwrap_or_else(|late| Err(late.into()));
        let value = fetched.map_err(|cause| {
            tracing::error!(secret = self.arn, ?cause, "a secret could not be read");
            Error::Unavailable("a secret of this installation cannot be read; the log has the cause".into())
        })?;
        *cached = Some((Instant::now(), value.clone()));
        Ok(value)
    }

    async fn fetch(&self) -> Result<String, Cause> {
        let roots = TrustStore::empty().with_pem_certificate(AMAZON_ROOTS);
        let connector = Connector::builder()
            .tls_provider(Provider::Rustls(CryptoMode::Ring))
            .tls_context(TlsContext::builder().with_trust_store(roots).build()?)
            .build();
        let request = self.signed_request()?;
        let response = connector.call(request).await?;
        let status = response.status().as_u16();
        let body = ByteStream::new(response.into_body()).collect().await?.to_vec();
        let reply: Value = serde_json::from_slice(&body)?;
        match reply["SecretString"].as_str() {
            Some(value) => Ok(value.to_owned()),
            None => Err(format!("Secrets Manager answered {status} {}", reply["__type"]).into()),
        }
    }

    fn signed_request(&self) -> Result<HttpRequest, Cause> {
        let body = json!({"SecretId": self.arn}).to_string();
        let identity = self.credentials.clone().into();
        let signer = SigningParams::builder().identity(&identity).region(&self.region).name("secretsmanager");
        let signer = signer.time(SystemTime::now()).settings(SigningSettings::default()).build()?.into();
        let signable = SignableBody::Bytes(body.as_bytes());
        let signed = sign(SignableRequest::new("POST", &self.url, HEADERS.into_iter(), signable)?, &signer)?;

        let mut request = HttpRequest::new(body.into());
        request.set_method("POST")?;
        request.set_uri(self.url.as_str())?;
        for (name, value) in signed.output().headers().chain(HEADERS) {
            request.headers_mut().try_insert(name.to_owned(), value.to_owned())?;
        }
        Ok(request)
    }
}
