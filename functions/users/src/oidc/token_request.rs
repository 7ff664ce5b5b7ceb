//! Exchanges a code for an ID token at the provider's token endpoint. The calls block.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::Deserialize;
use store::Error;
use ureq::{Agent, http::StatusCode};

use super::{
    Code,
    remote::{ProviderMetadata, outage},
};

/// Of the provider's explanation, in the log.
const MAX_LOGGED_CHARS: usize = 500;

/// How the client identifies itself. A request uses exactly one way: Okta refuses a `client_id` in the form beside
/// a Basic header.
#[derive(Clone, Copy)]
enum Method<'a> {
    /// A client without a secret.
    Public,
    Basic(&'a str),
    Post(&'a str),
}

pub struct TokenRequest<'a> {
    pub agent: &'a Agent,
    pub metadata: &'a ProviderMetadata,
    pub client_id: &'a str,
    pub client_secret: Option<&'a str>,
    pub code: &'a Code,
}

#[derive(Deserialize)]
struct Tokens {
    id_token: String,
}

/// The error reply of RFC 6749, section 5.2.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Refusal {
    #[serde(skip)]
    status: StatusCode,
    error: String,
    error_description: Option<String>,
}

impl Refusal {
    fn is_about_credentials(&self) -> bool {
        self.error == "invalid_client"
            || (self.status == StatusCode::UNAUTHORIZED && self.error != "invalid_grant")
    }

    /// Whether only the operator can help. A caller's malformed code gets `invalid_request` too, so that error
    /// counts only if it speaks of the client, as Google's "client_secret is missing" does.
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
    /// `None` if the provider refuses the code.
    pub fn send(&self) -> Result<Option<String>, Error> {
        let mut last = None;
        for method in self.methods() {
            let refusal = match self.send_with(method)? {
                Ok(tokens) => return Ok(Some(tokens.id_token)),
                Err(refusal) => last.insert(refusal),
            };
            // A provider lists the methods of all its clients, and this one may be registered for the other.
            if !refusal.is_about_credentials() {
                break;
            }
        }
        let Some(refusal) = last else {
            return Err(misconfigured(
                "it lists neither client_secret_basic nor client_secret_post",
            ));
        };
        let cause = self.describe(&refusal);
        if refusal.is_about_client() {
            return Err(misconfigured(&cause));
        }
        tracing::warn!(cause, "the OIDC provider refused a code");
        Ok(None)
    }

    /// Those that the provider lists, in the order in which they are tried. With no list the default is Basic.
    fn methods(&self) -> Vec<Method<'a>> {
        let Some(secret) = self.client_secret else {
            return vec![Method::Public];
        };
        let listed = self
            .metadata
            .token_endpoint_auth_methods_supported
            .as_deref()
            .unwrap_or_default();
        let is_listed = |name: &str| listed.iter().any(|method| method == name);
        let basic = (listed.is_empty() || is_listed("client_secret_basic"))
            .then_some(Method::Basic(secret));
        let post = is_listed("client_secret_post").then_some(Method::Post(secret));
        basic.into_iter().chain(post).collect()
    }

    fn send_with(&self, method: Method<'a>) -> Result<Result<Tokens, Refusal>, Error> {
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
            Method::Public => form.push(("client_id", self.client_id)),
            Method::Post(secret) => {
                form.extend([("client_id", self.client_id), ("client_secret", secret)])
            }
            Method::Basic(secret) => {
                let encode = |part: &str| {
                    String::from_iter(url::form_urlencoded::byte_serialize(part.as_bytes()))
                };
                let pair = format!("{}:{}", encode(self.client_id), encode(secret));
                request =
                    request.header("authorization", format!("Basic {}", STANDARD.encode(pair)));
            }
        }
        let mut reply = request.send_form(form).map_err(outage)?;
        let status = reply.status();
        let text = reply.body_mut().read_to_string().map_err(outage)?;
        match status.as_u16() {
            200..300 => serde_json::from_str(&text).map(Ok).map_err(outage),
            400 | 401 | 403 => Ok(Err(Refusal {
                status,
                ..serde_json::from_str(&text).unwrap_or_default()
            })),
            _ => Err(outage(format!("its token endpoint answered {status}"))),
        }
    }

    fn describe(&self, refusal: &Refusal) -> String {
        let description = refusal.error_description.as_deref().unwrap_or_default();
        let mut text = format!("{}: {} {description}", refusal.status, refusal.error);
        if let Some(secret) = self.client_secret.filter(|secret| !secret.is_empty()) {
            text = text.replace(secret, "[secret]");
        }
        text.chars().take(MAX_LOGGED_CHARS).collect()
    }
}
