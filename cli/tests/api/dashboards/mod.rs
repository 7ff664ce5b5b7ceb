//! Storing, checking and suggesting dashboards.

mod demo;
mod invalid;
mod scoped;
mod storage;
mod suggestion;

use crate::support::*;

const DASHBOARDS: &str = "/v1/domains/acme/dashboards";
const FLAT: &str = "/v1/domains/acme/dashboards/flat";
const THINGS: &str = "/v1/domains/acme/things";

/// A landlord's domain, with a main meter and two flats.
async fn landlord() -> App {
    let app = App::with_domain().await;
    let meters = json!([
        {"thing": "main", "labels": {"medium": "electricity"}},
        {"thing": "meter-1a", "labels": {"medium": "electricity", "flat": "1a"}},
        {"thing": "meter-2b", "labels": {"medium": "electricity", "flat": "2b"}},
    ]);
    app.post(THINGS, meters).await.is(201);
    app
}

/// The ids of a dashboard's widgets.
fn widget_ids(dashboard: &Value) -> Value {
    column(dashboard["widgets"].as_array().unwrap(), "id")
}
