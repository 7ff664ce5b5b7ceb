//! Bad input gets a problem reply that names the cause, and nothing is stored.

use crate::{
    access::{Fixture, GRID},
    conventions::gzip,
    support::*,
};

#[tokio::test]
async fn bad_readings_name_their_cause_and_store_nothing() {
    let app = App::with_domain().await;
    let nested = |depth| format!("{}1{}", "{\"a\":".repeat(depth), "}".repeat(depth));
    let wide = (0..257)
        .map(|index| (format!("f{index}"), json!(1)))
        .collect::<Value>()
        .to_string();
    let cases: [(&str, u16, &str); _] = [
        (
            "{\"timestamp\": {\"$date\": \"2025-08-11T15:00:00Z\"}, \"v\": 1}",
            422,
            "`time_field`",
        ),
        ("", 400, "empty"),
        ("{\"v\": 1", 400, "not valid JSON"),
        ("{\"v\": NaN}", 400, "send null"),
        ("{\"v\": 1}\n{v: 2}", 400, "line 2"),
        ("v=1&t=2", 400, "not valid JSON"),
        ("[1]", 422, "index 0"),
        ("{}", 422, "no fields"),
        ("{\"x\": 1e200}", 422, "`x`"),
        ("{\"x\": [1e-200]}", 422, "1e-130"),
        ("{\"x\": 1e999999999999}", 422, "`x`"),
        (
            "{\"x\": 1234567890123456789012345678901234567891}",
            422,
            "38",
        ),
        ("{\"x\": \"\\ud800\"}", 422, "`x`"),
        ("{\"x\": 1, \"x\": 2}", 422, "twice"),
        ("{\"a.b\": 1, \"a\": {\"b\": 2}}", 422, "twice"),
        ("{\"\": 1}", 422, "empty"),
        ("{\"$expires\": 1}", 422, "`$expires`"),
        ("{\"domain.thing\": \"rival.t1\"}", 422, "`domain.thing`"),
        (
            "{\"thing\": \"t2\", \"v\": 1}",
            422,
            "not the thing of the path",
        ),
        ("{\"timestamp\": \"31/12/2025\", \"v\": 1}", 422, "RFC 3339"),
        ("{\"timestamp\": 1e30, \"v\": 1}", 422, "check its unit"),
        (
            "{\"timestamp\": 1750000000, \"Timestamp\": 1750000001, \"v\": 1}",
            422,
            "`time_field`",
        ),
        (&nested(17), 422, "16 levels"),
        (&nested(100_000), 422, "16 levels"),
        (&wide, 422, "256 fields"),
        (
            &json!({"v": "x".repeat(400_000)}).to_string(),
            422,
            "390 KiB",
        ),
        (&"{\"v\":1}\n".repeat(10_001), 413, "10000 readings"),
    ];
    for (body, status, cause) in cases {
        app.post(METRICS, body).await.refuses(status, cause);
    }
    let fold = json!({"time": "2025-10-26T02:30:00", "v": 1});
    app.post(&format!("{METRICS}?tz=Europe/Berlin"), fold)
        .await
        .refuses(422, "happens twice");
    app.post(&format!("{METRICS}?time_field=at"), json!({"v": 1}))
        .await
        .refuses(422, "`at`");
    app.send("POST", METRICS, b"{\"v\":\n\"\xb0C\"}".to_vec())
        .await
        .refuses(400, "line 2: the text is not valid UTF-8");
    app.send("POST", METRICS, vec![b' '; (4 << 20) + 1])
        .await
        .refuses(413, "4 MiB");
    app.send("POST", METRICS, gzip(&vec![b' '; (16 << 20) + 1]))
        .await
        .refuses(413, "16 MiB");
    app.with_header("content-encoding", "gzip")
        .post(METRICS, "{\"v\": 1}")
        .await
        .refuses(400, "gzip");
    app.with_header("content-encoding", "br")
        .post(METRICS, "{\"v\": 1}")
        .await
        .refuses(415, "`br`");
    app.with_header("content-type", "application/xml")
        .post(METRICS, "<v/>")
        .await
        .refuses(415, "application/xml");
    assert!(app.items("metrics").await.is_empty() && app.items("things").await.is_empty());
    app.post(METRICS, nested(16)).await.is(200);
}

