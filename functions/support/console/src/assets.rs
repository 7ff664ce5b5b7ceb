//! Serves the console's page and the files in `assets`, which are compiled into the binary.

use std::sync::LazyLock;

use axum::{
    Extension,
    http::{HeaderName, header},
    response::{IntoResponse, Response},
};
use rust_embed::Embed;
use serde::Deserialize;
use sha2::{Digest, Sha256};
use store::Error;
use utoipa::IntoParams;
use web::{Path, Result};

use crate::map_tiles::MapTiles;

#[derive(Embed)]
#[folder = "assets"]
struct Assets;

/// Forbids content from other hosts, inline scripts and styles, and the DOM calls that parse text as HTML.
/// `blob:` lets the console draw an image file that the user has chosen as a logo.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

/// A hash of all assets. It is part of each asset's URL, so browsers can cache the assets forever.
static VERSION: LazyLock<String> = LazyLock::new(|| {
    let mut hash = Sha256::new();
    for file in Assets::iter().filter_map(|path| Assets::get(&path)) {
        hash.update(file.metadata.sha256_hash());
    }
    hex::encode(&hash.finalize()[..6])
});

/// The path parameters of a file at the top of `assets`.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct AssetPath {
    version: String,
    file: String,
}

/// The path parameters of a file in a subfolder of `assets`.
#[derive(Deserialize)]
pub struct NestedAssetPath {
    version: String,
    folder: String,
    file: String,
}

/// The web console. It ignores its parameters, which an OIDC provider or a mail program may add.
#[utoipa::path(get, path = "/", security(()), responses((status = 200, description = "The page", body = String, content_type = "text/html")))]
pub async fn get_console(tiles: Option<Extension<Option<MapTiles>>>) -> Response {
    let mut page = include_str!("../index.html").replace("VERSION", &VERSION);
    let mut policy = CONTENT_SECURITY_POLICY.to_owned();
    if let Some(Extension(Some(tiles))) = tiles {
        page = page.replace("</head>", &format!("{}</head>", tiles.meta_elements()));
        policy = policy.replace(
            "img-src 'self'",
            &format!("img-src 'self' {}", tiles.origin()),
        );
    }
    (headers("text/html", "no-cache", &policy), page).into_response()
}

/// A file of the web console.
#[utoipa::path(get, path = "/assets/{version}/{file}", params(AssetPath), security(()), responses((status = 200, description = "The file")))]
pub async fn get_console_file(Path(path): Path<AssetPath>) -> Result<Response> {
    serve_file(&path.version, &path.file)
}

/// Serves a file in a subfolder of `assets`. The OpenAPI document omits this route, because OpenAPI
/// cannot describe a path parameter that contains slashes.
pub async fn get_nested_file(Path(path): Path<NestedAssetPath>) -> Result<Response> {
    serve_file(&path.version, &format!("{}/{}", path.folder, path.file))
}

fn serve_file(version: &str, path: &str) -> Result<Response> {
    let file = Assets::get(path).ok_or(Error::NotFound("file"))?;
    // A page that was loaded before an upgrade requests the old version. It gets the current file,
    // which must not be cached under the old URL.
    let cache_control = if version == *VERSION {
        "public, max-age=31536000, immutable"
    } else {
        "no-store"
    };
    let headers = headers(
        file.metadata.mimetype(),
        cache_control,
        CONTENT_SECURITY_POLICY,
    );
    Ok((headers, file.data).into_response())
}

fn headers(media_type: &str, cache_control: &str, policy: &str) -> [(HeaderName, String); 5] {
    let charset = if media_type.starts_with("text/") {
        "; charset=utf-8"
    } else {
        ""
    };
    [
        (header::CONTENT_TYPE, format!("{media_type}{charset}")),
        (header::CACHE_CONTROL, cache_control.into()),
        (header::CONTENT_SECURITY_POLICY, policy.into()),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff".into()),
        (header::REFERRER_POLICY, "no-referrer".into()),
    ]
}
