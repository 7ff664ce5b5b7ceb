//! Create, list, read, change and delete users.

use axum::{Json, http::StatusCode, response::Response};
use shared::{
    access::{Operator, UserAccess},
    models::User,
    users,
};
use signin::handover::HandoverReport;
use web::{
    Auth, IfMatch, JsonBody, List, PageParams, Pagination, Path, Result, UserPath, WithEtag,
};

/// Create a user. For operators.
///
/// A username that differs from an existing username only in letter case is refused.
#[utoipa::path(post, path = "/v1/users", request_body = User,
    responses((status = 201, description = "The new user", body = User)))]
pub async fn create_user(Auth(operator): Auth<Operator>, body: JsonBody) -> Result<WithEtag<User>> {
    let user = usernames::create_user(&operator, body.parse()?).await?;
    Ok(WithEtag::created(user))
}

/// List all users, in no particular order. For operators.
#[utoipa::path(get, path = "/v1/users", params(PageParams),
    responses((status = 200, description = "A page of users", body = List<User>)))]
pub async fn list_users(
    Auth(operator): Auth<Operator>,
    pagination: Pagination,
) -> Result<Response> {
    let page = users::list(&operator, &pagination.page_request()?).await?;
    Ok(pagination.reply(page.with_extra_shown(true)))
}

/// Read a user. For that user and for operators.
#[utoipa::path(get, path = "/v1/users/{username}", params(UserPath),
    responses((status = 200, description = "The user", body = User)))]
pub async fn get_user(Auth(account): Auth<UserAccess>) -> Result<WithEtag<User>> {
    let user = users::get(&account).await?;
    Ok(WithEtag::ok(user.with_extra_shown(account.can_see_extra())))
}

/// Change a user with a JSON merge patch. For that user and for operators.
///
/// Only an operator can change `operator`, and only for another user. An operator can remove an
/// entry of `extra` by setting the entry to null.
#[utoipa::path(patch, path = "/v1/users/{username}", params(UserPath), request_body = Object,
    responses((status = 200, description = "The changed user", body = User)))]
pub async fn update_user(
    Auth(account): Auth<UserAccess>,
    if_match: IfMatch,
    body: JsonBody,
) -> Result<WithEtag<User>> {
    let change = web::merge_patch(body, if_match, account.can_see_extra())?;
    let user = users::update(&account, change).await?;
    Ok(WithEtag::ok(user.with_extra_shown(account.can_see_extra())))
}

/// Delete a user with their tokens and memberships. For operators.
///
/// The request is refused while the user is the only admin of a domain. Domain keys that the user
/// created become restricted: they can only write readings. The reply lists the keys and channels
/// that the user leaves behind in each domain where they were an admin.
#[utoipa::path(delete, path = "/v1/users/{username}", params(UserPath),
    responses((status = 202, description = "Deleted. The name can be used again once the worker has removed the data", body = HandoverReport)))]
pub async fn delete_user(
    Auth(operator): Auth<Operator>,
    Path(path): Path<UserPath>,
    if_match: IfMatch,
) -> Result<(StatusCode, Json<HandoverReport>)> {
    let former_admins =
        users::delete(&operator, &path.username, |user| if_match.check(Some(user))).await?;
    let report = HandoverReport::of(former_admins).await?;
    Ok((StatusCode::ACCEPTED, Json(report)))
}
