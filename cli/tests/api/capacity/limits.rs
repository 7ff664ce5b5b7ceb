//! Thingstead's limits on the capacity units of one request, and of one key or user.

use futures_util::future::join_all;

use super::{START, device, rows_of};
use crate::support::*;

const DOMAIN: &str = "/v1/domains/acme";

fn retry_after(reply: &Reply) -> i64 {
    reply.header("retry-after").parse().unwrap()
}

#[tokio::test]
async fn the_write_unit_limit_affects_only_the_key_that_keeps_sending_large_rows() {
    let app = App::with_domain().await;
    let key = device(&app).await;
    let body = rows_of(381, 10);
    for _ in 0..6 {
        assert!(key.post(METRICS, &body).await.is(200).cost()[1] >= 3_810.0);
    }
    let refused = key
        .post(METRICS, &body)
        .await
        .refuses(429, "20000 write units a minute");
    key.get(&format!("{THING}/state")).await.is(200);
    app.key(&format!("{THING}/keys"), json!({}))
        .await
        .post(METRICS, json!({"v": 1}))
        .await
        .is(200);

    app.advance(retry_after(&refused) - 2);
    key.post(METRICS, json!({"v": 2})).await.is(429);
    app.advance(2);
    key.post(METRICS, json!({"v": 3})).await.is(200);
    assert_eq!(
        column(&app.all(&format!("{METRICS}?from=-1h")).await, "v"),
        json!([1, 3])
    );
}

