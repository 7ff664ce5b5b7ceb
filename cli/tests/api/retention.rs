//! Retention: hiding expired readings, confirming and undoing changes, and updating TTLs.

use crate::support::*;

const DAY: i64 = 86_400;

/// Sets the retention of the domain, or of the thing at `path` within it, and lets the caches
/// expire.
async fn set(app: &App, path: &str, retention: Value) {
    app.patch(
        &format!("/v1/domains/acme{path}"),
        json!({"retention": retention}),
    )
    .await
    .is(200);
    app.advance(5);
}

/// Writes one reading for each age in days. The reading's field `age` holds that number.
async fn write_ages(app: &App, thing: &str, ages: &[i64]) {
    let start = NOW.parse::<jiff::Timestamp>().unwrap().as_second();
    let body = Value::from_iter(
        ages.iter()
            .map(|age| json!({"timestamp": start - age * DAY, "age": age})),
    );
    app.post(&format!("/v1/domains/acme/things/{thing}/metrics"), body)
        .await
        .is(200);
}

async fn ages(app: &App, thing: &str) -> Value {
    column(
        &app.all(&format!("/v1/domains/acme/things/{thing}/metrics"))
            .await,
        "age",
    )
}

/// Each item's TTL in whole days from now.
async fn ttls(app: &App, table: &str) -> Value {
    let days = |second: &String| {
        (second.parse::<i64>().unwrap() - app.now().as_second() + DAY / 2).div_euclid(DAY)
    };
    app.items(table)
        .await
        .iter()
        .map(|item| json!(item.get("$expires").map(|ttl| days(ttl.as_n().unwrap()))))
        .collect()
}

#[tokio::test]
async fn what_is_past_retention_is_in_no_answer_though_ttl_has_not_run() {
    let app = App::new().await;
    app.post(
        "/v1/domains",
        json!({"domain": "acme", "retention": "7d", "time_index": true}),
    )
    .await
    .is(201);
    app.post(
        METRICS,
        readings("2025-11-14T08:00:00Z", 600, 24, |_| json!({"old": 1})),
    )
    .await
    .is(200);
    app.post(
        METRICS,
        json!({"timestamp": "2025-11-20T11:00:00Z", "new": 2}),
    )
    .await
    .is(200);
    app.run_worker().await;
    assert_eq!(app.digests("").await.len(), 2);
    app.advance(2 * DAY);
    for base in [METRICS, "/v1/domains/acme/metrics"] {
        for query in [
            "",
            "?format=ndjson",
            "?order=desc",
            "/latest",
            "/aggregate?fn=count,increase&every=1d&fill=null",
        ] {
            let reply = app.get(&format!("{base}{query}")).await.is(200);
            assert!(
                reply.text().contains("new") && !reply.text().contains("old"),
                "{base}{query}: {}",
                reply.text()
            );
        }
    }
    app.get("/v1/domains/acme/metrics?via=time_index")
        .await
        .has(json!({"items": [{"new": 2}]}));
    app.advance(7 * DAY);
    assert_eq!(
        app.get(&format!("{METRICS}/latest")).await.json,
        json!({"thing": "t1", "last_seen": null, "fields": {}})
    );
    assert_eq!(app.items("metrics").await.len(), 25);
}

#[tokio::test]
async fn a_reading_past_retention_is_refused_by_name_and_creates_nothing() {
    let app = App::with_domain().await;
    set(&app, "", json!("7d")).await;
    let body = json!([{"timestamp": "2025-11-01", "v": 1}, {"timestamp": "2025-11-19", "v": 2}]);
    app.post(METRICS, &body)
        .await
        .refuses(422, "`retention` of 7d");
    assert!(app.items("things").await.is_empty());
    app.post(&format!("{METRICS}?partial=true"), &body)
        .await
        .has(json!({"stored": 1, "rejected": 1}));
    app.patch("/v1/domains/acme", json!({"retention": "0d"}))
        .await
        .refuses(422, "`forever`");
}

