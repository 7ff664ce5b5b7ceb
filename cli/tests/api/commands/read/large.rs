//! Exports, backups and tables of many things, large rows and many fields.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use aws_sdk_dynamodb::types::{PutRequest, WriteRequest};

use super::Shell;
use crate::support::*;

const DOMAIN_METRICS: &str = "/v1/domains/acme/metrics";

fn lines(ndjson: &str) -> Vec<Value> {
    ndjson
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// Counts the queries of the metrics table from now on.
fn count_queries(app: &App) -> Arc<AtomicUsize> {
    let queries = Arc::new(AtomicUsize::new(0));
    let counter = queries.clone();
    app.proxy.hook(move |call| {
        counter.fetch_add(usize::from(call.is("Query", "metrics")), Relaxed);
        call.forward()
    });
    queries
}

#[tokio::test]
async fn an_export_takes_more_things_than_a_query_does_and_reads_each_once() {
    let shell = Shell::new(App::with_domain().await).await;
    for numbers in Vec::from_iter(0..10_000).chunks(25) {
        let put = |number: &i32| {
            let item =
                serde_dynamo::to_item(json!({"domain": "acme", "thing": format!("m{number}")}))
                    .unwrap();
            WriteRequest::builder()
                .put_request(PutRequest::builder().set_item(Some(item)).build().unwrap())
                .build()
        };
        let batch = shell.dynamodb.batch_write_item();
        batch
            .request_items(shell.table("things"), numbers.iter().map(put).collect())
            .send()
            .await
            .unwrap();
    }
    let body = json!([{"thing": "a", "timestamp": "2025-11-20T11:50:00Z", "v": 2},
        {"thing": "z", "timestamp": "2025-11-20T11:40:00Z", "v": 1}]);
    shell.post(DOMAIN_METRICS, body).await.is(200);
    let queries = count_queries(&shell);
    assert_eq!(
        shell.ok("export -d acme --from -30m", &[]).await,
        "timestamp,thing,v\n2025-11-20T11:40:00Z,z,1\n2025-11-20T11:50:00Z,a,2\n"
    );
    assert!(queries.load(Relaxed) < 10_100, "{queries:?}");
}

/// The rows are larger in total than `export` sorts in memory, and take several pages.
#[tokio::test]
async fn an_export_of_large_rows_is_by_time_and_then_by_thing() {
    let shell = Shell::new(App::with_domain().await).await;
    let mut by_thing = Vec::new();
    for thing in 0..20 {
        // As text, these times would sort the other way round.
        let times = [
            "2025-11-20T11:00:00Z",
            "2025-11-20T11:00:00.5Z",
            "2025-11-20T11:00:00.51Z",
        ];
        let rows = times.map(|at| json!({"timestamp": at, "thing": format!("t{thing:02}"), "v": "x".repeat(300_000)}));
        shell
            .post(&format!("{DOMAIN_METRICS}?mode=replace"), json!(rows))
            .await
            .is(200);
        by_thing.extend(rows);
    }
    let by_time = Vec::from_iter(
        (0..3)
            .flat_map(|time| by_thing.iter().skip(time).step_by(3))
            .cloned(),
    );
    assert!(lines(&shell.ok("export -d acme --format ndjson", &[]).await) == by_time);
    assert!(
        lines(
            &shell
                .ok("export -d acme --format ndjson --by-thing -t t00,t01", &[])
                .await
        ) == by_thing[..6]
    );
}

#[tokio::test]
async fn a_backup_reads_each_thing_once() {
    let shell = Shell::new(App::with_domain().await).await;
    let body = readings(
        "2025-11-20T11:00:00Z",
        1,
        200,
        |index| json!({"thing": format!("t{}", index % 40), "v": 1}),
    );
    shell.post(DOMAIN_METRICS, body).await.is(200);
    let queries = count_queries(&shell);
    shell
        .ok("backup acme.gz -d acme", &["things: 40, readings: 200"])
        .await;
    assert!(queries.load(Relaxed) <= 2 * 40, "{queries:?}");
}

#[tokio::test]
async fn a_table_that_is_nearly_all_empty_cells_is_refused() {
    let shell = Shell::new(App::with_domain().await).await;
    let own_fields =
        |index| Value::from_iter((0..50).map(|field| (format!("f{index}_{field}"), 1)));
    let body = readings("2025-11-20T10:00:00Z", 1, 400, own_fields);
    shell
        .post(&format!("{METRICS}?mode=replace"), body)
        .await
        .is(200);

    assert_eq!(
        shell
            .ok("query -d acme -t t1 --limit 10", &["f399_49"])
            .await
            .lines()
            .count(),
        11
    );
    shell
        .fails(
            "query -d acme -t t1 --limit 400",
            &["empty cells", "--json"],
        )
        .await;
    shell
        .fails(
            "query -d acme -t t1 --every 1s --fill none --chart",
            &["empty cells"],
        )
        .await;
    shell
        .fails("export -d acme", &["16,384 columns", "--format ndjson"])
        .await;
    shell
        .ok(
            "query -d acme -t t1 --limit 400 --json",
            &["f0_0", "f399_49"],
        )
        .await;
    assert_eq!(
        shell
            .ok("export -d acme --format ndjson", &[])
            .await
            .lines()
            .count(),
        400
    );
}

#[tokio::test]
async fn one_long_value_does_not_widen_every_row() {
    let shell = Shell::new(App::with_domain().await).await;
    let fields = |index| json!({"a": "x".repeat(if index == 0 { 100_000 } else { 1 }), "b": 1});
    shell
        .post(METRICS, readings("2025-11-20T10:00:00Z", 1, 50, fields))
        .await
        .is(200);
    assert!(shell.ok("query -d acme -t t1", &[]).await.len() < 120_000);
}
