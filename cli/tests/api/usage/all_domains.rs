//! The operator's list of all domains.

use super::*;

#[tokio::test]
async fn a_deleted_domain_stays_in_the_list_and_its_successor_inherits_nothing() {
    let app = App::with_domain().await;
    report_october(&app, THING, 48).await;
    let bytes = bytes_in(&app, "2025-10").await;
    app.post(METRICS, json!({"v": 1})).await.is(200);
    app.delete("/v1/domains/acme").await.is(202);
    app.settle().await;
    let records = app.items("records").await;
    assert!(
        records
            .iter()
            .all(|item| item["domain"].as_s().unwrap() == "$usage")
    );
    for domain in ["acme", "beta"] {
        app.post("/v1/domains", json!({"domain": domain}))
            .await
            .is(201);
    }
    usage_of(&app, "2025-10")
        .await
        .has(json!({"things": 0, "readings": 0}));

    for (month, count) in [("2025-10", 48), ("2025-11", 1)] {
        for limit in 1..=4 {
            let items = app
                .all(&format!("/v1/usage?month={month}&limit={limit}"))
                .await;
            assert_eq!(column(&items, "readings"), json!([0, 0, count]));
            let deleted = json!({"domain": "acme", "things": 1, "bytes_stored": bytes, "complete": true,
                "deleted_at": "2025-11-20T12:02:00Z"});
            assert!(contains(&items[2], &deleted), "{}", items[2]);
        }
    }
    assert_eq!(app.all("/v1/usage?month=2025-09").await.len(), 2);
}

#[tokio::test]
async fn the_csv_has_a_row_for_each_domain_and_no_formula() {
    let app = App::with_domain().await;
    app.patch("/v1/domains/acme", json!({"name": "=1+1"}))
        .await
        .is(200);
    report_october(&app, THING, 48).await;
    let path = "/v1/usage?month=2025-10";
    let csv = app.get(&format!("{path}&format=csv")).await.is(200);
    let text = csv.text();
    let lines = Vec::from_iter(text.lines());
    assert_eq!(lines.len(), 2);
    assert!(lines[0].starts_with(
        "domain,name,month,things,reporting_things,readings,bytes_stored,notices,cost_usd,"
    ));
    assert!(lines[1].starts_with("acme,'=1+1,2025-10,1,1,48,"), "{text}");
    assert!(lines[1].contains("leaves out queries"));
    let by_header = app.with_header("accept", "text/csv").get(path).await;
    assert_eq!(by_header.text(), text);
}