#[tokio::test]
async fn a_retention_under_a_day_is_refused_until_it_is_confirmed() {
    let app = App::with_domain().await;
    app.post(METRICS, json!({"v": 1})).await.is(200);
    for (method, path, mut body, status) in [
        (
            "POST",
            "/v1/domains",
            json!({"domain": "empty", "retention": "6m"}),
            201,
        ),
        (
            "POST",
            "/v1/domains/acme/things",
            json!({"thing": "t2", "retention": "23h"}),
            201,
        ),
        ("PATCH", "/v1/domains/acme", json!({"retention": "6m"}), 200),
        ("PATCH", THING, json!({"retention": "86399s"}), 200),
    ] {
        app.send(method, path, body.to_string())
            .await
            .refuses(422, "`mo`");
        body["confirm_retention"] = json!(true);
        let reply = app.send(method, path, body.to_string()).await.is(status);
        assert_eq!(
            (&reply["retention"], reply.json.get("confirm_retention")),
            (&body["retention"], None)
        );
    }
    // Repeating the stored value needs no confirmation, but an earlier confirmation does not cover
    // a new value.
    app.patch(
        "/v1/domains/acme",
        json!({"retention": "6m", "name": "Acme"}),
    )
    .await
    .is(200);
    app.patch("/v1/domains/acme", json!({"retention": "5m"}))
        .await
        .refuses(422, "5 minutes");
    app.patch("/v1/domains/acme", json!({"retention": "24h"}))
        .await
        .is(200);
}

#[tokio::test]
async fn a_shortening_can_be_undone_for_seven_days() {
    for path in ["", "/things/t1"] {
        let app = App::with_domain().await;
        app.post(METRICS, json!({"timestamp": "2025-01-01", "rare": 1}))
            .await
            .is(200);
        write_ages(&app, "t1", &[40, 10, 1]).await;
        app.run_worker().await;
        let undo_ends = app.now().as_second() + 7 * DAY;
        let body = json!({"retention": "6m", "confirm_retention": true});
        app.patch(&format!("/v1/domains/acme{path}"), body)
            .await
            .is(200);
        app.settle().await;
        app.post(&format!("{METRICS}/rebuild"), "").await.is(200);
        assert_eq!(ages(&app, "t1").await, json!([]));
        for item in [app.items("metrics").await, app.items("digests").await].concat() {
            assert!(item["$expires"].as_n().unwrap().parse::<i64>().unwrap() > undo_ends);
        }

        app.advance(undo_ends - 1 - app.now().as_second());
        set(&app, path, Value::Null).await;
        assert_eq!(ages(&app, "t1").await, json!([null, 40, 10, 1]));
        app.get(&format!("{METRICS}/latest"))
            .await
            .has(json!({"fields": {"rare": {"value": 1}}}));
        app.settle().await;
        assert_eq!(ttls(&app, "metrics").await, json!([null, null, null, null]));
    }
}

#[tokio::test]
async fn an_undo_reaches_through_further_changes_and_no_further_back_than_the_old_retention() {
    let app = App::with_domain().await;
    write_ages(&app, "t1", &[100, 40, 10, 1]).await;
    write_ages(&app, "t2", &[100, 40, 10, 1]).await;
    set(&app, "", json!("60d")).await;
    set(&app, "/things/t2", json!("forever")).await;
    assert_eq!(ages(&app, "t2").await, json!([100, 40, 10, 1]));
    app.advance(8 * DAY);

    // Inheriting the domain's retention shortens that of `t2`. The undo period must survive later
    // changes to the domain.
    set(&app, "/things/t2", Value::Null).await;
    for retention in ["30d", "1d", "1y"] {
        set(&app, "", json!(retention)).await;
    }
    assert_eq!(
        (ages(&app, "t1").await, ages(&app, "t2").await),
        (json!([40, 10, 1]), json!([100, 40, 10, 1]))
    );
}

#[tokio::test]
async fn after_the_undo_period_lengthening_neither_loses_nor_revives_a_reading() {
    let app = App::with_domain().await;
    app.post(
        "/v1/domains/acme/things",
        json!({"thing": "own", "retention": "forever"}),
    )
    .await
    .is(201);
    for thing in ["t1", "own"] {
        write_ages(&app, thing, &[40, 10, 6, 1]).await;
    }
    set(&app, "", json!("14d")).await;
    app.advance(7 * DAY);
    set(&app, "", json!("37d")).await;
    assert_eq!(
        (ages(&app, "t1").await, ages(&app, "own").await),
        (json!([6, 1]), json!([40, 10, 6, 1]))
    );
    app.post(METRICS, json!({"timestamp": "2025-11-05", "v": 1}))
        .await
        .refuses(422, "an earlier `retention`");

    // The domain's earlier cut-off does not apply to a thing that had its own retention then, or
    // did not exist.
    set(&app, "/things/own", Value::Null).await;
    write_ages(&app, "new", &[20]).await;
    assert_eq!(
        (ages(&app, "own").await, ages(&app, "new").await),
        (json!([10, 6, 1]), json!([20]))
    );
    set(&app, "/things/t1", json!("forever")).await;
    app.advance(100 * DAY);
    assert_eq!(
        (ages(&app, "t1").await, ages(&app, "own").await),
        (json!([6, 1]), json!([]))
    );
}

