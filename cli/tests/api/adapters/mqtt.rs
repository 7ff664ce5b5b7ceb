//! MQTT messages, as AWS IoT Core passes them to the adapters function.

use base64::{Engine, engine::general_purpose::STANDARD};
use lambda_runtime::{Context, LambdaEvent};

use super::*;
use crate::{events::invoke, support::template::TEMPLATE};

fn message(domain: &str, payload: &str) -> String {
    json!({"payload": STANDARD.encode(payload), "domain": domain, "thing": "t1", "received": 1_763_600_000_123_i64})
        .to_string()
}

#[tokio::test]
async fn a_message_is_stored_once_for_the_thing_of_its_topic() {
    let app = App::with_domain().await;
    for _ in 0..2 {
        assert_eq!(
            invoke(
                &app,
                "adapters",
                &message("acme", r#"{"v": 1, "domain": "x"}"#)
            )
            .await
            .1,
            json!({"stored": 1})
        );
        app.advance(60);
    }
    for (domain, payload) in [
        ("acme", r#"{"thing": "t2", "v": 1}"#),
        ("acme", "21.5"),
        ("nowhere", r#"{"v": 1}"#),
    ] {
        assert!(contains(
            &invoke(&app, "adapters", &message(domain, payload)).await.1,
            &json!({"stored": 0, "errors": [{}]})
        ));
    }
    assert_eq!(
        app.all("/v1/domains/acme/metrics").await,
        [json!({"thing": "t1", "timestamp": "2025-11-20T00:53:20.123Z", "v": 1, "domain": "x"})]
    );

    throttle(&app, usize::MAX);
    let event = LambdaEvent::new(
        serde_json::from_str(&message("acme", r#"{"v": 2}"#)).unwrap(),
        Context::default(),
    );
    assert!(
        thingstead_adapters::handle(&app.store("adapters"), &app.router, event)
            .await
            .is_err(),
        "Lambda must retry"
    );
}

#[tokio::test]
async fn only_a_registered_certificate_writes_under_a_name_that_was_deleted() {
    for deleted in [THING, "/v1/domains/acme"] {
        let app = App::with_domain().await;
        let stored = async |certificate: &str| {
            let mut event: Value = serde_json::from_str(&message("acme", r#"{"v": 1}"#)).unwrap();
            event["principal"] = json!(certificate);
            invoke(&app, "adapters", &event.to_string()).await.1["stored"].clone()
        };
        let old = "a".repeat(64);
        let new = "b".repeat(64);
        let certificates = format!("{THING}/certificates");
        assert_eq!(stored(&old).await, 1);
        app.post(&certificates, json!({"certificate": old}))
            .await
            .is(201);
        app.delete(deleted).await.is(202);
        app.settle().await;

        app.post("/v1/domains", json!({"domain": "acme"})).await;
        assert_eq!(stored(&old).await, 0);
        app.post("/v1/domains/acme/things", json!({"thing": "t1"}))
            .await
            .is(201);
        app.post(&certificates, json!({"certificate": "arn"}))
            .await
            .refuses(422, "64 hex digits");
        let key = app
            .post(&certificates, json!({"certificate": new}))
            .await
            .is(201);
        assert_eq!(stored(&old).await, 0);
        assert!(app.all(METRICS).await.is_empty());
        assert_eq!(stored(&new).await, 1);
        app.with_token(&new).get(METRICS).await.is(401);

        app.delete(&format!("{THING}/keys/{}", key["id"].as_str().unwrap()))
            .await
            .is(204);
        assert_eq!(stored(&new).await, 0);
        assert!(
            app.get("/v1/domains/acme/audit?action=write.refused")
                .await
                .text()
                .contains("key certificate")
        );
    }
}

#[tokio::test]
async fn another_spelling_of_a_deleted_address_needs_a_registered_certificate_too() {
    let app = App::with_domain().await;
    let things = "/v1/domains/acme/things";
    let thing = format!("{things}/A84041FFFF0000AB");
    let certificate = "a".repeat(64);
    let mut event: Value = serde_json::from_str(&message("acme", r#"{"v": 1}"#)).unwrap();
    event["thing"] = json!("a84041ffff0000ab");
    event["principal"] = json!(certificate);
    let stored = async || invoke(&app, "adapters", &event.to_string()).await.1["stored"].clone();
    app.post(things, json!({"thing": "A84041FFFF0000AB"}))
        .await
        .is(201);
    assert_eq!(stored().await, 1);

    app.delete(&thing).await.is(202);
    app.settle().await;
    app.post(things, json!({"thing": "A84041FFFF0000AB"}))
        .await
        .is(201);
    assert_eq!(stored().await, 0);
    app.post(
        &format!("{thing}/certificates"),
        json!({"certificate": certificate}),
    )
    .await
    .is(201);
    assert_eq!(stored().await, 1);
    assert_eq!(app.all(&format!("{thing}/metrics")).await.len(), 1);
}

#[test]
fn the_rule_selects_what_the_sample_event_has_from_the_topic_that_the_policy_pins() {
    let sql = TEMPLATE["Resources"]["MqttRule"]["Properties"]["TopicRulePayload"]["Sql"]
        .as_str()
        .unwrap();
    let sample: Value = serde_json::from_str(
        &std::fs::read_to_string(repository("events/adapters/mqtt.json")).unwrap(),
    )
    .unwrap();
    let mut selected = Vec::from_iter(
        sql.split(" AS ")
            .skip(1)
            .map(|rest| rest.split(',').next().unwrap()),
    );
    selected.sort();
    assert_eq!(selected, Vec::from_iter(sample.as_object().unwrap().keys()));

    let publish = &TEMPLATE["Resources"]["MqttDevicePolicy"]["Properties"]["PolicyDocument"]["Statement"]
        [1]["Resource"];
    let (_, topic) = publish
        .as_str()
        .unwrap()
        .split_once("${MqttRule}/")
        .unwrap();
    for (index, part) in topic.split('/').enumerate() {
        let attribute = part
            .strip_prefix("${!iot:Connection.Thing.Attributes[")
            .unwrap()
            .strip_suffix("]}")
            .unwrap();
        assert!(sql.contains(&format!("topic({}) AS {attribute}", index + 1)));
    }
}

#[tokio::test]
async fn a_message_is_kept_if_it_has_several_undated_values_or_a_wrong_clock() {
    let app = App::with_domain().await;
    for _ in 0..2 {
        invoke(
            &app,
            "adapters",
            &message("acme", r#"[{"v": 1}, {"v": 2}]"#),
        )
        .await;
        invoke(
            &app,
            "adapters",
            &message("acme", r#"{"timestamp": 7, "w": 3}"#),
        )
        .await;
        app.advance(60);
    }
    let expected = json!([
        {"timestamp": "2025-11-20T00:53:20.123Z", "v": 1, "w": 3, "sent_time": "1970-01-01T00:00:07Z"},
        {"timestamp": "2025-11-20T00:53:20.123000001Z", "v": 2},
    ]);
    assert_eq!(rows(&app, "t1").await, expected);
}
