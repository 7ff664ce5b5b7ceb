//! The data of a dashboard's widgets.

mod charts;
mod costs;
mod formulas;
mod kinds;
mod landlord;
mod scopes;

use crate::support::*;

const DOMAIN: &str = "/v1/domains/acme";
/// The widget that [`save`] stores.
const WIDGET: &str = "/v1/domains/acme/dashboards/main/widgets/w";

/// A domain in Berlin with these things.
async fn app_with(things: Value) -> App {
    let app = App::new().await;
    let domain = json!({"domain": "acme", "timezone": "Europe/Berlin"});
    app.post("/v1/domains", domain).await.is(201);
    app.post(&format!("{DOMAIN}/things"), things).await.is(201);
    app
}

/// Writes one field of one thing, from pairs of a time and a value.
async fn write(app: &App, thing: &str, field: &str, values: &[(&str, f64)]) {
    let readings = values
        .iter()
        .map(|(at, value)| json!({"timestamp": at, field: value}));
    let path = format!("{DOMAIN}/things/{thing}/metrics");
    app.post(&path, Value::from_iter(readings)).await.is(200);
}

/// The dashboard, with the widget `w` as its only widget.
fn with_widget(mut dashboard: Value, mut widget: Value) -> Value {
    widget["id"] = json!("w");
    dashboard["widgets"] = json!([widget]);
    dashboard
}

async fn save(app: &App, dashboard: Value, widget: Value) {
    let path = format!("{DOMAIN}/dashboards/main");
    let reply = app.put(&path, with_widget(dashboard, widget)).await;
    assert!(reply.status < 300, "{}", reply.text());
    // Readers who are no editors get the definition from a cache.
    app.advance(5);
}

/// Runs a widget without saving its dashboard.
async fn preview(app: &App, dashboard: Value, widget: Value, query: &str) -> Reply {
    let body = json!({"dashboard": with_widget(dashboard, widget), "widget": "w"});
    app.post(&format!("{DOMAIN}/widget-preview?{query}"), body)
        .await
}

/// Runs a widget of a dashboard that has no other properties.
async fn show(app: &App, widget: Value, query: &str) -> Reply {
    preview(app, json!({}), widget, query).await.is(200)
}

/// Stores an alert of the rule `warm` on the field `temp`. It is firing unless it has an end.
async fn add_alert(app: &App, thing: &str, since: &str, end: Option<&str>) {
    let id = format!("{}000000000Z-{thing}", since.replace(['-', ':', 'Z'], ""));
    let alert = json!({
        "rule": "warm", "thing": thing, "condition": "temp above 8", "field": "temp",
        "state": if end.is_some() { "resolved" } else { "firing" },
        "since": since, "fired_at": since, "resolved_at": end,
        "acked_by": "admin", "acked_at": since, "note": "door open", "note_by": "admin",
    });
    let rule = json!({"field": "temp", "above": 8});
    app.put(&format!("{DOMAIN}/rules/warm"), rule).await;
    app.put(&format!("{DOMAIN}/alerts/{id}"), alert)
        .await
        .is(201);
}
