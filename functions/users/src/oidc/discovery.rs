//! Fetches an OIDC provider's discovery document and signing keys. The calls block.

use jsonwebtoken::{DecodingKey, jwk::Jwk};
use serde::{Deserialize, de::DeserializeOwned};
use store::Error;
use ureq::Agent;

/// The provider's discovery document, together with its signing keys.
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

/// The keys are parsed one by one, so that a key of an unknown type does not hide the others.
#[derive(Deserialize)]
struct KeySet {
    keys: Vec<serde_json::Value>,
}

impl ProviderMetadata {
    pub fn fetch(agent: &Agent, issuer: &str) -> Result<Self, Error> {
        let base_url = issuer.trim_end_matches('/');
        let url = format!("{base_url}/.well-known/openid-configuration");
        let mut metadata: Self = get_json(agent, &url)?;
        if metadata.issuer != issuer {
            return Err(provider_unavailable(format!(
                "the provider calls itself {}; set exactly that as the issuer",
                metadata.issuer
            )));
        }
        let key_set: KeySet = get_json(agent, &metadata.jwks_uri)?;
        metadata.keys = key_set.keys.into_iter().filter_map(parse_key).collect();
        Ok(metadata)
    }
}

fn parse_key(json: serde_json::Value) -> Option<DecodingKey> {
    let jwk: Jwk = serde_json::from_value(json).ok()?;
    DecodingKey::from_jwk(&jwk).ok()
}

fn get_json<T: DeserializeOwned>(agent: &Agent, url: &str) -> Result<T, Error> {
    let mut reply = agent.get(url).call().map_err(provider_unavailable)?;
    let text = reply
        .body_mut()
        .read_to_string()
        .map_err(provider_unavailable)?;
    serde_json::from_str(&text).map_err(provider_unavailable)
}

/// Logs why a call to the provider failed, and returns an error that does not reveal the cause.
pub fn provider_unavailable(cause: impl std::fmt::Display) -> Error {
    tracing::error!(%cause, "a call to the OIDC provider failed");
    Error::Unavailable("the sign-in provider cannot be reached; the log has the cause".into())
}
