//! A domain's brand, or the installation's default. The `branding` crate checks it and stores its logo.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The name, colour and logo that the console, shared dashboards and mail show.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Brand {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Such as `#0f766e`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub color: Option<String>,
    /// Send a PNG, JPEG or WebP image as a `data:` URL. Replies have the path at which it is served.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub logo: Option<String>,
}
