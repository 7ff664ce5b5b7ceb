//! Signing in through one OIDC provider, with an authorization code and PKCE, or with an ID token
//! that the caller already has.

mod client;
mod credentials;
mod discovery;
mod id_token;
mod provider;
mod signature;
mod token_request;

pub use self::provider::Provider;
pub(crate) use self::{
    credentials::OidcCredentials,
    provider::{OidcOptions, OptionalProvider},
};
