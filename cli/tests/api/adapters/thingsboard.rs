//! ThingsBoard's HTTP device API.

use super::*;

#[tokio::test]
async fn telemetry_comes_in_three_shapes_and_leniently() {
    let app = App::with_domain().await;
    let device = app.without_token();
    let path = format!("/api/v1/{}/telemetry", thing_key(&app).await);
    assert!(
        device
            .post(&path, "{rpm:900, 'ok':true}")
            .await
            .is(200)
            .bytes
            .is_empty()
    );
    let values = json!({"a": "21.5", "b": "007", "c": "1e5", "d": " 1.5e-05", "e": "-3", "f": null, "thing": "x"});
    device
        .post(
            &path,
            json!([{"ts": "1763600000000", "values": values}, {"ts": 5}]),
        )
        .await
        .is(200);
    let expected = json!([
        {"timestamp": "2025-11-20T00:53:20Z", "a": 21.5, "b": "007", "c": "1e5", "d": 1.5e-5, "e": -3, "_thing": "x"},
        {"timestamp": NOW, "rpm": 900, "ok": true, "ts": 5},
    ]);
    assert_eq!(rows(&app, "t1").await, expected);

    let seconds = json!([{"ts": 1_763_600_000, "values": {"v": 1}}, {"good": 1}]);
    device.post(&path, seconds).await.refuses(400, "earliest");
    assert_eq!(rows(&app, "t1").await[1]["good"], 1);
    for bad in [
        "{rpm",
        "{a: 1, rpm: NaN}",
        "{a: 1, rpm: -Infinity}",
        "7",
        &"[".repeat(100_000),
    ] {
        device.post(&path, bad).await.is(400);
    }
    throttle(&app, 1);
    device.post(&path, "{again:1}").await.is(200);
    throttle(&app, usize::MAX);
    device.post(&path, "{lost:1}").await.is(503);
}

#[tokio::test]
async fn attributes_go_both_ways_through_the_state() {
    let app = App::with_domain().await;
    let device = app.without_token();
    let path = format!("/api/v1/{}/attributes", thing_key(&app).await);
    let state = format!("{THINGS}/t1/state");
    assert_eq!(device.get(&path).await.json, json!({}));
    device
        .post(&path, "{firmware:'1.10', net:{a:1}}")
        .await
        .is(200);
    device.post(&path, json!({"net": {"b": 2}})).await.is(200);
    app.patch(
        &state,
        json!({"desired": {"interval": 30, "old": 1, "same": 1}}),
    )
    .await
    .has(json!({"version": 3}));
    assert_eq!(
        device.get(&path).await["client"],
        json!({"firmware": "1.10", "net": {"b": 2}})
    );
    assert_eq!(
        device
            .get(&format!("{path}?sharedKeys=interval,none"))
            .await
            .json,
        json!({"shared": {"interval": 30}})
    );

    // Change the state only after the long poll has read it.
    let (seen, mut has_read) = tokio::sync::mpsc::unbounded_channel();
    app.proxy.hook(move |call| {
        let seen = seen.clone();
        let is_state = call.is("GetItem", "records");
        async move {
            let answer = call.forward().await;
            is_state.then(|| seen.send(()).ok());
            answer
        }
    });
    let change = async {
        has_read.recv().await;
        app.patch(&state, json!({"desired": {"interval": 60, "old": null}}))
            .await
            .is(200)
    };
    let updates = format!("{path}/updates");
    let (update, _) = tokio::join!(device.get(&updates), change);
    assert_eq!(
        update.is(200).json,
        json!({"interval": 60, "deleted": ["old"]})
    );
}

#[tokio::test]
async fn properties_beside_the_values_object_are_kept() {
    let app = App::with_domain().await;
    let path = format!("/api/v1/{}/telemetry", thing_key(&app).await);
    app.without_token()
        .post(
            &path,
            "{ts: 1763600000000, values: {a: {b: 'NaN'}}, temp: 1}",
        )
        .await
        .is(200);
    assert_eq!(
        rows(&app, "t1").await,
        json!([{"timestamp": "2025-11-20T00:53:20Z", "a.b": "NaN", "temp": 1}])
    );
}
