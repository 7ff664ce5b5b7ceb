//! Issue, list, revoke, preview and accept invitations to a domain.

use axum::{
    Json,
    http::{HeaderMap, StatusCode},
    response::Response,
};
use serde::{Deserialize, Serialize};
use shared::{
    access::{Access, Admin, AnonymousAccess, Caller},
    models::User,
};
use signin::invitations::{self, Credential, Invitation, InvitationPreview, NewInvitation};
use store::{Error, Username};
use utoipa::ToSchema;
use web::{
    Auth, ConsoleLink, DomainPath, JsonBody, List, PageParams, Pagination, Path, Result, TokenPath,
};

/// A new invitation, with its link.
#[derive(Serialize, ToSchema)]
pub struct IssuedInvitation {
    #[serde(flatten)]
    invitation: Invitation,
    #[serde(flatten)]
    link: ConsoleLink,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Presented)]
struct PreviewRequest {
    /// The invitation's link, or only the secret at the end of the link.
    link: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Acceptance {
    /// The invitation's link, or only the secret at the end of the link.
    link: String,
    /// Give `username` and `password` to create a new user. Without them, the user who is signed
    /// in accepts the invitation.
    username: Option<Username>,
    /// The new user's password.
    password: Option<String>,
    /// The new user's display name.
    name: Option<String>,
    /// The new user's email address.
    email: Option<String>,
}

/// The membership that an accepted invitation has granted.
#[derive(Serialize, ToSchema)]
#[schema(as = Joined)]
pub struct JoinReply {
    #[serde(flatten)]
    invitation: InvitationPreview,
    username: Username,
    /// For a new user: the token of their session.
    #[serde(skip_serializing_if = "Option::is_none")]
    token: Option<String>,
}

/// Issue a one-time link with which a person can join the domain. For admins.
#[utoipa::path(post, path = "/v1/domains/{domain}/invitations", params(DomainPath), request_body = NewInvitation,
    responses((status = 201, description = "The new link. It is shown only in this reply", body = IssuedInvitation)))]
pub async fn create_invitation(
    Auth(access): Auth<Access<Admin>>,
    headers: HeaderMap,
    body: JsonBody,
) -> Result<(StatusCode, Json<IssuedInvitation>)> {
    let (invitation, secret) = invitations::create(&access, body.parse()?).await?;
    let link = ConsoleLink::new(&headers, "join", &secret);
    Ok((
        StatusCode::CREATED,
        Json(IssuedInvitation { invitation, link }),
    ))
}

/// List the invitations that can still be used. For admins.
#[utoipa::path(get, path = "/v1/domains/{domain}/invitations", params(DomainPath, PageParams),
    responses((status = 200, description = "A page of invitations", body = List<Invitation>)))]
pub async fn list_invitations(
    Auth(access): Auth<Access<Admin>>,
    pagination: Pagination,
) -> Result<Response> {
    let page = invitations::list(&access, &pagination.page_request()?).await?;
    Ok(pagination.reply(page))
}

/// Revoke an invitation. For admins.
#[utoipa::path(delete, path = "/v1/domains/{domain}/invitations/{id}", params(DomainPath, TokenPath),
    responses((status = 204, description = "The invitation's link no longer works")))]
pub async fn revoke_invitation(
    Auth(access): Auth<Access<Admin>>,
    Path(path): Path<TokenPath>,
) -> Result<StatusCode> {
    invitations::revoke(&access, &path.id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Show the domain and the role that an invitation offers, without using it. No token is needed.
#[utoipa::path(post, path = "/v1/invitations/preview", security(()), request_body = PreviewRequest,
    responses((status = 200, description = "The domain and the role", body = InvitationPreview)))]
pub async fn preview_invitation(
    Auth(anonymous): Auth<AnonymousAccess>,
    body: JsonBody,
) -> Result<Json<InvitationPreview>> {
    let PreviewRequest { link } = body.parse()?;
    Ok(Json(invitations::preview(&anonymous, &link).await?))
}

/// Accept an invitation, as a new user or as the user who is signed in.
#[utoipa::path(post, path = "/v1/invitations/accept", security((), ("token" = [])), request_body = Acceptance,
    responses((status = 201, description = "The membership, and for a new user a session", body = JoinReply)))]
pub async fn accept_invitation(
    Auth(anonymous): Auth<AnonymousAccess>,
    caller: Result<Auth<Caller>>,
    body: JsonBody,
) -> Result<(StatusCode, Json<JoinReply>)> {
    let Acceptance {
        link,
        username,
        password,
        name,
        email,
    } = body.parse()?;
    let reply = match (username, password) {
        (Some(username), Some(password)) => {
            let profile = User {
                name,
                email,
                ..User::new(username)
            };
            let credential = Credential::Password(&password);
            let (invitation, session) =
                invitations::join(&anonymous, &link, profile, credential).await?;
            JoinReply {
                invitation,
                username: session.username,
                token: Some(session.token),
            }
        }
        (None, None) if name.is_none() && email.is_none() => {
            let Auth(caller) = caller?;
            let (invitation, username) = invitations::accept(&caller, &link).await?;
            JoinReply {
                invitation,
                username,
                token: None,
            }
        }
        _ => {
            let detail = "a new user needs `username` and `password`; \
                          a user who is signed in gives only `link`";
            return Err(Error::invalid("username", detail).into());
        }
    };
    Ok((StatusCode::CREATED, Json(reply)))
}
