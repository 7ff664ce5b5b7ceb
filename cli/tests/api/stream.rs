//! The worker's stream handler, and the embedded store's stream.

use crate::{
    events::invoke,
    support::{proxy::DbReply, *},
};

async fn records(app: &App) -> Vec<Value> {
    let records = app.proxy.stream.read(1_000).await.unwrap();
    records
        .iter()
        .map(|record| serde_json::from_str(&record.json).unwrap())
        .collect()
}

async fn failures(app: &App, records: &[Value]) -> Value {
    invoke(app, "worker", &json!({"Records": records}).to_string())
        .await
        .1["batchItemFailures"]
        .clone()
}

#[tokio::test]
async fn a_failing_thing_is_reported_by_its_first_record_and_holds_up_no_other() {
    let app = App::with_domain().await;
    for thing in ["a", "b", "c", "b"] {
        app.post(
            &format!("/v1/domains/acme/things/{thing}/metrics"),
            json!({"v": 1}),
        )
        .await
        .is(200);
        app.advance(1);
    }
    app.proxy.hook(|call| async move {
        let is_b = call.is("PutItem", "digests") && call.body.to_string().contains("acme.b");
        if is_b {
            DbReply::error(400, "AccessDeniedException")
        } else {
            call.forward().await
        }
    });
    let records = records(&app).await;
    assert_eq!(
        failures(&app, &records).await,
        json!([{"itemIdentifier": records[1]["dynamodb"]["SequenceNumber"]}])
    );
    assert_eq!(app.items("digests").await.len(), 2);
    app.proxy.unhook();
    assert_eq!(failures(&app, &records[1..]).await, json!([]));
    assert_eq!(app.items("digests").await.len(), 3);
}

#[tokio::test]
async fn another_tool_s_row_registers_its_thing_and_updates_its_day_block() {
    let app = App::with_domain().await;
    for key in ["acme.pump%2E1", "acme.gone", "nowhere.t1", "no dot"] {
        app.put_item(
            "metrics",
            json!({"domain.thing": key, "timestamp": "2025-11-10T00:00:00Z", "v": 1}),
        )
        .await;
    }
    app.delete_item(
        "metrics",
        json!({"domain.thing": "acme.gone", "timestamp": "2025-11-10T00:00:00Z"}),
    )
    .await;
    app.post(
        METRICS,
        readings("2025-11-10T00:00:00Z", 3_600, 24, |_| json!({"v": 1})),
    )
    .await
    .is(200);
    app.run_worker().await;
    assert_eq!(
        column(&app.all("/v1/domains/acme/things").await, "thing"),
        json!(["pump.1", "t1"])
    );

    app.put_row("2025-11-10T05:30:00Z", json!({"v": 100})).await;
    app.drain_stream().await;
    app.get(&format!("{METRICS}/aggregate?fn=sum"))
        .await
        .has(json!({"items": [{"v.sum": 124}]}));
}

#[tokio::test]
async fn a_removal_by_ttl_costs_nothing() {
    let app = App::with_domain().await;
    let expired = json!({"domain.thing": "acme.t1", "timestamp": "2020-01-01T00:00:00Z", "$expires": 1_700_000_000});
    app.put_item("metrics", expired).await;
    app.proxy.embedded.sweep_ttl().await.unwrap();
    let records = records(&app).await;
    assert!(records.len() == 2 && app.items("metrics").await.is_empty());
    app.proxy.hook(|_| async { panic!("no call is needed") });
    assert_eq!(failures(&app, &records[1..]).await, json!([]));
}

#[tokio::test]
async fn the_local_stream_resumes_and_its_numbers_never_start_over() {
    let app = App::with_domain().await;
    app.post(
        METRICS,
        readings("2025-11-20T00:00:00Z", 1, 5, |_| json!({"v": 1})),
    )
    .await
    .is(200);
    let positions = async || {
        let records = app
            .proxy
            .embedded
            .stream("iot-metrics")
            .unwrap()
            .read(100)
            .await
            .unwrap();
        Vec::from_iter(records.iter().map(|record| record.position))
    };
    let first = positions().await;
    app.proxy.stream.consume(first[2]).await.unwrap();
    assert_eq!(positions().await, first[3..]);
    app.drain_stream().await;
    assert!(positions().await.is_empty());
    app.post(METRICS, json!({"v": 1})).await.is(200);
    let [next] = positions().await[..] else {
        panic!("one record is new")
    };
    // Rewinding the stream finds only the records that have not been trimmed.
    app.proxy.stream.consume(0).await.unwrap();
    assert_eq!(positions().await, [first[4], next]);
}
