//! InfluxQL behaviour that is specific to Thingstead. `checks.influxql` compares the rest with a
//! real InfluxDB.

use super::*;

async fn run_query(client: &Client, query: &str) -> Reply {
    let form = form_urlencoded::Serializer::new(String::new())
        .append_pair("q", query)
        .finish();
    client.post("/query?db=acme&epoch=s", form).await
}

async fn values(client: &Client, query: &str) -> Value {
    let reply = run_query(client, query).await.is(200);
    assert!(reply["results"][0]["error"].is_null(), "{}", reply.json);
    reply["results"][0]["series"][0]["values"].clone()
}

const T: i64 = 1_763_596_800;

async fn meters() -> App {
    let app = App::with_domain().await;
    let things = json!([{"thing": "t1", "labels": {"site": "north"}}, {"thing": "t2", "labels": {"site": "south"}}]);
    app.post(THINGS, things).await.is(201);
    let kwh = |index: i64| json!({"kwh": ([900, 910, 3, 8][index as usize]), "door": if index == 1 { "open" } else { "shut" }});
    app.post(METRICS, readings("2025-11-20T00:00:00Z", 60, 4, kwh))
        .await
        .is(200);
    app.post(
        &format!("{THINGS}/t2/metrics"),
        json!({"timestamp": T, "kwh": 5, "air": {"temp": 2.5}}),
    )
    .await
    .is(200);
    app
}

#[tokio::test]
async fn plain_fields_are_in_metrics_and_things_and_labels_are_tags() {
    let app = meters().await;
    assert_eq!(
        values(&app, "SHOW measurements").await,
        json!([["air"], ["metrics"]])
    );
    assert_eq!(
        values(&app, "SHOW TAG KEYS FROM metrics").await,
        json!([["site"], ["thing"]])
    );
    assert_eq!(
        values(&app, "SHOW TAG VALUES WITH KEY = thing WHERE site =~ /^s/").await,
        json!([["thing", "t2"]])
    );
    assert_eq!(
        values(&app, "SHOW FIELD KEYS FROM metrics").await,
        json!([["door", "string"], ["kwh", "float"]])
    );
    assert_eq!(
        values(&app, "SELECT sum(kwh) FROM metrics WHERE site = 'south'").await,
        json!([[0, 5]])
    );
    assert_eq!(
        values(&app, "SELECT kwh, thing FROM metrics WHERE door = 'open'").await,
        json!([[T + 60, 910, "t1"]])
    );
    assert_eq!(
        values(&app, "SELECT count(kwh) FROM metrics WHERE door != 'open'").await,
        json!([[0, 3]])
    );
    assert_eq!(
        values(&app, "SELECT temp FROM air").await,
        json!([[T, 2.5]])
    );
}

#[tokio::test]
async fn our_own_functions_read_past_the_range_and_integral_does_not() {
    let app = meters().await;
    let since = format!(
        "FROM metrics WHERE thing = 't1' AND time >= {}s AND time < {}s",
        T + 60,
        T + 240
    );
    let all = format!(
        "SELECT increase(kwh), time_above(kwh, 100), max_gap(kwh), integral(kwh, 1m) {since}"
    );
    assert_eq!(values(&app, &all).await, json!([[T + 60, 8, 60, 60, 462]]));
    let each = values(
        &app,
        &format!("SELECT increase(kwh) {since} GROUP BY time(1m)"),
    )
    .await;
    assert_eq!(each, json!([[T + 60, 0], [T + 120, 8], [T + 180, 0]]));
    let between = format!(
        "FROM metrics WHERE thing = 't1' AND time >= {}s AND time < {}s",
        T + 15,
        T + 45
    );
    assert_eq!(
        values(&app, &format!("SELECT increase(kwh) {between}")).await,
        json!([[T + 15, 5]])
    );
    let backward = values(
        &app,
        &format!("SELECT difference(kwh) {since} ORDER BY time DESC"),
    )
    .await;
    assert_eq!(backward, json!([[T + 180, 5], [T + 120, -907]]));
    let text = run_query(&app, "SELECT mean(door) FROM metrics").await;
    assert!(
        text["results"][0]["messages"][0]["text"]
            .as_str()
            .unwrap()
            .contains("`door` has text")
    );
}

