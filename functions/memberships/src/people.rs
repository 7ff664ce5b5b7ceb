//! Who a domain's members are, in a form that a restore can check.

use axum::response::Response;
use restore::people::{self, MemberIdentity};
use shared::access::{Access, View};
use web::{Auth, DomainPath, List, PageParams, Pagination, Result};

/// List each member's person id, by which a restore tells them from someone else of the same username. For admins.
#[utoipa::path(get, path = "/v1/domains/{domain}/people", params(DomainPath, PageParams),
    responses((status = 200, description = "A page of members, by username", body = List<MemberIdentity>)))]
pub async fn list_people(
    Auth(access): Auth<Access<View>>,
    pagination: Pagination,
) -> Result<Response> {
    Ok(pagination.reply(people::list(&access, &pagination.page_request()?).await?))
}
