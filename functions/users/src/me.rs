//! The token that a request was made with.

use axum::{Json, http::StatusCode};
use shared::access::{Caller, Identity};
use signin::tokens;
use web::{Auth, Result};

/// Show which user or key the token of this request belongs to.
#[utoipa::path(get, path = "/v1/me", responses((status = 200, description = "The token's holder", body = Identity)))]
pub async fn get_me(Auth(caller): Auth<Caller>) -> Json<Identity> {
    Json(caller.identity())
}

/// Revoke the session, API token or key that this request is made with.
#[utoipa::path(delete, path = "/v1/me/token", responses((status = 204, description = "The token stops working within 5 seconds")))]
pub async fn revoke_my_token(Auth(caller): Auth<Caller>) -> Result<StatusCode> {
    tokens::revoke_own(&caller).await?;
    Ok(StatusCode::NO_CONTENT)
}
