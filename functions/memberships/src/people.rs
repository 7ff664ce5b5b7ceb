//! Who a domain's members are, in a form that a restore can check.

use axum::response::Response;
use restore::people::{self, Person};
use shared::access::{Access, View};
use web::{DomainPath, List, PageParams, Paging, Proof, Result};

/// List each member's person id, by which a restore tells them from someone else of the same username. For admins.
#[utoipa::path(get, path = "/v1/domains/{domain}/people", params(DomainPath, PageParams),
    responses((status = 200, description = "A page of members, by username", body = List<Person>)))]
pub async fn list_people(Proof(access): Proof<Access<View>>, paging: Paging) -> Result<Response> {
    Ok(paging.reply(people::list(&access, &paging.request()?).await?))
}
