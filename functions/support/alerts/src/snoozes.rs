//! The routes that snooze a thing's notifications.

use alerting::{
    Snooze,
    snoozes::{self, NewSnooze},
};
use axum::{Json, http::StatusCode, response::Response};
use shared::access::{Access, Respond, View};
use web::{
    Auth, DomainPath, JsonBody, List, PageParams, Pagination, Path, Result, ThingPath, put_status,
};

/// List the snoozes that are running in a domain, by thing.
#[utoipa::path(get, path = "/v1/domains/{domain}/snoozes", params(DomainPath, PageParams),
    responses((status = 200, description = "A page of snoozes", body = List<Snooze>)))]
pub async fn list_snoozes(
    Auth(access): Auth<Access<View>>,
    pagination: Pagination,
) -> Result<Response> {
    Ok(pagination.reply(snoozes::list(&access, &pagination.page_request()?).await?))
}

/// Snooze a thing, or change its snooze. For responders.
///
/// The thing's readings and alerts are kept, but send no notifications, reminders or escalations.
/// An alert that is firing when the snooze ends notifies then.
#[utoipa::path(put, path = "/v1/domains/{domain}/things/{thing}/snooze", params(ThingPath), request_body = NewSnooze,
    responses((status = 200, description = "The changed snooze", body = Snooze), (status = 201, description = "The new snooze", body = Snooze)))]
pub async fn put_snooze(
    Auth(access): Auth<Access<Respond>>,
    Path(path): Path<ThingPath>,
    mut body: JsonBody,
) -> Result<(StatusCode, Json<Snooze>)> {
    // Ignore this read-only property, so that a client can edit a reply and send it back.
    body.object()?.remove("thing");
    let (snooze, outcome) = snoozes::put(&access, &path.thing, &body.parse()?).await?;
    Ok((put_status(outcome), Json(snooze)))
}

/// Read a thing's snooze. The reply is 404 if none is running.
#[utoipa::path(get, path = "/v1/domains/{domain}/things/{thing}/snooze", params(ThingPath),
    responses((status = 200, description = "The snooze", body = Snooze)))]
pub async fn get_snooze(
    Auth(access): Auth<Access<View>>,
    Path(path): Path<ThingPath>,
) -> Result<Json<Snooze>> {
    Ok(Json(snoozes::get(&access, &path.thing).await?))
}

/// End a thing's snooze now. For responders.
#[utoipa::path(delete, path = "/v1/domains/{domain}/things/{thing}/snooze", params(ThingPath),
    responses((status = 204, description = "The snooze has ended")))]
pub async fn end_snooze(
    Auth(access): Auth<Access<Respond>>,
    Path(path): Path<ThingPath>,
) -> Result<StatusCode> {
    snoozes::end(&access, &path.thing).await?;
    Ok(StatusCode::NO_CONTENT)
}
