//! Writing through an alias, in each protocol that names its device.

use base64::{Engine, engine::general_purpose::STANDARD};

use super::*;
use crate::events::invoke;

/// Sends one reading under `name` in each protocol, a second apart. Returns how many it sent.
async fn write_in_every_protocol(app: &App, key: &Client, name: &str) -> usize {
    let own_path = format!("{THINGS}/{name}/metrics");
    let channel = format!("/channels/{name}/bulk_update.json");
    let json = "application/json";
    let senml = "application/senml+json";
    let uplink = json!({"end_device_ids": {"device_id": name, "application_ids": {"application_id": "shop"}}, "uplink_message": {}});
    let requests = [
        (own_path.as_str(), json, json!({"v": 1}).to_string()),
        (
            own_path.as_str(),
            json,
            json!({"thing": "t1", "v": 1}).to_string(),
        ),
        (METRICS, json, json!({"thing": name, "v": 1}).to_string()),
        (
            BATCH,
            json,
            json!([{"device_id": name, "v": 1}]).to_string(),
        ),
        (
            BATCH,
            "text/csv",
            format!("timestamp,thing,v\n2025-11-01T00:00:00Z,{name},1\n"),
        ),
        (
            own_path.as_str(),
            senml,
            json!([{"n": "v", "v": 1, "u": "V"}]).to_string(),
        ),
        (
            BATCH,
            senml,
            json!([{"bn": format!("{name}/"), "n": "v", "v": 1}]).to_string(),
        ),
        ("/write", "text/plain", format!("m,host={name} v=1")),
        ("/integrations/ttn", json, uplink.to_string()),
        (
            "/integrations/chirpstack",
            json,
            json!({"deviceInfo": {"devEui": name}}).to_string(),
        ),
        (
            channel.as_str(),
            json,
            json!({"write_api_key": key.token, "updates": [{"field1": 1}]}).to_string(),
        ),
    ];
    for (path, media_type, body) in &requests {
        let reply = key
            .with_header("content-type", media_type)
            .post(path, body)
            .await;
        assert!(reply.status < 300, "{path} {body}: {}", reply.text());
        app.advance(1);
    }
    requests.len()
}

#[tokio::test]
async fn every_protocol_writes_through_an_alias_in_any_spelling() {
    for (alias, sent) in [
        ("sensor-2", "sensor-2"),
        ("A1B2C3D4E5F60708", "eui-a1b2c3d4e5f60708"),
    ] {
        for (keys, body) in [
            (
                "/v1/domains/acme/keys".to_owned(),
                json!({"role": "ingest"}),
            ),
            (format!("{THING}/keys"), json!({})),
        ] {
            let app = with_aliases(json!([alias])).await;
            let key = app.key(&keys, body).await;
            let count = write_in_every_protocol(&app, &key, sent).await;
            assert_eq!(thing_names(&app).await, json!(["t1"]));
            assert_eq!(app.all(METRICS).await.len(), count, "{sent} with {keys}");
            app.get(THING)
                .await
                .has(json!({"name": null, "units": {"v": "V"}}));
        }
    }
}

#[tokio::test]
async fn mqtt_takes_an_alias_as_the_topic() {
    let app = with_aliases(json!(["a"])).await;
    let message = json!({"payload": STANDARD.encode(r#"{"v": 1}"#), "domain": "acme", "thing": "a", "received": 1_763_600_000_123_i64});
    let receipt = invoke(&app, "adapters", &message.to_string()).await.1;
    assert_eq!(receipt, json!({"stored": 1}));
    assert_eq!(column(&app.all(BATCH).await, "thing"), json!(["t1"]));
}

#[tokio::test]
async fn a_things_key_uses_its_aliases_and_learns_nothing_about_other_names() {
    let app = with_aliases(json!(["old"])).await;
    app.post(THINGS, json!({"thing": "t2", "aliases": ["other"]}))
        .await
        .is(201);
    let key = app.key(&format!("{THING}/keys"), json!({})).await;
    let state = format!("{THINGS}/old/state");
    let reported = json!({"reported": {"on": true}});
    key.patch(&state, &reported).await.is(200);
    key.get(&state).await.is(200).has(reported.clone());
    app.get(&format!("{THING}/state")).await.has(reported);

    let mut refusals = Vec::new();
    for name in ["t2", "other", "unknown"] {
        let replies = [
            write(&key, name).await,
            key.post(BATCH, json!({"thing": name, "v": 1})).await,
            key.get(&format!("{THINGS}/{name}/state")).await,
            key.post(
                "/integrations/chirpstack",
                json!({"deviceInfo": {"devEui": name}}),
            )
            .await,
        ];
        refusals.push(replies.map(|reply| reply.is(403)["detail"].clone()));
    }
    assert!(refusals.iter().all(|refusal| *refusal == refusals[0]));

    app.patch(THING, json!({"aliases": ["old", "new"]}))
        .await
        .is(200);
    key.post(BATCH, json!({"thing": "new", "v": 1}))
        .await
        .is(200);
}

#[tokio::test]
async fn line_protocol_continues_the_same_fields_under_a_new_device() {
    let app = App::with_domain().await;
    app.post("/write?db=acme", "m,host=t1 v=1").await.is(204);
    for (device, value) in [("second", 2), ("third", 3)] {
        app.patch(THING, json!({"aliases": [device]})).await.is(200);
        app.advance(10);
        app.post("/write?db=acme", format!("m,host={device} v={value}"))
            .await
            .is(204);
    }
    app.advance(1);
    let key = app.key(&format!("{THING}/keys"), json!({})).await;
    key.post("/write", "m,thing=third v=4").await.is(204);
    assert_eq!(column(&app.all(METRICS).await, "m.v"), json!([1, 2, 3, 4]));
    app.get(THING)
        .await
        .has(json!({"name": null, "labels": {"host": "t1"}}));
}

#[tokio::test]
async fn a_new_device_may_be_in_another_application_of_the_things_stack() {
    let app = App::with_domain().await;
    let key = app
        .key("/v1/domains/acme/keys", json!({"role": "ingest"}))
        .await;
    let send = async |application: &str, device: &str| {
        let ids = json!({"device_id": device, "application_ids": {"application_id": application}});
        key.post(
            "/integrations/ttn",
            json!({"end_device_ids": ids, "uplink_message": {}}),
        )
        .await
        .is(200);
        app.advance(10);
    };
    send("shop", "t1").await;
    app.patch(THING, json!({"aliases": ["spare", "depot:t1"]}))
        .await
        .is(200);
    app.advance(10);
    send("stock", "spare").await;
    send("depot", "t1").await;
    assert_eq!(thing_names(&app).await, json!(["t1"]));
    assert_eq!(app.all(METRICS).await.len(), 3);
}
