//! Signing in through one OIDC provider: the code flow with PKCE, or an ID token that the caller has got.

mod remote;
mod signature;
mod token_request;

use std::{sync::Arc, time::Duration};

use axum::{Extension, http::StatusCode};
use jsonwebtoken::{Algorithm, Validation};
use runtime::aws::{SecretSetting, env_var};
use serde::{Deserialize, Serialize};
use signin::identities::OidcIdentity;
use store::Error;
use utoipa::ToSchema;
use web::{JsonBody, Problem, Result};

use self::remote::ProviderClient;

const KEYS_LAST: Duration = Duration::from_secs(3_600);
/// A token that no known key has signed makes it look for new keys, at most this often.
const REFETCH: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Provider(Arc<ProviderClient>);

pub(crate) type OptionalProvider = Option<Extension<Option<Provider>>>;

#[derive(Serialize, ToSchema)]
pub(crate) struct OidcOptions {
    issuer: String,
    client_id: String,
    authorization_endpoint: String,
}

pub(crate) struct Code {
    code: String,
    code_verifier: String,
    redirect_uri: String,
}

enum Grant {
    Code(Code),
    IdToken(String),
}

/// What a request brings from the provider.
pub(crate) struct OidcCredentials {
    grant: Grant,
    nonce: Option<String>,
}

#[derive(Deserialize)]
struct Claims {
    sub: String,
    nonce: Option<String>,
    /// One audience or a list of them.
    aud: serde_json::Value,
    azp: Option<String>,
    /// Cognito's.
    token_use: Option<String>,
}

impl Provider {
    pub fn new(
        issuer: &str,
        client_id: &str,
        client_secret: Option<String>,
    ) -> Result<Self, &'static str> {
        Self::with_secret(issuer, client_id, client_secret.map(SecretSetting::Literal))
    }

    pub fn with_secret(
        issuer: &str,
        client_id: &str,
        client_secret: Option<SecretSetting>,
    ) -> Result<Self, &'static str> {
        let url = url::Url::parse(issuer).map_err(|_| "the OIDC issuer is a URL")?;
        let is_loopback = matches!(url.host_str(), Some("127.0.0.1" | "localhost" | "[::1]"));
        if url.scheme() != "https" && !is_loopback {
            return Err("the OIDC issuer is an https URL, unless it is on loopback");
        }
        signature::RING.install_default().ok();
        Ok(Self(Arc::new(ProviderClient::new(
            issuer,
            client_id,
            client_secret,
            is_loopback,
        ))))
    }

    /// A Lambda's. A setting that is wrong turns OIDC off, and stops nothing else.
    pub fn from_env() -> Option<Self> {
        let (issuer, client_id) =
            env_var("THINGSTEAD_OIDC_ISSUER").zip(env_var("THINGSTEAD_OIDC_CLIENT_ID"))?;
        let provider = Self::with_secret(
            &issuer,
            &client_id,
            SecretSetting::from_env("THINGSTEAD_OIDC_CLIENT_SECRET", env_var),
        );
        provider
            .inspect_err(|cause| tracing::error!(cause, "OIDC is off"))
            .ok()
    }

    async fn ask<T: Send + 'static>(
        self,
        work: impl FnOnce(&ProviderClient) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        tokio::task::spawn_blocking(move || work(&self.0))
            .await
            .map_err(|error| Error::Storage(error.to_string()))?
    }

    pub(crate) async fn options(self) -> Result<OidcOptions> {
        self.ask(|remote| {
            let authorization_endpoint = remote.metadata(KEYS_LAST)?.authorization_endpoint.clone();
            Ok(OidcOptions {
                issuer: remote.issuer.clone(),
                client_id: remote.client_id.clone(),
                authorization_endpoint,
            })
        })
        .await
    }
}

fn refusal(detail: impl std::fmt::Display) -> Problem {
    Problem::new(
        StatusCode::UNAUTHORIZED,
        "unauthenticated",
        format!("{detail}; sign in again"),
    )
}

impl OidcCredentials {
    /// Takes its properties out of the body. `None` if it has neither `id_token` nor `code`.
    pub fn take(body: &mut JsonBody) -> Result<Option<Self>, Error> {
        let grant = match (body.take("id_token")?, body.take("code")?) {
            (None, None) => return Ok(None),
            (Some(token), None) => Grant::IdToken(token),
            (Some(_), Some(_)) => {
                return Err(Error::invalid("code", "give this or `id_token`, not both"));
            }
            (None, Some(code)) => {
                let mut needed = |name| {
                    body.take(name)?
                        .ok_or_else(|| Error::invalid(name, "`code` needs this"))
                };
                Grant::Code(Code {
                    code,
                    code_verifier: needed("code_verifier")?,
                    redirect_uri: needed("redirect_uri")?,
                })
            }
        };
        Ok(Some(Self {
            grant,
            nonce: body.take("nonce")?,
        }))
    }

    pub async fn verify(self, provider: OptionalProvider) -> Result<OidcIdentity> {
        let provider = provider.and_then(|provider| provider.0);
        provider
            .ok_or_else(|| Error::invalid("id_token", "this installation has no OIDC provider"))?
            .ask(|remote| self.check(remote))
            .await
    }

    fn check(self, remote: &ProviderClient) -> Result<OidcIdentity> {
        let token = match self.grant {
            Grant::IdToken(token) => token,
            Grant::Code(code) => remote
                .exchange_code(&*remote.metadata(KEYS_LAST)?, &code)?
                .ok_or_else(|| refusal("the provider refuses the code"))?,
        };
        let algorithm = jsonwebtoken::decode_header(&token)
            .ok()
            .map(|header| header.alg);
        let algorithm = algorithm.filter(|it| matches!(it, Algorithm::RS256 | Algorithm::ES256));
        let mut rules = Validation::new(
            algorithm.ok_or_else(|| refusal("this is no ID token signed with RS256 or ES256"))?,
        );
        rules.set_issuer(&[&remote.issuer]);
        rules.set_audience(&[&remote.client_id]);
        rules.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
        rules.validate_nbf = true;
        for age in [KEYS_LAST, REFETCH] {
            let known = remote.metadata(age)?;
            let Some(verified) = known
                .keys
                .iter()
                .find_map(|key| jsonwebtoken::decode::<Claims>(&token, key, &rules).ok())
            else {
                continue;
            };
            let Claims {
                sub,
                nonce,
                aud,
                azp,
                token_use,
            } = verified.claims;
            // Any of a token's audiences could present it here, so with several it must name this client as its holder.
            let has_other_audience = aud
                .as_array()
                .is_some_and(|all| all.iter().any(|one| *one != remote.client_id));
            let is_ours = azp.map_or(!has_other_audience, |party| party == remote.client_id)
                && token_use.is_none_or(|kind| kind == "id");
            if is_ours && !sub.is_empty() && (self.nonce.is_none() || self.nonce == nonce) {
                return Ok(OidcIdentity {
                    issuer: remote.issuer.clone(),
                    subject: sub,
                });
            }
        }
        Err(refusal(
            "the ID token is expired, or is not this provider's for this client and this sign-in",
        ))
    }
}
