use axum::{Json, http::StatusCode, response::Response};
use shared::{
    access::{Account, Operator},
    models::User,
    users,
};
use signin::handover::Departure;
use web::{Document, IfMatch, List, PageParams, Paging, Path, Proof, Result, Tagged, UserPath};

/// Create a user. For operators.
///
/// A name that differs from another user's only in case is refused.
#[utoipa::path(post, path = "/v1/users", request_body = User,
    responses((status = 201, description = "The new user", body = User)))]
pub async fn create_user(Proof(operator): Proof<Operator>, body: Document) -> Result<Tagged<User>> {
    Ok(Tagged::created(users::create(&operator, body.parse()?).await?))
}

/// List all users, in no particular order. For operators.
#[utoipa::path(get, path = "/v1/users", params(PageParams),
    responses((status = 200, description = "A page of users", body = List<User>)))]
pub async fn list_users(Proof(operator): Proof<Operator>, paging: Paging) -> Result<Response> {
    Ok(paging.reply(users::list(&operator, &paging.request()?).await?.showing_extra(true)))
}

/// Read a user. For that user and for operators.
#[utoipa::path(get, path = "/v1/users/{username}", params(UserPath),
    responses((status = 200, description = "The user", body = User)))]
pub async fn get_user(Proof(account): Proof<Account>) -> Result<Tagged<User>> {
    Ok(Tagged::ok(users::get(&account).await?.showing_extra(account.sees_extra())))
}

/// Change a user by a JSON merge patch. Only another operator changes `operator`.
///
/// An operator can remove an entry of `extra` by setting it to null.
#[utoipa::path(patch, path = "/v1/users/{username}", params(UserPath), request_body = Object,
    responses((status = 200, description = "The changed user", body = User)))]
pub async fn update_user(Proof(account): Proof<Account>, if_match: IfMatch, body: Document) -> Result<Tagged<User>> {
    let change = web::patch(body, if_match, account.sees_extra())?;
    Ok(Tagged::ok(users::update(&account, change).await?.showing_extra(account.sees_extra())))
}

/// Delete a user with their tokens and memberships. For operators.
///
/// Refused while the user is the only admin of a domain. The domain keys that they made lose every right but writing
/// readings. The reply lists those of the domains where they were admin.
#[utoipa::path(delete, path = "/v1/users/{username}", params(UserPath),
    responses((status = 202, description = "Gone; the name is free once the worker has purged it", body = Departure)))]
pub async fn delete_user(
    Proof(operator): Proof<Operator>,
    Path(path): Path<UserPath>,
    if_match: IfMatch,
) -> Result<(StatusCode, Json<Departure>)> {
    let former_admins = users::delete(&operator, &path.username, |user| if_match.check(Some(user))).await?;
    Ok((StatusCode::ACCEPTED, Json(Departure::of(former_admins).await?)))
}
