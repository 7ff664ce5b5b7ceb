//! List the person ids of a domain's members, which backups record.

use axum::response::Response;
use restore::people::{self, MemberIdentity};
use shared::access::{Access, View};
use web::{Auth, DomainPath, List, PageParams, Pagination, Result};

/// List the person id of each member. For admins.
///
/// A restore uses the person id to tell a member from a different user with the same username.
#[utoipa::path(get, path = "/v1/domains/{domain}/people", params(DomainPath, PageParams),
    responses((status = 200, description = "A page of members, ordered by username", body = List<MemberIdentity>)))]
pub async fn list_people(
    Auth(access): Auth<Access<View>>,
    pagination: Pagination,
) -> Result<Response> {
    let page = people::list(&access, &pagination.page_request()?).await?;
    Ok(pagination.reply(page))
}
