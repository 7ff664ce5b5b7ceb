//! Day blocks change what a query costs, and never its answer.

use aws_sdk_dynamodb::{primitives::Blob, types::AttributeValue};

use crate::support::*;

const QUERIES: [&str; 9] = [
    "?limit=10000",
    "?order=desc&limit=10000",
    "?fields=rare,text&from=2025-11-11T03:00:00.5Z&to=2025-11-14T07:00&limit=10000",
    "/aggregate?fn=count,sum,mean,min,max,first,last,stddev,median,p99.5",
    "/aggregate?fn=count,mean,max&every=1d&tz=Asia/Kathmandu",
    "/aggregate?fn=increase,integral,time_above,max_gap&threshold=20&every=5h&from=2025-11-12T10:00&to=2025-11-20",
    "/aggregate?fn=mean&every=6h&fill=previous&fields=rare",
    "/aggregate?points=7&from=2025-11-10&to=2025-11-16",
    "/latest",
];

async fn answers(app: &App) -> Vec<String> {
    let mut answers = Vec::new();
    for query in QUERIES {
        answers.push(
            app.get(&format!("{METRICS}{query}"))
                .await
                .is(200)
                .text()
                .into_owned(),
        );
    }
    answers
}

/// An installation with readings from 10 to 15 November. The 13th has too few rows for a block.
async fn with_history() -> App {
    let app = App::with_domain().await;
    let mut random = fastrand::Rng::with_seed(7);
    let mut lines = Vec::new();
    for index in (0..6 * 96).filter(|index| index / 96 != 3 || index % 10 == 0) {
        let time = 1_762_732_800_000_i64 + index * 900_000 + random.i64(..999).rem_euclid(999);
        let walk = random.u8(..40);
        let rare = match index % 50 {
            7 => r#","rare":9007199254740993,"text":"007""#,
            8 => r#","rare":18446744073709551615,"text":"1e5","list":[1,null,{"a":"é"}]"#,
            9 => {
                r#","rare":0.1,"a.b":-0.000001,"on":true,"pi":3.14159265358979323846264338327950288"#
            }
            _ => "",
        };
        lines.push(format!(
            r#"{{"timestamp":{time},"t":{walk}.{},"noise":{}{rare}}}"#,
            index % 10,
            random.f64()
        ));
    }
    app.post(&format!("{METRICS}?mode=replace"), lines.join("\n"))
        .await
        .is(200);
    app
}