#[tokio::test]
async fn a_row_that_would_outgrow_dynamodb_is_refused() {
    let app = App::with_domain().await;
    app.post(METRICS, json!({"a": "x".repeat(300_000)}))
        .await
        .is(200);
    app.post(METRICS, json!({"b": "x".repeat(300_000)}))
        .await
        .refuses(422, "400 KB");
}

#[tokio::test]
async fn bad_parameters_are_named() {
    let app = App::with_domain().await;
    app.post(METRICS, json!({"v": 1})).await.is(200);
    for (query, status, cause) in [
        ("?limit=ten", 400, "`limit`"),
        ("?limit=0", 422, "`limit`"),
        ("?limit=10001", 422, "10000"),
        ("?limit=1&limit=2", 400, "twice"),
        ("?from=-24", 400, "-24h"),
        ("?from=", 400, "`from`"),
        ("?from=yesterday", 400, "`from`"),
        ("?from=now&to=-1h", 422, "after `to`"),
        ("?order=up", 400, "`desc`"),
        ("?format=xml", 400, "`ndjson`"),
        ("?tz=Mars/Olympus", 400, "Europe/Berlin"),
        ("/aggregate?every=1.5h", 400, "`every`"),
        ("/aggregate?every=0s", 422, "`every`"),
        ("/aggregate?every=99999y", 400, "1000y"),
        ("/aggregate?fn=avg", 400, "mean"),
    ] {
        app.get(&format!("{METRICS}{query}"))
            .await
            .refuses(status, cause);
    }
    app.get("/v1/domains/acme/things/a%20b/metrics")
        .await
        .refuses(400, "not a valid name");
    app.get("/v1/domains/acme/things?label=kind")
        .await
        .refuses(400, "key:value");
}

