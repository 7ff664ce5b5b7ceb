//! LoRaWAN webhooks from The Things Stack and ChirpStack.

use super::*;

fn ttn(message: Value) -> Value {
    json!({"end_device_ids": {"device_id": "tank-3"}, "received_at": "2025-11-20T11:00:00.123456789Z", "uplink_message": message})
}

#[tokio::test]
async fn an_uplink_of_the_things_stack_is_a_reading_with_its_signal() {
    let app = App::with_domain().await;
    let key = ingest_key(&app).await;
    let decoded =
        json!({"level": 66, "gps": {"lat": 52.5}, "rssi": 1, "timestamp": 7, "error": null});
    let gateways = json!([{"rssi": -110, "snr": 9}, {"rssi": -97}, {"gateway_ids": {}}]);
    let at = "2025-11-20T10:00:00.02Z";
    let first = json!({"f_port": 2, "frm_payload": "AEI=", "decoded_payload": decoded, "rx_metadata": gateways, "received_at": at});
    key.post("/integrations/ttn/up", ttn(first))
        .await
        .is(200)
        .has(json!({"stored": 1}));
    let unstorable =
        ttn(json!({"f_cnt": 91, "frm_payload": "AEI=", "decoded_payload": {"level": 1e200}}));
    key.post("/integrations/ttn", unstorable)
        .await
        .is(200)
        .has(json!({"stored": 1, "errors": [{"field": "level"}]}));
    key.post("/integrations/ttn", json!({"join_accept": {}}))
        .await
        .is(200)
        .has(json!({"stored": 0}));
    let expected = json!([
        {"timestamp": at, "level": 66, "gps.lat": 52.5, "rssi": 1, "_timestamp": 7, "lora.rssi": -97, "snr": 0, "f_cnt": 0, "f_port": 2},
        {"timestamp": "2025-11-20T11:00:00.123456789Z", "payload": "AEI=", "f_cnt": 91, "f_port": 0},
    ]);
    assert_eq!(rows(&app, "tank-3").await, expected);
    key.send("POST", "/integrations/ttn", vec![0x0a, 0x12])
        .await
        .refuses(400, "format to JSON");
}

#[tokio::test]
async fn chirpstack_names_the_thing_by_tag_or_eui() {
    let app = App::with_domain().await;
    let key = ingest_key(&app).await;
    let up = |tags: Value, time: &str| {
        let device = json!({"deviceName": "Tank 3", "devEui": "a1b2c3d4e5f60708", "tags": tags});
        json!({"time": time, "deviceInfo": device, "fCnt": 9, "fPort": 2, "data": "AEI=", "object": null, "rxInfo": [{"rssi": -97, "snr": 6.5}]})
    };
    key.post(
        "/integrations/chirpstack?event=up",
        up(json!({}), "1980-01-06T00:00:00+00:00"),
    )
    .await
    .is(200);
    key.post(
        "/integrations/chirpstack?event=up",
        up(json!({"thing": "t1"}), "2025-11-20T11:00:00+00:00"),
    )
    .await
    .is(200);
    key.post(
        "/integrations/chirpstack?event=status",
        json!({"margin": 7}),
    )
    .await
    .is(200)
    .has(json!({"stored": 0}));
    app.get(THINGS)
        .await
        .has(json!({"items": [{"thing": "a1b2c3d4e5f60708", "name": "Tank 3"}, {"thing": "t1"}]}));
    let kept = json!([{"timestamp": NOW, "received_at": "1980-01-06T00:00:00+00:00", "payload": "AEI=", "snr": 6.5}]);
    assert!(contains(&rows(&app, "a1b2c3d4e5f60708").await, &kept));
}

#[tokio::test]
async fn a_bad_uplink_does_not_suspend_the_webhook_and_an_outage_is_retried() {
    let app = App::with_domain().await;
    let key = ingest_key(&app).await;
    throttle(&app, 2);
    key.post("/integrations/ttn", ttn(json!({})))
        .await
        .is(200)
        .has(json!({"stored": 1}));
    throttle(&app, usize::MAX);
    key.post("/integrations/ttn", ttn(json!({}))).await.is(503);
    app.proxy.unhook();

    app.patch(&format!("{THINGS}/tank-3"), json!({"disabled": true}))
        .await
        .is(200);
    app.patch("/v1/domains/acme", json!({"auto_create_things": false}))
        .await
        .is(200);
    app.advance(5);
    let mut unknown = ttn(json!({}));
    unknown["end_device_ids"]["device_id"] = json!("new");
    for event in [ttn(json!({})), unknown] {
        key.post("/integrations/ttn", event)
            .await
            .is(200)
            .has(json!({"stored": 0, "errors": [{"field": "thing"}]}));
    }
}
