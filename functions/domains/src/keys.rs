//! Issue, list, revoke and take over a domain's keys.

use axum::{Json, http::StatusCode, response::Response};
use serde::Deserialize;
use series::Period;
use shared::{
    access::{Access, Admin},
    models::{KeyRole, NewScope, TokenInfo},
};
use signin::tokens::{self, IssuedToken, NewToken, TokenManager};
use store::Error;
use utoipa::ToSchema;
use web::{Auth, DomainPath, JsonBody, List, PageParams, Pagination, Path, Result, TokenPath};

const ROLES: &str = "`ingest`, `viewer`, `responder`, `editor` or `admin`";

/// The settings of a new domain key.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewDomainKey {
    #[schema(required, value_type = KeyRole)]
    role: Option<KeyRole>,
    /// Limits the key to some things and times. An `admin` key cannot have a scope.
    scope: Option<NewScope>,
    /// A note on what the key is for.
    name: Option<String>,
    /// How long the key works. By default it never expires.
    #[schema(value_type = Option<String>, example = "90d")]
    expires_in: Option<Period>,
    /// For line protocol: the tag that names the thing. It is tried before the default tags.
    thing_tag: Option<String>,
}

/// Issue a key that works only in this domain. For admins.
///
/// An `ingest` key can write the readings of any thing in its scope, and can read nothing. When the
/// creator of a key stops being an admin, the key becomes restricted: it can only write
/// readings.
#[utoipa::path(post, path = "/v1/domains/{domain}/keys", params(DomainPath), request_body = NewDomainKey,
    responses((status = 201, description = "The new key. It is shown only in this reply", body = IssuedToken)))]
pub async fn create_domain_key(
    Auth(access): Auth<Access<Admin>>,
    body: JsonBody,
) -> Result<(StatusCode, Json<IssuedToken>)> {
    let NewDomainKey {
        role,
        scope,
        name,
        expires_in,
        thing_tag,
    } = body.parse()?;
    let role = role.ok_or_else(|| Error::invalid("role", format!("this is required: {ROLES}")))?;
    let manager = TokenManager::for_domain(&access, role)
        .await?
        .with_thing_tag(thing_tag)?
        .with_scope(scope, &access.domain().timezone)?;
    let key = manager.issue(NewToken { name, expires_in }).await?;
    Ok((StatusCode::CREATED, Json(key)))
}

/// List a domain's keys. For admins.
#[utoipa::path(get, path = "/v1/domains/{domain}/keys", params(DomainPath, PageParams),
    responses((status = 200, description = "A page of keys", body = List<TokenInfo>)))]
pub async fn list_domain_keys(
    Auth(access): Auth<Access<Admin>>,
    pagination: Pagination,
) -> Result<Response> {
    let manager = manager_for_existing_keys(&access).await?;
    let page = manager.list(&pagination.page_request()?).await?;
    Ok(pagination.reply(page))
}

/// Revoke a domain key. For admins.
#[utoipa::path(delete, path = "/v1/domains/{domain}/keys/{id}", params(DomainPath, TokenPath),
    responses((status = 204, description = "The key stops working within 5 seconds")))]
pub async fn revoke_domain_key(
    Auth(access): Auth<Access<Admin>>,
    Path(path): Path<TokenPath>,
) -> Result<StatusCode> {
    let manager = manager_for_existing_keys(&access).await?;
    manager.revoke(&path.id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Take over a key of the domain or of one of its things. For admin users, not for admin keys.
///
/// The caller becomes the key's `created_by`. A restricted key gets its rights back, and so do the
/// thing keys that it issued. Anyone who knows the key can then use those rights, so revoke the
/// key instead if its creator may have kept a copy.
#[utoipa::path(post, path = "/v1/domains/{domain}/keys/{id}/takeover", params(DomainPath, TokenPath),
    responses((status = 200, description = "The key", body = TokenInfo)))]
pub async fn take_over_key(
    Auth(access): Auth<Access<Admin>>,
    Path(path): Path<TokenPath>,
) -> Result<Json<TokenInfo>> {
    Ok(Json(tokens::take_over(&access, &path.id).await?))
}

/// The role matters only for issuing a key. Listing and revoking cover the keys of every role.
async fn manager_for_existing_keys(access: &Access<Admin>) -> Result<TokenManager> {
    Ok(TokenManager::for_domain(access, KeyRole::Ingest).await?)
}