#[tokio::test]
async fn every_query_gives_the_same_bytes_from_blocks_as_from_rows() {
    let app = with_history().await;
    let from_rows = answers(&app).await;
    let all = app.all(METRICS).await;
    assert!(
        from_rows[0].contains(r#""rare":18446744073709551615"#)
            && from_rows[0].contains("3.14159265358979323846")
    );
    app.run_worker().await;
    assert_eq!(
        app.digests("day#").await,
        ["10", "11", "12", "14", "15"].map(|day| format!("day#2025-11-{day}"))
    );
    assert_eq!(answers(&app).await, from_rows);
    assert_eq!(app.all(&format!("{METRICS}?limit=37")).await, all);
    assert_eq!(
        app.all(&format!("{METRICS}?limit=96&order=desc")).await,
        Vec::from_iter(all.into_iter().rev())
    );

    // Delete the rows of the packed days without running the worker, so that the answers can only
    // come from blocks.
    for item in app.items("metrics").await {
        let at = item["timestamp"].as_s().unwrap();
        if !at.starts_with("2025-11-13") {
            app.delete_item(
                "metrics",
                json!({"domain.thing": "acme.t1", "timestamp": at}),
            )
            .await;
        }
    }
    assert_eq!(answers(&app).await[..5], from_rows[..5]);
    app.post(&format!("{METRICS}/rebuild"), "")
        .await
        .has(json!({"blocks": 0, "next": null}));
    assert_eq!(app.all(METRICS).await.len(), 10);
}

#[tokio::test]
async fn a_claimed_or_damaged_block_is_ignored_and_rebuilt() {
    let app = with_history().await;
    let from_rows = answers(&app).await;
    app.run_worker().await;
    let mut items = app.items("digests").await;
    items.retain(|item| item.contains_key("data"));
    items[0].insert(
        "data".into(),
        AttributeValue::B(Blob::new([1, 2, 3, 4, 5, 6])),
    );
    items[1].insert("parts".into(), AttributeValue::N("2".into()));
    items[2].retain(|name, _| name != "parts" && name != "data");
    for item in items {
        app.dynamodb
            .put_item()
            .table_name(app.table("digests"))
            .set_item(Some(item))
            .send()
            .await
            .unwrap();
    }
    assert_eq!(answers(&app).await, from_rows);
    app.post(METRICS, json!({"timestamp": "2025-11-01", "t": 1}))
        .await
        .is(200);
    app.run_worker().await;
    let data = app.items("digests").await.into_iter().filter(|item| {
        item.get("parts")
            .is_some_and(|parts| parts.as_n().unwrap() == "1")
    });
    assert_eq!(
        data.filter(|item| item["data"].as_b().unwrap().as_ref().len() > 100)
            .count(),
        5
    );
}

#[tokio::test]
async fn a_late_write_shows_at_once_and_its_day_is_packed_again_within_two_minutes() {
    let app = with_history().await;
    app.run_worker().await;
    app.post(
        METRICS,
        json!({"timestamp": "2025-11-11T12:34:56Z", "late": 1}),
    )
    .await
    .is(200);
    app.delete(&format!(
        "{METRICS}?from=2025-11-14T20:00&to=2025-11-15T01:00"
    ))
    .await
    .has(json!({"deleted": 20}));
    assert_eq!(
        app.digests("day#").await,
        ["day#2025-11-10", "day#2025-11-12"]
    );
    let expected = json!({"items": [{"late.count": 1, "t.count": 5 * 96 + 10 - 20}]});
    app.get(&format!("{METRICS}/aggregate?fn=count"))
        .await
        .has(expected.clone());
    // Further late writes must not postpone the rebuild.
    for _ in 0..3 {
        app.advance(20);
        app.post(METRICS, json!({"timestamp": "2025-11-01", "other": 1}))
            .await
            .is(200);
    }
    app.tick().await;
    assert_eq!(app.digests("day#").await.len(), 5);
    app.get(&format!("{METRICS}/aggregate?fn=count"))
        .await
        .has(expected);
}

#[tokio::test]
async fn a_day_is_packed_in_the_hours_after_it_closes() {
    let app = App::with_domain().await;
    app.post(
        METRICS,
        readings("2025-11-20T00:00:00Z", 600, 72, |_| json!({"v": 1})),
    )
    .await
    .is(200);
    app.drain_stream().await;
    app.advance(13 * 3_600 - 1);
    app.tick().await;
    assert!(app.digests("day#").await.is_empty());
    app.advance(4 * 3_600 + 1);
    app.tick().await;
    assert_eq!(app.digests("day#").await, ["day#2025-11-20"]);
    assert!(app.items("jobs").await.is_empty());
}

#[tokio::test]
async fn a_large_day_goes_in_parts_and_a_huge_or_odd_one_stays_in_rows() {
    let app = App::with_domain().await;
    let mut random = fastrand::Rng::with_seed(1);
    for (day, length) in [(10, 100_000), (11, 350_000), (12, 1)] {
        for hour in 0..16 {
            let text: String = (0..length).map(|_| random.alphanumeric()).collect();
            app.post(
                METRICS,
                json!({"timestamp": format!("2025-11-{day}T{hour:02}:00Z"), "text": text}),
            )
            .await
            .is(200);
        }
    }
    app.put_row("2025-11-12 afternoon", json!({"text": "unreadable"}))
        .await;
    let from_rows = app.all(METRICS).await;
    app.run_worker().await;
    assert_eq!(
        app.digests("day#").await,
        ["10", "10#1", "10#2", "10#3", "11", "12"].map(|key| format!("day#2025-11-{key}"))
    );
    assert!(app.all(METRICS).await == from_rows);
    assert!(
        app.all(&format!("{METRICS}?order=desc"))
            .await
            .iter()
            .eq(from_rows.iter().rev())
    );
    app.get(&format!("{METRICS}/aggregate?fn=count"))
        .await
        .has(json!({"items": [{"text.count": 48}]}))
        .warns("skipped");
    app.delete(&format!("{METRICS}?from=2025-11-10&to=2025-11-10T00:01"))
        .await
        .is(200);
    assert!(app.digests("day#2025-11-10").await.is_empty());
}

#[tokio::test]
async fn rebuild_goes_on_from_its_cursor() {
    let app = with_history().await;
    let from_rows = answers(&app).await;
    let advance = app.clock_advancer();
    app.proxy.hook(move |call| {
        advance(if call.is("PutItem", "digests") { 5 } else { 0 });
        call.forward()
    });
    let mut path = format!("{METRICS}/rebuild");
    let mut blocks = Vec::new();
    loop {
        let reply = app.post(&path, "").await.is(200);
        blocks.push(reply["blocks"].as_u64().unwrap());
        let Some(cursor) = reply["next"].as_str() else {
            break;
        };
        path = format!("{METRICS}/rebuild?cursor={cursor}");
    }
    assert_eq!(blocks, [2, 2, 1]);
    assert_eq!(
        (app.digests("").await.len(), answers(&app).await),
        (6, from_rows)
    );
}

#[tokio::test]
async fn a_recreated_thing_inherits_no_digest() {
    let app = with_history().await;
    app.run_worker().await;
    app.delete("/v1/domains/acme/things/t1").await.is(202);
    app.settle().await;
    app.drain_stream().await;
    assert!(app.items("digests").await.is_empty() && app.items("things").await.is_empty());
    app.post(METRICS, json!({"new": 1})).await.is(200);
    assert_eq!(
        app.get(&format!("{METRICS}/latest")).await["fields"]
            .as_object()
            .unwrap()
            .len(),
        1
    );
}
