//! Finds a widget, and runs it as its kind requires.

use dashboards::{Dashboard, WidgetKind};
use futures_util::FutureExt;
use series::quote;
use shared::access::{Access, Edit, View, ViewDashboard};
use store::{Error, Name, Result};

use crate::{
    alerts, context::Context, control, figures, formula, latest, map, params::WidgetParams,
    reply::WidgetData, status, value,
};

/// The data of a saved dashboard's widget, within the caller's scope.
pub async fn run(
    access: &Access<ViewDashboard>,
    dashboard: &Name,
    widget: &Name,
    params: &WidgetParams,
) -> Result<WidgetData> {
    let dashboard = dashboards::load(access, dashboard).await?;
    run_widget(&access.for_widgets(), &dashboard, widget, params).await
}

/// The data of a widget whose dashboard is not saved.
pub async fn preview(
    access: &Access<Edit>,
    dashboard: &Dashboard,
    widget: &Name,
    params: &WidgetParams,
) -> Result<WidgetData> {
    dashboard.check(&access.domain().timezone)?;
    if dashboard.widget(widget).is_none() {
        let detail = format!("the dashboard has no widget {}", quote(widget));
        return Err(Error::invalid("widget", detail));
    }
    run_widget(&access.to_view(), dashboard, widget, params).await
}

async fn run_widget(
    access: &Access<View>,
    dashboard: &Dashboard,
    id: &Name,
    params: &WidgetParams,
) -> Result<WidgetData> {
    let widget = dashboard.widget(id).ok_or(Error::NotFound("widget"))?;
    let context = &Context::new(access, dashboard, widget, params)?;
    match widget.kind {
        WidgetKind::Text => Ok(context.reply()),
        WidgetKind::Alerts => alerts::run(context).boxed().await,
        _ if !widget.queries.is_empty() => formula::run(context).boxed().await,
        _ => run_query(context).boxed().await,
    }
}

/// Runs a widget that has one selection of things.
async fn run_query(context: &Context<'_>) -> Result<WidgetData> {
    let widget = context.widget;
    let things = &context.select(&widget.query).await?;
    let has_function = widget.query.function.is_some();
    let running = match widget.kind {
        WidgetKind::Status => status::run(context, things).boxed(),
        WidgetKind::Map => map::run(context, things).boxed(),
        WidgetKind::Control => control::run(context, things).boxed(),
        WidgetKind::Value | WidgetKind::Table if !has_function => {
            latest::run(context, things).boxed()
        }
        WidgetKind::Value => value::run(context, things).boxed(),
        _ => figures::run(context, things).boxed(),
    };
    let mut reply = running.await?;
    if widget.kind == WidgetKind::Line {
        alerts::add_periods(context, things, &mut reply).await?;
    }
    // A widget without things is not part of the dashboard that a scoped caller sees.
    if things.thing_count() == 0 {
        reply.columns.clear();
        reply.by = None;
    }
    Ok(reply)
}
