//! The credentials that a user signs in with: a password, reset links and OIDC identities.

use axum::{
    Json,
    http::{HeaderMap, StatusCode},
};
use serde::{Deserialize, Serialize};
use shared::access::{Operator, UserAccess};
use signin::{identities, links, passwords};
use store::Error;
use utoipa::ToSchema;
use web::{Auth, ConsoleLink, JsonBody, Path, Result, UserPath};

use crate::oidc::{OidcCredentials, OptionalProvider};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewPassword {
    /// The new password, of 8 to 256 characters.
    password: String,
    /// The current password. Required when users who have a password change their own.
    current: Option<String>,
}

/// A one-time link that lets a user choose a new password.
#[derive(Serialize, ToSchema)]
pub struct ResetLink {
    #[serde(flatten)]
    link: ConsoleLink,
    #[schema(format = DateTime)]
    expires: String,
}

/// Parsing a body as this type refuses every property that is left in the body.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NoOtherProperties {}

/// Set a user's password, and end all of the user's sessions. For that user and for operators.
///
/// When an operator replaces another user's password, that is a reset: it also revokes the user's
/// API tokens and disconnects their OIDC identities.
#[utoipa::path(put, path = "/v1/users/{username}/password", params(UserPath), request_body = NewPassword,
    responses((status = 204, description = "The password is set. The user's sessions end within 5 seconds")))]
pub async fn set_password(Auth(account): Auth<UserAccess>, body: JsonBody) -> Result<StatusCode> {
    let NewPassword { password, current } = body.parse()?;
    passwords::change(&account, current.as_deref(), &password).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Issue a link that lets a user choose a new password. For operators.
///
/// The link works once, within 24 hours, and only while its issuer is an operator. Choosing the
/// password ends the user's sessions, revokes their API tokens and disconnects their OIDC
/// identities.
#[utoipa::path(post, path = "/v1/users/{username}/reset-link", params(UserPath),
    responses((status = 201, description = "The new link. It is shown only in this reply", body = ResetLink)))]
pub async fn create_reset_link(
    Auth(operator): Auth<Operator>,
    Path(path): Path<UserPath>,
    headers: HeaderMap,
) -> Result<(StatusCode, Json<ResetLink>)> {
    let issued = links::for_reset(&operator, &path.username).await?;
    let reply = ResetLink {
        link: ConsoleLink::new(&headers, "reset", &issued.secret),
        expires: issued.expires.to_string(),
    };
    Ok((StatusCode::CREATED, Json(reply)))
}

/// Connect an OIDC identity to a user. For that user and for operators.
///
/// The body proves the identity with `id_token` or `code`, as in `POST /v1/sessions`.
#[utoipa::path(post, path = "/v1/users/{username}/identities", params(UserPath), request_body = Object,
    responses((status = 204, description = "The identity can now sign in as this user")))]
pub async fn tie_identity(
    Auth(account): Auth<UserAccess>,
    provider: OptionalProvider,
    mut body: JsonBody,
) -> Result<StatusCode> {
    let credentials = OidcCredentials::take(&mut body)?
        .ok_or_else(|| Error::invalid("id_token", "this or `code` is required"))?;
    let NoOtherProperties {} = body.parse()?;
    let identity = credentials.verify(provider).await?;
    identities::link(&account, &identity).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Disconnect all of a user's OIDC identities. For that user and for operators.
///
/// The user's sessions stay valid.
#[utoipa::path(delete, path = "/v1/users/{username}/identities", params(UserPath),
    responses((status = 204, description = "The user has no OIDC identity left")))]
pub async fn untie_identities(Auth(account): Auth<UserAccess>) -> Result<StatusCode> {
    identities::unlink(&account).await?;
    Ok(StatusCode::NO_CONTENT)
}
