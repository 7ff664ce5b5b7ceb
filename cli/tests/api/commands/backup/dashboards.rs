//! `thingstead dashboard`, and dashboards in backups.

use super::two_installations;
use crate::support::*;

#[tokio::test]
async fn a_dashboard_from_a_file_is_listed_restored_and_deleted() {
    let (source, target) = two_installations().await;
    let dashboard = json!({"title": "Bills", "constants": {"price": [{"from": "2025-01-01", "value": 0.3}]},
        "widgets": [{"id": "cost", "kind": "value", "formula": "kwh * price",
            "queries": {"kwh": {"fields": ["total"], "fn": "increase"}}}]});
    source.file("bills.json", dashboard.to_string());
    let put = "dashboard put bills bills.json --domain acme";
    source.ok(put, &["Saved the dashboard bills."]).await;
    source.ok("dashboard list --domain acme", &["Bills"]).await;

    source.back_up_to(&target, "b").await;
    let report = ["Dashboards: 1.", "no share links"];
    target.ok("restore b", &report).await;
    let path = "/v1/domains/acme/dashboards/bills";
    assert_eq!(
        target.get(path).await.is(200).json,
        source.get(path).await.json
    );
    let show = "dashboard show bills --domain acme";
    target.ok(show, &["kwh * price"]).await;
    target.ok("dashboard delete bills --domain acme", &[]).await;
    target.get(path).await.is(404);
}
