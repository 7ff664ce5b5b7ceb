//! Restore a user from a backup.

use axum::http::StatusCode;
use restore::people::{self, RestoredUser, SavedUser};
use shared::access::Operator;
use web::{Auth, Body, Path, Result, UserPath};

/// Create a user from a backup, without a password or a token. For operators.
///
/// The request is refused with 409 if the username is taken, unless the existing user has the
/// person id that the backup gives.
#[utoipa::path(post, path = "/v1/users/{username}/restore", params(UserPath), request_body = SavedUser,
    responses((status = 201, description = "The user is created"),
        (status = 200, description = "The same person already has this username. Nothing is changed")))]
pub async fn restore_user(
    Auth(operator): Auth<Operator>,
    Path(path): Path<UserPath>,
    body: Body,
) -> Result<StatusCode> {
    body.require_json()?;
    let saved = restore::parse(body.bytes())?;
    match people::restore_user(&operator, &path.username, &saved).await? {
        RestoredUser::Created => Ok(StatusCode::CREATED),
        RestoredUser::AlreadyExists => Ok(StatusCode::OK),
    }
}
