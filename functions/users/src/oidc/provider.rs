//! The installation's OIDC provider, and how it is configured.

use std::sync::Arc;

use axum::Extension;
use runtime::aws::{SecretSetting, env_var};
use serde::Serialize;
use store::Error;
use utoipa::ToSchema;
use web::Result;

use super::{
    client::{METADATA_TTL, ProviderClient},
    signature,
};

/// A handle to the OIDC provider. Clones share one cache of the provider's endpoints and keys.
#[derive(Clone)]
pub struct Provider(Arc<ProviderClient>);

/// The extractor through which a handler gets the provider, if the installation has one.
pub(crate) type OptionalProvider = Option<Extension<Option<Provider>>>;

/// What a client needs to start signing in at the OIDC provider.
#[derive(Serialize, ToSchema)]
pub(crate) struct OidcOptions {
    issuer: String,
    client_id: String,
    authorization_endpoint: String,
}

impl Provider {
    /// Checks the issuer's URL. The provider is not contacted until a request needs it.
    pub fn new(
        issuer: &str,
        client_id: &str,
        client_secret: Option<String>,
    ) -> Result<Self, &'static str> {
        Self::with_secret(issuer, client_id, client_secret.map(SecretSetting::Literal))
    }

    /// Like [`Self::new`], but the client secret may be stored elsewhere and read when needed.
    pub fn with_secret(
        issuer: &str,
        client_id: &str,
        client_secret: Option<SecretSetting>,
    ) -> Result<Self, &'static str> {
        let url = url::Url::parse(issuer).map_err(|_| "the OIDC issuer must be a URL")?;
        let is_loopback = matches!(url.host_str(), Some("127.0.0.1" | "localhost" | "[::1]"));
        if url.scheme() != "https" && !is_loopback {
            return Err("the OIDC issuer must be an https URL, unless it is on loopback");
        }
        // This fails only if a crypto provider is installed already.
        signature::RING.install_default().ok();
        let client = ProviderClient::new(issuer, client_id, client_secret, is_loopback);
        Ok(Self(Arc::new(client)))
    }

    /// Reads the settings from the Lambda function's environment. An invalid setting is logged and
    /// turns OIDC off, so that the function's other routes keep working.
    pub fn from_env() -> Option<Self> {
        let issuer = env_var("THINGSTEAD_OIDC_ISSUER")?;
        let client_id = env_var("THINGSTEAD_OIDC_CLIENT_ID")?;
        let client_secret = SecretSetting::from_env("THINGSTEAD_OIDC_CLIENT_SECRET", env_var);
        Self::with_secret(&issuer, &client_id, client_secret)
            .inspect_err(|cause| tracing::error!(cause, "OIDC is off"))
            .ok()
    }

    /// Runs `work` on a thread that may block, as the client's HTTP calls do.
    pub(super) async fn run_blocking<T: Send + 'static>(
        self,
        work: impl FnOnce(&ProviderClient) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        tokio::task::spawn_blocking(move || work(&self.0))
            .await
            .map_err(|error| Error::Storage(error.to_string()))?
    }

    pub(crate) async fn options(self) -> Result<OidcOptions> {
        self.run_blocking(|client| {
            let metadata = client.metadata(METADATA_TTL)?;
            Ok(OidcOptions {
                issuer: client.issuer.clone(),
                client_id: client.client_id.clone(),
                authorization_endpoint: metadata.authorization_endpoint.clone(),
            })
        })
        .await
    }
}
