use axum::{Json, http::StatusCode, response::Response};
use shared::{
    Error,
    access::{Access, Admin},
    tokens::{IssuedToken, KeyRole, NewToken, Ring, TokenInfo},
};
use web::{Document, DomainPath, List, PageParams, Paging, Path, Proof, Result, TokenPath};

const ROLES: &str = "`ingest`, `viewer`, `responder`, `editor` or `admin`";

web::schema_with!(NewDomainKey = NewToken + "role": &format!("Required: {ROLES}."),
    "thing_tag": "The tag that names the thing in line protocol, tried before the usual ones.");

/// Issue a key that acts in this domain alone. For admins.
///
/// An `ingest` key writes any thing's readings and reads nothing.
#[utoipa::path(post, path = "/v1/domains/{domain}/keys", params(DomainPath), request_body = NewDomainKey,
    responses((status = 201, description = "The key, shown this once", body = IssuedToken)))]
pub async fn create_domain_key(
    Proof(access): Proof<Access<Admin>>,
    mut body: Document,
) -> Result<(StatusCode, Json<IssuedToken>)> {
    let (role, thing_tag, new) = (body.take("role")?, body.take("thing_tag")?, body.parse()?);
    let role = role.ok_or_else(|| Error::invalid("role", format!("this is required: {ROLES}")))?;
    Ok((StatusCode::CREATED, Json(Ring::of_domain(&access, role).with_thing_tag(thing_tag)?.issue(new).await?)))
}

/// List a domain's keys. For admins.
#[utoipa::path(get, path = "/v1/domains/{domain}/keys", params(DomainPath, PageParams),
    responses((status = 200, description = "A page of keys", body = List<TokenInfo>)))]
pub async fn list_domain_keys(Proof(access): Proof<Access<Admin>>, paging: Paging) -> Result<Response> {
    Ok(paging.reply(Ring::of_domain(&access, KeyRole::Ingest).list(&paging.request()?).await?))
}

/// Revoke a domain key. For admins.
#[utoipa::path(delete, path = "/v1/domains/{domain}/keys/{id}", params(DomainPath, TokenPath),
    responses((status = 204, description = "It stops working within 5 seconds")))]
pub async fn revoke_domain_key(Proof(access): Proof<Access<Admin>>, Path(path): Path<TokenPath>) -> Result<StatusCode> {
    Ring::of_domain(&access, KeyRole::Ingest).revoke(&path.id).await?;
    Ok(StatusCode::NO_CONTENT)
}
