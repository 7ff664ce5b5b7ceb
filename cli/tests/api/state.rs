//! A thing's desired and reported state.

use crate::support::*;

const STATE: &str = "/v1/domains/acme/things/t1/state";

#[tokio::test]
async fn the_delta_is_the_desired_state_that_is_not_yet_reported() {
    let app = App::with_domain().await;
    app.get(STATE).await.is(404);
    let device = app
        .key("/v1/domains/acme/things?keys=true", json!({"thing": "t1"}))
        .await;
    assert_eq!(
        device.get(STATE).await.json,
        json!({"desired": {}, "reported": {}, "delta": {}, "version": 0})
    );
    app.patch(
        STATE,
        json!({"desired": {"interval": 30, "led": {"on": true, "hue": 7}}}),
    )
    .await
    .is(200);
    let reply = device
        .patch(
            STATE,
            json!({"reported": {"interval": 30.0, "led": {"on": true}}}),
        )
        .await
        .is(200);
    assert_eq!(
        [&reply["delta"], &reply["version"]],
        [&json!({"led": {"hue": 7}}), &json!(2)]
    );

    device
        .patch(STATE, json!({"desired": {"interval": 1}}))
        .await
        .refuses(403, "only `reported`");
    app.with_header("if-match", "\"1\"")
        .patch(STATE, json!({"desired": null}))
        .await
        .is(412);
    app.patch(STATE, json!({"wanted": {}}))
        .await
        .refuses(422, "`wanted`");
    app.patch(STATE, json!({"desired": {"text": "x".repeat(40_000)}}))
        .await
        .refuses(413, "32 KiB");
    assert_eq!(
        device.patch(STATE, &reply.json).await.is(200).cost()[1],
        0.0,
        "no change, no write"
    );
}

#[tokio::test]
async fn concurrent_changes_all_take_effect_and_a_recreated_thing_starts_empty() {
    let app = App::with_domain().await;
    app.post(METRICS, json!({"v": 1})).await.is(200);
    let changes =
        (0..4).map(|index| app.patch(STATE, json!({"desired": {format!("k{index}"): index}})));
    futures_util::future::join_all(changes).await;
    app.get(STATE)
        .await
        .has(json!({"desired": {"k0": 0, "k1": 1, "k2": 2, "k3": 3}, "version": 4}));
    app.delete("/v1/domains/acme/things/t1").await.is(202);
    app.settle().await;
    assert!(!format!("{:?}", app.items("records").await).contains("state#"));
    app.post(METRICS, json!({"v": 1})).await.is(200);
    app.get(STATE).await.has(json!({"version": 0}));
}

#[tokio::test]
async fn the_etag_of_a_deleted_thing_fits_no_later_thing() {
    let app = App::with_domain().await;
    let mut earlier: Vec<String> = Vec::new();
    for deleted in [THING, THING, "/v1/domains/acme", THING] {
        app.post("/v1/domains", json!({"domain": "acme"})).await;
        app.post(METRICS, json!({"v": 1})).await.is(200);
        let first = app
            .patch(STATE, json!({"desired": {"n": 1}}))
            .await
            .has(json!({"version": 1}));
        for etag in &earlier {
            app.with_header("if-match", etag)
                .patch(STATE, json!({"desired": {"n": 2}}))
                .await
                .is(412);
        }
        app.with_header("if-match", first.header("etag"))
            .patch(STATE, json!({"desired": {"n": 2}}))
            .await
            .is(200);
        earlier.push(first.header("etag").to_owned());
        app.delete(deleted).await.is(202);
        app.settle().await;
    }
    assert_eq!(earlier[0], "\"1\"");
}

#[tokio::test]
async fn the_etag_of_a_thing_that_a_script_deleted_fits_no_later_thing() {
    let app = App::with_domain().await;
    app.post(METRICS, json!({"v": 1})).await.is(200);
    let old = app.patch(STATE, json!({"desired": {"n": 1}})).await.is(200);
    app.delete_item("things", json!({"domain": "acme", "thing": "t1"}))
        .await;
    app.post("/v1/domains/acme/things", json!({"thing": "t1"}))
        .await
        .is(201);
    let new = app
        .patch(STATE, json!({"desired": {"n": 1}}))
        .await
        .has(json!({"version": 1}));
    for (reply, status) in [(old, 412), (new, 200)] {
        app.with_header("if-match", reply.header("etag"))
            .patch(STATE, json!({"desired": null}))
            .await
            .is(status);
    }
}

#[tokio::test]
async fn numbers_are_compared_by_value_at_any_depth() {
    let app = App::with_domain().await;
    app.post(METRICS, json!({"v": 1})).await.is(200);
    for (reported, is_met) in [
        (json!([{"t": 20.0}, [1]]), true),
        (json!([{"t": 20.5}, [1]]), false),
        (json!([{"t": 20, "more": 1}, [1]]), false),
        (json!([{"t": 20}]), false),
    ] {
        let state =
            json!({"desired": {"plan": [{"t": 20}, [1.0]]}, "reported": {"plan": reported}});
        assert_eq!(
            app.patch(STATE, &state).await.is(200)["delta"] == json!({}),
            is_met,
            "{state}"
        );
    }
}