#[tokio::test]
async fn a_change_restamps_what_is_stored() {
    let app = App::with_domain().await;
    write_ages(&app, "t1", &[3_000, 40, 1]).await;
    app.run_worker().await;
    assert_eq!(ttls(&app, "metrics").await, json!([null, null, null]));
    set(&app, "", json!("30d")).await;
    app.settle().await;
    assert_eq!(
        (ttls(&app, "metrics").await, ttls(&app, "digests").await),
        (json!([14, 14, 36]), json!([37]))
    );
    app.put_row("2025-11-20T00:00:00Z", json!({"theirs": 1}))
        .await;
    app.run_worker().await;
    assert_eq!(ttls(&app, "metrics").await, json!([14, 14, 36, 36]));
    app.advance(8 * DAY);
    set(&app, "/things/t1", json!("forever")).await;
    app.run_worker().await;
    assert_eq!(
        (ttls(&app, "metrics").await, ttls(&app, "digests").await),
        (json!([6, 6, null, null]), json!([null]))
    );
}

#[tokio::test]
async fn a_restamp_does_not_bring_back_a_row_that_was_deleted_meanwhile() {
    let app = App::with_domain().await;
    write_ages(&app, "t1", &[2, 1]).await;
    set(&app, "/things/t1", json!("30d")).await;
    let client = app.operator.clone();
    app.proxy.hook(move |call| {
        let client = client.clone();
        async move {
            if call.is("UpdateItem", "metrics") {
                client
                    .delete(&format!("{METRICS}?from=2025-11-18&to=2025-11-19"))
                    .await
                    .is(200);
            }
            call.forward().await
        }
    });
    app.settle().await;
    assert_eq!(ttls(&app, "metrics").await, json!([36]));
}

#[tokio::test]
async fn a_hand_written_retention_applies_only_once_it_is_set_through_the_api() {
    let app = App::new().await;
    // The item has a version because release 0.1.0 changed another setting of this domain.
    app.put_item(
        "domains",
        json!({"domain": "acme", "retention": "30d", "$version": "a"}),
    )
    .await;
    app.put_item(
        "things",
        json!({"domain": "acme", "thing": "t2", "retention": "5d"}),
    )
    .await;
    app.put_item(
        "things",
        json!({"domain": "acme", "thing": "t3", "retention": "forever"}),
    )
    .await;
    for thing in ["t1", "t2", "t3"] {
        write_ages(&app, thing, &[59, 10]).await;
        app.post(
            &format!("/v1/domains/acme/things/{thing}/metrics/rebuild"),
            "",
        )
        .await
        .is(200);
    }
    let renamed = app
        .patch("/v1/domains/acme", json!({"name": "Acme"}))
        .await
        .is(200);
    renamed.has(json!({"retention": null, "extra": {"retention": "30d"}}));
    app.run_worker().await;
    assert_eq!(
        (ages(&app, "t1").await, ages(&app, "t2").await),
        (json!([59, 10]), json!([59, 10]))
    );
    assert_eq!(ttls(&app, "metrics").await, json!(vec![Value::Null; 6]));

    set(&app, "", json!("30d")).await;
    assert_eq!(
        (ages(&app, "t1").await, ages(&app, "t2").await),
        (json!([10]), json!([10]))
    );
    assert_eq!(ages(&app, "t3").await, json!([59, 10]));
    set(&app, "", Value::Null).await;
    assert_eq!(ages(&app, "t1").await, json!([59, 10]));
}

#[tokio::test]
async fn a_retention_that_the_first_release_set_stays_in_force() {
    let app = App::new().await;
    let floor = app.now().as_second() - 20 * DAY;
    for (table, mut item) in [
        ("domains", json!({"domain": "made", "$id": "a"})),
        (
            "domains",
            json!({"domain": "acme", "$floors": [[1, floor]]}),
        ),
        (
            "things",
            json!({"domain": "acme", "thing": "own", "$floor": floor}),
        ),
    ] {
        item["retention"] = json!("30d");
        item["$version"] = json!("a");
        app.put_item(table, item).await;
    }
    for path in ["made", "acme", "acme/things/own"] {
        app.get(&format!("/v1/domains/{path}"))
            .await
            .has(json!({"retention": "30d"}));
    }
    app.put_item("things", json!({"domain": "acme", "thing": "t1"}))
        .await;
    app.post(METRICS, json!({"timestamp": floor - 1, "v": 1}))
        .await
        .refuses(422, "an earlier `retention`");
}
