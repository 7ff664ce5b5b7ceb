use axum::{Json, http::StatusCode, response::Response};
use shared::{
    access::{Access, Admin},
    models::{KeyRole, TokenInfo},
};
use signin::tokens::{self, IssuedToken, NewToken, TokenManager};
use store::Error;
use web::{Auth, DomainPath, JsonBody, List, PageParams, Pagination, Path, Result, TokenPath};

const ROLES: &str = "`ingest`, `viewer`, `responder`, `editor` or `admin`";

web::schema_with!(NewDomainKey = NewToken + "role": &format!("Required: {ROLES}."),
    "thing_tag": "The tag that names the thing in line protocol, tried before the usual ones.");

/// Issue a key that acts in this domain alone. For admins.
///
/// An `ingest` key writes any thing's readings and reads nothing. Once the admin who made a key is no longer one, the
/// key loses every right but writing readings.
#[utoipa::path(post, path = "/v1/domains/{domain}/keys", params(DomainPath), request_body = NewDomainKey,
    responses((status = 201, description = "The key, shown this once", body = IssuedToken)))]
pub async fn create_domain_key(
    Auth(access): Auth<Access<Admin>>,
    mut body: JsonBody,
) -> Result<(StatusCode, Json<IssuedToken>)> {
    let role = body.take("role")?;
    let thing_tag = body.take("thing_tag")?;
    let new = body.parse()?;
    let role = role.ok_or_else(|| Error::invalid("role", format!("this is required: {ROLES}")))?;
    Ok((
        StatusCode::CREATED,
        Json(
            TokenManager::for_domain(&access, role)
                .await?
                .with_thing_tag(thing_tag)?
                .issue(new)
                .await?,
        ),
    ))
}

/// List a domain's keys. For admins.
#[utoipa::path(get, path = "/v1/domains/{domain}/keys", params(DomainPath, PageParams),
    responses((status = 200, description = "A page of keys", body = List<TokenInfo>)))]
pub async fn list_domain_keys(
    Auth(access): Auth<Access<Admin>>,
    pagination: Pagination,
) -> Result<Response> {
    Ok(pagination.reply(
        TokenManager::for_domain(&access, KeyRole::Ingest)
            .await?
            .list(&pagination.page_request()?)
            .await?,
    ))
}

/// Revoke a domain key. For admins.
#[utoipa::path(delete, path = "/v1/domains/{domain}/keys/{id}", params(DomainPath, TokenPath),
    responses((status = 204, description = "It stops working within 5 seconds")))]
pub async fn revoke_domain_key(
    Auth(access): Auth<Access<Admin>>,
    Path(path): Path<TokenPath>,
) -> Result<StatusCode> {
    TokenManager::for_domain(&access, KeyRole::Ingest)
        .await?
        .revoke(&path.id)
        .await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Take over a key of the domain or of one of its things. For admins, and not for keys.
///
/// The caller becomes the key's `created_by`, which gives a restricted key its rights back, and the thing keys that
/// it issued too. Whoever knows the key can use it again, so revoke it instead if its maker may have kept it.
#[utoipa::path(post, path = "/v1/domains/{domain}/keys/{id}/takeover", params(DomainPath, TokenPath),
    responses((status = 200, description = "The key", body = TokenInfo)))]
pub async fn take_over_key(
    Auth(access): Auth<Access<Admin>>,
    Path(path): Path<TokenPath>,
) -> Result<Json<TokenInfo>> {
    Ok(Json(tokens::take_over(&access, &path.id).await?))
}
