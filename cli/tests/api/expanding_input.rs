//! Requests that are small as text, and would take far more memory or time than their size
//! suggests.

use crate::support::*;

/// Twelve nested objects, and a comma.
const NESTED_OBJECTS: &str =
    r#"{"a":{"a":{"a":{"a":{"a":{"a":{"a":{"a":{"a":{"a":{"a":{"a":0}}}}}}}}}}}},"#;

#[tokio::test]
async fn lists_of_objects_are_counted_in_every_format() {
    let app = App::with_domain().await;
    app.post("/v1/domains/acme/things", json!({"thing": "t1"}))
        .await
        .is(201);
    let key = app
        .key(&format!("{THING}/keys"), json!({}))
        .await
        .token
        .unwrap();
    let list = format!("[{}0]", NESTED_OBJECTS.repeat(1_000));
    let readings = format!("[{}]", vec![format!(r#"{{"v":{list}}}"#); 11].join(","));
    let table = format!(
        "timestamp,v\n{}",
        format!("1750000000,\"{}\"\n", list.replace('"', "\"\"")).repeat(11)
    );
    app.post(METRICS, readings.as_str())
        .await
        .refuses(413, "3 million values");
    app.post(&format!("/api/v1/{key}/telemetry"), readings.as_str())
        .await
        .refuses(413, "3 million values");
    app.with_header("content-type", "text/csv")
        .post(METRICS, table.as_str())
        .await
        .refuses(413, "3 million values");
    assert!(app.all(METRICS).await.is_empty());

    let thing = format!(
        r#"{{"attributes":{{"a":[{}0]}}}}"#,
        NESTED_OBJECTS.repeat(3_400)
    );
    app.patch(THING, thing.as_str())
        .await
        .refuses(413, "40000 objects");
}

#[tokio::test]
async fn a_thingsboard_reading_has_up_to_4096_fields_and_their_names_are_counted() {
    let app = App::with_domain().await;
    app.post("/v1/domains/acme/things", json!({"thing": "t1"}))
        .await
        .is(201);
    let path = format!(
        "/api/v1/{}/telemetry",
        app.key(&format!("{THING}/keys"), json!({}))
            .await
            .token
            .unwrap()
    );
    let wide = |fields| Value::from_iter((0..fields).map(|n| (format!("f{n}"), 0)));
    app.post(&path, wide(4_097)).await.refuses(400, "4096");
    app.post(
        &path,
        json!(vec![json!({"n".repeat(500): wide(4_000)}); 17]),
    )
    .await
    .refuses(413, "32 MiB");
    app.post(&path, wide(4_096)).await.is(200);
    assert_eq!(app.all(METRICS).await[0]["f4095"], 0);
}

#[tokio::test]
async fn a_senml_pack_of_too_many_things_is_refused_before_they_are_read() {
    let app = App::with_domain().await;
    app.proxy.hook(|call| {
        assert!(!call.is("BatchGetItem", "things"));
        call.forward()
    });
    let pack = Value::from_iter((0..10_001).map(|n| json!({"bn": format!("t{n}"), "v": 0})));
    let client = app.with_header("content-type", "application/senml+json");
    client
        .post("/v1/domains/acme/metrics", pack)
        .await
        .refuses(413, "10000 readings");
}
