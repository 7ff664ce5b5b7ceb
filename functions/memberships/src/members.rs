//! List, read, set and remove memberships.

use axum::{
    Json,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use serde::{Deserialize, Serialize};
use shared::{
    access::{Access, Admin, UserAccess, View},
    memberships,
    models::{Membership, NewScope, Role},
};
use signin::handover::{AdminHandover, HandoverReport};
use utoipa::ToSchema;
use web::{
    Auth, DomainPath, IfMatch, JsonBody, List, PageParams, Pagination, Path, Result, UserPath,
    WithEtag,
};

/// The role and the scope to give to a member.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Seat)]
struct NewRole {
    role: Role,
    /// Limits the member to some things and times. If this is left out, the member keeps their
    /// scope. Null removes it. An admin cannot have a scope.
    scope: Option<NewScope>,
}

#[derive(Serialize, ToSchema)]
struct ChangedMembership {
    #[serde(flatten)]
    membership: Membership,
    /// Present if the member was an admin, lost that role, and leaves keys or channels behind.
    #[serde(skip_serializing_if = "Option::is_none")]
    left_behind: Option<Vec<AdminHandover>>,
}

/// List a domain's members, ordered by username. For members, and for keys with the `admin` role.
///
/// A member with a scope sees only their own membership.
#[utoipa::path(get, path = "/v1/domains/{domain}/memberships", params(DomainPath, PageParams),
    responses((status = 200, description = "A page of memberships", body = List<Membership>)))]
pub async fn list_members(
    Auth(access): Auth<Access<View>>,
    pagination: Pagination,
) -> Result<Response> {
    let page = memberships::list(&access, &pagination.page_request()?).await?;
    Ok(pagination.reply(page.with_extra_shown(access.can_see_extra())))
}

/// Set a member's role and scope. For admins.
///
/// Only an operator can add a user who is not yet a member; admins send an invitation instead. The
/// request is refused if the domain would lose its last admin.
#[utoipa::path(put, path = "/v1/domains/{domain}/memberships/{username}", params(DomainPath, UserPath),
    request_body = NewRole,
    responses((status = 200, description = "The changed membership", body = ChangedMembership),
        (status = 201, description = "The new membership", body = Membership)))]
pub async fn put_member(
    Auth(access): Auth<Access<Admin>>,
    Path(path): Path<UserPath>,
    if_match: IfMatch,
    mut body: JsonBody,
) -> Result<Response> {
    // Accept the other properties of a reply, so that a client can edit a reply and send it back.
    body.remove_path_property("domain", access.domain_name())?;
    body.remove_path_property("username", &path.username)?;
    body.object()?.remove("left_behind");
    let is_scope_given = body.object()?.contains_key("scope");
    let NewRole { role, scope } = body.parse()?;
    let zone = &access.domain().timezone;
    let scope = scope.map(|scope| scope.resolve(zone)).transpose()?;
    let scope = is_scope_given.then_some(scope);

    let assignment = memberships::put(&access, &path.username, role, scope, |old| {
        if_match.check(old)
    })
    .await?;
    let report = HandoverReport::of(assignment.former_admin).await?;

    let status = if assignment.is_new {
        StatusCode::CREATED
    } else {
        StatusCode::OK
    };
    let membership = assignment.membership.with_extra_shown(true);
    let etag = membership.etag();
    let reply = ChangedMembership {
        membership: membership.value,
        left_behind: (!report.left_behind.is_empty()).then_some(report.left_behind),
    };
    Ok((status, [(header::ETAG, etag)], Json(reply)).into_response())
}

/// Read a member's role. For members, and for keys with the `admin` role.
#[utoipa::path(get, path = "/v1/domains/{domain}/memberships/{username}", params(DomainPath, UserPath),
    responses((status = 200, description = "The membership", body = Membership)))]
pub async fn get_member(
    Auth(access): Auth<Access<View>>,
    Path(path): Path<UserPath>,
) -> Result<WithEtag<Membership>> {
    let membership = memberships::get(&access, &path.username).await?;
    Ok(WithEtag::ok(
        membership.with_extra_shown(access.can_see_extra()),
    ))
}

/// Remove a member. For admins, and for members who remove themselves.
///
/// The request is refused if the domain would lose its last admin. When an admin is removed, their
/// invitations stop working, and the domain keys that they created can only write readings.
#[utoipa::path(delete, path = "/v1/domains/{domain}/memberships/{username}", params(DomainPath, UserPath),
    responses((status = 204, description = "The member is removed, and loses access within 5 seconds"),
        (status = 200, description = "The member is removed. They were an admin, and leave keys or channels behind", body = HandoverReport)))]
pub async fn remove_member(
    Auth(access): Auth<Access<View>>,
    Path(path): Path<UserPath>,
    if_match: IfMatch,
) -> Result<Response> {
    let former_admin =
        memberships::remove(&access, &path.username, |old| if_match.check(Some(old))).await?;
    let report = HandoverReport::of(former_admin).await?;
    Ok(if report.left_behind.is_empty() {
        StatusCode::NO_CONTENT.into_response()
    } else {
        Json(report).into_response()
    })
}

/// List a user's memberships, ordered by domain. For that user and for operators.
#[utoipa::path(get, path = "/v1/users/{username}/memberships", params(UserPath, PageParams),
    responses((status = 200, description = "A page of memberships", body = List<Membership>)))]
pub async fn list_user_memberships(
    Auth(account): Auth<UserAccess>,
    pagination: Pagination,
) -> Result<Response> {
    let page = memberships::list_of_user(&account, &pagination.page_request()?).await?;
    Ok(pagination.reply(page.with_extra_shown(account.can_see_extra())))
}
