//! Signing in, which creates a session.

use axum::{Extension, Json, http::StatusCode};
use serde::{Deserialize, Serialize};
use shared::{access::AnonymousAccess, models::User};
use signin::{
    Session,
    identities::{self, OidcIdentity},
    invitations::{self, Credential},
    links, passwords,
};
use store::{Error, Username};
use utoipa::ToSchema;
use web::{Auth, JsonBody, Problem, Result};

use crate::oidc::{OidcCredentials, OidcOptions, OptionalProvider};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct SignInFields {
    username: Option<Username>,
    /// Together with `link`, this is the new password to set.
    password: Option<String>,
    /// A sign-in or reset link.
    link: Option<String>,
    /// OIDC, for a person who has no user yet: the link of an invitation. The new user gets the
    /// name in `username`.
    invitation: Option<String>,
}

web::schema_with!(SignIn = SignInFields +
    "id_token": "OIDC: an ID token for this client.",
    "code": "OIDC: an authorization code, in place of `id_token`. It needs `code_verifier` and `redirect_uri`.",
    "code_verifier": "OIDC: the PKCE code verifier.",
    "redirect_uri": "OIDC: the redirect URI that was sent to the provider.",
    "nonce": "OIDC: the nonce that the ID token must contain.");

/// The ways to sign in besides a password or a link.
#[derive(Serialize, ToSchema)]
pub struct SignInOptions {
    /// Null if the installation has no OIDC provider.
    #[schema(required)]
    oidc: Option<OidcOptions>,
}

/// Show whether signing in through OIDC is available, and with which provider. No token is needed.
#[utoipa::path(get, path = "/v1/sessions/options", security(()),
    responses((status = 200, description = "The options", body = SignInOptions)))]
pub async fn get_sign_in_options(provider: OptionalProvider) -> Result<Json<SignInOptions>> {
    let oidc = match provider {
        Some(Extension(Some(provider))) => Some(provider.options().await?),
        _ => None,
    };
    Ok(Json(SignInOptions { oidc }))
}

/// Sign in with `username` and `password`, with a `link`, or through OIDC.
///
/// The session lasts 14 days. After five wrong passwords for a username, the next attempt must
/// wait, and the wait grows with each further wrong password.
#[utoipa::path(post, path = "/v1/sessions", security(()), request_body = SignIn,
    responses((status = 201, description = "The session", body = Session)))]
pub async fn sign_in(
    Auth(anonymous): Auth<AnonymousAccess>,
    provider: OptionalProvider,
    body: JsonBody,
) -> Result<(StatusCode, Json<Session>)> {
    let session = match SignInMethod::parse(body)? {
        SignInMethod::Password { username, password } => {
            passwords::sign_in(&anonymous, &username, &password)
                .await?
                .ok_or_else(|| unauthenticated("the username or the password is wrong"))?
        }
        SignInMethod::Link { link, new_password } => {
            links::sign_in(&anonymous, &link, new_password.as_deref())
                .await?
                .ok_or_else(|| {
                    unauthenticated("this link is used or has expired; ask for a new one")
                })?
        }
        SignInMethod::Oidc {
            credentials,
            new_user,
        } => {
            let identity = credentials.verify(provider).await?;
            sign_in_with_identity(&anonymous, &identity, new_user).await?
        }
    };
    Ok((StatusCode::CREATED, Json(session)))
}

/// The way of signing in that a request asks for.
enum SignInMethod {
    Password {
        username: Username,
        password: String,
    },
    Link {
        link: String,
        new_password: Option<String>,
    },
    Oidc {
        credentials: OidcCredentials,
        new_user: Option<InvitedUser>,
    },
}

/// The user to create if an OIDC identity is not connected to a user yet.
struct InvitedUser {
    username: Username,
    invitation: String,
}

impl SignInMethod {
    /// Refuses a body that mixes the properties of several methods.
    fn parse(mut body: JsonBody) -> Result<Self> {
        let oidc = OidcCredentials::take(&mut body)?;
        let SignInFields {
            username,
            password,
            link,
            invitation,
        } = body.parse()?;
        match (oidc, username, password, link, invitation) {
            (None, Some(username), Some(password), None, None) => {
                Ok(Self::Password { username, password })
            }
            (None, None, new_password, Some(link), None) => Ok(Self::Link { link, new_password }),
            (Some(credentials), None, None, None, None) => Ok(Self::Oidc {
                credentials,
                new_user: None,
            }),
            (Some(credentials), Some(username), None, None, Some(invitation)) => Ok(Self::Oidc {
                credentials,
                new_user: Some(InvitedUser {
                    username,
                    invitation,
                }),
            }),
            _ => {
                let detail = "give `username` and `password`; or `link`; or `id_token` or `code`, \
                              for a new user with `invitation` and `username`";
                Err(Error::invalid("username", detail).into())
            }
        }
    }
}

/// Signs in the user whom the identity is connected to. If there is no such user, creates
/// `new_user`.
async fn sign_in_with_identity(
    anonymous: &AnonymousAccess,
    identity: &OidcIdentity,
    new_user: Option<InvitedUser>,
) -> Result<Session> {
    if let Some(session) = identities::sign_in(anonymous, identity).await? {
        return Ok(session);
    }
    let Some(InvitedUser {
        username,
        invitation,
    }) = new_user
    else {
        let detail = "no user here has this identity; open an invitation, or sign in another way \
                      and connect it";
        return Err(Problem::new(
            StatusCode::FORBIDDEN,
            "unknown_identity",
            detail,
        ));
    };
    let profile = User::new(username);
    let credential = Credential::Oidc(identity);
    let (_, session) = invitations::join(anonymous, &invitation, profile, credential).await?;
    Ok(session)
}

fn unauthenticated(detail: &'static str) -> Problem {
    Problem::new(StatusCode::UNAUTHORIZED, "unauthenticated", detail)
}
