//! The API reads and respects items that other tools wrote directly to the tables.

mod entities;
mod keys;

use crate::support::*;

#[tokio::test]
async fn rows_with_other_spellings_of_time_come_in_true_order() {
    let app = App::with_domain().await;
    let ours = json!([{"ts": "2025-08-11T15:00:00.1Z", "n": 2}, {"ts": "2025-08-11T15:00:00.5Z", "n": 4, "ours": true}]);
    app.post(METRICS, ours).await.is(200);
    app.put_row("2025-08-11T15:00:00Z", json!({"n": 1})).await;
    app.put_row("2025-08-11T15:00:00.123Z", json!({"n": 3}))
        .await;
    app.put_row(
        "2025-08-11T15:00:00.5Z",
        json!({"n": 99, "theirs": {"a": 1}}),
    )
    .await;
    app.put_row("2025-08-11T15:00:01+00:00", json!({"n": 5, "thing": "t1"}))
        .await;
    for (query, expected) in [
        ("", json!([1, 2, 3, 4, 5])),
        ("limit=1", json!([1, 2, 3, 4, 5])),
        ("limit=1&order=desc", json!([5, 4, 3, 2, 1])),
        ("to=2025-08-11T15:00:00.11Z", json!([1, 2])),
        (
            "from=2025-08-11T15:00:00.11Z&to=2025-08-11T15:00:01Z",
            json!([3, 4]),
        ),
    ] {
        assert_eq!(
            column(&app.all(&format!("{METRICS}?{query}")).await, "n"),
            expected,
            "{query}"
        );
    }
    assert_eq!(
        app.all(METRICS).await[3],
        json!({"timestamp": "2025-08-11T15:00:00.5Z", "n": 4, "ours": true, "theirs.a": 1})
    );
    let figures = json!({"items": [{"n.count": 5, "n.first": 1}], "warnings": null});
    app.get(&format!("{METRICS}/aggregate?fn=count,first"))
        .await
        .has(figures);

    app.delete(&format!("{METRICS}?from=2025-08-11T15:00:00.5Z&to=now"))
        .await
        .has(json!({"deleted": 2}));
    assert_eq!(app.items("metrics").await.len(), 3);
}

#[tokio::test]
async fn entities_with_only_their_keys_work_and_keep_their_other_attributes() {
    let app = App::new().await;
    app.put_item(
        "users",
        json!({"username": "u", "email": "u@example.com", "joined": "2024-01-05", "id": 7}),
    )
    .await;
    app.put_item(
        "domains",
        json!({"domain": "acme", "timezone": "somewhere"}),
    )
    .await;
    app.put_item("memberships", json!({"domain": "acme", "username": "u"}))
        .await;
    app.put_item(
        "things",
        json!({"domain": "acme", "thing": "t1", "location": "Hall 3", "firmware": {"v": 2}}),
    )
    .await;
    app.put_item("things", json!({"domain": "acme", "thing": "not valid"}))
        .await;

    let user = app.key("/v1/users/u/tokens", json!({})).await;
    app.get("/v1/users/u")
        .await
        .has(json!({"joined": "2024-01-05", "extra": {"id": 7}}));
    user.get("/v1/domains")
        .await
        .has(json!({"items": [{"timezone": "Etc/Unknown", "extra": null}]}));
    user.get("/v1/domains/acme/memberships/u")
        .await
        .has(json!({"role": "viewer"}));
    user.get("/v1/domains/acme/things")
        .await
        .has(json!({"items": [{"thing": "t1"}]}))
        .warns("not valid names");
    user.post(METRICS, json!({"v": 1})).await.is(403);
    app.key("/v1/domains/acme/things/t1/keys", json!({}))
        .await
        .post(METRICS, json!({"v": 1}))
        .await
        .is(200);

    app.patch("/v1/domains/acme/things/t1", json!({"name": "Pump"}))
        .await
        .is(200);
    let extra = json!({"location": "Hall 3", "firmware": {"v": 2}});
    app.get("/v1/domains/acme/things/t1")
        .await
        .has(json!({"name": "Pump", "location": null, "extra": extra}));
    app.delete("/v1/domains/acme").await.is(202);
    app.settle().await;
    assert!(app.items("things").await.is_empty() && app.items("memberships").await.is_empty());
}

#[tokio::test]
async fn rows_that_the_worker_never_saw_are_found_by_one_scan() {
    let app = App::with_domain().await;
    app.post(
        METRICS,
        json!({"timestamp": "2025-03-03T09:00:00Z", "v": 1}),
    )
    .await
    .is(200);
    app.put_row("1741000000000", json!({"v": 2})).await;
    let mut keys = thingstead::install::StoredKeys::default();
    for item in app.items("metrics").await {
        keys.add(
            item["domain.thing"].as_s().unwrap(),
            item["timestamp"].as_s().unwrap(),
        );
    }
    assert!(
        thingstead::install::has_unchecked_keys(&app.system())
            .await
            .unwrap()
    );
    thingstead::install::adopt_earlier_keys(&app.system(), keys)
        .await
        .unwrap();
    assert!(
        !thingstead::install::has_unchecked_keys(&app.system())
            .await
            .unwrap()
    );
    app.advance(5);
    let day = app
        .all(&format!("{METRICS}?from=2025-03-03&to=2025-03-04"))
        .await;
    assert_eq!(column(&day, "v"), json!([1, 2]));
}
