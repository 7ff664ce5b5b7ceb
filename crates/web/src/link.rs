//! One-time links into the console.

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
    /// Builds a link on the host that the request was sent to. The headers can be trusted for this,
    /// because only the request's sender sees the link.
    pub fn new(headers: &HeaderMap, page: &str, secret: &Secret) -> Self {
        let header_text = |name| headers.get(name).and_then(|value| value.to_str().ok());
        let scheme = if header_text("x-forwarded-proto") == Some("https") {
            "https"
        } else {
            "http"
        };
        let origin = header_text("host")
            .map(|host| format!("{scheme}://{host}"))
            .unwrap_or_default();
        Self {
            link: format!("{origin}/#/{page}/{}", secret.reveal()),
            token: secret.reveal().to_owned(),
        }
    }
}
