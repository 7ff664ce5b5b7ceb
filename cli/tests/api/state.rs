//! What is wanted of a thing, and what it reports.

use crate::support::*;

const STATE: &str = "/v1/domains/acme/things/t1/state";

#[tokio::test]
async fn the_delta_is_what_the_device_has_yet_to_do() {
    let app = App::with_domain().await;
    app.get(STATE).await.is(404);
    let device = app.key("/v1/domains/acme/things?keys=true", json!({"thing": "t1"})).await;
    assert_eq!(device.get(STATE).await.json, json!({"desired": {}, "reported": {}, "delta": {}, "version": 0}));
    app.patch(STATE, json!({"desired": {"interval": 30, "led": {"on": true, "hue": 7}}})).await.is(200);
    let reply = device.patch(STATE, json!({"reported": {"interval": 30.0, "led": {"on": true}}})).await.is(200);
    assert_eq!([&reply["delta"], &reply["version"]], [&json!({"led": {"hue": 7}}), &json!(2)]);

    device.patch(STATE, json!({"desired": {"interval": 1}})).await.refuses(403, "only `reported`");
    app.with_header("if-match", "\"1\"").patch(STATE, json!({"desired": null})).await.is(412);
    app.patch(STATE, json!({"wanted": {}})).await.refuses(422, "`wanted`");
    app.patch(STATE, json!({"desired": {"text": "x".repeat(40_000)}})).await.refuses(413, "32 KiB");
    assert_eq!(device.patch(STATE, &reply.json).await.is(200).cost()[1], 0.0, "no change, no write");
}

#[tokio::test]
async fn changes_at_once_all_count_and_a_later_thing_starts_empty() {
    let app = App::with_domain().await;
    app.post(METRICS, json!({"v": 1})).await.is(200);
    let changes = (0..4).map(|index| app.patch(STATE, json!({"desired": {format!("k{index}"): index}})));
    futures_util::future::join_all(changes).await;
    app.get(STATE).await.has(json!({"desired": {"k0": 0, "k1": 1, "k2": 2, "k3": 3}, "version": 4}));
    app.delete("/v1/domains/acme/things/t1").await.is(202);
    app.settle().await;
    assert!(!format!("{:?}", app.items("records").await).contains("state#"));
    app.post(METRICS, json!({"v": 1})).await.is(200);
    app.get(STATE).await.has(json!({"version": 0}));
}
