//! Sends one HTTP POST to a checked address. The client follows no redirects, uses no proxy and
//! never reads the reply's body.

use std::sync::Arc;

use base64::{Engine, engine::general_purpose::STANDARD};
use jiff::SignedDuration;
use percent_encoding::percent_decode_str;
use ureq::{
    Agent, Error,
    http::{Response, StatusCode},
    tls::TlsConfig,
    unversioned::{resolver::DefaultResolver, transport::DefaultConnector},
};
use url::Url;

use super::{
    error::{OVERLOAD_PAUSE, SendError, TIMEOUT},
    guard::{AddressPolicy, GuardedResolver, check_credentials},
    payload::Payload,
};

const MAX_PAUSE_SECONDS: f64 = 3_600.0;
/// The pause of a channel whose URL will never work again.
const PERMANENT_PAUSE: SignedDuration = SignedDuration::from_hours(100 * 365 * 24);

/// The receivers whose URLs or replies need special handling.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Service {
    Discord,
    Slack,
    Other,
}

impl Service {
    /// Whether the status means that the URL will never work again. Discord restricts senders who
    /// keep using a webhook that is deleted (404) or has a wrong token (401). Another receiver may
    /// answer 404 only while it is being deployed.
    fn is_gone(self, status: StatusCode) -> bool {
        matches!(
            (self, status.as_u16()),
            (_, 410) | (Self::Discord, 401 | 404) | (Self::Slack, 404)
        )
    }
}

/// Without `wait=true`, Discord answers 204 even for a message that it then drops.
fn ask_for_confirmation(url: &mut Url) {
    let others: Vec<_> = url
        .query_pairs()
        .into_owned()
        .filter(|(name, _)| name != "wait")
        .collect();
    url.query_pairs_mut()
        .clear()
        .extend_pairs(others)
        .append_pair("wait", "true");
}

/// The `Authorization` header for the URL's user and password. The client library would send them
/// still percent-encoded.
fn basic_authorization(url: &Url) -> Option<String> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let encoded = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let decoded: Vec<u8> = percent_decode_str(&encoded).collect();
    Some(format!("Basic {}", STANDARD.encode(decoded)))
}

/// The TLS configuration for every `ureq` agent in the project.
pub fn tls_config() -> TlsConfig {
    #[expect(
        deprecated,
        reason = "the AWS SDK uses ring too, and the other provider is a long C build"
    )]
    let crypto = Arc::new(rustls::crypto::ring::default_provider());
    TlsConfig::builder()
        .unversioned_rustls_crypto_provider(crypto)
        .build()
}

pub(super) fn post(
    service: Service,
    url: &str,
    payload: &Payload,
    address_policy: AddressPolicy,
) -> Result<(), SendError> {
    let mut url = address_policy.check_url(url).map_err(SendError::new)?;
    check_credentials(&url).map_err(SendError::new)?;
    if service == Service::Discord {
        ask_for_confirmation(&mut url);
    }
    let agent = guarded_agent(address_policy);
    let mut request = agent.post(url.as_str());
    for (name, value) in &payload.headers {
        request = request.header(*name, value);
    }
    for (name, value) in &payload.custom_headers {
        request = request.header(name.as_str(), value.trim());
    }
    if let Some(credentials) = basic_authorization(&url) {
        request = request.header("authorization", credentials);
    }
    let reply = request.send(&payload.body).map_err(to_send_error)?;
    check_response(service, &reply)
}

fn guarded_agent(address_policy: AddressPolicy) -> Agent {
    let config = Agent::config_builder()
        .http_status_as_error(false)
        .max_redirects(0)
        .proxy(None)
        .timeout_global(Some(TIMEOUT))
        .user_agent(concat!("Thingstead/", env!("CARGO_PKG_VERSION")))
        .tls_config(tls_config());
    Agent::with_parts(
        config.build(),
        DefaultConnector::default(),
        GuardedResolver(DefaultResolver::default(), address_policy),
    )
}

/// The pause that the reply's `Retry-After` header asks for, if that is given in seconds.
fn retry_after<B>(reply: &Response<B>) -> Option<SignedDuration> {
    let header = reply.headers().get("retry-after")?;
    let seconds: f64 = header.to_str().ok()?.parse().ok()?;
    SignedDuration::try_from_secs_f64(seconds.clamp(0.0, MAX_PAUSE_SECONDS)).ok()
}

fn check_response<B>(service: Service, reply: &Response<B>) -> Result<(), SendError> {
    let requested_pause = retry_after(reply);
    let (hint, pause) = match reply.status() {
        status if status.is_success() => return Ok(()),
        status if status.is_redirection() => (
            "; redirects are not followed, so set the URL that it leads to",
            SignedDuration::ZERO,
        ),
        status if service.is_gone(status) => (
            "; nothing more is sent until the channel is set again or passes its test",
            PERMANENT_PAUSE,
        ),
        StatusCode::TOO_MANY_REQUESTS | StatusCode::BAD_GATEWAY | StatusCode::GATEWAY_TIMEOUT => {
            ("", requested_pause.unwrap_or(OVERLOAD_PAUSE))
        }
        _ => ("", requested_pause.unwrap_or_default()),
    };
    Err(SendError {
        retry_after: pause,
        ..SendError::new(format!("the receiver answered {}{hint}", reply.status()))
    })
}

/// Describes the error without the library's message, which can quote the URL or the reply.
fn to_send_error(error: Error) -> SendError {
    match error {
        Error::Timeout(_) => SendError::timeout(),
        Error::Other(blocked) => SendError::new(blocked),
        Error::HostNotFound => SendError::new("the host's name does not resolve"),
        Error::Io(error)
            if error
                .get_ref()
                .is_some_and(|inner| inner.is::<rustls::Error>()) =>
        {
            SendError::new("TLS failed; the host needs a valid certificate from a public authority")
        }
        Error::Io(error) if error.to_string().contains("lookup") => {
            SendError::new("the host's name does not resolve")
        }
        Error::Io(error) => SendError::new(format!("the connection failed: {}", error.kind())),
        Error::ConnectionFailed => SendError::new("the connection failed"),
        _ => SendError::new("the host did not answer in HTTP"),
    }
}
