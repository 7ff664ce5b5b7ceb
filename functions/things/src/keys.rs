//! Issue, list and revoke a thing's keys, and register its AWS IoT Core certificates.

use axum::{Json, http::StatusCode, response::Response};
use serde::Deserialize;
use shared::{
    access::{Access, Edit},
    models::TokenInfo,
};
use signin::tokens::{IssuedToken, NewToken, TokenManager, certificates};
use utoipa::ToSchema;
use web::{Auth, JsonBody, List, PageParams, Pagination, Path, Result, ThingPath, TokenPath};

web::schema_with!(NewThingKey = NewToken + "token": "For operators: use this existing token as the key, such as one that is built into the device's firmware. It needs at least 16 characters.");

/// Issue a key that writes and reads this thing's readings. For editors.
///
/// A thing can have several keys at once, so that keys can be rotated.
#[utoipa::path(post, path = "/v1/domains/{domain}/things/{thing}/keys", params(ThingPath),
    request_body = Option<NewThingKey>,
    responses((status = 201, description = "The new key. It is shown only in this reply", body = IssuedToken)))]
pub async fn create_thing_key(
    Auth(access): Auth<Access<Edit>>,
    Path(path): Path<ThingPath>,
    mut body: JsonBody,
) -> Result<(StatusCode, Json<IssuedToken>)> {
    let mut manager = TokenManager::for_thing(&access, &path.thing).await?;
    if let Some(token) = body.take::<String>("token")? {
        manager = manager.with_existing_secret(access.caller(), &token)?;
    }
    let key = manager.issue(body.parse()?).await?;
    Ok((StatusCode::CREATED, Json(key)))
}

/// List a thing's keys. For editors.
#[utoipa::path(get, path = "/v1/domains/{domain}/things/{thing}/keys", params(ThingPath, PageParams),
    responses((status = 200, description = "A page of keys", body = List<TokenInfo>)))]
pub async fn list_thing_keys(
    Auth(access): Auth<Access<Edit>>,
    Path(path): Path<ThingPath>,
    pagination: Pagination,
) -> Result<Response> {
    let manager = TokenManager::for_thing(&access, &path.thing).await?;
    let page = manager.list(&pagination.page_request()?).await?;
    Ok(pagination.reply(page))
}

/// Revoke a thing's key. For editors.
#[utoipa::path(delete, path = "/v1/domains/{domain}/things/{thing}/keys/{id}", params(ThingPath, TokenPath),
    responses((status = 204, description = "The key stops working within 5 seconds")))]
pub async fn revoke_thing_key(
    Auth(access): Auth<Access<Edit>>,
    Path(path): Path<ThingPath>,
    Path(key): Path<TokenPath>,
) -> Result<StatusCode> {
    let manager = TokenManager::for_thing(&access, &path.thing).await?;
    manager.revoke(&key.id).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewCertificate {
    /// The certificate's ID in AWS IoT Core: the 64 hex digits that end its ARN.
    certificate: String,
}

/// Register an AWS IoT Core certificate as a key of this thing. For editors.
///
/// This is needed when a name is used again: after a thing or a domain has been deleted, MQTT
/// messages under its name are accepted only from a registered certificate. The certificate is
/// listed and revoked like the thing's other keys.
#[utoipa::path(post, path = "/v1/domains/{domain}/things/{thing}/certificates", params(ThingPath),
    request_body = NewCertificate,
    responses((status = 201, description = "The key", body = TokenInfo)))]
pub async fn register_certificate(
    Auth(access): Auth<Access<Edit>>,
    Path(path): Path<ThingPath>,
    body: JsonBody,
) -> Result<(StatusCode, Json<TokenInfo>)> {
    let NewCertificate { certificate } = body.parse()?;
    let key = certificates::register(&access, &path.thing, &certificate).await?;
    Ok((StatusCode::CREATED, Json(key)))
}