#[tokio::test]
async fn local_days_have_23_to_25_hours_from_rows_and_from_blocks() {
    let app = App::with_domain().await;
    app.post(
        METRICS,
        readings("2025-10-24T23:00:00Z", 600, 73 * 6, |_| json!({"v": 1})),
    )
    .await
    .is(200);
    let query = "q=SELECT+count(v)/6+FROM+metrics+WHERE+time+<+'2025-10-28'+GROUP+BY+time(1d)+tz('Europe/Lisbon')";
    let days = json!([
        ["2025-10-25T00:00:00+01:00", 24],
        ["2025-10-26T00:00:00+01:00", 25],
        ["2025-10-27T00:00:00+00:00", 24]
    ]);
    let expected =
        json!({"results": [{"series": [{"columns": ["time", "count"], "values": days}]}]});
    app.post("/query?db=acme", query)
        .await
        .has(expected.clone());
    app.post(&format!("{METRICS}/rebuild"), "").await.is(200);
    assert!(!app.digests("day#").await.is_empty());
    app.post("/query?db=acme", query).await.has(expected);
}

#[tokio::test]
async fn a_key_sees_only_its_own_data_and_retention_applies() {
    let app = meters().await;
    app.post("/v1/domains", json!({"domain": "rival"}))
        .await
        .is(201);
    let rival = app
        .key("/v1/domains/rival/keys", json!({"role": "viewer"}))
        .await;
    assert_eq!(
        values(&rival, "SELECT * FROM acme.autogen.metrics").await,
        Value::Null
    );
    assert_eq!(values(&rival, "SHOW DATABASES").await, json!([["rival"]]));
    let own = app.key(&format!("{THINGS}/t2/keys"), json!({})).await;
    assert_eq!(
        values(&own, "SELECT sum(kwh) FROM /.*/").await,
        json!([[0, 5]])
    );
    assert_eq!(
        values(&own, "SELECT kwh FROM metrics WHERE thing = 't1'").await,
        Value::Null
    );

    app.patch(
        "/v1/domains/acme",
        json!({"retention": "1h", "confirm_retention": true}),
    )
    .await
    .is(200);
    app.advance(5);
    assert_eq!(values(&app, "SELECT kwh FROM metrics").await, Value::Null);
    assert_eq!(values(&app, "SHOW MEASUREMENTS").await, Value::Null);
    assert_eq!(
        values(&app, "SHOW RETENTION POLICIES").await,
        json!([["autogen", "1h0m0s", "168h0m0s", 1, true]])
    );
}

#[tokio::test]
async fn what_is_not_supported_is_refused_by_name() {
    let app = meters().await;
    let deep = format!(
        "SELECT {}kwh{} FROM metrics",
        "(".repeat(5_000),
        ")".repeat(5_000)
    );
    let long = format!("SELECT kwh{} FROM metrics", "+1".repeat(5_000));
    for (query, status, cause) in [
        ("DROP MEASUREMENT metrics", 400, "`DROP`"),
        ("SHOW USERS", 400, "`USERS`"),
        ("SELECT kwh INTO other FROM metrics", 400, "INTO"),
        (
            "SELECT max(m) FROM (SELECT mean(kwh) AS m FROM metrics)",
            400,
            "subqueries",
        ),
        ("SELECT kwh FROM", 400, "expected a name at line 1, char 16"),
        (
            "SELECT kwh FROM metrics WHERE site =~ /(a{1000}){1000}/",
            400,
            "regular expression",
        ),
        (
            "SELECT kwh FROM metrics tz('Mars/Olympus')",
            400,
            "not a time zone",
        ),
        (&deep, 400, "48 levels"),
        (&long, 400, "48 levels"),
        (
            "SELECT holt_winters(mean(kwh), 1, 2) FROM metrics GROUP BY time(1m)",
            200,
            "`holt_winters` is not supported",
        ),
        (
            "SELECT max(kwh), site FROM metrics",
            200,
            "mixing aggregates",
        ),
        (
            "SELECT kwh FROM metrics WHERE time > 0 OR site = 'a'",
            200,
            "time inside OR",
        ),
        (
            "SELECT mean(kwh) FROM metrics WHERE time > now() - 40y GROUP BY time(1s)",
            200,
            "1261440000 buckets",
        ),
        (
            "SELECT mean(kwh) FROM metrics GROUP BY time(1ms)",
            200,
            "buckets",
        ),
    ] {
        let reply = run_query(&app, query).await.is(status);
        let error = if status == 400 {
            &reply["error"]
        } else {
            &reply["results"][0]["error"]
        };
        assert!(
            error.as_str().is_some_and(|error| error.contains(cause)),
            "{query:.80}: {}",
            reply.json
        );
    }
    let second = json!({"statement_id": 1, "error": "not executed"});
    run_query(&app, "SELECT nope(v) FROM m; SHOW MEASUREMENTS")
        .await
        .has(json!({"results": [{"statement_id": 0}, second]}));
}

