//! A device does not resend a reading, so one bad value must not cause its other values to be lost.

use super::*;

#[tokio::test]
async fn a_number_that_cannot_be_stored_is_dropped_and_the_other_fields_are_kept() {
    let app = App::with_domain().await;
    let key = thing_key(&app).await;
    let reply = app
        .with_token(&key)
        .post("/write", "light state=1,color=4e210,level=7i")
        .await
        .is(400);
    let error = reply["error"].as_str().unwrap();
    assert!(
        error.starts_with("partial write") && error.contains("`color`"),
        "{error}"
    );
    let body = r#"{"a": 1, "b": 4e210}"#;
    app.without_token()
        .post(&format!("/api/v1/{key}/telemetry"), body)
        .await
        .refuses(400, "`b`");
    app.with_token(&key)
        .post("/api/v3/write_lp?accept_partial=false", "all v=1,w=4e210")
        .await
        .is(400);
    assert_eq!(
        rows(&app, "t1").await,
        json!([{"timestamp": NOW, "light.state": 1, "light.level": 7, "a": 1}])
    );
}

#[tokio::test]
async fn the_raw_payload_is_kept_however_a_decoder_fails() {
    let app = App::with_domain().await;
    let key = ingest_key(&app).await;
    let cases = [
        (json!({"decoded_payload": {"error": "port 9"}}), true),
        (
            json!({"decoded_payload": {"errors": ["too short"], "port": 9}}),
            true,
        ),
        (
            json!({"decoded_payload": {"valid": false, "err": -1}}),
            true,
        ),
        (
            json!({"decoded_payload": {"message": "no such frame"}}),
            true,
        ),
        (
            json!({"decoded_payload": {"battery": 3, "level": "NaN"}}),
            true,
        ),
        (
            json!({"decoded_payload": {"battery": 3, "level": 1e200}}),
            true,
        ),
        (
            json!({"decoded_payload": {"battery": 3}, "decoded_payload_warnings": ["cut short"]}),
            true,
        ),
        (
            json!({"decoded_payload": {"battery": 3, "text": "x".repeat(400_000)}}),
            true,
        ),
        (
            json!({"decoded_payload": {"battery": 3, "errors": [], "err": 0}, "decoded_payload_warnings": []}),
            false,
        ),
        (
            json!({"decoded_payload": {"battery": 3, "level": null}}),
            true,
        ),
        (
            json!({"decoded_payload": {"battery": 3, "error": null}}),
            false,
        ),
    ];
    for (index, (mut message, is_kept)) in cases.into_iter().enumerate() {
        message["frm_payload"] = json!("AEI=");
        let event = json!({"end_device_ids": {"device_id": format!("d{index}")}, "uplink_message": message});
        key.post("/integrations/ttn", event)
            .await
            .has(json!({"stored": 1}));
        assert_eq!(
            rows(&app, &format!("d{index}")).await[0]["payload"] == "AEI=",
            is_kept,
            "case {index}"
        );
    }
    assert_eq!(rows(&app, "d5").await[0]["battery"], 3);
}
