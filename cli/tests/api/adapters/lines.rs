//! Writing InfluxDB line protocol.

use std::io::Write;

use base64::{Engine, engine::general_purpose::STANDARD};

use super::*;

const PATHS: [&str; 3] = ["/write", "/api/v2/write", "/api/v3/write_lp"];

#[tokio::test]
async fn every_form_of_credential_works_on_every_path() {
    let app = App::with_domain().await;
    let key = ingest_key(&app).await.token.unwrap();
    let basic = format!("Basic {}", STANDARD.encode(format!("anyone:{key}")));
    for path in PATHS {
        for header in [
            format!("Token {key}"),
            format!("token me:{key}"),
            format!("Bearer {key}"),
            basic.clone(),
        ] {
            let reply = app
                .without_token()
                .with_header("authorization", &header)
                .post(path, "m v=1")
                .await
                .is(204);
            assert!(reply.bytes.is_empty() && reply.header("x-influxdb-version") == "1.8.10");
        }
        app.without_token()
            .post(
                &format!("{path}?db=other&u=me&p={key}&rp=&consistency=any"),
                "m v=1",
            )
            .await
            .is(204);
    }
    let refused = app
        .without_token()
        .post("/api/v2/write", "m v=1")
        .await
        .is(401)
        .has(json!({"code": "unauthorized"}));
    assert!(
        refused["message"]
            .as_str()
            .unwrap()
            .starts_with("authorization failed")
    );
    assert!(
        app.post("/write?db=none", "m v=1").await.is(404)["error"]
            .to_string()
            .contains("database not found")
    );
    app.without_token()
        .get("/ping?verbose=true")
        .await
        .is(200)
        .has(json!({"version": "1.8.10"}));
    app.without_token().send("HEAD", "/ping", ()).await.is(204);
    let telegraf = app
        .with_token(&key)
        .post("/query", "q=CREATE+DATABASE+%22telegraf%22")
        .await
        .is(200);
    assert_eq!(telegraf.json, json!({"results": [{"statement_id": 0}]}));
}

#[tokio::test]
async fn each_version_has_its_own_default_precision() {
    let app = App::with_domain().await;
    let key = ingest_key(&app).await;
    let refused = key.post("/write", "room t=20 1750000000000").await.is(400);
    assert!(
        refused["error"].as_str().unwrap().contains("`precision`"),
        "{}",
        refused.json
    );
    app.get(&format!("{THINGS}/room")).await.is(404);
    key.post("/write?precision=ms", "room a=1 1750000000000")
        .await
        .is(204);
    key.post("/api/v2/write", "room b=2i 1750000000000000000")
        .await
        .is(204);
    key.post(
        "/api/v3/write_lp",
        "room c=t 1750000000\nroom d=\"x\" 1750000000000000",
    )
    .await
    .is(204);
    key.post("/write?precision=fortnight", "room a=1")
        .await
        .is(400);
    let row = json!({"timestamp": "2025-06-15T15:06:40Z", "room.a": 1, "room.b": 2, "room.c": true, "room.d": "x"});
    assert_eq!(rows(&app, "room").await, json!([row]));
}

#[tokio::test]
async fn good_lines_are_stored_before_bad_ones_are_refused() {
    let app = App::with_domain().await;
    let key = ingest_key(&app).await;
    let body = "# note\na v=1\nthis line is rather broken\nb v=1e200\nc v=2\r\n";
    key.post("/api/v3/write_lp?accept_partial=false", body)
        .await
        .is(400)
        .has(json!({"data": {"line_number": 3}}));
    assert_eq!(app.all(THINGS).await.len(), 0);

    let data =
        json!([{"line_number": 3, "original_line": "this line is rather "}, {"line_number": 4}]);
    key.post(PATHS[2], body)
        .await
        .is(400)
        .has(json!({"error": "partial write of line protocol occurred", "data": data}));
    assert_eq!(column(&app.all(THINGS).await, "thing"), json!(["a", "c"]));
    let first = key.post(PATHS[0], body).await.is(400);
    assert!(
        first["error"]
            .as_str()
            .unwrap()
            .starts_with("partial write: unable to parse 'this line is rather broken'")
    );
    key.post(PATHS[1], body)
        .await
        .is(400)
        .has(json!({"code": "invalid"}));
    assert!(
        key.post(PATHS[0], "broken").await["error"]
            .as_str()
            .unwrap()
            .starts_with("unable to parse")
    );
    key.post(PATHS[1], "a v=1\n".repeat(10_001))
        .await
        .is(413)
        .has(json!({"code": "request too large"}));
}