#[tokio::test]
async fn a_result_that_is_too_large_or_too_slow_is_an_error_and_never_partial() {
    let app = App::with_domain().await;
    for day in 1..=8 {
        app.post(
            METRICS,
            json!({"timestamp": format!("2025-11-0{day}"), "text": "\"".repeat(300_000)}),
        )
        .await
        .is(200);
    }
    let reply = run_query(&app, "SELECT text FROM metrics")
        .await
        .has(json!({"results": [{"series": null}]}));
    assert!(reply.text().contains("over 4 MiB"));
    assert_eq!(
        values(&app, "SELECT text FROM metrics LIMIT 1").await[0][0],
        1_761_955_200
    );

    let pass = std::sync::Arc::new(app.clock_advancer());
    app.proxy.hook(move |call| {
        pass(if call.is("Query", "metrics") { 18 } else { 0 });
        call.forward()
    });
    let slow = run_query(&app, "SELECT count(text) FROM metrics")
        .await
        .has(json!({"results": [{"series": null}]}));
    assert!(slow.text().contains("takes too long"));
}

#[tokio::test]
async fn a_short_query_that_would_cost_much_is_refused() {
    let app = App::with_domain().await;
    app.post(
        METRICS,
        json!({"timestamp": "2025-11-01", "v": 1, "note": "a".repeat(100_000)}),
    )
    .await
    .is(200);
    let day = "FROM metrics WHERE time >= '2025-11-01' AND time < '2025-11-02' GROUP BY time(1s)";
    for (query, cause) in [
        (
            format!(
                "SELECT v FROM metrics WHERE thing =~ /{}/",
                "(a)".repeat(17)
            ),
            "16 groups",
        ),
        (
            "SELECT v FROM metrics WHERE note::field =~ /a{500}b/".into(),
            "`note` has text too long",
        ),
        (
            format!("SELECT last(note) {day} fill(previous)"),
            "too many values",
        ),
        (
            format!("SELECT {} {day}", ["max(v)"; 20].join("+")),
            "too many values",
        ),
    ] {
        let reply = run_query(&app, &query).await;
        assert!(
            reply.text().contains(cause),
            "{query}: {:.200}",
            reply.text()
        );
    }
    assert_eq!(
        values(&app, "SELECT v FROM metrics WHERE note::field =~ /^a+$/").await[0][1],
        1
    );
}

#[tokio::test]
async fn numbers_sent_as_text_count_and_different_units_are_not_pooled() {
    let app = meters().await;
    app.post(
        METRICS,
        json!([{"ts": T, "temp": 14}, {"ts": T + 60, "temp": "30.0"}]),
    )
    .await
    .is(200);
    assert_eq!(
        values(&app, "SELECT mean(temp) FROM metrics").await,
        json!([[0, 22]])
    );
    assert_eq!(
        values(&app, "SELECT count(temp) FROM metrics WHERE temp > 25").await,
        json!([[0, 1]])
    );

    app.patch(&format!("{THINGS}/t1"), json!({"units": {"kwh": "kWh"}}))
        .await
        .is(200);
    app.patch(&format!("{THINGS}/t2"), json!({"units": {"kwh": "Wh"}}))
        .await
        .is(200);
    app.advance(5);
    let pooled = run_query(&app, "SELECT sum(kwh) FROM metrics").await;
    assert!(
        pooled["results"][0]["error"]
            .as_str()
            .unwrap()
            .contains("`kWh` on one thing and in `Wh`")
    );
    assert_eq!(
        values(&app, "SELECT sum(kwh) FROM metrics GROUP BY thing").await,
        json!([[0, 1_821]])
    );
}
