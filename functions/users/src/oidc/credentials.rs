//! The OIDC properties of a request body, and how they are turned into a verified identity.

use axum::Extension;
use signin::identities::OidcIdentity;
use store::Error;
use web::{JsonBody, Result};

use super::{
    client::ProviderClient,
    id_token::{self, sign_in_again},
    provider::OptionalProvider,
    token_request::AuthorizationCode,
};

/// What the caller got from the provider as proof of their identity. It is not verified yet.
pub(crate) struct OidcCredentials {
    grant: Grant,
    nonce: Option<String>,
}

enum Grant {
    Code(AuthorizationCode),
    IdToken(String),
}

impl OidcCredentials {
    /// Removes the OIDC properties from the body. Returns `None` if the body has neither
    /// `id_token` nor `code`.
    pub fn take(body: &mut JsonBody) -> Result<Option<Self>, Error> {
        let grant = match (body.take("id_token")?, body.take("code")?) {
            (None, None) => return Ok(None),
            (Some(token), None) => Grant::IdToken(token),
            (Some(_), Some(_)) => {
                return Err(Error::invalid("code", "give this or `id_token`, not both"));
            }
            (None, Some(code)) => {
                let mut take_required = |name| {
                    body.take(name)?
                        .ok_or_else(|| Error::invalid(name, "`code` needs this"))
                };
                Grant::Code(AuthorizationCode {
                    code,
                    code_verifier: take_required("code_verifier")?,
                    redirect_uri: take_required("redirect_uri")?,
                })
            }
        };
        let nonce = body.take("nonce")?;
        Ok(Some(Self { grant, nonce }))
    }

    /// Returns the identity that the provider confirms.
    pub async fn verify(self, provider: OptionalProvider) -> Result<OidcIdentity> {
        let Some(Extension(Some(provider))) = provider else {
            let detail = "this installation has no OIDC provider";
            return Err(Error::invalid("id_token", detail).into());
        };
        provider
            .run_blocking(|client| self.verify_blocking(client))
            .await
    }

    fn verify_blocking(self, client: &ProviderClient) -> Result<OidcIdentity> {
        let token = match self.grant {
            Grant::IdToken(token) => token,
            Grant::Code(code) => client
                .exchange_code(&code)?
                .ok_or_else(|| sign_in_again("the provider refuses the code"))?,
        };
        id_token::verify(client, &token, self.nonce.as_deref())
    }
}
