//! Restore things from a backup, and list the restored things whose alerts are paused.

use alerting::paused::{self, PausedThing};
use axum::{Json, response::Response};
use restore::{Batch, RestoreOutcome};
use shared::access::{Access, ChangeState, View};
use web::{Auth, Body, DomainPath, List, PageParams, Pagination, Result};

/// Restore up to 1,000 things with their states. For operators, during a restore.
///
/// The body is `{"items": [{"thing": THING, "state": STATE, "newest": TIME}]}`, where TIME is the
/// time of the thing's newest reading in the backup. `state` and `newest` may be null.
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

/// List the things that are paused after a restore.
///
/// A restored thing raises no alerts and sends no notifications until it reports, or until an
/// admin resumes the domain's notifications.
#[utoipa::path(get, path = "/v1/domains/{domain}/notices/paused", params(DomainPath, PageParams),
    responses((status = 200, description = "A page of things, ordered by name", body = List<PausedThing>)))]
pub async fn list_paused_things(
    Auth(access): Auth<Access<View>>,
    pagination: Pagination,
) -> Result<Response> {
    let page = paused::list(&access, &pagination.page_request()?).await?;
    Ok(pagination.reply(page))
}
