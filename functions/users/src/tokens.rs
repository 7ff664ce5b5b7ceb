use axum::{Json, http::StatusCode, response::Response};
use shared::{access::UserAccess, models::TokenInfo};
use signin::tokens::{IssuedToken, NewToken, TokenManager};
use web::{Auth, JsonBody, List, PageParams, Pagination, Path, Result, TokenPath, UserPath};

/// Issue a token that acts as the user.
///
/// If the caller is an API token that expires, the new token expires no later.
#[utoipa::path(post, path = "/v1/users/{username}/tokens", params(UserPath), request_body = Option<NewToken>,
    responses((status = 201, description = "The token, shown this once", body = IssuedToken)))]
pub async fn create_user_token(
    Auth(account): Auth<UserAccess>,
    body: JsonBody,
) -> Result<(StatusCode, Json<IssuedToken>)> {
    Ok((
        StatusCode::CREATED,
        Json(
            TokenManager::for_user(&account)
                .await?
                .issue(body.parse()?)
                .await?,
        ),
    ))
}

/// List a user's tokens, with the day that each was last used.
#[utoipa::path(get, path = "/v1/users/{username}/tokens", params(UserPath, PageParams),
    responses((status = 200, description = "A page of tokens", body = List<TokenInfo>)))]
pub async fn list_user_tokens(
    Auth(account): Auth<UserAccess>,
    pagination: Pagination,
) -> Result<Response> {
    Ok(pagination.reply(
        TokenManager::for_user(&account)
            .await?
            .list(&pagination.page_request()?)
            .await?,
    ))
}

/// Revoke one of a user's tokens.
#[utoipa::path(delete, path = "/v1/users/{username}/tokens/{id}", params(UserPath, TokenPath),
    responses((status = 204, description = "It stops working within 5 seconds")))]
pub async fn revoke_user_token(
    Auth(account): Auth<UserAccess>,
    Path(path): Path<TokenPath>,
) -> Result<StatusCode> {
    TokenManager::for_user(&account)
        .await?
        .revoke(&path.id)
        .await?;
    Ok(StatusCode::NO_CONTENT)
}