#[tokio::test]
async fn throttling_is_a_503_that_no_client_takes_for_bad_data() {
    let app = App::with_domain().await;
    let key = ingest_key(&app).await;
    app.proxy
        .hook(async |call| match call.is("UpdateItem", "metrics") {
            true => DbReply::error(400, "ProvisionedThroughputExceededException"),
            false => call.forward().await,
        });
    // The body also has a bad line. A 400 for that line would make the client drop the good one.
    let body = "a v=1 1750000000000000000\nbroken";
    for reply in futures_util::future::join_all(PATHS.map(|path| key.post(path, body))).await {
        let reply = reply.is(503);
        assert_eq!(reply.header("retry-after"), "2");
        assert!(
            !["partial write", "unable to parse", "retention policy"]
                .iter()
                .any(|drop| reply.text().contains(drop))
        );
    }
    app.proxy.unhook();
    key.post("/write", body).await.is(400);
    assert_eq!(rows(&app, "a").await.as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn series_of_one_thing_never_overwrite_each_other() {
    let app = App::with_domain().await;
    let wide = Vec::from_iter((0..600).map(|index| format!("f{index}={index}"))).join(",");
    let body = format!(
        "disk,path=/,host=Tank\\ 3 used=1\ndisk,host=Tank\\ 3,path=/var used=2\ndisk,device=Tank\\ 3,path=/ used=3\n\
         wide,host=Tank\\ 3 {wide}"
    );
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(body.as_bytes()).unwrap();
    let key = ingest_key(&app)
        .await
        .with_header("content-encoding", "gzip");
    key.send("POST", "/write", gzip.finish().unwrap())
        .await
        .is(204);

    let things = app
        .get(THINGS)
        .await
        .has(json!({"items": [{"name": "Tank 3"}]}));
    let row = &rows(&app, things.items()[0]["thing"].as_str().unwrap()).await[0];
    assert_eq!(row.as_object().unwrap().len(), 1 + 3 + 600);
    let by_host = app
        .get("/query?db=acme&q=SELECT+sum(used)+FROM+disk+WHERE+path%3D'/var'+GROUP+BY+host")
        .await;
    by_host
        .has(json!({"results": [{"series": [{"tags": {"host": "Tank 3"}, "values": [["1970-01-01T00:00:00Z", 2]]}]}]}));
}

#[tokio::test]
async fn the_key_decides_the_thing() {
    let app = App::with_domain().await;
    app.with_token(&thing_key(&app).await)
        .post("/write", "m,host=other v=1")
        .await
        .is(204);
    assert_eq!(
        rows(&app, "t1").await,
        json!([{"timestamp": NOW, "m.v{host=other}": 1}])
    );
    let by_room = app
        .key(
            "/v1/domains/acme/keys",
            json!({"role": "ingest", "thing_tag": "room"}),
        )
        .await;
    by_room
        .post("/write", "m,host=h,room=attic v=1")
        .await
        .is(204);
    app.get(&format!("{THINGS}/attic"))
        .await
        .has(json!({"labels": {"room": "attic"}}));
    assert_eq!(
        rows(&app, "attic").await,
        json!([{"timestamp": NOW, "m.v{host=h}": 1}])
    );
}
