use crate::support::*;

const DAY: i64 = 86_400;

async fn set(app: &App, path: &str, retention: Value) {
    app.patch(&format!("/v1/domains/acme{path}"), json!({"retention": retention})).await.is(200);
    app.advance(5);
}

/// Writes a reading for each age in days, with that as its value.
async fn write_ages(app: &App, thing: &str, ages: &[i64]) {
    let start = NOW.parse::<jiff::Timestamp>().unwrap().as_second();
    let body = Value::from_iter(ages.iter().map(|age| json!({"timestamp": start - age * DAY, "age": age})));
    app.post(&format!("/v1/domains/acme/things/{thing}/metrics"), body).await.is(200);
}

async fn ages(app: &App, thing: &str) -> Value {
    column(&app.all(&format!("/v1/domains/acme/things/{thing}/metrics")).await, "age")
}

/// Each item's TTL in whole days from now.
async fn ttls(app: &App, table: &str) -> Value {
    let days = |second: &String| (second.parse::<i64>().unwrap() - app.now().as_second() + DAY / 2).div_euclid(DAY);
    app.items(table).await.iter().map(|item| json!(item.get("$expires").map(|ttl| days(ttl.as_n().unwrap())))).collect()
}

#[tokio::test]
async fn what_is_past_retention_is_in_no_answer_though_ttl_has_not_run() {
    let app = App::new().await;
    app.post("/v1/domains", json!({"domain": "acme", "retention": "7d", "time_index": true})).await.is(201);
    app.post(METRICS, readings("2025-11-14T08:00:00Z", 600, 24, |_| json!({"old": 1}))).await.is(200);
    app.post(METRICS, json!({"timestamp": "2025-11-20T11:00:00Z", "new": 2})).await.is(200);
    app.work().await;
    assert_eq!(app.digests("").await.len(), 2);
    app.advance(2 * DAY);
    for base in [METRICS, "/v1/domains/acme/metrics"] {
        for query in ["", "?format=ndjson", "?order=desc", "/latest", "/aggregate?fn=count,increase&every=1d&fill=null"]
        {
            let reply = app.get(&format!("{base}{query}")).await.is(200);
            assert!(reply.text().contains("new") && !reply.text().contains("old"), "{base}{query}: {}", reply.text());
        }
    }
    app.get("/v1/domains/acme/metrics?via=time_index").await.has(json!({"items": [{"new": 2}]}));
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
    app.post(METRICS, &body).await.refuses(422, "`retention` of 7d");
    assert!(app.items("things").await.is_empty());
    app.post(&format!("{METRICS}?partial=true"), &body).await.has(json!({"stored": 1, "rejected": 1}));
    app.patch("/v1/domains/acme", json!({"retention": "0d"})).await.refuses(422, "`forever`");
    app.patch("/v1/domains/acme", json!({"time_index": true})).await.refuses(422, "cannot be changed");
}

#[tokio::test]
async fn lengthening_neither_loses_nor_revives_a_reading() {
    let app = App::with_domain().await;
    app.post("/v1/domains/acme/things", json!({"thing": "own", "retention": "forever"})).await.is(201);
    for thing in ["t1", "own"] {
        write_ages(&app, thing, &[40, 10, 6, 1]).await;
    }
    set(&app, "", json!("7d")).await;
    set(&app, "", json!("30d")).await;
    assert_eq!((ages(&app, "t1").await, ages(&app, "own").await), (json!([6, 1]), json!([40, 10, 6, 1])));
    app.post(METRICS, json!({"timestamp": "2025-11-05", "v": 1})).await.refuses(422, "an earlier `retention`");

    // The domain's floor is not about a thing that did not follow it then, or did not exist.
    set(&app, "/things/own", Value::Null).await;
    write_ages(&app, "new", &[20]).await;
    assert_eq!((ages(&app, "own").await, ages(&app, "new").await), (json!([10, 6, 1]), json!([20])));
    set(&app, "/things/t1", json!("forever")).await;
    app.advance(100 * DAY);
    assert_eq!((ages(&app, "t1").await, ages(&app, "own").await), (json!([6, 1]), json!([])));
}

#[tokio::test]
async fn a_change_restamps_what_is_stored() {
    let app = App::with_domain().await;
    write_ages(&app, "t1", &[3_000, 10, 1]).await;
    app.work().await;
    assert_eq!(ttls(&app, "metrics").await, json!([null, null, null]));
    set(&app, "", json!("7d")).await;
    app.settle().await;
    assert_eq!((ttls(&app, "metrics").await, ttls(&app, "digests").await), (json!([0, 4, 13]), json!([14])));
    app.put_row("2025-11-20T00:00:00Z", json!({"theirs": 1})).await;
    app.work().await;
    assert_eq!(ttls(&app, "metrics").await, json!([0, 4, 13, 13]));
    set(&app, "/things/t1", json!("forever")).await;
    app.work().await;
    assert_eq!((ttls(&app, "metrics").await, ttls(&app, "digests").await), (json!([0, 4, null, null]), json!([null])));
}

#[tokio::test]
async fn a_restamp_does_not_bring_back_a_row_that_was_deleted_meanwhile() {
    let app = App::with_domain().await;
    write_ages(&app, "t1", &[2, 1]).await;
    set(&app, "/things/t1", json!("30d")).await;
    let client = app.root.clone();
    app.wire.hook(move |call| {
        let client = client.clone();
        async move {
            if call.is("UpdateItem", "metrics") {
                client.delete(&format!("{METRICS}?from=2025-11-18&to=2025-11-19")).await.is(200);
            }
            call.pass().await
        }
    });
    app.settle().await;
    assert_eq!(ttls(&app, "metrics").await, json!([36]));
}
