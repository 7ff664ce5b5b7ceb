use axum::{Json, http::StatusCode, response::Response};
use shared::{
    access::{Access, Edit},
    tokens::{IssuedToken, NewToken, Ring, TokenInfo},
};
use web::{Document, List, PageParams, Paging, Path, Proof, Result, ThingPath, TokenPath};

web::schema_with!(NewThingKey = NewToken + "token": "For operators: adopts a token that is already in firmware, of 16 characters or more.");

/// Issue a key that writes and reads this thing's readings. For editors.
///
/// Several can be live at once, for rotation.
#[utoipa::path(post, path = "/v1/domains/{domain}/things/{thing}/keys", params(ThingPath),
    request_body = Option<NewThingKey>,
    responses((status = 201, description = "The key, shown this once", body = IssuedToken)))]
pub async fn create_thing_key(
    Proof(access): Proof<Access<Edit>>,
    Path(path): Path<ThingPath>,
    mut body: Document,
) -> Result<(StatusCode, Json<IssuedToken>)> {
    let mut ring = Ring::of_thing(&access, &path.thing).await?;
    if let Some(token) = body.take::<String>("token")? {
        ring = ring.adopting(access.caller(), &token)?;
    }
    Ok((StatusCode::CREATED, Json(ring.issue(body.parse()?).await?)))
}

/// List a thing's keys. For editors.
#[utoipa::path(get, path = "/v1/domains/{domain}/things/{thing}/keys", params(ThingPath, PageParams),
    responses((status = 200, description = "A page of keys", body = List<TokenInfo>)))]
pub async fn list_thing_keys(
    Proof(access): Proof<Access<Edit>>,
    Path(path): Path<ThingPath>,
    paging: Paging,
) -> Result<Response> {
    Ok(paging.reply(Ring::of_thing(&access, &path.thing).await?.list(&paging.request()?).await?))
}

/// Revoke a thing's key. For editors.
#[utoipa::path(delete, path = "/v1/domains/{domain}/things/{thing}/keys/{id}", params(ThingPath, TokenPath),
    responses((status = 204, description = "It stops working within 5 seconds")))]
pub async fn revoke_thing_key(
    Proof(access): Proof<Access<Edit>>,
    Path(path): Path<ThingPath>,
    Path(key): Path<TokenPath>,
) -> Result<StatusCode> {
    Ring::of_thing(&access, &path.thing).await?.revoke(&key.id).await?;
    Ok(StatusCode::NO_CONTENT)
}
