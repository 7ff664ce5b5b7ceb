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
/// A name that differs from another user's only in case is refused.
#[utoipa::path(post, path = "/v1/users", request_body = User,
    responses((status = 201, description = "The new user", body = User)))]
pub async fn create_user(Auth(operator): Auth<Operator>, body: JsonBody) -> Result<WithEtag<User>> {
    Ok(WithEtag::created(
        users::create(&operator, body.parse()?).await?,
    ))
}

/// List all users, in no particular order. For operators.
#[utoipa::path(get, path = "/v1/users", params(PageParams),
    responses((status = 200, description = "A page of users", body = List<User>)))]
pub async fn list_users(
    Auth(operator): Auth<Operator>,
    pagination: Pagination,
) -> Result<Response> {
    Ok(pagination.reply(
        users::list(&operator, &pagination.page_request()?)
            .await?
            .with_extra_shown(true),
    ))
}

/// Read a user. For that user and for operators.
#[utoipa::path(get, path = "/v1/users/{username}", params(UserPath),
    responses((status = 200, description = "The user", body = User)))]
pub async fn get_user(Auth(account): Auth<UserAccess>) -> Result<WithEtag<User>> {
    Ok(WithEtag::ok(
        users::get(&account)
            .await?
            .with_extra_shown(account.can_see_extra()),
    ))
}

/// Change a user by a JSON merge patch. Only another operator changes `operator`.
///
/// An operator can remove an entry of `extra` by setting it to null.
#[utoipa::path(patch, path = "/v1/users/{username}", params(UserPath), request_body = Object,
    responses((status = 200, description = "The changed user", body = User)))]
pub async fn update_user(
    Auth(account): Auth<UserAccess>,
    if_match: IfMatch,
    body: JsonBody,
) -> Result<WithEtag<User>> {
    let change = web::merge_patch(body, if_match, account.can_see_extra())?;
    Ok(WithEtag::ok(
        users::update(&account, change)
            .await?
            .with_extra_shown(account.can_see_extra()),
    ))
}

/// Delete a user with their tokens and memberships. For operators.
///
/// Refused while the user is the only admin of a domain. The domain keys that they made lose every right but writing
/// readings. The reply lists those of the domains where they were admin.
#[utoipa::path(delete, path = "/v1/users/{username}", params(UserPath),
    responses((status = 202, description = "Gone; the name is free once the worker has purged it", body = HandoverReport)))]
pub async fn delete_user(
    Auth(operator): Auth<Operator>,
    Path(path): Path<UserPath>,
    if_match: IfMatch,
) -> Result<(StatusCode, Json<HandoverReport>)> {
    let former_admins =
        users::delete(&operator, &path.username, |user| if_match.check(Some(user))).await?;
    Ok((
        StatusCode::ACCEPTED,
        Json(HandoverReport::of(former_admins).await?),
    ))
}
