//! Renaming a thing, and what may happen while a transfer runs.

use super::*;

const RENAME: &str = "/v1/domains/acme/things/t1/rename";
const FRIDGE: &str = "/v1/domains/acme/things/fridge";

async fn start(app: &App) {
    app.post(RENAME, json!({"thing": "fridge"})).await.is(202);
}

#[tokio::test]
async fn a_device_goes_on_with_its_key_and_old_name_and_everything_carries_over() {
    let app = App::with_domain().await;
    let settings =
        json!({"thing": "t1", "name": "Fridge", "labels": {"shop": "1"}, "retention": "1y"});
    let device = app.key(&format!("{THINGS}?keys=true"), settings).await;
    write_hourly(&device, THING, OCTOBER, 0..250).await;
    let state = format!("{THING}/state");
    app.patch(&state, json!({"desired": {"on": true}}))
        .await
        .is(200);
    start(&app).await;

    // The functions' caches still hold the old thing, and then they do not.
    write_hourly(&device, THING, NOVEMBER, 250..252).await;
    app.advance(5);
    device.post(METRICS, json!({"v": 252})).await.is(200);
    device
        .get(&state)
        .await
        .has(json!({"desired": {"on": true}, "version": 1}));
    assert_eq!(app.all(&format!("{FRIDGE}/keys")).await.len(), 1);
    finish(&app).await;

    device.post(METRICS, json!({"v": 253})).await.is(200);
    assert_eq!(values(&app, FRIDGE).await, (0..254).collect::<Value>());
    app.get(FRIDGE).await.has(
        json!({"name": "Fridge", "labels": {"shop": "1"}, "retention": "1y", "aliases": ["t1"]}),
    );
    app.get(&format!("{THING}/transfer"))
        .await
        .has(json!({"state": "done", "copied": 252, "revoked_keys": []}));
    let rows = app.items("metrics").await;
    assert_eq!(rows.len(), 254);
    assert!(rows.iter().all(|row| row.contains_key("$expires")));

    app.post(&format!("{FRIDGE}/rename"), json!({"thing": "t1"}))
        .await
        .is(202);
    finish(&app).await;
    app.get(THING).await.has(json!({"aliases": ["fridge"]}));
    assert_eq!(values(&device, THING).await, (0..254).collect::<Value>());
}

#[tokio::test]
async fn a_value_that_is_written_after_the_switch_wins_over_the_copy() {
    let app = App::with_domain().await;
    app.post(METRICS, json!({"timestamp": OCTOBER, "v": 1, "w": 1}))
        .await
        .is(200);
    start(&app).await;
    write_hourly(&app, FRIDGE, OCTOBER, 2..3).await;
    finish(&app).await;
    app.get(&format!("{FRIDGE}/metrics"))
        .await
        .has(json!({"items": [{"v": 2, "w": 1}]}));
}

#[tokio::test]
async fn wide_rows_full_rows_and_other_tools_rows_arrive_whole() {
    let app = App::with_domain().await;
    let mut wide = Value::from_iter((0..250).map(|n| (format!("f{n}"), n)));
    wide["timestamp"] = json!(OCTOBER);
    app.post(METRICS, &wide).await.is(200);
    let long = "x".repeat(250_000);
    app.put_row("2025-11-01T00:00:00.000000000Z", json!({"old": long}))
        .await;
    app.put_row(
        "2025-11-02T00:00:00Z",
        json!({"thing": "t1", "gps": {"lat": 1}}),
    )
    .await;
    start(&app).await;
    let row = json!({"domain.thing": "acme.fridge", "timestamp": "2025-11-01T00:00:00.000000000Z", "new": long});
    app.put_item("metrics", row).await;
    finish(&app).await;
    let found = app.all(&format!("{FRIDGE}/metrics")).await;
    assert!(contains(
        &json!(found),
        &json!([wide, {"old": long, "new": long}, {"gps.lat": 1}])
    ));
    assert_eq!(
        app.get(&format!("{FRIDGE}/metrics?from=2025-11-02")).await["warnings"],
        Value::Null
    );
}

#[tokio::test]
async fn expired_readings_stay_expired_and_a_shortening_can_still_be_undone() {
    for (days_later, expected) in [(0, json!([0, 1])), (8, json!([1]))] {
        let app = App::with_domain().await;
        write_hourly(&app, THING, OCTOBER, 0..1).await;
        write_hourly(&app, THING, NOVEMBER, 1..2).await;
        app.patch(THING, json!({"retention": "40d"})).await.is(200);
        app.advance(days_later * 86_400);
        start(&app).await;
        finish(&app).await;
        assert_eq!(values(&app, FRIDGE).await, json!([1]));
        app.patch(FRIDGE, json!({"retention": "forever"}))
            .await
            .is(200);
        app.advance(5);
        assert_eq!(values(&app, FRIDGE).await, expected);
    }
}

#[tokio::test]
async fn a_running_transfer_warns_readers_and_refuses_what_needs_all_readings() {
    let app = App::with_domain().await;
    write_hourly(&app, THING, OCTOBER, 0..3).await;
    app.post(THINGS, json!({"thing": "t2", "aliases": ["taken"]}))
        .await
        .is(201);
    for (name, status, cause) in [
        ("t1", 422, "already"),
        ("t2", 409, "exists"),
        ("taken", 409, "alias"),
    ] {
        app.post(RENAME, json!({"thing": name}))
            .await
            .refuses(status, cause);
    }
    start(&app).await;

    for read in ["metrics", "metrics/latest", "metrics/aggregate?from=-90d"] {
        app.get(&format!("{FRIDGE}/{read}"))
            .await
            .warns("still being copied");
    }
    let delete = format!("{FRIDGE}/metrics?from=0&to=now");
    let refused = [
        app.post(&format!("{FRIDGE}/rename"), json!({"thing": "other"}))
            .await,
        app.post(&format!("{FRIDGE}/absorb"), json!({"thing": "t2"}))
            .await,
        app.post(&format!("{THINGS}/t2/absorb"), json!({"thing": "fridge"}))
            .await,
        app.get(&format!("{FRIDGE}/metrics/raw")).await,
        app.delete(&delete).await,
    ];
    for reply in refused {
        reply.refuses(409, "still being copied");
    }
    app.delete(THING).await.is(404);
    app.post(RENAME, json!({"thing": "other"})).await.is(404);
    finish(&app).await;
    assert_eq!(
        app.get(&format!("{FRIDGE}/metrics")).await["warnings"],
        Value::Null
    );
    app.delete(&delete).await.has(json!({"deleted": 3}));
}

#[tokio::test]
async fn deleting_the_thing_meanwhile_leaves_nothing_behind() {
    let app = App::with_domain().await;
    write_hourly(&app, THING, OCTOBER, 0..3).await;
    start(&app).await;
    app.tick().await;
    app.delete(FRIDGE).await.is(202);
    app.settle().await;
    app.get(&format!("{THING}/transfer"))
        .await
        .has(json!({"state": "failed"}));
    assert_eq!(
        app.items("things").await.len() + app.items("metrics").await.len(),
        0
    );
    app.post(THINGS, json!({"thing": "t1"})).await.is(201);
    app.get(&format!("{THING}/transfer")).await.is(404);
}
