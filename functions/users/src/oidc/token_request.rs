//! Exchanges a code for an ID token at the provider's token endpoint. The calls block.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::Deserialize;
use store::Error;
use ureq::{Agent, http::StatusCode};

use super::discovery::{ProviderMetadata, provider_unavailable};

/// How much of the provider's error reply is logged.
const MAX_LOGGED_CHARS: usize = 500;

/// How the client authenticates itself. A request uses exactly one method, because Okta refuses a
/// `client_id` in the form together with a Basic header.
#[derive(Clone, Copy)]
enum AuthMethod<'a> {
    /// A client without a secret.
    Public,
    /// The secret goes in the `Authorization` header.
    Basic(&'a str),
    /// The secret goes in the form.
    Post(&'a str),
}

/// An authorization code, with the values that the provider needs to redeem it.
pub struct AuthorizationCode {
    pub code: String,
    pub code_verifier: String,
    pub redirect_uri: String,
}

/// A request to redeem one authorization code.
pub struct TokenRequest<'a> {
    pub agent: &'a Agent,
    pub metadata: &'a ProviderMetadata,
    pub client_id: &'a str,
    pub client_secret: Option<&'a str>,
    pub code: &'a AuthorizationCode,
}

#[derive(Deserialize)]
struct TokenReply {
    id_token: String,
}

/// The error reply of RFC 6749, section 5.2.
#[derive(Default, Deserialize)]
#[serde(default)]
struct ErrorReply {
    #[serde(skip)]
    status: StatusCode,
    error: String,
    error_description: Option<String>,
}

impl ErrorReply {
    fn is_about_credentials(&self) -> bool {
        self.error == "invalid_client"
            || (self.status == StatusCode::UNAUTHORIZED && self.error != "invalid_grant")
    }

    /// Whether the client is misconfigured, which only the operator can fix.
    ///
    /// A caller's malformed code also gets `invalid_request`. So that error counts only if its
    /// description mentions the client, as Google's "client_secret is missing" does.
    fn is_about_client(&self) -> bool {
        let names_client = self
            .error_description
            .as_ref()
            .is_some_and(|text| text.to_lowercase().contains("client"));
        self.is_about_credentials()
            || matches!(
                self.error.as_str(),
                "unauthorized_client" | "unsupported_grant_type"
            )
            || (self.error == "invalid_request" && names_client)
    }
}

fn misconfigured(cause: &str) -> Error {
    tracing::error!(
        cause,
        "the OIDC provider refuses this client; check its type, ID and secret"
    );
    Error::Unavailable(
        "the sign-in provider refuses this installation's client; the log has the cause".into(),
    )
}

impl<'a> TokenRequest<'a> {
    /// Returns the ID token, or `None` if the provider refuses the code.
    pub fn send(&self) -> Result<Option<String>, Error> {
        let mut last_refusal = None;
        for method in self.auth_methods() {
            let refusal = match self.send_with(method)? {
                Ok(tokens) => return Ok(Some(tokens.id_token)),
                Err(refusal) => last_refusal.insert(refusal),
            };
            // A provider lists the methods of all its clients. This client may be registered for
            // the next method only, so refused credentials are worth another try.
            if !refusal.is_about_credentials() {
                break;
            }
        }
        let Some(refusal) = last_refusal else {
            return Err(misconfigured(
                "the provider lists neither client_secret_basic nor client_secret_post",
            ));
        };
        let cause = self.describe(&refusal);
        if refusal.is_about_client() {
            return Err(misconfigured(&cause));
        }
        tracing::warn!(cause, "the OIDC provider refused a code");
        Ok(None)
    }

    /// The methods that the provider lists, in the order in which they are tried. If the provider
    /// lists no method, the default is Basic.
    fn auth_methods(&self) -> Vec<AuthMethod<'a>> {
        let Some(secret) = self.client_secret else {
            return vec![AuthMethod::Public];
        };
        let listed = self
            .metadata
            .token_endpoint_auth_methods_supported
            .as_deref()
            .unwrap_or_default();
        let is_listed = |name: &str| listed.iter().any(|method| method == name);
        let basic = (listed.is_empty() || is_listed("client_secret_basic"))
            .then_some(AuthMethod::Basic(secret));
        let post = is_listed("client_secret_post").then_some(AuthMethod::Post(secret));
        basic.into_iter().chain(post).collect()
    }

    /// The outer error means that the provider is unavailable. The inner error is its refusal.
    fn send_with(&self, method: AuthMethod<'a>) -> Result<Result<TokenReply, ErrorReply>, Error> {
        let mut request = self
            .agent
            .post(&self.metadata.token_endpoint)
            .config()
            .http_status_as_error(false)
            .build();
        let mut form = vec![
            ("grant_type", "authorization_code"),
            ("code", self.code.code.as_str()),
            ("code_verifier", self.code.code_verifier.as_str()),
            ("redirect_uri", self.code.redirect_uri.as_str()),
        ];
        match method {
            AuthMethod::Public => form.push(("client_id", self.client_id)),
            AuthMethod::Post(secret) => {
                form.extend([("client_id", self.client_id), ("client_secret", secret)])
            }
            AuthMethod::Basic(secret) => {
                let encode = |part: &str| {
                    String::from_iter(url::form_urlencoded::byte_serialize(part.as_bytes()))
                };
                let pair = format!("{}:{}", encode(self.client_id), encode(secret));
                request =
                    request.header("authorization", format!("Basic {}", STANDARD.encode(pair)));
            }
        }
        let mut reply = request.send_form(form).map_err(provider_unavailable)?;
        let status = reply.status();
        let text = reply
            .body_mut()
            .read_to_string()
            .map_err(provider_unavailable)?;
        match status.as_u16() {
            200..300 => serde_json::from_str(&text)
                .map(Ok)
                .map_err(provider_unavailable),
            400 | 401 | 403 => Ok(Err(ErrorReply {
                status,
                ..serde_json::from_str(&text).unwrap_or_default()
            })),
            _ => Err(provider_unavailable(format!(
                "the token endpoint answered {status}"
            ))),
        }
    }

    /// Describes a refusal for the log, with the client secret masked.
    fn describe(&self, refusal: &ErrorReply) -> String {
        let description = refusal.error_description.as_deref().unwrap_or_default();
        let mut text = format!("{}: {} {description}", refusal.status, refusal.error);
        if let Some(secret) = self.client_secret.filter(|secret| !secret.is_empty()) {
            text = text.replace(secret, "[secret]");
        }
        text.chars().take(MAX_LOGGED_CHARS).collect()
    }
}
