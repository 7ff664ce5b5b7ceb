//! The routes for the data of a dashboard's widgets.

use axum::response::Response;
use dashboards::Dashboard;
use serde::Deserialize;
use shared::access::{Access, Edit, ViewDashboard};
use store::Name;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};
use web::{Auth, DomainPath, JsonBody, Path, Query, Result, whole_reply};
use widgets::{WidgetData, WidgetParams};

const ADVICE: &str =
    "choose a shorter range or fewer `points`, or give the widget fewer things or `fields`";

pub fn routes() -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(read_widget))
        .routes(routes!(preview_widget))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct WidgetPath {
    /// The dashboard's name.
    name: Name,
    /// The widget's `id`.
    id: Name,
}

/// Run a widget's query, within the caller's scope.
///
/// The reply has all that is needed to draw the widget. It has no cursor: a widget that is too large
/// for one reply is refused.
#[utoipa::path(get, path = "/v1/domains/{domain}/dashboards/{name}/widgets/{id}",
    params(DomainPath, WidgetPath, WidgetParams),
    responses((status = 200, description = "The widget's data", body = WidgetData)))]
pub async fn read_widget(
    Auth(access): Auth<Access<ViewDashboard>>,
    Path(path): Path<WidgetPath>,
    Query(params): Query<WidgetParams>,
) -> Result<Response> {
    let data = widgets::run(&access, &path.name, &path.id, &params).await?;
    whole_reply(&data, ADVICE)
}

/// A widget of a dashboard that need not be saved.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct WidgetPreview {
    dashboard: Dashboard,
    /// The `id` of the widget to run.
    widget: Name,
}

/// Check a dashboard and run one of its widgets, without storing anything. For editors.
#[utoipa::path(post, path = "/v1/domains/{domain}/widget-preview", params(DomainPath, WidgetParams),
    request_body = WidgetPreview,
    responses((status = 200, description = "The widget's data", body = WidgetData)))]
pub async fn preview_widget(
    Auth(access): Auth<Access<Edit>>,
    Query(params): Query<WidgetParams>,
    mut body: JsonBody,
) -> Result<Response> {
    let given = body.object()?.get_mut("dashboard");
    if let Some(definition) = given.and_then(|definition| definition.as_object_mut()) {
        // A new dashboard has no name yet.
        definition.entry("name").or_insert("preview".into());
        dashboards::check_query_types(definition)?;
    }
    let WidgetPreview { dashboard, widget } = body.parse()?;
    let data = widgets::preview(&access, &dashboard, &widget, &params).await?;
    whole_reply(&data, ADVICE)
}
