//! The calls to an OIDC provider. They block.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use jsonwebtoken::{DecodingKey, jwk::Jwk};
use runtime::aws::SecretSetting;
use serde::{Deserialize, de::DeserializeOwned};
use store::Error;
use tokio::runtime::Handle;
use ureq::{Agent, Body, http::Response, tls::TlsConfig};

use super::{Code, token_request::TokenRequest};

const TIMEOUT: Duration = Duration::from_secs(5);

pub struct ProviderClient {
    pub issuer: String,
    pub client_id: String,
    client_secret: Option<SecretSetting>,
    agent: Agent,
    metadata: Mutex<Option<(Instant, Arc<ProviderMetadata>)>>,
}

#[derive(Deserialize)]
pub struct ProviderMetadata {
    issuer: String,
    pub authorization_endpoint: String,
    pub token_endpoint: String,
    pub token_endpoint_auth_methods_supported: Option<Vec<String>>,
    jwks_uri: String,
    #[serde(skip)]
    pub keys: Vec<DecodingKey>,
}

pub fn outage(cause: impl std::fmt::Display) -> Error {
    tracing::error!(%cause, "a call to the OIDC provider failed");
    Error::Unavailable("the sign-in provider cannot be reached; the log has the cause".into())
}

fn read<T: DeserializeOwned>(reply: Result<Response<Body>, ureq::Error>) -> Result<T, Error> {
    serde_json::from_str(
        &reply
            .and_then(|mut reply| reply.body_mut().read_to_string())
            .map_err(outage)?,
    )
    .map_err(outage)
}

impl ProviderClient {
    pub fn new(
        issuer: &str,
        client_id: &str,
        client_secret: Option<SecretSetting>,
        is_loopback: bool,
    ) -> Self {
        #[expect(
            deprecated,
            reason = "the AWS SDK uses ring too, and the other provider is a long C build"
        )]
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let config = Agent::config_builder()
            .timeout_global(Some(TIMEOUT))
            .https_only(!is_loopback)
            .tls_config(tls.build());
        let agent = if is_loopback {
            config.proxy(None)
        } else {
            config
        }
        .build()
        .into();
        Self {
            issuer: issuer.to_owned(),
            client_id: client_id.to_owned(),
            client_secret,
            agent,
            metadata: Mutex::default(),
        }
    }

    /// The provider's endpoints and keys, fetched anew if they are older than `age`.
    pub fn metadata(&self, age: Duration) -> Result<Arc<ProviderMetadata>, Error> {
        #[derive(Deserialize)]
        struct Keys {
            keys: Vec<serde_json::Value>,
        }
        let cached = || self.metadata.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, known)) = cached().as_ref().filter(|(at, _)| at.elapsed() < age) {
            return Ok(known.clone());
        }
        let url = format!(
            "{}/.well-known/openid-configuration",
            self.issuer.trim_end_matches('/')
        );
        let mut known: ProviderMetadata = read(self.agent.get(url).call())?;
        if known.issuer != self.issuer {
            return Err(outage(format!(
                "it calls itself {}; set exactly that as the issuer",
                known.issuer
            )));
        }
        let keys = read::<Keys>(self.agent.get(&known.jwks_uri).call())?
            .keys
            .into_iter();
        known.keys = keys
            .filter_map(|key| DecodingKey::from_jwk(&serde_json::from_value::<Jwk>(key).ok()?).ok())
            .collect();
        Ok(cached().insert((Instant::now(), Arc::new(known))).1.clone())
    }

    /// The ID token for a code. `None` if the provider refuses the code.
    pub fn exchange_code(
        &self,
        known: &ProviderMetadata,
        code: &Code,
    ) -> Result<Option<String>, Error> {
        let secret = self
            .client_secret
            .as_ref()
            .map(|secret| Handle::current().block_on(secret.read()))
            .transpose()?;
        let client_secret = secret.as_deref();
        TokenRequest {
            agent: &self.agent,
            metadata: known,
            client_id: &self.client_id,
            client_secret,
            code,
        }
        .send()
    }
}
