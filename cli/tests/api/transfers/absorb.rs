//! Taking over another thing's readings.

use super::*;

const ABSORB: &str = "/v1/domains/acme/things/t1/absorb";
const NEW: &str = "/v1/domains/acme/things/new";

/// The old sensor `t1` has the values 0 to 2 in October, and `new` has 3 to 5 in November.
async fn two_sensors() -> App {
    let app = App::with_domain().await;
    write_hourly(&app, THING, OCTOBER, 0..3).await;
    write_hourly(&app, NEW, NOVEMBER, 3..6).await;
    app
}

#[tokio::test]
async fn a_thing_takes_the_readings_and_names_of_another_and_its_keys_are_revoked() {
    let app = two_sensors().await;
    app.patch(NEW, json!({"aliases": ["spare"]})).await.is(200);
    let key = app
        .key(&format!("{NEW}/keys"), json!({"name": "firmware"}))
        .await;
    let started = json!({"kind": "absorb", "state": "running", "source": {"thing": "new"}, "revoked_keys": [{"name": "firmware"}]});
    // The second request is a retry after a lost reply.
    for _ in 0..2 {
        app.post(ABSORB, json!({"thing": "new"}))
            .await
            .is(202)
            .has(started.clone());
    }
    app.get(NEW).await.is(404);
    finish(&app).await;

    for path in [THING, NEW] {
        app.get(&format!("{path}/transfer"))
            .await
            .has(json!({"state": "done", "copied": 3}));
    }
    app.get(THING)
        .await
        .has(json!({"aliases": ["spare", "new"]}));
    key.post(&format!("{NEW}/metrics"), json!({"v": 9}))
        .await
        .is(401);
    app.post(&format!("{NEW}/metrics"), json!({"v": 6}))
        .await
        .is(200);
    assert_eq!(values(&app, THING).await, json!([0, 1, 2, 3, 4, 5, 6]));
    assert_eq!(app.items("metrics").await.len(), 7);
    let log = app.all("/v1/domains/acme/audit").await;
    let entry =
        json!({"action": "thing.absorbed", "target": "t1", "changes": {"absorbed": {"to": "new"}}});
    assert!(log.iter().any(|logged| contains(logged, &entry)));
}

#[tokio::test]
async fn different_values_at_one_instant_refuse_it_and_other_overlaps_merge() {
    let app = two_sensors().await;
    let at = "2025-11-01T01:00:00Z";
    app.post(METRICS, json!({"timestamp": at, "v": 40, "door": true}))
        .await
        .is(200);
    let before = [app.items("things").await, app.items("records").await];
    app.post(ABSORB, json!({"thing": "new"}))
        .await
        .refuses(409, at);
    assert!(before == [app.items("things").await, app.items("records").await]);

    app.post(METRICS, json!({"timestamp": at, "v": 4.0}))
        .await
        .is(200);
    app.post(ABSORB, json!({"thing": "new"})).await.is(202);
    finish(&app).await;
    assert_eq!(values(&app, THING).await, json!([0, 1, 2, 3, 4, 5]));
    assert_eq!(app.all(METRICS).await[4]["door"], true);
}

#[tokio::test]
async fn earlier_readings_are_dropped_only_with_discard() {
    let app = two_sensors().await;
    let mut body = json!({"thing": "new", "from": "2025-11-01T01:00:00Z"});
    app.post(ABSORB, &body).await.refuses(409, "`discard`");
    body["discard"] = json!(true);
    app.post(ABSORB, &body).await.is(202);
    finish(&app).await;
    assert_eq!(values(&app, THING).await, json!([0, 1, 2, 4, 5]));
}

#[tokio::test]
async fn bad_requests_name_their_cause() {
    let app = two_sensors().await;
    app.post(ABSORB, json!({"thing": "t1"}))
        .await
        .refuses(422, "itself");
    app.post(ABSORB, json!({"thing": "absent"}))
        .await
        .refuses(422, "no thing `absent`");
    app.post(ABSORB, json!({"thing": "new", "from": "soon"}))
        .await
        .refuses(422, "soon");
    app.patch(THING, json!({"retention": "7d"})).await.is(200);
    app.post(ABSORB, json!({"thing": "new"}))
        .await
        .refuses(409, "`retention` of 7d");
}

#[tokio::test]
async fn the_other_thing_s_calibration_applies_to_its_readings_only() {
    let app = two_sensors().await;
    let calibration =
        |from: &str, offset: i64| json!({"field": "v", "from": from, "offset": offset});
    let own = json!([calibration(OCTOBER, 10), calibration(NOVEMBER, 0)]);
    app.patch(THING, json!({"corrections": own})).await.is(200);
    let others = json!([
        calibration("2024-01-01T00:00:00Z", 7),
        calibration("2025-01-01T00:00:00Z", 100)
    ]);
    app.patch(NEW, json!({"corrections": others})).await.is(200);
    app.post(ABSORB, json!({"thing": "new"})).await.is(202);
    finish(&app).await;
    assert_eq!(
        values(&app, THING).await,
        json!([10, 11, 12, 103, 104, 105])
    );
    assert_eq!(
        column(&app.all(&format!("{METRICS}?raw=true")).await, "v"),
        json!([0, 1, 2, 3, 4, 5])
    );
}

#[tokio::test]
async fn a_calibration_that_would_change_the_thing_s_own_readings_refuses_it() {
    let app = two_sensors().await;
    let corrections = json!([{"field": "v", "from": OCTOBER, "scale": 2}]);
    app.patch(NEW, json!({"corrections": corrections}))
        .await
        .is(200);
    app.post(METRICS, json!({"v": 9})).await.is(200);
    app.post(ABSORB, json!({"thing": "new"}))
        .await
        .refuses(409, "would also change");
}
