//! ThingSpeak's update API.

use super::*;

#[tokio::test]
async fn an_update_is_read_as_the_arduino_library_sends_it() {
    let app = App::with_domain().await;
    let key = thing_key(&app).await;
    let arduino = app.without_token().with_header("x-thingspeakapikey", &key);
    let form = "field1=4.50000&field2=nan&field3=007&status=100% ok&created_at=2025-11-20T08:00:00+01:00&headers=false";
    assert!(
        arduino
            .post("/update", form)
            .await
            .is(200)
            .text()
            .parse::<i32>()
            .unwrap()
            > 0
    );
    let local = format!(
        "/update.json?api_key={key}&1=2&lat=52.5&created_at=2025-11-20+09:00:00&timezone=Europe/Berlin"
    );
    let entry = json!({"created_at": "2025-11-20T08:00:00Z", "field1": "2", "field2": null, "latitude": "52.5"});
    app.without_token().get(&local).await.is(200).has(entry);
    arduino
        .post("/update", json!({"field8": 1, "created_at": "soon"}))
        .await
        .is(200);
    let expected = json!([
        {"timestamp": "2025-11-20T07:00:00Z", "field1": 4.5, "field2": "nan", "field3": "007", "status": "100% ok"},
        {"timestamp": "2025-11-20T08:00:00Z", "field1": 2, "latitude": 52.5},
        {"timestamp": NOW, "field8": 1, "created_at": "soon"},
    ]);
    assert_eq!(rows(&app, "t1").await, expected);

    let empty = arduino.post("/update", "feild1=3").await.is(400);
    assert!(empty.text() == "0" && empty.header("x-error").contains("nothing to store"));
    throttle(&app, usize::MAX);
    assert_eq!(
        arduino.post("/update", "field1=1").await.is(503).text(),
        "0"
    );
}

#[tokio::test]
async fn a_bulk_update_ends_now_and_drops_only_what_is_bad() {
    let app = App::with_domain().await;
    let key = ingest_key(&app).await.token.unwrap();
    let path = "/channels/7/bulk_update.json";
    let bulk = |updates: Value| json!({"write_api_key": key, "updates": updates});
    let relative =
        json!([{"delta_t": 5, "field1": 1}, {"delta_t": 10}, {"delta_t": "30", "field1": "3"}]);
    app.without_token()
        .post(path, bulk(relative))
        .await
        .is(202)
        .has(json!({"success": true, "errors": [{"index": 1}]}));
    let dated = json!([{"created_at": 1_763_600_000, "field1": 4}, {"delta_t": 1, "field1": 5}, {"created_at": "?", "field1": 6}]);
    app.without_token()
        .post(path, bulk(dated))
        .await
        .is(202)
        .has(json!({"errors": [{"field": "created_at"}]}));
    let times = json!([
        "2025-11-20T00:53:20Z",
        "2025-11-20T00:53:21Z",
        "2025-11-20T11:59:20Z",
        NOW
    ]);
    assert_eq!(
        column(rows(&app, "7").await.as_array().unwrap(), "timestamp"),
        times
    );

    app.without_token()
        .post(path, bulk(json!([{}])))
        .await
        .is(422);
    throttle(&app, usize::MAX);
    app.without_token()
        .post(path, bulk(json!([{"field1": 1}])))
        .await
        .is(503);
}
