//! The dashboards of `serve --demo`.

use thingstead::demo::Demo;

use crate::support::*;

#[tokio::test]
async fn every_widget_of_the_demo_has_something_to_show_and_a_restart_keeps_an_edit() {
    let app = App::new().await;
    let system = app.system();
    Demo::prepare(&system, app.router.clone()).await.unwrap();
    for domain in ["demo-farm", "demo-store"] {
        let path = format!("/v1/domains/{domain}/dashboards/overview");
        let dashboard = app.get(&path).await.is(200).json;
        for widget in dashboard["widgets"].as_array().unwrap() {
            let id = widget["id"].as_str().unwrap();
            let reply = app.get(&format!("{path}/widgets/{id}")).await.is(200);
            let may_be_empty = widget["kind"] == "text" || widget["kind"] == "alerts";
            assert!(may_be_empty || !reply.items().is_empty(), "{id}");
            let warnings = reply["warnings"].as_array();
            assert!(warnings.is_none_or(Vec::is_empty), "{id}: {warnings:?}");
        }
    }

    let farm = "/v1/domains/demo-farm/dashboards/overview";
    let valve = "/v1/domains/demo-farm/things/valve-1/state";
    app.put(farm, json!({"title": "Mine"})).await.is(200);
    let open = json!({"open": true});
    app.patch(valve, json!({"desired": open})).await.is(200);
    Demo::prepare(&system, app.router.clone()).await.unwrap();
    app.get(farm).await.has(json!({"title": "Mine"}));
    app.get(valve).await.has(json!({"reported": open}));
}
