//! The routes for the brand and its logo.

use axum::{
    Json,
    http::header,
    response::{IntoResponse, Response},
};
use serde::Deserialize;
use shared::{
    access::{Access, AnonymousAccess, Operator, ViewDashboard},
    models::Brand,
};
use utoipa::IntoParams;
use utoipa_axum::{router::OpenApiRouter, routes};
use web::{Auth, DomainPath, JsonBody, Path, Result};

pub fn routes() -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(get_brand))
        .routes(routes!(get_default_brand, put_default_brand))
        .routes(routes!(get_logo))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct LogoPath {
    /// The last part of a brand's `logo`.
    id: String,
}

/// Read the brand that a domain shows. A share link may do this too.
///
/// Each property is the domain's own, or else the installation's default. To change the domain's
/// own, send `brand` in a `PATCH` of the domain.
#[utoipa::path(get, path = "/v1/domains/{domain}/brand", params(DomainPath),
    responses((status = 200, description = "The brand", body = Brand)))]
async fn get_brand(Auth(access): Auth<Access<ViewDashboard>>) -> Result<Json<Brand>> {
    Ok(Json(branding::effective(&access).await?))
}

/// Read the installation's default brand. No token is needed.
#[utoipa::path(get, path = "/v1/brand", security(()),
    responses((status = 200, description = "The default brand", body = Brand)))]
async fn get_default_brand(Auth(anonymous): Auth<AnonymousAccess>) -> Result<Json<Brand>> {
    Ok(Json(branding::get_default(&anonymous).await?))
}

/// Replace the installation's default brand. For operators.
#[utoipa::path(put, path = "/v1/brand", request_body = Brand,
    responses((status = 200, description = "The new default brand", body = Brand)))]
async fn put_default_brand(Auth(operator): Auth<Operator>, body: JsonBody) -> Result<Json<Brand>> {
    Ok(Json(branding::set_default(&operator, body.parse()?).await?))
}

/// Read a logo. No token is needed.
///
/// A new logo gets a new path, so a reply can be cached for ever.
#[utoipa::path(get, path = "/v1/logos/{id}", params(LogoPath), security(()),
    responses((status = 200, description = "A PNG, JPEG or WebP image", content_type = "image/*")))]
async fn get_logo(
    Auth(anonymous): Auth<AnonymousAccess>,
    Path(path): Path<LogoPath>,
) -> Result<Response> {
    let image = branding::get_logo(&anonymous, &path.id).await?;
    let headers = [
        (header::CONTENT_TYPE, image.media_type),
        (header::CACHE_CONTROL, "public, max-age=31536000, immutable"),
        // Only the first bytes of an image are checked, so a browser must treat the rest as inert.
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (
            header::CONTENT_SECURITY_POLICY,
            "default-src 'none'; sandbox",
        ),
    ];
    Ok((headers, image.bytes).into_response())
}
