//! The routes for a dashboard's share links.

use axum::{
    Json,
    http::{HeaderMap, StatusCode},
    response::Response,
};
use dashboards::shares::{self, NewShare};
use serde::Serialize;
use shared::{
    access::{Access, Admin},
    models::TokenInfo,
};
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};
use web::{
    Auth, DomainPath, JsonBody, List, NamePath, PageParams, Pagination, Path, Result, TokenPath,
};

pub fn routes() -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(create_share, list_shares))
        .routes(routes!(revoke_share))
}

/// A new share link, with its secret.
#[derive(Serialize, ToSchema)]
struct IssuedShare {
    /// The link for a browser. Its secret follows the `#`, so browsers do not send it in a URL.
    url: String,
    /// The link's secret alone, for `Authorization: Bearer`.
    token: String,
    #[serde(flatten)]
    info: TokenInfo,
}

/// Create a link that shows the dashboard to someone who has no account. For admins.
///
/// The link's token can read this dashboard, its variables, its widgets' data and the domain's
/// brand, within the link's scope. Every other operation refuses it.
#[utoipa::path(post, path = "/v1/domains/{domain}/dashboards/{name}/shares", params(DomainPath, NamePath),
    request_body = NewShare,
    responses((status = 201, description = "The new link. It is shown only in this reply", body = IssuedShare)))]
async fn create_share(
    Auth(access): Auth<Access<Admin>>,
    Path(path): Path<NamePath>,
    headers: HeaderMap,
    body: JsonBody,
) -> Result<(StatusCode, Json<IssuedShare>)> {
    let (info, secret) = shares::create(&access, &path.name, body.parse()?).await?;
    let page = format!("share/{}/{}", access.domain_name(), path.name);
    let issued = IssuedShare {
        url: web::console_url(&headers, &page, &secret),
        token: secret.reveal().to_owned(),
        info,
    };
    Ok((StatusCode::CREATED, Json(issued)))
}

/// List the dashboard's share links, without their secrets. For admins.
#[utoipa::path(get, path = "/v1/domains/{domain}/dashboards/{name}/shares", params(DomainPath, NamePath, PageParams),
    responses((status = 200, description = "A page of links", body = List<TokenInfo>)))]
async fn list_shares(
    Auth(access): Auth<Access<Admin>>,
    Path(path): Path<NamePath>,
    pagination: Pagination,
) -> Result<Response> {
    let page = shares::list(&access, &path.name, &pagination.page_request()?).await?;
    Ok(pagination.reply(page))
}

/// Revoke a share link. For admins.
#[utoipa::path(delete, path = "/v1/domains/{domain}/dashboards/{name}/shares/{id}", params(DomainPath, NamePath, TokenPath),
    responses((status = 204, description = "The link stops working within 5 seconds")))]
async fn revoke_share(
    Auth(access): Auth<Access<Admin>>,
    Path(dashboard): Path<NamePath>,
    Path(link): Path<TokenPath>,
) -> Result<StatusCode> {
    shares::revoke(&access, &dashboard.name, &link.id).await?;
    Ok(StatusCode::NO_CONTENT)
}
