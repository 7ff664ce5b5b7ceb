//! How the adapters choose the thing that a device's readings are stored under.

use super::*;

const DOMAIN_METRICS: &str = "/v1/domains/acme/metrics";

async fn names(app: &App) -> Value {
    column(&app.all(THINGS).await, "thing")
}

fn uplink(application: &str, device: &str, level: i64) -> Value {
    let ids = json!({"device_id": device, "application_ids": {"application_id": application}});
    json!({"end_device_ids": ids, "uplink_message": {"decoded_payload": {"level": level}}})
}

async fn levels(app: &App, thing: &str) -> Value {
    column(rows(app, thing).await.as_array().unwrap(), "level")
}

#[tokio::test]
async fn two_applications_with_one_device_name_are_two_things() {
    let app = App::with_domain().await;
    let key = ingest_key(&app).await;
    // A thing that was registered by hand has no application yet.
    app.post(THINGS, json!({"thing": "sensor-1"})).await.is(201);
    for (application, level) in [("farm", 1), ("shop", 2), ("farm", 3), ("shop", 4)] {
        key.post("/integrations/ttn", uplink(application, "sensor-1", level))
            .await
            .has(json!({"stored": 1}));
        app.advance(60);
    }
    assert_eq!(levels(&app, "sensor-1").await, json!([1, 3]));
    assert_eq!(levels(&app, "shop:sensor-1").await, json!([2, 4]));
    app.get(&format!("{THINGS}/shop:sensor-1"))
        .await
        .has(json!({"labels": {"lorawan_application": "shop"}}));

    // Disabling or deleting the first application's thing must not affect the second's.
    app.patch(&format!("{THINGS}/sensor-1"), json!({"disabled": true}))
        .await
        .is(200);
    app.advance(60);
    key.post("/integrations/ttn", uplink("shop", "sensor-1", 5))
        .await
        .has(json!({"stored": 1}));
    app.delete(&format!("{THINGS}/sensor-1")).await.is(202);
    app.advance(60);
    key.post("/integrations/ttn", uplink("shop", "sensor-1", 6))
        .await
        .has(json!({"stored": 1}));
    assert_eq!(levels(&app, "shop:sensor-1").await, json!([2, 4, 5, 6]));
}

#[tokio::test]
async fn applications_that_send_for_a_new_name_at_once_get_a_thing_each() {
    let app = App::with_domain().await;
    let key = ingest_key(&app).await;
    let sends = ["a", "b", "c"]
        .map(|application| key.post("/integrations/ttn", uplink(application, "s", 1)));
    futures_util::future::join_all(sends)
        .await
        .into_iter()
        .for_each(|reply| drop(reply.has(json!({"stored": 1}))));
    assert_eq!(app.all(THINGS).await.len(), 3);
    assert_eq!(app.all(DOMAIN_METRICS).await.len(), 3);
}

#[tokio::test]
async fn an_address_in_another_spelling_is_the_registered_thing() {
    let app = App::with_domain().await;
    let key = ingest_key(&app).await;
    let [eui, mac] = ["A84041FFFF0000AB", "aa:bb:cc:00:11:2f"];
    let eui_key = app
        .key(&format!("{THINGS}?keys=true"), json!({"thing": eui}))
        .await;
    app.post(THINGS, json!([{"thing": mac}, {"thing": "Pump"}]))
        .await
        .is(201);
    app.patch("/v1/domains/acme", json!({"auto_create_things": false}))
        .await
        .is(200);
    let chirpstack = json!({"deviceInfo": {"devEui": "a84041ffff0000ab"}, "object": {"level": 1}});
    let writes = [
        (
            &key,
            "/integrations/chirpstack".to_owned(),
            chirpstack.to_string(),
        ),
        (
            &key,
            "/integrations/ttn".to_owned(),
            uplink("farm", "eui-a84041ffff0000ab", 2).to_string(),
        ),
        (
            &key,
            format!("{THINGS}/a84041ffff0000ab/metrics"),
            json!({"level": 3}).to_string(),
        ),
        (
            &eui_key,
            DOMAIN_METRICS.to_owned(),
            json!({"device_id": "a84041ffff0000ab", "level": 4}).to_string(),
        ),
        (
            &eui_key,
            format!("{THINGS}/a84041ffff0000ab/metrics"),
            json!({"level": 9}).to_string(),
        ),
        (
            &key,
            DOMAIN_METRICS.to_owned(),
            json!({"device_id": "AA:BB:CC:00:11:2F", "level": 5}).to_string(),
        ),
        (
            &key,
            DOMAIN_METRICS.to_owned(),
            json!({"device_id": "AABBCC00112F", "level": 6}).to_string(),
        ),
        (
            &key,
            "/write".to_owned(),
            "m,device=AA-BB-CC-00-11-2F v=7".to_owned(),
        ),
    ];
    for (client, path, body) in writes {
        app.advance(5);
        assert!(client.post(&path, &body).await.status < 300, "{body}");
    }
    assert_eq!(levels(&app, eui).await, json!([1, 2, 3, 4, 9]));
    eui_key
        .post(
            &format!("{THINGS}/a84041ffff0000ac/metrics"),
            json!({"level": 0}),
        )
        .await
        .is(403);
    assert_eq!(levels(&app, mac).await, json!([5, 6, null]));
    key.post(DOMAIN_METRICS, json!({"thing": "pump", "v": 1}))
        .await
        .is(422)
        .has(json!({"errors": [{"code": "unknown_thing"}]}));

    // Writing under the registered spelling costs no extra lookup.
    let reading = json!({"thing": mac, "level": 8});
    key.post(DOMAIN_METRICS, &reading).await.is(200);
    assert_eq!(
        key.post(DOMAIN_METRICS, &reading)
            .await
            .header("x-capacity"),
        "read=0, write=1, calls=1"
    );
}

#[tokio::test]
async fn two_spellings_make_one_new_thing_and_two_things_that_exist_stay_apart() {
    let app = App::with_domain().await;
    let both =
        json!([{"thing": "00AABBCCDDEE", "level": 1}, {"thing": "00aabbccddee", "level": 2}]);
    app.post(DOMAIN_METRICS, &both).await.is(200);
    assert_eq!(names(&app).await, json!(["00AABBCCDDEE"]));
    app.post(THINGS, json!({"thing": "00aabbccddee"}))
        .await
        .is(201);
    app.advance(5);
    app.post(DOMAIN_METRICS, &both).await.is(200);
    assert_eq!(levels(&app, "00AABBCCDDEE").await, json!([1, 2, 1]));
    assert_eq!(levels(&app, "00aabbccddee").await, json!([2]));
}

#[tokio::test]
async fn each_senml_device_urn_is_a_thing() {
    let app = App::with_domain().await;
    let urns = ["urn:dev:ow:10e2073a01080063", "urn:dev:ow:10e2073a01080064"];
    let pack = json!(urns.map(|urn| json!({"n": urn, "u": "Cel", "v": 23.1})));
    app.with_header("content-type", "application/senml+json")
        .post(DOMAIN_METRICS, pack)
        .await
        .is(200);
    assert_eq!(names(&app).await, json!(urns));
    assert_eq!(
        rows(&app, urns[1]).await,
        json!([{"timestamp": NOW, "value": 23.1}])
    );
}
