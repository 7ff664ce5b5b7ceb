//! Turning the time index on in a domain that already has readings.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::{proxy::DbReply, *};

const DOMAIN_METRICS: &str = "/v1/domains/acme/metrics";
const BY_INDEX: &str = "/v1/domains/acme/metrics?via=time_index";

async fn set_time_index(app: &App, is_on: bool) {
    app.patch("/v1/domains/acme", json!({"time_index": is_on}))
        .await
        .is(200)
        .has(json!({"time_index": is_on}));
    app.advance(5);
}

async fn is_filling(app: &App) -> bool {
    app.items("jobs")
        .await
        .iter()
        .any(|job| job["job"].as_s().unwrap() == "fill_time_index#acme")
}

/// Asserts that the domain has `count` readings, and that queries give the same results with and
/// without the index, in any order, page size and range.
async fn expect_complete(app: &App, count: usize) {
    assert_eq!(app.all(DOMAIN_METRICS).await.len(), count);
    let ranges = [
        "",
        "&from=2025-11-19T00:00:00.2Z",
        "&to=2025-11-19T00:00:00.7Z",
        "&things=t1",
        "&fields=w",
    ];
    for range in ranges {
        for way in ["order=asc", "order=desc", "limit=1", "limit=2&order=desc"] {
            let expected = app.all(&format!("{DOMAIN_METRICS}?{way}{range}")).await;
            assert_eq!(
                app.all(&format!("{BY_INDEX}&{way}{range}")).await,
                expected,
                "{way}{range}"
            );
        }
    }
}

#[tokio::test]
async fn other_tools_rows_are_in_the_answer_whatever_their_keys() {
    let app = App::with_domain().await;
    let put = async |thing: &str, timestamp: &str| {
        app.put_item(
            "metrics",
            json!({"domain.thing": format!("acme.{thing}"), "timestamp": timestamp, "v": 1}),
        )
        .await;
    };
    app.post("/v1/domains/acme/things", json!({"thing": "pump.1"}))
        .await
        .is(201);
    app.post(
        METRICS,
        json!({"timestamp": "2025-11-19T00:00:00.5Z", "v": 2}),
    )
    .await
    .is(200);
    // These keys sort out of time order, and two of them have the same time as the row that the API
    // wrote.
    for second in ["00Z", "00.25Z", "00.5Z", "00.5+00:00", "00.9+00:00", "01Z"] {
        app.put_row(
            &format!("2025-11-19T00:00:{second}"),
            json!({"v": 1, "w": 1}),
        )
        .await;
    }
    put("epoch", "1763510400").await;
    put("epoch", "2025-11-19T00:00:02Z").await;
    put("pump.1", "2025-11-19T00:00:00Z").await;
    app.run_worker().await;

    app.get(BY_INDEX).await.refuses(422, "turn it on");
    set_time_index(&app, true).await;
    app.get(BY_INDEX).await.refuses(409, "being filled");
    app.run_worker().await;
    expect_complete(&app, 8).await;

    // Other tools keep writing, and one row belongs to a new thing.
    put("t1", "2025-11-19T00:00:03Z").await;
    put("new", "2025-11-19T00:00:04Z").await;
    put("epoch", "1763510405").await;
    app.drain_stream().await;
    assert!(!is_filling(&app).await);
    expect_complete(&app, 11).await;
}

#[tokio::test]
async fn a_thing_that_the_worker_registers_brings_its_earlier_rows() {
    let app = App::new().await;
    app.put_row("2025-11-19T00:00:00Z", json!({"v": 1})).await;
    app.drain_stream().await;
    app.post("/v1/domains", json!({"domain": "acme", "time_index": true}))
        .await
        .is(201);
    app.put_row("2025-11-19T00:00:01Z", json!({"v": 2})).await;
    app.drain_stream().await;
    app.get(BY_INDEX).await.refuses(409, "being filled");
    app.run_worker().await;
    expect_complete(&app, 2).await;
}

#[tokio::test]
async fn the_fill_goes_on_where_it_stopped_and_the_index_is_refused_until_it_ends() {
    let app = App::with_domain().await;
    for (thing, count) in [("a", 600), ("b", 3), ("c", 3)] {
        let rows = readings(
            "2025-11-20T00:00:00Z",
            1,
            count,
            |index| json!({"thing": thing, "v": index}),
        );
        app.post(&format!("{DOMAIN_METRICS}?mode=replace"), rows)
            .await
            .is(200);
    }
    set_time_index(&app, true).await;
    app.post("/v1/domains/acme/things/b/metrics", json!({"v": 1}))
        .await
        .is(200);

    // Each page uses up the job's time slice, and the third page fails.
    let advance = app.clock_advancer();
    let pages = AtomicUsize::new(0);
    let updates = std::sync::Arc::new(AtomicUsize::new(0));
    let counted = updates.clone();
    app.proxy.hook(move |call| {
        let is_page = call.is("Query", "metrics");
        let fails = is_page && pages.fetch_add(1, Ordering::Relaxed) == 2;
        advance(if is_page { 4 } else { 0 });
        counted.fetch_add(call.is("UpdateItem", "metrics").into(), Ordering::Relaxed);
        async move {
            if fails {
                DbReply::error(400, "AccessDeniedException")
            } else {
                call.forward().await
            }
        }
    });
    let mut failures = 0;
    for _ in 0..20 {
        if !is_filling(&app).await {
            break;
        }
        app.get(BY_INDEX).await.refuses(409, "being filled");
        app.advance(60);
        failures += app.tick().await.failed;
    }
    app.proxy.unhook();
    assert_eq!((failures, updates.load(Ordering::Relaxed)), (1, 606));
    assert_eq!(app.all(BY_INDEX).await, app.all(DOMAIN_METRICS).await);
}

#[tokio::test]
async fn readings_written_while_it_was_off_are_indexed_when_it_is_on_again() {
    let app = App::new().await;
    app.post("/v1/domains", json!({"domain": "acme", "time_index": true}))
        .await
        .is(201);
    app.post(METRICS, json!({"v": 1})).await.is(200);
    set_time_index(&app, false).await;
    app.get(BY_INDEX).await.refuses(422, "turn it on");
    app.post(METRICS, json!({"v": 2})).await.is(200);
    set_time_index(&app, true).await;
    app.settle().await;
    assert_eq!(column(&app.all(BY_INDEX).await, "v"), json!([1, 2]));
}
