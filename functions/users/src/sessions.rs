use axum::{Json, http::StatusCode};
use serde::{Deserialize, Serialize};
use shared::{access::AnonymousAccess, models::User};
use signin::{
    Session, identities,
    invitations::{self, Credential},
    links, passwords,
};
use store::{Error, Username};
use utoipa::ToSchema;
use web::{Auth, JsonBody, Problem, Result};

use crate::oidc::{OidcCredentials, OidcOptions, OptionalProvider};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Plain {
    username: Option<Username>,
    /// With `link`, it becomes the user's password.
    password: Option<String>,
    /// A sign-in or reset link.
    link: Option<String>,
    /// With OIDC, for a person who has no user yet: an invitation's link. They become `username`.
    invitation: Option<String>,
}

web::schema_with!(SignIn = Plain +
    "id_token": "OIDC: an ID token for this client.",
    "code": "OIDC: in place of `id_token`, with `code_verifier` and `redirect_uri`.",
    "code_verifier": "OIDC: PKCE's.",
    "redirect_uri": "OIDC: as it was sent to the provider.",
    "nonce": "OIDC: what the ID token must carry.");

#[derive(Serialize, ToSchema)]
pub struct SignInOptions {
    /// Null unless a provider is set.
    #[schema(required)]
    oidc: Option<OidcOptions>,
}

/// How one can sign in, besides by password. It needs no token.
#[utoipa::path(get, path = "/v1/sessions/options", security(()),
    responses((status = 200, description = "The options", body = SignInOptions)))]
pub async fn get_sign_in_options(provider: OptionalProvider) -> Result<Json<SignInOptions>> {
    let Some(provider) = provider.and_then(|provider| provider.0) else {
        return Ok(Json(SignInOptions { oidc: None }));
    };
    Ok(Json(SignInOptions {
        oidc: Some(provider.options().await?),
    }))
}

/// Sign in, with `username` and `password`, with a `link`, or through OIDC.
///
/// The session lasts 14 days. After five wrong passwords for a name, each further try must wait longer.
#[utoipa::path(post, path = "/v1/sessions", security(()), request_body = SignIn,
    responses((status = 201, description = "The session", body = Session)))]
pub async fn sign_in(
    Auth(anonymous): Auth<AnonymousAccess>,
    provider: OptionalProvider,
    mut body: JsonBody,
) -> Result<(StatusCode, Json<Session>)> {
    let refusal = |detail| Problem::new(StatusCode::UNAUTHORIZED, "unauthenticated", detail);
    let session = match (OidcCredentials::take(&mut body)?, body.parse()?) {
        (
            None,
            Plain {
                username: Some(username),
                password: Some(password),
                link: None,
                invitation: None,
            },
        ) => passwords::sign_in(&anonymous, &username, &password)
            .await?
            .ok_or_else(|| refusal("the username or the password is wrong"))?,
        (
            None,
            Plain {
                username: None,
                password,
                link: Some(link),
                invitation: None,
            },
        ) => {
            let session = links::sign_in(&anonymous, &link, password.as_deref()).await?;
            session.ok_or_else(|| refusal("this link is used or has expired; ask for a new one"))?
        }
        (
            Some(evidence),
            Plain {
                username,
                password: None,
                link: None,
                invitation,
            },
        ) if username.is_some() == invitation.is_some() => {
            let person = evidence.verify(provider).await?;
            match (
                identities::sign_in(&anonymous, &person).await?,
                invitation.zip(username),
            ) {
                (Some(session), _) => session,
                (None, Some((link, username))) => {
                    invitations::join(
                        &anonymous,
                        &link,
                        User::new(username),
                        Credential::Oidc(&person),
                    )
                    .await?
                    .1
                }
                (None, None) => {
                    let detail = "no user here has this identity; open an invitation, or sign in another way and connect it";
                    return Err(Problem::new(
                        StatusCode::FORBIDDEN,
                        "unknown_identity",
                        detail,
                    ));
                }
            }
        }
        _ => {
            let ways = "give `username` and `password`; or `link`; or `id_token` or `code`, for a new user with `invitation` and `username`";
            return Err(Error::invalid("username", ways).into());
        }
    };
    Ok((StatusCode::CREATED, Json(session)))
}
