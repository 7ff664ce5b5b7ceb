//! The routes for a domain's dashboards.

use axum::{Json, http::StatusCode, response::Response};
use dashboards::{Dashboard, Variables, extensible_schema};
use serde::Serialize;
use shared::access::{Access, Edit, View, ViewDashboard};
use store::records::etag;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};
use web::{
    Auth, DomainPath, IfMatch, JsonBody, List, NamePath, PageParams, Pagination, Path, Result,
    put_status, reply_with_etag,
};

pub fn routes() -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(list_dashboards))
        .routes(routes!(put_dashboard, get_dashboard, delete_dashboard))
        .routes(routes!(list_dashboard_variables))
        .routes(routes!(suggest_dashboard))
}

/// The dashboard as it was stored, with any warnings about it.
#[derive(Serialize, ToSchema)]
struct SetDashboard {
    #[serde(flatten)]
    #[schema(schema_with = extensible_schema::<Dashboard>)]
    dashboard: Dashboard,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

/// List a domain's dashboards, by name.
///
/// With a scope, you get only the dashboards and the widgets that show some of your things.
#[utoipa::path(get, path = "/v1/domains/{domain}/dashboards", params(DomainPath, PageParams),
    responses((status = 200, description = "A page of dashboards", body = List<Dashboard>)))]
async fn list_dashboards(
    Auth(access): Auth<Access<View>>,
    pagination: Pagination,
) -> Result<Response> {
    Ok(pagination.reply(dashboards::list(&access, &pagination.page_request()?).await?))
}

/// Create or replace a dashboard. For editors.
///
/// The reply warns of a widget or a variable that matches no thing. Share links keep working, and
/// show the new definition.
#[utoipa::path(put, path = "/v1/domains/{domain}/dashboards/{name}", params(DomainPath, NamePath), request_body = Dashboard,
    responses((status = 200, description = "The replaced dashboard", body = SetDashboard), (status = 201, description = "The new dashboard", body = SetDashboard)))]
async fn put_dashboard(
    Auth(access): Auth<Access<Edit>>,
    Path(path): Path<NamePath>,
    if_match: IfMatch,
    mut body: JsonBody,
) -> Result<Response> {
    body.set_path_property("name", &path.name)?;
    // Ignore this read-only property, so that a client can edit a reply and send it back.
    body.object()?.remove("warnings");
    dashboards::check_query_types(body.object()?)?;
    let dashboard: Dashboard = body.parse()?;
    let saved =
        dashboards::put(&access, &dashboard, |tag| if_match.check_optional_tag(tag)).await?;
    let warnings = saved.warnings;
    Ok(reply_with_etag(
        put_status(saved.outcome),
        etag(&dashboard),
        SetDashboard {
            dashboard,
            warnings,
        },
    ))
}

/// Read a dashboard's definition.
///
/// With a scope, you get only the widgets that show some of your things.
#[utoipa::path(get, path = "/v1/domains/{domain}/dashboards/{name}", params(DomainPath, NamePath),
    responses((status = 200, description = "The dashboard", body = Dashboard)))]
async fn get_dashboard(
    Auth(access): Auth<Access<ViewDashboard>>,
    Path(path): Path<NamePath>,
) -> Result<Response> {
    let dashboard = dashboards::get(&access, &path.name).await?;
    Ok(reply_with_etag(StatusCode::OK, etag(&dashboard), dashboard))
}

/// Delete a dashboard. Its share links stop working. For editors.
#[utoipa::path(delete, path = "/v1/domains/{domain}/dashboards/{name}", params(DomainPath, NamePath),
    responses((status = 204, description = "The dashboard is deleted")))]
async fn delete_dashboard(
    Auth(access): Auth<Access<Edit>>,
    Path(path): Path<NamePath>,
    if_match: IfMatch,
) -> Result<StatusCode> {
    dashboards::delete(&access, &path.name, |tag| if_match.check_optional_tag(tag)).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// List the values from which you can choose for each of a dashboard's variables.
#[utoipa::path(get, path = "/v1/domains/{domain}/dashboards/{name}/variables", params(DomainPath, NamePath),
    responses((status = 200, description = "The variables and their values", body = Variables)))]
async fn list_dashboard_variables(
    Auth(access): Auth<Access<ViewDashboard>>,
    Path(path): Path<NamePath>,
) -> Result<Json<Variables>> {
    Ok(Json(dashboards::variables(&access, &path.name).await?))
}

/// Make a dashboard from the domain's things, without saving it. For editors.
#[utoipa::path(get, path = "/v1/domains/{domain}/dashboard-suggestion", params(DomainPath),
    responses((status = 200, description = "A dashboard that `PUT` accepts", body = Dashboard)))]
async fn suggest_dashboard(Auth(access): Auth<Access<Edit>>) -> Result<Json<Dashboard>> {
    Ok(Json(dashboards::suggest(&access).await?))
}
