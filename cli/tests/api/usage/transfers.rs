//! A transfer copies readings, which must not count twice.

use super::*;

/// Two days of readings in October, and one reading of the open day.
async fn with_history() -> App {
    let app = App::with_domain().await;
    report_october(&app, THING, 48).await;
    app.post(METRICS, json!({"v": 1})).await.is(200);
    app
}

#[tokio::test]
async fn renaming_a_thing_changes_no_figure() {
    let app = with_history().await;
    pass_days(&app, 20).await;
    app.post(METRICS, json!({"v": 1})).await.is(200);
    let before = app.get(&format!("{USAGE}?earlier=2")).await.json;
    for (old, new) in [("t1", "t2"), ("t2", "t3")] {
        let path = format!("/v1/domains/acme/things/{old}/rename");
        app.post(&path, json!({"thing": new})).await.is(202);
        catch_up(&app).await;
    }
    app.post("/v1/domains/acme/things/t3/metrics", json!({"v": 1}))
        .await
        .is(200);
    pass_days(&app, 1).await;
    let after = app.get(&format!("{USAGE}?earlier=2")).await;
    let after = after.has(json!({"things": 1, "reporting_things": 1, "readings": 2}));
    assert_eq!(after["earlier"], before["earlier"]);
    let growth = bytes_in(&app, "2025-12").await - bytes_in(&app, "2025-11").await;
    assert_eq!(growth, 2 * 176, "two rows of one field");
}

#[tokio::test]
async fn a_moved_thing_s_readings_stay_with_the_old_domain_and_its_bytes_go_with_it() {
    let app = with_history().await;
    let october = usage_of(&app, "2025-10").await.json;
    app.post("/v1/domains", json!({"domain": "beta"}))
        .await
        .is(201);
    app.post(&format!("{THING}/move"), json!({"domain": "beta"}))
        .await
        .is(202);
    catch_up(&app).await;
    pass_days(&app, 1).await;
    assert_eq!(usage_of(&app, "2025-10").await.json, october);
    app.get(USAGE)
        .await
        .has(json!({"things": 1, "readings": 1, "bytes_stored": 0}));
    let bytes = october["bytes_stored"].as_u64().unwrap() + 176;
    app.get("/v1/domains/beta/usage?earlier=1")
        .await
        .has(json!({
            "things": 1, "readings": 0, "bytes_stored": bytes, "readings_cost_usd": 0.0,
            "earlier": [{"things": 0, "readings": 0, "bytes_stored": 0}],
        }));
}

#[tokio::test]
async fn absorbed_readings_count_once() {
    let app = with_history().await;
    let spare = "/v1/domains/acme/things/spare/metrics";
    app.post(spare, hourly("2025-11-19T20:00:00Z", 10))
        .await
        .is(200);
    app.post(&format!("{THING}/absorb"), json!({"thing": "spare"}))
        .await
        .is(202);
    catch_up(&app).await;
    pass_days(&app, 1).await;
    let bytes = bytes_in(&app, "2025-10").await + 11 * 176;
    app.get(USAGE)
        .await
        .has(json!({"things": 2, "reporting_things": 2, "readings": 11, "bytes_stored": bytes}));
}
