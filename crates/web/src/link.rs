//! One-time links into the console.

use axum::http::HeaderMap;
use serde::Serialize;
use shared::models::Secret;
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
#[schema(as = Link)]
pub struct ConsoleLink {
    /// Shown only here. The secret is after the `#`, which browsers send to no server.
    link: String,
    /// The secret alone. Wherever the API takes a `link`, this will do too.
    token: String,
}

impl ConsoleLink {
    /// At the address that the request came to. Only its own sender sees the result, so the headers can be believed.
    pub fn new(headers: &HeaderMap, page: &str, secret: &Secret) -> Self {
        let text = |name| headers.get(name).and_then(|value| value.to_str().ok());
        let scheme = if text("x-forwarded-proto") == Some("https") {
            "https"
        } else {
            "http"
        };
        let origin = text("host")
            .map(|host| format!("{scheme}://{host}"))
            .unwrap_or_default();
        Self {
            link: format!("{origin}/#/{page}/{}", secret.reveal()),
            token: secret.reveal().to_owned(),
        }
    }
}
