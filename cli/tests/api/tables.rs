//! CSV in request bodies and in replies.

use crate::support::*;

#[tokio::test]
async fn a_csv_body_is_known_by_its_type_or_its_content() {
    let app = App::with_domain().await;
    let body = b"\xef\xbb\xbftime;temp\r\n2025-02-03T04:05:00Z;18,5\r\n";
    for client in [
        app.with_header("content-type", "text/csv; charset=utf-8"),
        app.operator.clone(),
    ] {
        client
            .send("POST", METRICS, &body[..])
            .await
            .is(200)
            .has(json!({"stored": 1}));
    }
    assert_eq!(
        app.all(METRICS).await,
        [json!({"timestamp": "2025-02-03T04:05:00Z", "temp": 18.5})]
    );
    app.post(
        "/v1/domains/acme/metrics",
        "device,when,v\na,2025-01-01 10:00,1\nb,2025-01-01 10:00,2",
    )
    .await
    .has(json!({"stored": 2}));
}

#[tokio::test]
async fn missing_cells_are_counted_and_bad_ones_named() {
    let app = App::with_domain().await;
    let rows = |cells: &[&str]| {
        "time,v\n".to_owned()
            + &String::from_iter(
                cells
                    .iter()
                    .zip(10..)
                    .map(|(cell, day)| format!("2025-01-{day},{cell}\n")),
            )
    };
    let errors = json!({"errors": [{"line": 3, "field": "v"}, {"line": 4, "field": "v"}]});
    app.post(METRICS, rows(&["1", "Infinity", "1e999"]))
        .await
        .refuses(422, "column 2")
        .has(errors);
    app.post(METRICS, "d,v\n03/04/2025,1")
        .await
        .refuses(422, "`date_order`");
    app.post(METRICS, "a,b\n1,2")
        .await
        .refuses(422, "`time_field`");
    app.post(&format!("{METRICS}?date_order=dmy"), json!({"v": 1}))
        .await
        .refuses(422, "CSV");
    app.post(
        METRICS,
        "time,v\n".to_owned() + &"2025-01-01,1\n".repeat(10_001),
    )
    .await
    .refuses(413, "10000");
    assert!(app.items("metrics").await.is_empty());
    app.post(METRICS, rows(&["4", "NaN", "NA", "", "6"]))
        .await
        .has(json!({"stored": 2}))
        .warns("no value: 3");
    app.get(&format!("{METRICS}/aggregate?fn=count,mean"))
        .await
        .has(json!({"items": [{"v.count": 2, "v.mean": 5}]}));
    app.post(
        &format!("{METRICS}?date_order=mdy&partial=true"),
        "d,v\n03/04/2025,1\n03/05/2025,x",
    )
    .await
    .has(json!({"stored": 1, "rejected": 1}));
}

#[tokio::test]
async fn csv_has_every_column_is_safe_in_a_spreadsheet_and_imports_back() {
    let app = App::with_domain().await;
    let sent = json!([{"timestamp": "2025-01-01", "+x": -4.5, "note": "=2+3"}, {"timestamp": "2025-01-02", "late": "007", "note": "@home"}]);
    app.post(METRICS, sent).await.is(200);
    let reply = app
        .with_header("accept", "text/csv")
        .get(METRICS)
        .await
        .is(200);
    assert_eq!(reply.header("content-type"), "text/csv; charset=utf-8");
    assert_eq!(
        reply.text(),
        "timestamp,'+x,note,late\n2025-01-01T00:00:00Z,-4.5,'=2+3,\n2025-01-02T00:00:00Z,,'@home,'007\n"
    );
    let copy = METRICS.replace("t1", "t2");
    app.post(&copy, reply.text()).await.is(200);
    assert_eq!(app.all(&copy).await, app.all(METRICS).await);

    let csv = async |path: &str| {
        app.get(&format!("/v1/domains/acme/metrics{path}&format=csv"))
            .await
            .is(200)
    };
    let page = csv("?limit=1&field=note&field=never").await;
    assert_eq!(
        page.text(),
        "timestamp,thing,never,note\n2025-01-01T00:00:00Z,t1,,'=2+3\n"
    );
    assert!(page.header("link").contains("format=csv"));
    assert_eq!(
        csv("/aggregate?field=%2Bx&fn=sum").await.text(),
        "timestamp,'+x.sum\n2025-01-01T00:00:00Z,-9\n"
    );
    assert_eq!(
        csv("/latest?field=late&things=t2").await.text(),
        "timestamp,thing,field,value\n2025-01-02T00:00:00Z,t2,late,'007\n"
    );
}

#[tokio::test]
async fn a_sparse_page_stays_within_the_size_of_a_reply() {
    let app = App::with_domain().await;
    let sparse = readings(
        "2025-11-20T00:00:00Z",
        1,
        2_500,
        |index| json!({format!("f{index}"): 1}),
    );
    app.post(&format!("{METRICS}?mode=replace"), sparse)
        .await
        .is(200);
    let reply = app
        .get(&format!("{METRICS}?limit=10000&format=csv"))
        .await
        .is(200);
    assert!(reply.bytes.len() <= 4 << 20 && reply.headers.contains_key("link"));
}
