//! The routes for the alert history.

use alerting::{
    Alert, AlertState,
    history::{self, AlertFilter, RestoreOutcome},
};
use axum::{Json, http::StatusCode, response::Response};
use serde::Deserialize;
use shared::access::{Access, Admin, Caller, Respond, View};
use store::Name;
use utoipa::{IntoParams, ToSchema};
use web::{
    Auth, DomainPath, JsonBody, List, PageParams, Pagination, Path, Query, Result, TimeParams,
};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct AlertPath {
    id: Name,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct FilterParams {
    /// Only alerts in this state.
    #[param(inline)]
    state: Option<AlertState>,
    /// Only alerts of this rule.
    rule: Option<Name>,
    /// Only alerts about this thing.
    thing: Option<Name>,
}

/// List a domain's alerts, newest first. `from` and `to` bound `fired_at`.
#[utoipa::path(get, path = "/v1/domains/{domain}/alerts", params(DomainPath, FilterParams, TimeParams, PageParams),
    responses((status = 200, description = "A page of alerts", body = List<Alert>)))]
pub async fn list_alerts(
    Auth(access): Auth<Access<View>>,
    Query(FilterParams { state, rule, thing }): Query<FilterParams>,
    Query(time): Query<TimeParams>,
    pagination: Pagination,
) -> Result<Response> {
    let range = time.range(&access)?;
    let filter = AlertFilter { state, rule, thing };
    let page = history::list(&access, range, &filter, &pagination.page_request()?).await?;
    Ok(pagination.reply(page))
}

/// List the firing alerts of all the caller's domains, domain by domain.
#[utoipa::path(get, path = "/v1/alerts", params(PageParams),
    responses((status = 200, description = "A page of alerts", body = List<Alert>)))]
pub async fn list_firing(Auth(caller): Auth<Caller>, pagination: Pagination) -> Result<Response> {
    let page = history::list_firing_in_all_domains(&caller, &pagination.page_request()?).await?;
    Ok(pagination.reply(page))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Acknowledgement {
    /// What was found or done, in up to 1,000 characters. An alert keeps one note, which can also
    /// be added later.
    note: Option<String>,
}

/// Acknowledge an alert, which stops its reminders and its escalation. For responders.
#[utoipa::path(post, path = "/v1/domains/{domain}/alerts/{id}/ack", params(DomainPath, AlertPath),
    request_body = Option<Acknowledgement>,
    responses((status = 200, description = "The alert, with whoever acknowledged it first", body = Alert)))]
pub async fn acknowledge_alert(
    Auth(access): Auth<Access<Respond>>,
    Path(path): Path<AlertPath>,
    body: JsonBody,
) -> Result<Json<Alert>> {
    let Acknowledgement { note } = body.parse()?;
    Ok(Json(
        history::acknowledge(&access, &path.id, note.as_deref()).await?,
    ))
}

/// Restore an alert from a backup, without notifying anyone. For operators.
#[utoipa::path(put, path = "/v1/domains/{domain}/alerts/{id}", params(DomainPath, AlertPath), request_body = Alert,
    responses((status = 201, description = "The alert was restored"), (status = 200, description = "The alert already exists, and is left unchanged")))]
pub async fn restore_alert(
    Auth(access): Auth<Access<Admin>>,
    Path(path): Path<AlertPath>,
    mut body: JsonBody,
) -> Result<StatusCode> {
    body.set_path_property("domain", access.domain_name())?;
    body.set_path_property("id", &path.id)?;
    Ok(match history::restore(&access, &body.parse()?).await? {
        RestoreOutcome::Restored => StatusCode::CREATED,
        RestoreOutcome::AlreadyExists => StatusCode::OK,
    })
}
