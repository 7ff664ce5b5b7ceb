//! The console's files, compiled in.

use std::sync::LazyLock;

use axum::{
    http::{HeaderName, header},
    response::{IntoResponse, Response},
};
use serde::Deserialize;
use sha2::{Digest, Sha256};
use shared::Error;
use utoipa::IntoParams;
use web::{Path, Result};

macro_rules! files {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../assets/", $name)))),*] };
}

const FILES: &[(&str, &str)] = files! {
    "views/account.js" "views/add-thing.js" "views/alerts.js" "lib/api.js" "views/audit.js" "styles/base.css" "views/channels.js" "lib/chart.js"
    "lib/dom.js" "views/domains.js" "views/download.js" "views/thing-charts.js" "views/fleet.js" "lib/format.js" "lib/forms.js" "views/keys.js"
    "styles/layout.css" "logo.svg" "main.js" "views/members.js" "lib/oidc.js" "styles/components.css" "views/paused-banner.js" "views/reference.js" "views/rules.js"
    "lib/series.js" "views/settings.js" "views/shell.js" "views/signin.js" "lib/time-range.js" "views/thing.js" "lib/ticks.js" "lib/ui.js"
    "views/retention.js" "views/upload.js" "views/users.js"
};

/// Nothing from other hosts, nothing inline, and no way to turn text into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

/// Part of each file's address, so that browsers can keep it for good.
static VERSION: LazyLock<String> = LazyLock::new(|| {
    hex::encode(&FILES.iter().fold(Sha256::new(), |hash, (_, text)| hash.chain_update(text)).finalize()[..6])
});

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct AssetPath {
    version: String,
    file: String,
}

#[derive(Deserialize)]
pub struct NestedAssetPath {
    version: String,
    folder: String,
    file: String,
}

fn headers(name: &str, caching: &'static str) -> [(HeaderName, &'static str); 5] {
    let media_type = match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    };
    [
        (header::CONTENT_TYPE, media_type),
        (header::CACHE_CONTROL, caching),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
    ]
}

/// The web console. It ignores its parameters, which an OIDC provider or a mail program may add.
#[utoipa::path(get, path = "/", security(()), responses((status = 200, description = "The page", body = String, content_type = "text/html")))]
pub async fn get_console() -> Response {
    (headers("index.html", "no-cache"), include_str!("../index.html").replace("VERSION", &VERSION)).into_response()
}

/// A file of the web console.
#[utoipa::path(get, path = "/assets/{version}/{file}", params(AssetPath), security(()), responses((status = 200, description = "The file")))]
pub async fn get_console_file(Path(path): Path<AssetPath>) -> Result<Response> {
    serve_file(&path.version, &path.file)
}

/// Serves a file in a subfolder of `assets`. OpenAPI cannot describe a path parameter that contains slashes.
pub async fn get_nested_file(Path(path): Path<NestedAssetPath>) -> Result<Response> {
    serve_file(&path.version, &format!("{}/{}", path.folder, path.file))
}

fn serve_file(version: &str, path: &str) -> Result<Response> {
    let (name, text) = FILES.iter().find(|(name, _)| *name == path).ok_or(Error::NotFound("file"))?;
    // A page from before an upgrade asks under its own version.
    let caching = if version == *VERSION { "public, max-age=31536000, immutable" } else { "no-store" };
    Ok((headers(name, caching), *text).into_response())
}
