//! The memberships function: who has which role in which domain.

mod invitations;
mod people;

use axum::{
    Json,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use serde::{Deserialize, Serialize};
use shared::{
    access::{Access, Admin, UserAccess, View},
    memberships::{self, RoleAssignment},
    models::{Membership, Role},
};
use signin::handover::{AdminHandover, HandoverReport};
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};
use web::{
    Auth, DomainPath, IfMatch, JsonBody, List, PageParams, Pagination, Path, Result, UserPath,
    WithEtag,
};

pub fn routes() -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(list_members))
        .routes(routes!(put_member, get_member, remove_member))
        .routes(routes!(list_user_memberships))
        .routes(routes!(
            invitations::create_invitation,
            invitations::list_invitations
        ))
        .routes(routes!(invitations::revoke_invitation))
        .routes(routes!(invitations::preview_invitation))
        .routes(routes!(invitations::accept_invitation))
        .routes(routes!(people::list_people))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Seat {
    role: Role,
}

#[derive(Serialize, ToSchema)]
struct ChangedMembership {
    #[serde(flatten)]
    membership: Membership,
    /// Present if an admin lost their role and leaves keys or channels behind.
    #[serde(skip_serializing_if = "Option::is_none")]
    left_behind: Option<Vec<AdminHandover>>,
}

/// List a domain's members, by username. For members, and for keys with the `admin` role.
#[utoipa::path(get, path = "/v1/domains/{domain}/memberships", params(DomainPath, PageParams),
    responses((status = 200, description = "A page of memberships", body = List<Membership>)))]
async fn list_members(
    Auth(access): Auth<Access<View>>,
    pagination: Pagination,
) -> Result<Response> {
    Ok(pagination.reply(
        memberships::list(&access, &pagination.page_request()?)
            .await?
            .with_extra_shown(access.can_see_extra()),
    ))
}

/// Set a member's role. For admins; only an operator adds someone who is not yet a member.
///
/// Refused if the domain would lose its last admin.
#[utoipa::path(put, path = "/v1/domains/{domain}/memberships/{username}", params(DomainPath, UserPath),
    request_body = Seat,
    responses((status = 200, description = "The changed membership", body = ChangedMembership),
        (status = 201, description = "The new membership", body = Membership)))]
async fn put_member(
    Auth(access): Auth<Access<Admin>>,
    Path(path): Path<UserPath>,
    if_match: IfMatch,
    mut body: JsonBody,
) -> Result<Response> {
    body.remove_path_property("domain", access.domain_name())?;
    body.remove_path_property("username", &path.username)?;
    body.object()?.remove("left_behind");
    let Seat { role } = body.parse()?;
    let RoleAssignment {
        membership,
        is_new,
        former_admin,
    } = memberships::put(&access, &path.username, role, |old| if_match.check(old)).await?;
    let membership = membership.with_extra_shown(true);
    let status = if is_new {
        StatusCode::CREATED
    } else {
        StatusCode::OK
    };
    let etag = membership.etag();
    let left_behind =
        Some(HandoverReport::of(former_admin).await?.left_behind).filter(|left| !left.is_empty());
    let changed = ChangedMembership {
        membership: membership.value,
        left_behind,
    };
    Ok((status, [(header::ETAG, etag)], Json(changed)).into_response())
}

/// Read a member's role. For members, and for keys with the `admin` role.
#[utoipa::path(get, path = "/v1/domains/{domain}/memberships/{username}", params(DomainPath, UserPath),
    responses((status = 200, description = "The membership", body = Membership)))]
async fn get_member(
    Auth(access): Auth<Access<View>>,
    Path(path): Path<UserPath>,
) -> Result<WithEtag<Membership>> {
    Ok(WithEtag::ok(
        memberships::get(&access, &path.username)
            .await?
            .with_extra_shown(access.can_see_extra()),
    ))
}

/// Remove a member. For admins, and for anyone who leaves.
///
/// Refused if the domain would lose its last admin. An admin's invitations become void, and the domain keys that they
/// made lose every right but writing readings.
#[utoipa::path(delete, path = "/v1/domains/{domain}/memberships/{username}", params(DomainPath, UserPath),
    responses((status = 204, description = "Their access ends within 5 seconds"),
        (status = 200, description = "The same, for an admin who leaves keys or channels behind", body = HandoverReport)))]
async fn remove_member(
    Auth(access): Auth<Access<View>>,
    Path(path): Path<UserPath>,
    if_match: IfMatch,
) -> Result<Response> {
    let former_admin =
        memberships::remove(&access, &path.username, |old| if_match.check(Some(old))).await?;
    let departure = HandoverReport::of(former_admin).await?;
    Ok(if departure.left_behind.is_empty() {
        StatusCode::NO_CONTENT.into_response()
    } else {
        Json(departure).into_response()
    })
}

/// List a user's memberships, by domain. For that user and for operators.
#[utoipa::path(get, path = "/v1/users/{username}/memberships", params(UserPath, PageParams),
    responses((status = 200, description = "A page of memberships", body = List<Membership>)))]
async fn list_user_memberships(
    Auth(account): Auth<UserAccess>,
    pagination: Pagination,
) -> Result<Response> {
    Ok(pagination.reply(
        memberships::list_of_user(&account, &pagination.page_request()?)
            .await?
            .with_extra_shown(account.can_see_extra()),
    ))
}
