//! Things from a backup, and which of them have not reported since.

use alerting::paused::{self, PausedThing};
use axum::{Json, response::Response};
use restore::{Batch, RestoreOutcome};
use shared::access::{Access, ChangeState, View};
use web::{Auth, Body, DomainPath, List, PageParams, Pagination, Result};

/// Restore up to 1,000 things with their states. For operators, during a restore.
///
/// The body is `{"items": [{"thing": THING, "state": STATE, "newest": TIME}]}`, where TIME is that of the thing's newest
/// reading in the backup. `state` and `newest` may be null.
#[utoipa::path(post, path = "/v1/domains/{domain}/restore/things", params(DomainPath), request_body = Object,
    responses((status = 200, description = "Which things were refused", body = RestoreOutcome)))]
pub async fn restore_things(
    Auth(access): Auth<Access<ChangeState>>,
    body: Body,
) -> Result<Json<RestoreOutcome>> {
    body.require_json()?;
    let batch = Batch::parse(body.bytes())?;
    Ok(Json(restore::restore_things(&access, &batch.items).await?))
}

/// List the restored things that raise no alerts and send no notices, since they have not reported yet.
#[utoipa::path(get, path = "/v1/domains/{domain}/notices/paused", params(DomainPath, PageParams),
    responses((status = 200, description = "A page of things, by name", body = List<PausedThing>)))]
pub async fn list_paused_things(
    Auth(access): Auth<Access<View>>,
    pagination: Pagination,
) -> Result<Response> {
    Ok(pagination.reply(paused::list(&access, &pagination.page_request()?).await?))
}
