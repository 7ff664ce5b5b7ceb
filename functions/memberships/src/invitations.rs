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

#[derive(Serialize, ToSchema)]
pub struct IssuedInvitation {
    #[serde(flatten)]
    invitation: Invitation,
    #[serde(flatten)]
    link: ConsoleLink,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Presented {
    #[serde(alias = "token")]
    link: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Acceptance {
    #[serde(alias = "token")]
    link: String,
    /// For a new user, with `password`. Without them it is accepted as the user who is signed in.
    username: Option<Username>,
    password: Option<String>,
    /// The new user's display name.
    name: Option<String>,
    email: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Joined)]
pub struct JoinReply {
    #[serde(flatten)]
    offer: InvitationPreview,
    username: Username,
    /// A new user's session.
    #[serde(skip_serializing_if = "Option::is_none")]
    token: Option<String>,
}

/// Issue a one-time link by which a person joins the domain. For admins.
#[utoipa::path(post, path = "/v1/domains/{domain}/invitations", params(DomainPath), request_body = NewInvitation,
    responses((status = 201, description = "The link, shown this once", body = IssuedInvitation)))]
pub async fn create_invitation(
    Auth(access): Auth<Access<Admin>>,
    headers: HeaderMap,
    body: JsonBody,
) -> Result<(StatusCode, Json<IssuedInvitation>)> {
    let (invitation, secret) = invitations::create(&access, body.parse()?).await?;
    Ok((
        StatusCode::CREATED,
        Json(IssuedInvitation {
            invitation,
            link: ConsoleLink::new(&headers, "join", &secret),
        }),
    ))
}

/// List the invitations that can still be used. For admins.
#[utoipa::path(get, path = "/v1/domains/{domain}/invitations", params(DomainPath, PageParams),
    responses((status = 200, description = "A page of invitations", body = List<Invitation>)))]
pub async fn list_invitations(
    Auth(access): Auth<Access<Admin>>,
    pagination: Pagination,
) -> Result<Response> {
    Ok(pagination.reply(invitations::list(&access, &pagination.page_request()?).await?))
}

/// Revoke an invitation. For admins.
#[utoipa::path(delete, path = "/v1/domains/{domain}/invitations/{id}", params(DomainPath, TokenPath),
    responses((status = 204, description = "Its link no longer works")))]
pub async fn revoke_invitation(
    Auth(access): Auth<Access<Admin>>,
    Path(path): Path<TokenPath>,
) -> Result<StatusCode> {
    invitations::revoke(&access, &path.id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// See what an invitation is to, without using it. It needs no token.
#[utoipa::path(post, path = "/v1/invitations/preview", security(()), request_body = Presented,
    responses((status = 200, description = "The domain and the role", body = InvitationPreview)))]
pub async fn preview_invitation(
    Auth(anonymous): Auth<AnonymousAccess>,
    body: JsonBody,
) -> Result<Json<InvitationPreview>> {
    Ok(Json(
        invitations::preview(&anonymous, &body.parse::<Presented>()?.link).await?,
    ))
}

/// Accept an invitation, as a new user or as the user who is signed in.
#[utoipa::path(post, path = "/v1/invitations/accept", security((), ("token" = [])), request_body = Acceptance,
    responses((status = 201, description = "The membership, and for a new user a session", body = JoinReply)))]
pub async fn accept_invitation(
    Auth(anonymous): Auth<AnonymousAccess>,
    caller: Result<Auth<Caller>>,
    body: JsonBody,
) -> Result<(StatusCode, Json<JoinReply>)> {
    let joined = match body.parse()? {
        Acceptance {
            link,
            username: Some(username),
            password: Some(password),
            name,
            email,
        } => {
            let profile = User {
                name,
                email,
                ..User::new(username)
            };
            let (offer, session) =
                invitations::join(&anonymous, &link, profile, Credential::Password(&password))
                    .await?;
            JoinReply {
                offer,
                username: session.username,
                token: Some(session.token),
            }
        }
        Acceptance {
            link,
            username: None,
            password: None,
            name: None,
            email: None,
        } => {
            let (offer, username) = invitations::accept(&caller?.0, &link).await?;
            JoinReply {
                offer,
                username,
                token: None,
            }
        }
        _ => {
            return Err(Error::invalid(
                "username",
                "a new user needs `username` and `password`; one who is signed in gives only `link`",
            )
            .into());
        }
    };
    Ok((StatusCode::CREATED, Json(joined)))
}
