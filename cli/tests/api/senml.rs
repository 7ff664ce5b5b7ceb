//! Writing SenML packs to the metrics routes.

use crate::support::*;

#[tokio::test]
async fn a_pack_is_stored_with_its_units() {
    let app = App::with_domain().await;
    let senml = app.with_header("content-type", "application/senml+json");
    let pack = json!([{"bn": "pump7/", "bt": 1_763_600_000, "bu": "A", "n": "load", "v": 3}, {"n": "load", "t": -10, "v": 2.5}]);
    senml
        .post("/v1/domains/acme/metrics", &pack)
        .await
        .is(200)
        .has(json!({"stored": 2}));
    let rows = json!([{"timestamp": "2025-11-20T00:53:10Z", "load": 2.5}, {"timestamp": "2025-11-20T00:53:20Z", "load": 3}]);
    app.get("/v1/domains/acme/things/pump7/metrics")
        .await
        .has(json!({"items": rows}));
    app.get("/v1/domains/acme/things/pump7")
        .await
        .has(json!({"units": {"load": "A"}}));
    senml
        .post(METRICS, json!([{"n": "a", "v": 1, "must_": 1}]))
        .await
        .refuses(422, "must_");
}

#[tokio::test]
async fn one_name_with_two_units_is_two_fields_also_in_cbor() {
    let app = App::with_domain().await;
    // [{0: "pos", 1: "lat", 2: 60.5}, {0: "pos", 1: "lon", 2: 24}], the first number as a half
    // float.
    let pack = hex::decode("82a30063706f7301636c617402f95390a30063706f7301636c6f6e021818").unwrap();
    app.with_header("content-type", "application/senml+cbor")
        .send("POST", METRICS, pack)
        .await
        .is(200);
    app.get(METRICS)
        .await
        .has(json!({"items": [{"timestamp": NOW, "pos": 60.5, "pos{unit=lon}": 24}]}));
    app.get("/v1/domains/acme/things/t1")
        .await
        .has(json!({"units": {"pos": "lat", "pos{unit=lon}": "lon"}}));
}

#[tokio::test]
async fn a_pack_that_would_expand_too_much_is_refused() {
    let app = App::with_domain().await;
    let senml = app.with_header("content-type", "application/senml+json");
    let base = "a".repeat(400);
    for (records, cause) in [(100_000, "100000 records"), (50_000, "32 MiB")] {
        let pack = format!(
            r#"[{{"bn": "{base}", "bu": "{base}"}}{}]"#,
            r#",{"v":1}"#.repeat(records)
        );
        senml.post(METRICS, pack).await.refuses(413, cause);
    }
}
