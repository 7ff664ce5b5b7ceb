//! Links with a secret that lead into the console.

use axum::http::HeaderMap;
use serde::Serialize;
use shared::models::Secret;
use utoipa::ToSchema;

/// A one-time link into the console.
#[derive(Serialize, ToSchema)]
#[schema(as = Link)]
pub struct ConsoleLink {
    /// The link, which is shown only in this reply. Its secret follows the `#`, so browsers do not
    /// send it to any server.
    link: String,
    /// The link's secret alone. The API accepts it wherever it takes a `link`.
    token: String,
}

impl ConsoleLink {
    pub fn new(headers: &HeaderMap, page: &str, secret: &Secret) -> Self {
        Self {
            link: console_url(headers, page, secret),
            token: secret.reveal().to_owned(),
        }
    }
}

/// The URL of a console page with a secret, on the host that the request was sent to. The headers
/// can be trusted for this, because only the request's sender sees the URL.
pub fn console_url(headers: &HeaderMap, page: &str, secret: &Secret) -> String {
    let header_text = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let scheme = if header_text("x-forwarded-proto") == Some("https") {
        "https"
    } else {
        "http"
    };
    let origin = header_text("host")
        .map(|host| format!("{scheme}://{host}"))
        .unwrap_or_default();
    format!("{origin}/#/{page}/{}", secret.reveal())
}
