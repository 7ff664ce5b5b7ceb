//! What the worker derives from the stream after a transfer: alerts, digests and the time index.

use super::*;

const ALERTS: &str = "/v1/domains/acme/alerts";

async fn report(app: &App, thing: &str, value: i64) {
    app.post(&format!("{thing}/metrics"), json!({"v": value}))
        .await
        .is(200);
    app.run_worker().await;
}

async fn run_worker_until_done(app: &App) {
    for _ in 0..4 {
        app.run_worker().await;
    }
}

#[tokio::test]
async fn a_renamed_thing_keeps_its_rules_and_alerts_and_its_history_raises_none() {
    let app = App::with_domain().await;
    let rule = "/v1/domains/acme/rules/warm";
    app.put(rule, json!({"field": "v", "above": 8, "things": ["t1"]}))
        .await
        .is(201);
    for value in [9, 1, 10] {
        report(&app, THING, value).await;
    }
    app.post(&format!("{THING}/rename"), json!({"thing": "fridge"}))
        .await
        .is(202);
    run_worker_until_done(&app).await;

    app.get(rule).await.has(json!({"things": ["fridge"]}));
    // The breach that still lasts is closed under the old name, and fires under the new one.
    let alerts = format!("{ALERTS}?thing=fridge");
    app.get(&alerts).await.has(json!({"items": [
        {"thing": "fridge", "state": "firing"},
        {"thing": "fridge", "state": "resolved", "reason": "thing_transferred"},
        {"thing": "fridge", "state": "resolved"},
    ]}));
    for value in [1, 11] {
        report(&app, THING, value).await;
    }
    let states = column(&app.all(&alerts).await, "state");
    assert_eq!(
        states,
        json!(["firing", "resolved", "resolved", "resolved"])
    );
}

#[tokio::test]
async fn absorbed_breaches_raise_no_alerts_and_new_ones_do() {
    let app = App::with_domain().await;
    let rule = json!({"field": "v", "above": 8, "things": ["t1"]});
    app.put("/v1/domains/acme/rules/warm", rule).await.is(201);
    report(&app, THING, 1).await;
    for wait in [7_200, 0] {
        for value in [20, 2] {
            report(&app, &thing("new"), value).await;
        }
        app.advance(wait);
    }
    app.post(&format!("{THING}/absorb"), json!({"thing": "new"}))
        .await
        .is(202);
    run_worker_until_done(&app).await;
    assert_eq!(values(&app, THING).await, json!([1, 20, 2, 20, 2]));
    app.get(ALERTS).await.has(json!({"items": []}));
    report(&app, &thing("new"), 21).await;
    app.get(ALERTS)
        .await
        .has(json!({"items": [{"thing": "t1", "state": "firing"}]}));
}

#[tokio::test]
async fn blocks_latest_values_and_the_time_index_have_the_absorbed_readings_once() {
    let app = App::new().await;
    add_domain(&app, json!({"domain": "acme", "time_index": true})).await;
    write_hourly(&app, THING, OCTOBER, 0..24).await;
    write_hourly(&app, &thing("new"), "2025-10-01T00:30:00Z", 100..124).await;
    run_worker_until_done(&app).await;
    assert_eq!(app.digests("day#").await, ["day#2025-10-01"]);
    app.post(&format!("{THING}/absorb"), json!({"thing": "new"}))
        .await
        .is(202);

    // The answers are right before the stream has reached the worker, and after.
    finish(&app).await;
    for _ in 0..2 {
        let daily = format!("{METRICS}/aggregate?from=2025-10-01&to=2025-10-02&fn=count");
        let counts = app.get(&daily).await.is(200);
        assert_eq!(counts.items()[0]["v.count"], 48, "{}", counts.text());
        app.get(&format!("{METRICS}/latest"))
            .await
            .has(json!({"fields": {"v": {"value": 123}}}));
        let indexed = app.all("/v1/domains/acme/metrics?via=time_index").await;
        assert_eq!(column(&indexed, "thing"), json!(vec!["t1"; 48]));
        run_worker_until_done(&app).await;
    }
    assert_eq!(app.digests("day#").await, ["day#2025-10-01"]);
}
