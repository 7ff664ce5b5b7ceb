//! Issue, list and revoke a user's API tokens.

use axum::{Json, http::StatusCode, response::Response};
use shared::{access::UserAccess, models::TokenInfo};
use signin::tokens::{IssuedToken, NewToken, TokenManager};
use web::{Auth, JsonBody, List, PageParams, Pagination, Path, Result, TokenPath, UserPath};

/// Issue an API token that acts as the user. For that user and for operators.
///
/// If the request is made with an API token that expires, the new token expires no later than
/// that token.
#[utoipa::path(post, path = "/v1/users/{username}/tokens", params(UserPath), request_body = Option<NewToken>,
    responses((status = 201, description = "The new token. It is shown only in this reply", body = IssuedToken)))]
pub async fn create_user_token(
    Auth(account): Auth<UserAccess>,
    body: JsonBody,
) -> Result<(StatusCode, Json<IssuedToken>)> {
    let manager = TokenManager::for_user(&account).await?;
    let token = manager.issue(body.parse()?).await?;
    Ok((StatusCode::CREATED, Json(token)))
}

/// List a user's API tokens, each with the day of its last use. For that user and for operators.
#[utoipa::path(get, path = "/v1/users/{username}/tokens", params(UserPath, PageParams),
    responses((status = 200, description = "A page of tokens", body = List<TokenInfo>)))]
pub async fn list_user_tokens(
    Auth(account): Auth<UserAccess>,
    pagination: Pagination,
) -> Result<Response> {
    let manager = TokenManager::for_user(&account).await?;
    let page = manager.list(&pagination.page_request()?).await?;
    Ok(pagination.reply(page))
}

/// Revoke one of a user's tokens. For that user and for operators.
#[utoipa::path(delete, path = "/v1/users/{username}/tokens/{id}", params(UserPath, TokenPath),
    responses((status = 204, description = "The token stops working within 5 seconds")))]
pub async fn revoke_user_token(
    Auth(account): Auth<UserAccess>,
    Path(path): Path<TokenPath>,
) -> Result<StatusCode> {
    let manager = TokenManager::for_user(&account).await?;
    manager.revoke(&path.id).await?;
    Ok(StatusCode::NO_CONTENT)
}
