//! Behind API Gateway a request gets the same reply as locally, or an error that says what the
//! gateway changed.

use std::collections::BTreeMap;

use crate::{
    conventions::gzip,
    events::invoke,
    support::{gateway::join_headers, *},
};

const THINGS: &str = "/v1/domains/acme/things";
const WINDOWS_1252_CSV: &[u8] =
    b"timestamp,room\n2025-11-01T00:00:00Z,hall\n2025-11-01T00:01:00Z,K\xfcche\n";

fn through_gateway(app: &App) -> Client {
    let mut client = app.operator.clone();
    client.router = gateway::router(app);
    client
}

/// A reply's headers, without those that differ from one request to the next.
fn stable_headers(reply: &Reply) -> BTreeMap<String, String> {
    let mut headers = join_headers(&reply.headers);
    headers.retain(|name, _| {
        !["x-request-id", "x-capacity", "content-length"].contains(&name.as_str())
    });
    headers
        .into_iter()
        .map(|(name, value)| (name, value.replace(", ", ",")))
        .collect()
}

/// Sends the request through the gateway and directly, asserts that the two replies are equal, and
/// returns the first.
async fn same_reply(
    app: &App,
    headers: &[(&'static str, &str)],
    method: &str,
    path: &str,
    body: &[u8],
) -> Reply {
    let send = async |client: Client| {
        let client = headers.iter().fold(client, |client, (name, value)| {
            client.with_header(name, value)
        });
        client.send(method, path, body.to_vec()).await
    };
    let remote = send(through_gateway(app)).await;
    let local = send(app.operator.clone()).await;
    assert_eq!(
        (remote.status, remote.text()),
        (local.status, local.text()),
        "{method} {path}"
    );
    assert_eq!(remote.bytes, local.bytes, "{method} {path}");
    assert_eq!(
        stable_headers(&remote),
        stable_headers(&local),
        "{method} {path}"
    );
    remote
}

#[tokio::test]
async fn an_encoded_character_in_a_name_never_reaches_another_thing() {
    let app = App::with_domain().await;
    app.post(THINGS, json!({"thing": "pump"})).await.is(201);
    let names = [
        "pump%232",
        "pump%3F2",
        "pump%3F",
        "pump%2Fkeys",
        "pump%25",
        "pum%2570",
        "pump%5C",
        "x%5C..%5Cpump",
        "x%2F..%2Fpump",
        "%2E%2E",
        "%2E",
        "pump%20",
        "pu%09mp",
        "pump%0A",
        "pump%00",
        "pump%C3%A9",
        "pump%22%3C%7B%7C%5E%60%5B",
    ];
    for name in names {
        same_reply(&app, &[], "DELETE", &format!("{THINGS}/{name}"), b"")
            .await
            .refuses(400, "not a valid name");
    }
    same_reply(&app, &[], "DELETE", &format!("{THINGS}/x/%2E%2E/pump"), b"")
        .await
        .refuses(404, "no such path");
    same_reply(&app, &[], "DELETE", "/v1/domains/acme%23/things/pump", b"")
        .await
        .refuses(400, "not a valid name");
    same_reply(&app, &[], "GET", &format!("{THINGS}/pum%70"), b"")
        .await
        .is(200)
        .has(json!({"thing": "pump"}));
    app.user("a+b@example.com").await;
    same_reply(&app, &[], "GET", "/v1/users/a%2Bb%40example.com", b"")
        .await
        .is(200);
}

#[tokio::test]
async fn routes_that_serve_several_paths_answer_as_the_local_server_does() {
    let app = App::with_domain().await;
    let origin = ("origin", "https://app.example.com");
    let preflight = [origin, ("access-control-request-method", "POST")];
    for path in [
        "/v1/users/admin/tokens",
        "/v1/domains/acme/keys",
        "/v1/domains/acme/metrics/latest",
    ] {
        same_reply(&app, &[], "GET", path, b"").await.is(200);
        same_reply(&app, &preflight, "OPTIONS", path, b"")
            .await
            .is(200);
        same_reply(&app, &[], "PUT", path, b"").await.is(405);
    }
    // Cut off at %3F, each of the last three paths would name the domain or one of its things.
    for rest in [
        "/nothing",
        "/nothing/x",
        "/keys%2Fx",
        "%3F/nothing",
        "%3F/nothing/x",
        "/things/t1%3F/nothing",
    ] {
        let path = format!("/v1/domains/acme{rest}");
        same_reply(&app, &[], "DELETE", &path, b"")
            .await
            .refuses(404, "no such path");
    }
    app.get("/v1/domains/acme").await.is(200);
}

#[tokio::test]
async fn an_event_that_is_no_valid_request_is_refused_without_a_panic() {
    let app = App::with_domain().await;
    app.post(METRICS, json!({"v": 1})).await.is(200);
    let cases = [
        (
            "metrics",
            json!({"rawQueryString": "from=not a <time>#é"}),
            400,
            "not a <time>#é",
        ),
        (
            "metrics",
            json!({"rawQueryString": "x".repeat(70_000)}),
            400,
            "not a valid HTTP request",
        ),
        (
            "metrics",
            json!({"body": "not base64", "isBase64Encoded": true}),
            400,
            "not a valid HTTP request",
        ),
        (
            "metrics",
            json!({"headers": {"a b": "\n"}}),
            400,
            "not a valid HTTP request",
        ),
        (
            "metrics",
            json!({"headers": {"host": "a b", "x-forwarded-proto": "?"}}),
            401,
            "needs a token",
        ),
        (
            "things",
            json!({"rawPath": format!("{THING}#2")}),
            400,
            "`t1#2` is not a valid name",
        ),
        (
            "things",
            json!({"rawPath": format!("{THING}?2")}),
            400,
            "`t1?2` is not a valid name",
        ),
        (
            "adapters",
            json!({"rawPath": "/query", "rawQueryString": "q=SHOW DATABASES"}),
            200,
            "acme",
        ),
    ];
    for (function, changes, status, cause) in cases {
        let mut event = json!({
            "routeKey": "$default",
            "rawPath": METRICS,
            "headers": {"authorization": format!("Bearer {}", app.token.as_ref().unwrap())},
            "requestContext": {"http": {"method": "GET"}},
        });
        event
            .as_object_mut()
            .unwrap()
            .extend(changes.as_object().unwrap().clone());
        let (actual_status, body) = invoke(&app, function, &event.to_string()).await;
        assert!(
            actual_status == status && body.to_string().contains(cause),
            "{cause}: {actual_status} {body}"
        );
    }
}

#[tokio::test]
async fn replies_keep_their_bodies_and_every_value_of_their_headers() {
    let app = App::with_domain().await;
    app.post(
        METRICS,
        readings("2025-11-01T00:00:00Z", 60, 60, |_| json!({"room": "Küche"})),
    )
    .await
    .is(200);
    let origin = ("origin", "https://app.example.com");
    for query in [
        "",
        "?format=csv",
        "?format=ndjson",
        "?limit=50&from=2025-11-01T01:00:00%2B01:00",
    ] {
        for encoding in ["gzip", "identity"] {
            let headers = [origin, ("accept-encoding", encoding)];
            let reply = same_reply(&app, &headers, "GET", &format!("{METRICS}{query}"), b"")
                .await
                .is(200);
            assert!(
                ["origin", "accept-encoding"]
                    .iter()
                    .all(|name| reply.header("vary").contains(name)),
                "{query}"
            );
        }
    }
    same_reply(
        &app,
        &[origin, ("access-control-request-method", "POST")],
        "OPTIONS",
        METRICS,
        b"",
    )
    .await
    .is(200);
    same_reply(&app, &[], "GET", "/openapi.json", b"")
        .await
        .is(200);
    same_reply(&app, &[], "HEAD", THING, b"").await.is(200);
    same_reply(&app, &[], "PUT", METRICS, b"").await.is(405);
    same_reply(&app, &[], "GET", &format!("{METRICS}?limit=1&limit=2"), b"")
        .await
        .refuses(400, "given twice");
    same_reply(&app, &[], "GET", "/", b"").await.is(200);
}

#[tokio::test]
async fn a_body_that_the_gateway_damaged_is_refused_with_the_cause() {
    let app = App::with_domain().await;
    let remote = through_gateway(&app);
    for media_type in ["application/json", "text/csv", "text/plain; charset=utf-8"] {
        let typed = remote.with_header("content-type", media_type);
        for client in [typed.with_header("content-encoding", "gzip"), typed] {
            let reply = client.send("POST", METRICS, gzip(b"{\"v\": 1}")).await;
            reply
                .refuses(415, "gzip body is damaged: API Gateway")
                .has(json!({"code": "damaged_body"}));
        }
    }
    let csv = remote.with_header("content-type", "text/csv");
    csv.send("POST", METRICS, WINDOWS_1252_CSV)
        .await
        .refuses(415, "line 3 has U+FFFD")
        .refuses(415, "application/csv");
    csv.send("POST", METRICS, vec![0xb0_u8; 3 << 19])
        .await
        .refuses(415, "API Gateway");
    csv.without_token()
        .send("POST", METRICS, WINDOWS_1252_CSV)
        .await
        .is(401);
    let json = remote.with_header("content-type", "application/json");
    json.send("POST", METRICS, &b"{\"unit\": \"\xb0C\"}"[..])
        .await
        .refuses(415, "API Gateway");
    json.send("PATCH", "/v1/users/admin", &b"{\"name\": \"J\xf6rg\"}"[..])
        .await
        .refuses(415, "API Gateway");
    assert!(app.items("metrics").await.is_empty());
}

#[tokio::test]
async fn line_protocol_loses_only_the_lines_that_the_gateway_damaged() {
    let app = App::with_domain().await;
    let text = [("content-type", "text/plain; charset=utf-8")];
    let lines = b"m,host=t1 a=\"\xb0C\" 1761955200\nm,host=t1 b=1 1761955260";
    let reply = same_reply(&app, &text, "POST", "/write?db=acme&precision=s", lines)
        .await
        .is(400);
    assert!(
        reply.text().contains("not valid UTF-8") && reply.text().contains("partial write"),
        "{}",
        reply.text()
    );
    assert_eq!(app.items("metrics").await.len(), 1);

    let remote = through_gateway(&app).with_header("content-type", "text/plain");
    let reply = remote
        .send("POST", "/api/v2/write?bucket=acme", gzip(b"m,host=t1 b=2"))
        .await
        .is(415);
    assert!(reply["message"].as_str().unwrap().contains("API Gateway"));
}

#[tokio::test]
async fn bodies_with_a_binary_content_type_arrive_unchanged() {
    let app = App::with_domain().await;
    let remote = through_gateway(&app);
    let csv = remote.with_header("content-type", "application/csv");
    let with_encoding = format!("{METRICS}?encoding=windows-1252");
    csv.send("POST", METRICS, WINDOWS_1252_CSV)
        .await
        .refuses(400, "not valid UTF-8");
    csv.send("POST", &with_encoding, WINDOWS_1252_CSV)
        .await
        .has(json!({"stored": 2}));
    csv.with_header("content-encoding", "gzip")
        .send("POST", &with_encoding, gzip(WINDOWS_1252_CSV))
        .await
        .is(200);
    let binary = remote.with_header("content-type", "application/octet-stream");
    let reading = json!({"timestamp": "2025-11-02", "room": "\u{fffd}"}).to_string();
    binary
        .send("POST", METRICS, gzip(reading.as_bytes()))
        .await
        .is(200);
    let escaped = r#"{"timestamp": "2025-11-03", "room": "\ufffd!"}"#;
    remote
        .with_header("content-type", "application/json")
        .post(METRICS, escaped)
        .await
        .is(200);
    assert_eq!(
        column(&remote.all(METRICS).await, "room"),
        json!(["hall", "Küche", "\u{fffd}", "\u{fffd}!"])
    );
}

#[tokio::test]
async fn the_influxdb_routes_work_under_a_prefix() {
    let app = App::with_domain().await;
    assert_eq!(
        through_gateway(&app).get("/ping").await.text(),
        "Healthy Connection"
    );
    let ping = same_reply(&app, &[], "GET", "/influx/ping", b"")
        .await
        .is(204);
    assert_eq!(ping.header("x-influxdb-version"), "1.8.10");
    for (index, path) in ["write", "api/v2/write", "api/v3/write_lp"]
        .into_iter()
        .enumerate()
    {
        let line = format!("m,host=t1 v={index} {}", 1_761_955_200 + index);
        same_reply(
            &app,
            &[],
            "POST",
            &format!("/influx/{path}?db=acme&precision=s"),
            line.as_bytes(),
        )
        .await
        .is(204);
    }
    let reply = same_reply(
        &app,
        &[],
        "POST",
        "/influx/query?db=acme",
        b"q=SELECT+count(v)+FROM+m",
    )
    .await;
    assert_eq!(reply["results"][0]["series"][0]["values"][0][1], 3);
}
