use axum::{Json, http::StatusCode, response::Response};
use serde::Deserialize;
use shared::{
    access::{Access, Edit},
    models::TokenInfo,
};
use signin::tokens::{IssuedToken, NewToken, TokenManager, certificates};
use utoipa::ToSchema;
use web::{Auth, JsonBody, List, PageParams, Pagination, Path, Result, ThingPath, TokenPath};

web::schema_with!(NewThingKey = NewToken + "token": "For operators: adopts a token that is already in firmware, of 16 characters or more.");

/// Issue a key that writes and reads this thing's readings. For editors.
///
/// Several can be live at once, for rotation.
#[utoipa::path(post, path = "/v1/domains/{domain}/things/{thing}/keys", params(ThingPath),
    request_body = Option<NewThingKey>,
    responses((status = 201, description = "The key, shown this once", body = IssuedToken)))]
pub async fn create_thing_key(
    Auth(access): Auth<Access<Edit>>,
    Path(path): Path<ThingPath>,
    mut body: JsonBody,
) -> Result<(StatusCode, Json<IssuedToken>)> {
    let mut manager = TokenManager::for_thing(&access, &path.thing).await?;
    if let Some(token) = body.take::<String>("token")? {
        manager = manager.with_existing_secret(access.caller(), &token)?;
    }
    Ok((
        StatusCode::CREATED,
        Json(manager.issue(body.parse()?).await?),
    ))
}

/// List a thing's keys. For editors.
#[utoipa::path(get, path = "/v1/domains/{domain}/things/{thing}/keys", params(ThingPath, PageParams),
    responses((status = 200, description = "A page of keys", body = List<TokenInfo>)))]
pub async fn list_thing_keys(
    Auth(access): Auth<Access<Edit>>,
    Path(path): Path<ThingPath>,
    pagination: Pagination,
) -> Result<Response> {
    Ok(pagination.reply(
        TokenManager::for_thing(&access, &path.thing)
            .await?
            .list(&pagination.page_request()?)
            .await?,
    ))
}

/// Revoke a thing's key. For editors.
#[utoipa::path(delete, path = "/v1/domains/{domain}/things/{thing}/keys/{id}", params(ThingPath, TokenPath),
    responses((status = 204, description = "It stops working within 5 seconds")))]
pub async fn revoke_thing_key(
    Auth(access): Auth<Access<Edit>>,
    Path(path): Path<ThingPath>,
    Path(key): Path<TokenPath>,
) -> Result<StatusCode> {
    TokenManager::for_thing(&access, &path.thing)
        .await?
        .revoke(&key.id)
        .await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewCertificate {
    /// The certificate's ID in AWS IoT Core: the 64 hex digits that end its ARN.
    certificate: String,
}

/// Register a certificate of AWS IoT Core as a key of this thing. For editors.
///
/// Messages by MQTT need this once a thing or a domain of this name has been deleted. It is listed and revoked
/// among the thing's keys.
#[utoipa::path(post, path = "/v1/domains/{domain}/things/{thing}/certificates", params(ThingPath),
    request_body = NewCertificate,
    responses((status = 201, description = "The key", body = TokenInfo)))]
pub async fn register_certificate(
    Auth(access): Auth<Access<Edit>>,
    Path(path): Path<ThingPath>,
    body: JsonBody,
) -> Result<(StatusCode, Json<TokenInfo>)> {
    let NewCertificate { certificate } = body.parse()?;
    Ok((
        StatusCode::CREATED,
        Json(certificates::register(&access, &path.thing, &certificate).await?),
    ))
}
