//! The latest value of each field, and the checkpoints that make it cheap to find.

use crate::support::*;

#[tokio::test]
async fn an_old_reading_never_displaces_a_newer_one() {
    let app = App::with_domain().await;
    let noon = json!({"timestamp": NOW, "t": 22});
    let morning = json!({"timestamp": "2025-11-20T09:00:00Z", "t": 15});
    let ways = [
        vec![noon.clone(), morning.clone()],
        vec![json!([noon, morning])],
        vec![json!([morning, noon])],
    ];
    for (index, bodies) in ways.into_iter().enumerate() {
        let path = format!("/v1/domains/acme/things/t{index}/metrics");
        for body in bodies {
            app.post(&path, body).await.is(200);
        }
        let expected = json!({"thing": format!("t{index}"), "last_seen": NOW, "fields": {"t": {"value": 22, "timestamp": NOW}}});
        assert_eq!(app.get(&format!("{path}/latest")).await.json, expected);
        assert_eq!(column(&app.all(&path).await, "t"), json!([15, 22]));
    }
}

#[tokio::test]
async fn latest_finds_a_rare_field_however_far_back_it_is() {
    let app = App::with_domain().await;
    let latest = format!("{METRICS}/latest");
    let replace = format!("{METRICS}?mode=replace");
    app.post("/v1/domains/acme/things", json!({"thing": "t1"}))
        .await
        .is(201);
    assert_eq!(
        app.get(&latest).await.json,
        json!({"thing": "t1", "last_seen": null, "fields": {}})
    );
    app.post(
        METRICS,
        json!({"timestamp": "2025-11-20T08:00:00Z", "battery": 80}),
    )
    .await
    .is(200);
    app.post(
        &replace,
        readings(
            "2025-11-20T08:00:01Z",
            1,
            5_000,
            |index| json!({"t": index}),
        ),
    )
    .await
    .is(200);
    let battery = json!({"value": 80, "timestamp": "2025-11-20T08:00:00Z"});
    app.get(&latest)
        .await
        .has(json!({"fields": {"battery": battery, "t": {"value": 4_999}}, "warnings": null}));
    app.get(&format!("{METRICS}?fields=battery&order=desc&limit=1"))
        .await
        .has(json!({"items": [{"battery": 80}]}));

    app.post(
        &replace,
        readings(
            "2025-11-20T10:00:00Z",
            1,
            6_000,
            |index| json!({"t": index}),
        ),
    )
    .await
    .is(200);
    app.get(&latest)
        .await
        .has(json!({"fields": {"battery": battery}, "warnings": null}));
    assert_eq!(
        app.get(&format!("{latest}?fields=t"))
            .await
            .has(json!({"warnings": null}))
            .cost()[2],
        2.0
    );

    app.run_worker().await;
    let reply = app
        .get(&latest)
        .await
        .has(json!({"fields": {"battery": battery, "t": {"value": 5_999}}, "warnings": null}));
    assert!(reply.cost()[0] <= 5.0, "{:?}", reply.cost());
}

async fn values(app: &App) -> Value {
    let latest = app.get(&format!("{METRICS}/latest")).await.is(200);
    latest["fields"]
        .as_object()
        .unwrap()
        .iter()
        .map(|(name, field)| (name.clone(), field["value"].clone()))
        .collect()
}

#[tokio::test]
async fn late_rows_amend_the_checkpoint_and_deletes_leave_it_at_once() {
    let app = App::with_domain().await;
    let at = |hour: u8| format!("2025-11-20T{hour:02}:00:00Z");
    app.post(
        METRICS,
        json!([{"ts": at(2), "a": 1, "b": 1}, {"ts": at(6), "a": 2}]),
    )
    .await
    .is(200);
    app.run_worker().await;
    app.post(METRICS, json!({"ts": at(4), "a": 9, "b": 3}))
        .await
        .is(200);
    app.put_row(&at(5), json!({"map": {"c": 4}})).await;
    app.run_worker().await;
    assert_eq!(values(&app).await, json!({"a": 2, "b": 3, "map.c": 4}));

    app.post(
        &format!("{METRICS}?mode=replace"),
        json!({"ts": at(4), "a": 8}),
    )
    .await
    .is(200);
    assert_eq!(values(&app).await, json!({"a": 2, "b": 1, "map.c": 4}));
    app.run_worker().await;
    app.delete(&format!("{METRICS}?from={}&to=now", at(5)))
        .await
        .is(200);
    assert_eq!(values(&app).await, json!({"a": 8, "b": 1}));
    app.run_worker().await;
    assert_eq!(app.digests("status").await.len(), 1);
    app.get(&format!("{METRICS}/latest"))
        .await
        .has(json!({"last_seen": at(4)}));
}

#[tokio::test]
async fn the_checkpoint_stays_small_and_what_it_drops_is_still_found() {
    let app = App::with_domain().await;
    let wide =
        |index| Value::from_iter((0..200).map(|field| (format!("f{index}-{field}"), json!(field))));
    app.post(METRICS, readings("2025-11-20T00:00:00Z", 60, 20, wide))
        .await
        .is(200);
    app.run_worker().await;
    let status = app.items("digests").await.remove(0);
    assert!(status["checkpoint"].as_b().unwrap().as_ref().len() < 30_000);
    assert_eq!(values(&app).await.as_object().unwrap().len(), 4_000);
}

#[tokio::test]
async fn a_burst_is_checkpointed_though_no_reading_follows_it() {
    let app = App::with_domain().await;
    let start = (app.now().as_second() - 30) * 1_000;
    let burst = Value::from_iter(
        (0..2_000).map(|index| json!({"timestamp": start + 15 * index, "v": index})),
    );
    app.post(&format!("{METRICS}?mode=replace"), burst)
        .await
        .is(200);
    app.run_worker().await;
    let reply = app
        .get(&format!("{METRICS}/latest"))
        .await
        .has(json!({"fields": {"v": {"value": 1_999}}}));
    assert!(reply.cost()[0] <= 6.0, "{:?}", reply.cost());
}

#[tokio::test]
async fn csv_across_things_has_their_warnings_and_never_ends_early() {
    let app = App::with_domain().await;
    app.post(METRICS, json!({"v": 1})).await.is(200);
    app.put_row("2025-11-20 noon", json!({"v": 2})).await;
    let csv = "/v1/domains/acme/metrics/latest?format=csv";
    assert!(
        app.get(csv)
            .await
            .is(200)
            .header("x-warnings")
            .contains("`t1`: rows skipped")
    );

    let wide = |index| {
        Value::from_iter((0..250).map(|field| (format!("{:x}", index * 250 + field), json!(1))))
    };
    let path = format!(
        "/v1/domains/acme/things/{}/metrics?mode=replace",
        "a".repeat(128)
    );
    app.post(&path, readings("2025-11-20T00:00:00Z", 60, 100, wide))
        .await
        .is(200);
    app.get(csv).await.refuses(422, "do not fit a reply");
}
