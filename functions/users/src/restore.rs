//! Users from a backup.

use axum::http::StatusCode;
use restore::people::{self, SavedUser};
use shared::access::Operator;
use web::{Auth, Body, Path, Result, UserPath};

/// Create a user from a backup, with no token. For operators.
///
/// Refused with 409 if someone who is not provably the same person has the username.
#[utoipa::path(post, path = "/v1/users/{username}/restore", params(UserPath), request_body = SavedUser,
    responses((status = 201, description = "The user is created"),
        (status = 200, description = "That person has the username already, and stays as they are")))]
pub async fn restore_user(
    Auth(operator): Auth<Operator>,
    Path(path): Path<UserPath>,
    body: Body,
) -> Result<StatusCode> {
    body.require_json()?;
    let saved = restore::parse(body.bytes())?;
    let is_new = people::restore_user(&operator, &path.username, &saved).await?;
    Ok(if is_new {
        StatusCode::CREATED
    } else {
        StatusCode::OK
    })
}
