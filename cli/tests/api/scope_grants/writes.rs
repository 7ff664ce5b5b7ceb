//! Writing readings with a scope, through each protocol that a domain key can use.

use super::*;

const ALL_METRICS: &str = "/v1/domains/acme/metrics";

/// Sends one reading for `thing` through each protocol. Returns the statuses and the replies.
async fn write_in_every_way(app: &App, key: &Client, thing: &str) -> Vec<(u16, String)> {
    let uplink = json!({
        "end_device_ids": {"device_id": thing, "application_ids": {"application_id": "farm"}},
        "uplink_message": {"decoded_payload": {"v": 1}},
    });
    let event = json!({
        "deviceInfo": {"devEui": "00000000000000ff", "deviceName": "Sent name", "tags": {"thing": thing}},
        "object": {"v": 1},
    });
    let bulk = json!({"write_api_key": key.token, "updates": [{"field1": 1}]});
    let senml = key.with_header("content-type", "application/senml+json");
    let own_path = format!("{THINGS}/{thing}/metrics");
    let requests = [
        (key, own_path.clone(), json!({"v": 1}).to_string()),
        (
            key,
            ALL_METRICS.into(),
            json!({"thing": thing, "v": 1}).to_string(),
        ),
        (
            key,
            format!("{ALL_METRICS}?partial=true"),
            format!(
                "timestamp,thing,v\n{},{thing},1\n",
                app.now() - jiff::SignedDuration::from_hours(1)
            ),
        ),
        (
            &senml,
            own_path,
            json!([{"n": "v", "u": "V", "v": 1}]).to_string(),
        ),
        (key, "/write".into(), format!("m,host={thing} v=1")),
        (key, "/integrations/ttn".into(), uplink.to_string()),
        (
            key,
            "/integrations/chirpstack?event=up".into(),
            event.to_string(),
        ),
        (
            key,
            format!("/channels/{thing}/bulk_update.json"),
            bulk.to_string(),
        ),
    ];
    let mut replies = Vec::new();
    for (client, path, body) in requests {
        app.advance(1);
        let reply = client.post(&path, body).await;
        replies.push((reply.status, reply.text().replace(thing, "NAME")));
    }
    replies
}

#[tokio::test]
async fn a_scoped_key_writes_to_its_things_and_their_aliases_and_adds_no_label() {
    let app = two_shops().await;
    let key = app.key(KEYS, grant("ingest", &shop("s1"))).await;
    let mut sent = 0;
    for name in ["t1", "alias-1"] {
        let replies = write_in_every_way(&app, &key, name).await;
        sent += replies.len();
        assert_eq!(app.all(METRICS).await.len(), sent, "{replies:?}");
    }
    let thing = app.get(THING).await.has(json!({"units": {"v": "V"}}));
    assert_eq!(thing["labels"], json!({"shop": "s1"}));
    assert_eq!(seen_by(&app).await, json!(["t1", "t2"]));
}

#[tokio::test]
async fn a_hidden_thing_is_refused_like_a_missing_one_and_none_is_created() {
    let app = two_shops().await;
    let others = json!([{"thing": "off-2", "disabled": true}, {"thing": "00000000000000AB"}]);
    app.post(THINGS, others).await.is(201);
    let before = app.all(THINGS).await;
    let scope = json!({"labels": {"shop": ["s1"]}, "things": ["not-yet"]});
    let key = app.key(KEYS, grant("ingest", &scope)).await;

    let missing = write_in_every_way(&app, &key, "t9").await;
    for (_, reply) in &missing {
        assert!(reply.contains("no such thing in your scope"), "{reply}");
    }
    for name in ["t2", "alias-2", "off-2", "00000000000000ab", "not-yet"] {
        assert_eq!(
            write_in_every_way(&app, &key, name).await,
            missing,
            "{name}"
        );
    }
    assert!(app.items("metrics").await.is_empty());
    assert_eq!(app.all(THINGS).await, before);
}

#[tokio::test]
async fn a_thing_that_loses_its_label_takes_no_more_readings_after_five_seconds() {
    let app = two_shops().await;
    let key = app.key(KEYS, grant("ingest", &shop("s1"))).await;
    let write = async |name: &str| key.post(ALL_METRICS, json!({"thing": name, "v": 1})).await;
    write("t1").await.is(200);
    write("alias-1").await.is(200);
    app.patch(THING, json!({"labels": {"shop": "s2"}}))
        .await
        .is(200);
    app.advance(5);
    write("t1").await.is(422);
    write("alias-1").await.is(422);
}

#[tokio::test]
async fn readings_are_written_only_within_the_scopes_times_and_never_replaced() {
    let app = two_shops().await;
    app.post(METRICS, json!({"timestamp": "2025-06-01", "kept": 1}))
        .await
        .is(200);
    let tenancy = json!({"things": ["t1"], "from": "2025-06-01", "to": "2025-07-01"});
    let key = app.key(KEYS, grant("editor", &tenancy)).await;
    for (time, cause) in [
        (json!("2025-05-31T23:59:59Z"), "scope's `from`"),
        (json!("2025-07-01"), "scope's `to`"),
    ] {
        key.post(METRICS, json!({"timestamp": time, "v": 1}))
            .await
            .refuses(422, cause);
    }
    key.post(METRICS, json!({"v": 1}))
        .await
        .refuses(422, "scope's `to`");

    let reading = json!({"timestamp": "2025-06-01", "v": 2});
    let reply = key
        .post(&format!("{METRICS}?mode=replace"), reading)
        .await
        .is(200);
    assert!(reply["warnings"].to_string().contains("were merged"));
    app.get(METRICS)
        .await
        .has(json!({"items": [{"kept": 1, "v": 2}]}));
}
