//! Fuzz targets for the parsers that are reached through an HTTP route. No input may cause a 5xx
//! reply or reveal another domain's data.

use std::sync::LazyLock;

use axum::{
    Router,
    body::{Body, to_bytes},
    extract::FromRequestParts,
    http::Request,
};
use embedded::Embedded;
use serde_json::{Value, json, value::RawValue};
use shared::access::System;
use store::{Clock, Store};
use thingstead::install;
use tokio::runtime::Runtime;
use tower::ServiceExt;

use crate::clock::NOW;

/// Text that occurs only in the names and values of the domain that the caller may not see.
const SECRET: &str = "x7q9secret";
const PAGED_ROUTES: [&str; 12] = [
    "things?limit=1",
    "memberships?limit=1",
    "keys?limit=1",
    "rules?limit=1",
    "alerts?limit=1",
    "audit?limit=1",
    "metrics/latest?limit=1",
    "metrics?limit=5",
    "metrics?limit=5&via=time_index&order=desc",
    "things/t1/metrics?limit=5&order=desc",
    "things/t1/metrics/aggregate?limit=5&every=1h&fill=previous&fn=mean,increase",
    "metrics/aggregate?limit=5&every=1mo&by=thing&fill=null&tz=Pacific/Apia",
];

/// An installation with two domains, and a key for only one of them.
struct Installation {
    runtime: Runtime,
    router: Router,
    token: String,
    _folder: tempfile::TempDir,
}

static INSTALLATION: LazyLock<Installation> = LazyLock::new(|| {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    let folder = tempfile::tempdir().unwrap();
    let client = store::client(Embedded::open(folder.path()).unwrap().config());
    let store = Store::new(client, "iot-", Clock::new(|| NOW));
    let system = System::new(store.clone());
    runtime
        .block_on(install::create_missing_tables(&system))
        .unwrap();
    let token = runtime
        .block_on(install::issue_operator_token(
            &system,
            &"admin".parse().unwrap(),
            "fuzz",
        ))
        .unwrap();
    let router = thingstead::app::router(|_| store.clone(), &web::Cors::default());
    let mut installation = Installation {
        runtime,
        router,
        token,
        _folder: folder,
    };
    for (domain, text) in [("acme.t1", SECRET), ("acme", "open")] {
        installation.create(
            "/v1/domains",
            &json!({"domain": domain, "time_index": true}),
        );
        let point = |n: i64| {
            let thing = ["t1", text][n as usize % 2];
            let at = NOW.as_second() - n * n * 600;
            json!({"thing": thing, "timestamp": at, "m.v": n * 7 % 5, "m.v{a=b}": 0.5, "m.door": text, "on": n > 4})
        };
        installation.create(
            &format!("/v1/domains/{domain}/metrics"),
            &(0..10).map(point).collect(),
        );
    }
    installation.token =
        installation.create("/v1/domains/acme/keys", &json!({"role": "admin"}))["token"]
            .as_str()
            .unwrap()
            .to_owned();
    installation
});

impl Installation {
    fn send(&self, method: &str, path: &str, body: String) -> (u16, String) {
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header("authorization", format!("Bearer {}", self.token));
        self.runtime.block_on(async {
            let reply = self
                .router
                .clone()
                .oneshot(request.body(Body::from(body)).unwrap())
                .await
                .unwrap();
            let status = reply.status().as_u16();
            let bytes = to_bytes(reply.into_body(), usize::MAX).await.unwrap();
            (status, String::from_utf8(bytes.into()).unwrap())
        })
    }

    fn create(&self, path: &str, body: &Value) -> Value {
        let (status, reply) = self.send("POST", path, body.to_string());
        assert!(status < 300, "{reply}");
        serde_json::from_str(&reply).unwrap()
    }

    /// Asserts that the reply is JSON and no 5xx, and that it contains [`SECRET`] only if the input
    /// could have supplied it.
    fn assert_safe_reply(&self, method: &str, path: &str, body: String, input: &[u8]) {
        let (status, reply) = self.send(method, path, body);
        assert!(status < 500, "{status} {reply}");
        assert!(
            !reply.contains(SECRET) || String::from_utf8_lossy(input).contains(&SECRET[..4]),
            "{reply}"
        );
        serde_json::from_str::<&RawValue>(&reply).unwrap();
    }
}

fn url_encode(bytes: &[u8]) -> String {
    form_urlencoded::byte_serialize(bytes).collect()
}

/// The input is an InfluxQL query.
pub fn influxql(input: &[u8]) {
    let bound = url_encode(br#"{"n": 1, "s": "t1"}"#);
    INSTALLATION.assert_safe_reply(
        "POST",
        &format!("/query?db=acme&params={bound}"),
        format!("q={}", url_encode(input)),
        input,
    );
}

/// The first byte chooses the route, and the rest is a pagination position. A position that is
/// valid JSON is encoded as a valid cursor, which any client could also do.
pub fn cursors(input: &[u8]) {
    let Some((choice, position)) = input.split_first() else {
        return;
    };
    let path = format!(
        "/v1/domains/acme/{}",
        PAGED_ROUTES[usize::from(*choice) % PAGED_ROUTES.len()]
    );
    let (mut parts, ()) = Request::get(&path).body(()).unwrap().into_parts();
    let Ok(pagination) = INSTALLATION
        .runtime
        .block_on(web::Pagination::from_request_parts(&mut parts, &()))
    else {
        panic!("{path}")
    };
    let cursor = serde_json::from_slice::<&RawValue>(position)
        .map_or(url_encode(position), |json| pagination.encode_cursor(&json));
    INSTALLATION.assert_safe_reply(
        "GET",
        &format!("{path}&cursor={cursor}"),
        String::new(),
        input,
    );
}
