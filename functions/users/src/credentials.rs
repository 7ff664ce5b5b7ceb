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
    /// Of 8 to 256 characters.
    password: String,
    /// Needed from users who change their own, if they have one.
    current: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct ResetLink {
    #[serde(flatten)]
    link: ConsoleLink,
    #[schema(format = DateTime)]
    expires: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Nothing {}

/// Set a user's password. For that user and for operators. It ends all their sessions.
///
/// An operator who replaces another user's password resets it, which also ends their API tokens and OIDC identities.
#[utoipa::path(put, path = "/v1/users/{username}/password", params(UserPath), request_body = NewPassword,
    responses((status = 204, description = "Sessions end within 5 seconds")))]
pub async fn set_password(Auth(account): Auth<UserAccess>, body: JsonBody) -> Result<StatusCode> {
    let NewPassword { password, current } = body.parse()?;
    passwords::change(&account, current.as_deref(), &password).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Issue a link that lets a user choose a password, once and within a day. For operators.
///
/// Choosing the password ends the user's sessions, API tokens and OIDC identities. The link is void once its issuer is
/// no longer an operator.
#[utoipa::path(post, path = "/v1/users/{username}/reset-link", params(UserPath),
    responses((status = 201, description = "The link, shown this once", body = ResetLink)))]
pub async fn create_reset_link(
    Auth(operator): Auth<Operator>,
    Path(path): Path<UserPath>,
    headers: HeaderMap,
) -> Result<(StatusCode, Json<ResetLink>)> {
    let (secret, expires) = links::for_reset(&operator, &path.username).await?;
    Ok((
        StatusCode::CREATED,
        Json(ResetLink {
            link: ConsoleLink::new(&headers, "reset", &secret),
            expires: expires.to_string(),
        }),
    ))
}

/// Let a person at the OIDC provider sign in as this user. The body has `id_token` or `code`, as for a session.
#[utoipa::path(post, path = "/v1/users/{username}/identities", params(UserPath), request_body = Object,
    responses((status = 204, description = "They can sign in")))]
pub async fn tie_identity(
    Auth(account): Auth<UserAccess>,
    provider: OptionalProvider,
    mut body: JsonBody,
) -> Result<StatusCode> {
    let evidence = OidcCredentials::take(&mut body)?
        .ok_or_else(|| Error::invalid("id_token", "this or `code` is required"))?;
    let Nothing {} = body.parse()?;
    identities::link(&account, &evidence.verify(provider).await?).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Let nobody sign in as this user through the OIDC provider. Sessions go on.
#[utoipa::path(delete, path = "/v1/users/{username}/identities", params(UserPath),
    responses((status = 204, description = "None is left")))]
pub async fn untie_identities(Auth(account): Auth<UserAccess>) -> Result<StatusCode> {
    identities::unlink(&account).await?;
    Ok(StatusCode::NO_CONTENT)
}