#[tokio::test]
async fn an_influxdb_client_past_its_write_units_is_told_to_keep_its_batch() {
    let app = App::with_domain().await;
    app.patch(DOMAIN, json!({"max_units_per_minute": 1_000}))
        .await
        .is(200);
    let key = device(&app).await;
    key.post("/write", format!(r#"m text="{}""#, "a".repeat(200_000)))
        .await
        .is(204);
    let refused = key.post("/write", "m v=1").await.is(503);
    app.advance(retry_after(&refused));
    key.post("/write", "m v=1").await.is(204);
    assert_eq!(app.all(METRICS).await.len(), 2);
}

#[tokio::test]
async fn concurrent_writes_cannot_spend_the_same_units() {
    let app = App::with_domain().await;
    app.patch(DOMAIN, json!({"max_units_per_minute": 1_000}))
        .await
        .is(200);
    let key = device(&app).await;
    let replies = join_all((0..10).map(|_| key.post(METRICS, rows_of(20, 3)))).await;
    let statuses = Vec::from_iter(replies.iter().map(|reply| reply.status));
    assert_eq!(
        statuses.iter().filter(|status| **status == 200).count(),
        2,
        "{statuses:?}"
    );
    assert_eq!(statuses.iter().filter(|status| **status == 429).count(), 8);
}

#[tokio::test]
async fn only_an_operator_changes_the_limit_and_an_admin_can_always_revoke() {
    let app = App::with_domain().await;
    let admin = app.member("acme", "ada", "admin").await;
    admin
        .get(DOMAIN)
        .await
        .has(json!({"max_units_per_minute": 200_000}));
    admin
        .patch(DOMAIN, json!({"max_units_per_minute": 300_000}))
        .await
        .refuses(403, "only an operator");
    app.patch(DOMAIN, json!({"max_units_per_minute": 999}))
        .await
        .refuses(422, "at least 1000");
    app.patch(DOMAIN, json!({"max_units_per_minute": 1_000}))
        .await
        .is(200);
    app.advance(5);

    admin.post(METRICS, rows_of(300, 5)).await.is(200);
    admin
        .post(METRICS, json!({"v": 1}))
        .await
        .refuses(429, "max_units_per_minute");
    let second_token = app.key("/v1/users/ada/tokens", json!({})).await;
    second_token.post(METRICS, json!({"v": 1})).await.is(429);
    admin
        .post(&format!("{DOMAIN}/keys"), json!({"role": "viewer"}))
        .await
        .is(201);
    app.patch(DOMAIN, json!({"max_units_per_minute": 5_000}))
        .await
        .is(200);
    app.advance(5);
    admin.post(METRICS, json!({"v": 1})).await.is(200);
}

#[tokio::test]
async fn a_write_past_a_request_s_units_is_refused_before_anything_is_stored() {
    let app = App::with_domain().await;
    // Flattening repeats the outer name, so the rows are far larger than the body.
    let inner = Value::from_iter((0..100).map(|n| (format!("f{n}"), 0)));
    let body = readings(START, 1, 640, |_| json!({"n".repeat(490): inner}));
    for query in ["", "?mode=replace", "?dry_run=true"] {
        app.post(&format!("{METRICS}{query}"), &body)
            .await
            .refuses(413, "a request may use 30000");
    }
    assert!(app.items("metrics").await.is_empty() && app.items("things").await.is_empty());
}

/// 100 rows of 380 KB: 9,500 read units, or 38,000 write units.
async fn with_large_rows(things: &[&str]) -> App {
    let app = App::with_domain().await;
    for thing in things {
        for part in rows_of(380, 100).as_array().unwrap().chunks(10) {
            app.post(
                &format!("{DOMAIN}/things/{thing}/metrics?mode=replace"),
                json!(part),
            )
            .await
            .is(200);
        }
    }
    app
}

#[tokio::test]
async fn small_merges_into_large_rows_and_deletes_stop_at_a_request_s_units_and_go_on() {
    let app = with_large_rows(&["t1"]).await;
    let body = readings(START, 1, 100, |_| json!({"w": 1}));
    let mut tries = 1;
    while app.post(METRICS, &body).await.status == 503 {
        tries += 1;
        assert!(tries <= 3);
    }
    app.get(&format!("{METRICS}/aggregate?fields=w&fn=count"))
        .await
        .has(json!({"items": [{"w.count": 100}]}));

    let delete = format!("{METRICS}?from=0&to=now");
    let first = app.delete(&delete).await.is(200);
    assert!(
        (30_000.0..32_000.0).contains(&first.cost()[1]),
        "{:?}",
        first.cost()
    );
    app.delete(&format!(
        "{delete}&cursor={}",
        first["next"].as_str().unwrap()
    ))
    .await
    .is(200);
    assert!(app.items("metrics").await.is_empty());
}

#[tokio::test]
async fn a_read_past_a_request_s_units_ends_its_page_or_is_refused_with_the_cause() {
    let app = with_large_rows(&["t1", "t2", "t3"]).await;
    let viewer = app
        .key(&format!("{DOMAIN}/keys"), json!({"role": "viewer"}))
        .await;

    let statements = ["SELECT+count(v)+FROM+metrics"; 2].join(";");
    let reply = viewer.get(&format!("/query?q={statements}")).await.is(200);
    assert!(reply.cost()[0] <= 27_000.0, "{:?}", reply.cost());
    assert!(
        reply.text().contains("read units, and this one needs more"),
        "{}",
        reply.text()
    );

    let by_ten = format!("{DOMAIN}/metrics/aggregate?fields=v&fn=count&every=10s");
    let page = viewer.get(&by_ten).await.is(200);
    assert!(
        page["next"].is_string() && page.cost()[0] <= 27_000.0,
        "{:?}",
        page.cost()
    );
    assert_eq!(
        column(&viewer.all(&by_ten).await, "v.count"),
        json!(vec![30; 10])
    );

    let whole = format!("{DOMAIN}/metrics/aggregate?fields=v&fn=count");
    viewer
        .get(&whole)
        .await
        .refuses(422, "read units")
        .refuses(422, "`max_units_per_minute`");
    app.patch(DOMAIN, json!({"max_units_per_minute": 400_000}))
        .await
        .is(200);
    app.advance(5);
    viewer
        .get(&whole)
        .await
        .is(200)
        .has(json!({"items": [{"v.count": 300}]}));
}

#[tokio::test]
async fn the_read_unit_limit_affects_only_the_viewer_who_exceeds_it() {
    let app = App::with_domain().await;
    app.patch(DOMAIN, json!({"max_units_per_minute": 1_000}))
        .await
        .is(200);
    app.post(METRICS, rows_of(300, 8)).await.is(200);
    let viewer = app.member("acme", "vi", "viewer").await;
    let count = format!("{METRICS}/aggregate?fields=v&fn=count");
    for _ in 0..2 {
        viewer.get(&count).await.is(200);
    }
    let refused = viewer
        .get(&count)
        .await
        .refuses(429, "1000 read units a minute");
    // Each function has its own counter, as on AWS.
    let influxql = "/query?db=acme&q=SELECT+count(v)+FROM+metrics";
    for _ in 0..2 {
        viewer.get(influxql).await.is(200);
    }
    assert!(
        viewer
            .get(influxql)
            .await
            .is(503)
            .text()
            .contains("1000 read units a minute")
    );
    app.member("acme", "other", "viewer")
        .await
        .get(&count)
        .await
        .is(200);
    app.advance(retry_after(&refused));
    viewer.get(&count).await.is(200);
}
