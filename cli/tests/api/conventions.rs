//! HTTP conventions that all routes share: ETags, gzip, CORS, problem replies and cursors.

use std::io::{Read, Write};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};

use crate::support::*;

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[tokio::test]
async fn if_match_guards_changes_and_deletes() {
    let app = App::with_domain().await;
    app.member("acme", "u", "viewer").await;
    app.post("/v1/domains/acme/things", json!({"thing": "t1"}))
        .await
        .is(201);
    for (method, path, change) in [
        (
            "PUT",
            "/v1/domains/acme/memberships/u",
            r#"{"role": "editor"}"#,
        ),
        ("PATCH", "/v1/users/u", r#"{"name": "New"}"#),
        ("PATCH", "/v1/domains/acme/things/t1", r#"{"name": "New"}"#),
        ("PATCH", "/v1/domains/acme", r#"{"name": "New"}"#),
    ] {
        let guarded = app.with_header("if-match", app.get(path).await.header("etag"));
        let changed = guarded.send(method, path, change).await.is(200);
        assert_eq!(changed.header("etag"), app.get(path).await.header("etag"));
        guarded
            .send(method, path, change)
            .await
            .refuses(412, "If-Match");
        guarded.delete(path).await.refuses(412, "If-Match");
        assert!(
            app.with_header("if-match", changed.header("etag"))
                .delete(path)
                .await
                .status
                < 300
        );
    }
}

#[tokio::test]
async fn concurrent_patches_all_take_effect() {
    let app = App::with_domain().await;
    app.post("/v1/domains/acme/things", json!({"thing": "t1"}))
        .await
        .is(201);
    let patches = ["a", "b", "c", "d"]
        .map(|key| app.patch("/v1/domains/acme/things/t1", json!({"labels": {key: "x"}})));
    futures_util::future::join_all(patches)
        .await
        .into_iter()
        .for_each(|reply| drop(reply.is(200)));
    app.get("/v1/domains/acme/things/t1")
        .await
        .has(json!({"labels": {"a": "x", "b": "x", "c": "x", "d": "x"}}));
}

#[tokio::test]
async fn gzip_works_both_ways() {
    let app = App::with_domain().await;
    let body = readings("2025-11-01T00:00:00Z", 60, 100, |index| json!({"v": index})).to_string();
    app.with_header("content-encoding", "gzip")
        .send("POST", METRICS, gzip(body.as_bytes()))
        .await
        .has(json!({"stored": 100}));
    let packed = app
        .with_header("accept-encoding", "gzip")
        .get(METRICS)
        .await;
    assert_eq!(packed.header("content-encoding"), "gzip");
    let mut text = String::new();
    GzDecoder::new(&packed.bytes[..])
        .read_to_string(&mut text)
        .unwrap();
    assert_eq!(text, app.get(METRICS).await.text());
}

#[tokio::test]
async fn cors_answers_listed_origins_before_any_token() {
    let app = App::new().await;
    let from = |origin| {
        app.without_token()
            .with_header("origin", origin)
            .with_header("access-control-request-method", "PATCH")
    };
    let preflight = from("https://app.example.com")
        .send("OPTIONS", "/v1/domains/acme", ())
        .await
        .is(200);
    assert_eq!(
        preflight.header("access-control-allow-origin"),
        "https://app.example.com"
    );
    assert!(
        preflight
            .header("access-control-allow-headers")
            .contains("authorization")
    );
    let refusal = from("https://app.example.com").get("/v1/me").await.is(401);
    assert!(
        refusal
            .header("access-control-expose-headers")
            .contains("etag")
    );
    assert!(
        !from("https://evil.example.com")
            .get("/health")
            .await
            .headers
            .contains_key("access-control-allow-origin")
    );
}

#[tokio::test]
async fn unknown_paths_methods_and_credentials_get_problems() {
    let app = App::new().await;
    app.get("/v1/nothing").await.refuses(404, "/openapi.json");
    assert!(
        app.put("/v1/users", "{}")
            .await
            .refuses(405, "PUT")
            .header("allow")
            .contains("POST")
    );
    assert_eq!(
        app.without_token()
            .get("/v1/me")
            .await
            .refuses(401, "Bearer")
            .header("www-authenticate"),
        "Bearer"
    );
    app.with_header("authorization", "Bearer another_token_of_some_length")
        .get("/v1/me")
        .await
        .refuses(401, "once");
    app.with_token(&format!("{0},Bearer {0}", app.token.as_ref().unwrap()))
        .get("/v1/me")
        .await
        .is(401);
}

#[tokio::test]
async fn a_cursor_works_only_for_its_own_query() {
    let app = App::new().await;
    for domain in ["a", "b"] {
        app.post("/v1/domains", json!({"domain": domain}))
            .await
            .is(201);
        let two = readings("2025-11-01T00:00:00Z", 60, 2, |_| json!({"owner": domain}));
        app.post(&format!("/v1/domains/{domain}/things/t1/metrics"), two)
            .await
            .is(200);
        app.post(
            &format!("/v1/domains/{domain}/things"),
            json!({"thing": "t2"}),
        )
        .await
        .is(201);
    }
    for list in ["things", "things/t1/metrics"] {
        let first = app.get(&format!("/v1/domains/a/{list}?limit=1")).await;
        let cursor = first["next"].as_str().unwrap();
        assert_eq!(
            app.get(&format!("/v1/domains/a/{list}?cursor={cursor}"))
                .await
                .items()
                .len(),
            1
        );
        app.get(&format!("/v1/domains/b/{list}?cursor={cursor}"))
            .await
            .refuses(400, "`cursor`");
        app.get(&format!("/v1/domains/a/{list}?cursor={}", &cursor[1..]))
            .await
            .refuses(400, "`cursor`");
    }
}