#[tokio::test]
async fn bad_entities_are_named() {
    let app = App::with_domain().await;
    let things = "/v1/domains/acme/things";
    for (path, body, status, cause) in [
        ("/v1/users", "{\"username\": ", 400, "not valid JSON"),
        ("/v1/users", "[]", 422, "object"),
        ("/v1/users", "{}", 422, "`username`: this is required"),
        (
            "/v1/users",
            r#"{"username": "a/b"}"#,
            422,
            "not a valid name",
        ),
        (
            "/v1/users",
            r#"{"username": "u", "email": "nowhere"}"#,
            422,
            "`email`",
        ),
        (
            "/v1/users",
            r#"{"username": "u", "emial": null}"#,
            422,
            "`emial`",
        ),
        (
            "/v1/users",
            r#"{"username": "u", "preferences": {"n": 1e200}}"#,
            422,
            "`preferences.n`",
        ),
        (
            "/v1/users/admin/tokens",
            r#"{"expires_in": "soon"}"#,
            422,
            "`expires_in`",
        ),
        (
            "/v1/domains",
            r#"{"domain": "d", "timezone": "CEST"}"#,
            422,
            "`timezone`",
        ),
        (
            "/v1/domains/acme/keys",
            r#"{"role": "owner"}"#,
            422,
            "`ingest`",
        ),
        (
            things,
            r#"{"thing": "t", "location": [4.9, 52.37]}"#,
            422,
            "`location`",
        ),
        (things, r#"{"thing": "a@b"}"#, 422, "not a valid name"),
        (
            things,
            r#"{"thing": "t", "domain": "rival"}"#,
            422,
            "the path says",
        ),
        (
            things,
            r#"{"thing": "t", "labels": {"floor": 3}}"#,
            422,
            "`labels.floor`",
        ),
        (
            things,
            r#"{"thing": "t", "labels": {"a:b": "c"}}"#,
            422,
            "no `:`",
        ),
        (
            things,
            r#"{"thing": "t", "attributes": {"": 1}}"#,
            422,
            "empty",
        ),
        (
            things,
            r#"{"thing": "t", "attributes": {"iccid": 89012345678901234567}}"#,
            422,
            "`attributes.iccid`",
        ),
        (
            things,
            r#"{"thing": "t", "location": {"lat": 91, "lon": 0}}"#,
            422,
            "`lat`",
        ),
        (
            things,
            &json!({"thing": "t", "attributes": {"a": "x".repeat(40_000)}}).to_string(),
            413,
            "32 KiB",
        ),
    ] {
        app.post(path, body).await.refuses(status, cause);
    }
    app.patch("/v1/domains/acme", json!({"time_zone": null}))
        .await
        .refuses(422, "`time_zone`");
    assert_eq!(
        (
            app.items("users").await.len(),
            app.items("domains").await.len(),
            app.items("things").await.len()
        ),
        (1, 1, 0)
    );
}

#[tokio::test]
async fn no_odd_value_of_any_parameter_or_property_is_a_500() {
    let fixture = Fixture::new().await;
    let document: Value = serde_json::from_str(thingstead_console::OPENAPI).unwrap();
    let long = "9".repeat(3_000);
    let texts = [
        "%00",
        "%FF",
        "-1",
        "0",
        "1000y",
        "-1000y",
        "1e400",
        "9999-12-31",
        "0001-01-01",
        "%F0%9F%92%A5",
        ",",
        &long,
    ];
    let values = [
        json!(null),
        json!(-1e125),
        json!(""),
        json!("\0"),
        json!([[]]),
        json!({"a": {}}),
        json!("1000y"),
        json!(long),
    ];
    let schemas = document["components"]["schemas"]
        .as_object()
        .unwrap()
        .values();
    let properties = schemas
        .filter_map(|schema| schema["properties"].as_object())
        .flat_map(|all| all.keys());
    let properties: std::collections::BTreeSet<_> = properties.collect();
    for (method, pattern, _, body, ..) in GRID.iter().filter(|row| row.0 != "DELETE") {
        let path = fixture.path(pattern, "acme");
        let mut tries = Vec::new();
        for parameter in
            template::each(&document["paths"][pattern][method.to_lowercase()]["parameters"])
        {
            let name = parameter["name"].as_str().unwrap();
            tries.extend(texts.map(|text| match parameter["in"].as_str() {
                Some("path") => (
                    fixture.path(&pattern.replace(&format!("{{{name}}}"), text), "acme"),
                    body.to_string(),
                ),
                _ => (format!("{path}?{name}={text}"), body.to_string()),
            }));
        }
        for (name, value) in properties
            .iter()
            .flat_map(|name| values.iter().map(move |value| (name, value)))
        {
            let mut changed: Value = serde_json::from_str(body)
                .ok()
                .filter(Value::is_object)
                .unwrap_or(json!({}));
            // Give each attempt a unique name, so that it is not refused as a duplicate.
            changed
                .as_object_mut()
                .unwrap()
                .values_mut()
                .filter(|v| *v == "new")
                .for_each(|v| *v = json!(tries.len().to_string()));
            changed[name] = value.clone();
            tries.extend((*method != "GET").then(|| (path.clone(), changed.to_string())));
        }
        for (path, body) in tries {
            let reply = fixture.app.send(method, &path, body.clone()).await;
            assert!(
                reply.status < 400 || (reply.status < 500 && reply["code"].is_string()),
                "{method} {path:.200} {body:.200}: {reply:?}"
            );
        }
    }
}

#[tokio::test]
async fn a_title_that_is_wider_than_the_header_is_no_crash() {
    let app = App::with_domain().await;
    app.post(
        &format!("{METRICS}?header_line=2"),
        "a,b,c,d,2025-01-01\nx,y\n1,2,3\n",
    )
    .await
    .is(422);
}
