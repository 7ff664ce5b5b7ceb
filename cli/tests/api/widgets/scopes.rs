//! Widgets for a caller with a scope, and for a share link.

use super::{
    landlord::{MONTHS, bill, building, dashboard, main_minus_flats},
    *,
};

pub async fn scoped(app: &App, scope: Value) -> Client {
    app.key(
        &format!("{DOMAIN}/keys"),
        json!({"role": "viewer", "scope": scope}),
    )
    .await
}

#[tokio::test]
async fn a_tenant_sees_only_the_flat_and_the_time_of_the_tenancy() {
    let app = building().await;
    let tenant = scoped(
        &app,
        json!({"labels": {"flat": ["02"]}, "from": "2025-10-15T22:00:00Z"}),
    )
    .await;
    let path = format!("{WIDGET}?{MONTHS}");
    save(&app, dashboard(), bill()).await;
    tenant.get(&path).await.has(json!({
        "from": "2025-10-16T00:00:00+02:00", "warnings": null,
        "items": [{"label": "02", "column1": 80, "column2": 41.9}],
    }));
    tenant
        .get(&format!("{path}&label=flat:03"))
        .await
        .has(json!({"items": [], "columns": null}));
    tenant
        .get(&format!("{WIDGET}?from=2025-09-01&to=2025-10-01"))
        .await
        .has(json!({"items": []}));

    let named = json!({"kind": "value", "things": ["heat-02", "heat-03"], "fields": ["total"], "fn": "increase"});
    save(&app, dashboard(), named).await;
    let reply = tenant
        .get(&path)
        .await
        .has(json!({"items": [{"total.increase": 80}]}));
    assert!(!reply.text().contains("heat-03"));

    save(&app, dashboard(), main_minus_flats()).await;
    tenant
        .get(&path)
        .await
        .warns("matches no thing that you can see")
        .has(json!({"items": [], "columns": null}));
    let with_main = scoped(
        &app,
        json!({"labels": {"flat": ["02"]}, "things": ["main"]}),
    )
    .await;
    with_main
        .get(&path)
        .await
        .warns("only the things that you can see");
}

#[tokio::test]
async fn a_share_link_learns_nothing_of_the_things_behind_a_pooled_figure() {
    let meter = |thing| {
        json!({"thing": thing, "name": "secret", "labels": {"owner": "secret"}, "attributes": {"key": "secret"},
        "location": {"lat": 47.11, "lon": 9}, "fields": {"total": {"counter": "meter"}}})
    };
    let app = app_with(json!([meter("secret-1"), meter("secret-2")])).await;
    let values = [
        ("2025-11-20T01:00:00Z", 7_000.0),
        ("2025-11-20T02:00:00Z", 7_001.0),
        ("2025-11-20T03:00:00Z", 4_711.0),
    ];
    write(&app, "secret-1", "total", &values).await;
    write(&app, "secret-1", "secret", &values).await;
    let widget = json!({"kind": "value", "formula": "use", "queries": {"use": {"fields": ["total"], "fn": "increase"}}});
    save(&app, json!({}), widget).await;
    app.get(WIDGET).await.warns("secret-1").warns("secret-2");

    let link = app
        .key(&format!("{DOMAIN}/dashboards/main/shares"), json!({}))
        .await;
    let reply = link
        .get(WIDGET)
        .await
        .warns("jumped")
        .warns("1 of its things")
        .has(json!({"items": [{"value": 1}]}));
    for hidden in ["secret", "4711", "47.11"] {
        assert!(!reply.text().contains(hidden), "{}", reply.text());
    }

    add_alert(&app, "secret-1", "2025-11-20T09:00:00Z", None).await;
    save(&app, json!({}), json!({"kind": "alerts"})).await;
    link.get(WIDGET)
        .await
        .has(json!({"items": [{"note": null, "acked_by": null}]}));
    save(
        &app,
        json!({}),
        json!({"kind": "control", "control": {"input": "switch", "state": "on"}}),
    )
    .await;
    link.get(WIDGET).await.has(json!({"can_control": false}));
}
