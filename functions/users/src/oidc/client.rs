//! The HTTP client for an OIDC provider. Its calls block.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use runtime::aws::SecretSetting;
use store::Error;
use tokio::runtime::Handle;
use ureq::{Agent, tls::TlsConfig};

use super::{
    discovery::ProviderMetadata,
    token_request::{AuthorizationCode, TokenRequest},
};

/// How long the provider's endpoints and keys are normally cached.
pub const METADATA_TTL: Duration = Duration::from_secs(3_600);
const TIMEOUT: Duration = Duration::from_secs(5);

/// Calls the provider on behalf of this installation, and caches the provider's metadata.
pub struct ProviderClient {
    pub issuer: String,
    pub client_id: String,
    client_secret: Option<SecretSetting>,
    agent: Agent,
    cache: Mutex<Option<CachedMetadata>>,
}

struct CachedMetadata {
    fetched_at: Instant,
    metadata: Arc<ProviderMetadata>,
}

impl ProviderClient {
    pub fn new(
        issuer: &str,
        client_id: &str,
        client_secret: Option<SecretSetting>,
        is_loopback: bool,
    ) -> Self {
        Self {
            issuer: issuer.to_owned(),
            client_id: client_id.to_owned(),
            client_secret,
            agent: http_agent(is_loopback),
            cache: Mutex::default(),
        }
    }

    /// The provider's endpoints and keys. They are fetched again if the cached copy is older than
    /// `max_age`.
    pub fn metadata(&self, max_age: Duration) -> Result<Arc<ProviderMetadata>, Error> {
        let lock_cache = || self.cache.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(cached) = lock_cache().as_ref()
            && cached.fetched_at.elapsed() < max_age
        {
            return Ok(cached.metadata.clone());
        }
        let metadata = Arc::new(ProviderMetadata::fetch(&self.agent, &self.issuer)?);
        *lock_cache() = Some(CachedMetadata {
            fetched_at: Instant::now(),
            metadata: metadata.clone(),
        });
        Ok(metadata)
    }

    /// Exchanges the code for an ID token. Returns `None` if the provider refuses the code.
    pub fn exchange_code(&self, code: &AuthorizationCode) -> Result<Option<String>, Error> {
        let metadata = self.metadata(METADATA_TTL)?;
        let client_secret = match &self.client_secret {
            Some(setting) => Some(Handle::current().block_on(setting.read())?),
            None => None,
        };
        let request = TokenRequest {
            agent: &self.agent,
            metadata: &metadata,
            client_id: &self.client_id,
            client_secret: client_secret.as_deref(),
            code,
        };
        request.send()
    }
}

/// A provider on loopback may use plain HTTP, and is never reached through a proxy.
fn http_agent(is_loopback: bool) -> Agent {
    #[expect(
        deprecated,
        reason = "the AWS SDK uses ring too, and the other provider is a long C build"
    )]
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let mut config = Agent::config_builder()
        .timeout_global(Some(TIMEOUT))
        .https_only(!is_loopback)
        .tls_config(tls.build());
    if is_loopback {
        config = config.proxy(None);
    }
    config.build().into()
}
