//! InfluxDB's retention policies.

use super::*;

const T: i64 = 1_763_596_800;

async fn run_query(app: &App, params: &str, query: &str) -> Value {
    let form = form_urlencoded::Serializer::new(String::new())
        .append_pair("q", query)
        .finish();
    let reply = app
        .post(&format!("/query?db=acme&epoch=s{params}"), form)
        .await
        .is(200);
    assert!(reply["results"][0]["error"].is_null(), "{}", reply.json);
    reply["results"][0]["series"][0]["values"].clone()
}

async fn write(key: &Client, path: &str, line: &str) {
    key.post(&format!("{path}&precision=s"), format!("{line} {T}"))
        .await
        .is(204);
}

#[tokio::test]
async fn policies_are_kept_apart_and_read_back_by_name() {
    let app = App::with_domain().await;
    let key = ingest_key(&app).await;
    write(&key, "/write?db=db", "http solar=3000").await;
    write(&key, "/write?db=db&rp=kwh", "http solar=3").await;
    write(&key, "/api/v2/write?bucket=db/daily", "http solar=30").await;
    write(&key, "/api/v2/write?bucket=another", "http grid=1").await;
    write(&key, "/write?rp=autogen", "http load=2").await;
    let row = json!({
        "timestamp": "2025-11-20T00:00:00Z", "http.solar": 3000, "http.grid": 1, "http.load": 2,
        "http.solar{_rp=kwh}": 3, "http.solar{_rp=daily}": 30,
    });
    assert_eq!(rows(&app, "http").await, json!([row]));

    for (params, source, value) in [
        ("", "http", 3000),
        ("", "autogen.http", 3000),
        ("", "acme..http", 3000),
        ("", "kwh.http", 3),
        ("", "acme.daily.http", 30),
        ("&rp=kwh", "http", 3),
    ] {
        assert_eq!(
            run_query(&app, params, &format!("SELECT solar FROM {source}")).await,
            json!([[T, value]]),
            "{source}"
        );
        assert_eq!(
            run_query(&app, params, &format!("SELECT sum(solar) FROM {source}")).await,
            json!([[0, value]])
        );
    }
    assert_eq!(
        run_query(&app, "", "SELECT * FROM kwh.http").await,
        json!([[T, 3, "http"]])
    );
    assert_eq!(
        run_query(&app, "", "SHOW FIELD KEYS FROM kwh.http").await,
        json!([["solar", "float"]])
    );
    assert_eq!(
        run_query(&app, "", "SHOW TAG KEYS").await,
        json!([["thing"]])
    );
    let policies = run_query(&app, "", "SHOW RETENTION POLICIES").await;
    assert_eq!(
        Value::from_iter(
            policies
                .as_array()
                .unwrap()
                .iter()
                .map(|row| row[0].clone())
        ),
        json!(["autogen", "daily", "kwh"])
    );
}

#[tokio::test]
async fn the_first_policy_keeps_the_plain_names_whatever_it_is_called() {
    let app = App::with_domain().await;
    let key = app.with_token(&thing_key(&app).await);
    write(&key, "/write?rp=kwh", "http solar=3").await;
    assert_eq!(
        run_query(&app, "", "SELECT solar FROM autogen.http").await,
        json!([[T, 3]]),
        "its only policy is its default"
    );
    write(&key, "/write?db=db", "http solar=3000").await;
    assert!(contains(
        &rows(&app, "t1").await,
        &json!([{"http.solar": 3, "http.solar{_rp=autogen}": 3000}])
    ));
    assert_eq!(
        run_query(&app, "", "SELECT solar FROM http").await,
        json!([[T, 3000]])
    );
    assert_eq!(
        run_query(&app, "", "SELECT solar FROM kwh.http").await,
        json!([[T, 3]])
    );
}

#[tokio::test]
async fn first_writes_to_two_policies_at_once_lose_nothing() {
    let app = App::with_domain().await;
    let key = ingest_key(&app).await;
    tokio::join!(
        write(&key, "/write?rp=a", "m v=1"),
        write(&key, "/write?rp=b", "m v=2")
    );
    assert_eq!(
        run_query(&app, "", "SELECT v FROM a.m").await,
        json!([[T, 1]])
    );
    assert_eq!(
        run_query(&app, "", "SELECT v FROM b.m").await,
        json!([[T, 2]])
    );
}
