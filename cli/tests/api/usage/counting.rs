//! Counting things and readings.

use super::*;

const THINGS: &str = "/v1/domains/acme/things";

#[tokio::test]
async fn a_day_is_counted_after_it_closes_and_the_reply_says_up_to_when() {
    let app = App::with_domain().await;
    // One thing has a block, one has too few rows for a block, and one never reports.
    let busy = readings("2025-11-20T00:00:00Z", 600, 70, |_| json!({"v": 1}));
    app.post(METRICS, busy).await.is(200);
    app.post(&format!("{THINGS}/t2/metrics"), json!({"v": 1}))
        .await
        .is(200);
    app.post(THINGS, json!({"thing": "t3"})).await.is(201);
    app.drain_stream().await;
    let uncounted = json!({"month": "2025-11", "things": 3, "readings": 0, "complete": false,
        "counted_until": "2025-11-20T00:00:00Z"});
    app.get(USAGE).await.has(uncounted.clone());

    // The worker is down for three days.
    app.advance(3 * DAY);
    app.get(USAGE).await.has(uncounted);
    app.settle().await;
    app.get(USAGE)
        .await
        .has(json!({"things": 3, "reporting_things": 2, "readings": 71,
        "counted_until": "2025-11-23T00:00:00Z"}));
}

#[tokio::test]
async fn a_reading_counts_once_in_the_utc_month_of_its_own_time() {
    let app = App::with_domain().await;
    app.patch("/v1/domains/acme", json!({"timezone": "Asia/Tokyo"}))
        .await
        .is(200);
    let edge = json!([
        {"timestamp": "2025-09-30T23:59:59.999999999Z", "v": 1},
        {"timestamp": "2025-10-31T23:59:59.999999999Z", "v": 1},
        {"timestamp": "2025-11-01T00:00:00Z", "v": 1},
    ]);
    app.post(METRICS, edge).await.is(200);
    report_october(&app, THING, 40).await;
    // The same 40 again, 10 late ones, and a row of another tool.
    report_october(&app, THING, 50).await;
    app.put_row("2025-10-20T10:00:00+00:00", json!({"v": 1}))
        .await;
    catch_up(&app).await;
    app.get(&format!("{USAGE}?earlier=3")).await.has(json!({"readings": 1, "earlier": [
        {"month": "2025-10", "things": 1, "readings": 52, "complete": true, "counted_until": "2025-11-01T00:00:00Z"},
        {"month": "2025-09", "things": 1, "readings": 1},
        {"month": "2025-08", "things": 0, "readings": 0, "cost_usd": 0.0},
    ]}));
}

#[tokio::test]
async fn a_deleted_thing_still_counts_and_a_new_thing_of_its_name_counts_again() {
    let app = App::with_domain().await;
    app.post(THINGS, json!([{"thing": "idle"}, {"thing": "off"}]))
        .await
        .is(201);
    pass_days(&app, 20).await;
    app.delete(&format!("{THINGS}/idle")).await.is(202);
    app.patch(&format!("{THINGS}/off"), json!({"disabled": true}))
        .await
        .is(200);
    // The day is still open, so only the purge can count these readings.
    for count in [5, 3] {
        app.post(METRICS, hourly("2025-12-10T00:00:00Z", count))
            .await
            .is(200);
        app.delete(THING).await.is(202);
        catch_up(&app).await;
    }
    pass_days(&app, 31).await;
    app.get(&format!("{USAGE}?earlier=3")).await.has(json!({"things": 1, "earlier": [
        {"month": "2025-12", "things": 4, "reporting_things": 2, "readings": 8, "bytes_stored": 0},
        {"month": "2025-11", "things": 2},
        {"month": "2025-10", "things": 0},
    ]}));
}

#[tokio::test]
async fn readings_from_before_usage_was_counted_are_counted_once() {
    let app = App::with_domain().await;
    report_october(&app, THING, 30).await;
    let counted = usage_of(&app, "2025-10").await.json;
    let forget = async || {
        for record in ["usage#month#2025-10", "usage#thing#2025-10#t1"] {
            app.delete_item("records", json!({"domain": "acme", "record": record}))
                .await;
        }
        usage_of(&app, "2025-10").await.has(json!({"readings": 0}));
    };
    forget().await;
    usage::start_counting(&app.worker_system()).await;
    app.settle().await;
    assert_eq!(usage_of(&app, "2025-10").await.json, counted);

    app.advance(DAY);
    let later = app.worker_system();
    usage::start_counting(&later).await;
    assert_eq!(later.store().usage().write, 0.0);

    // A rebuild counts what the stream has missed.
    forget().await;
    app.post(&format!("{METRICS}/rebuild"), "").await.is(200);
    app.settle().await;
    assert_eq!(usage_of(&app, "2025-10").await.json, counted);
}

#[tokio::test]
async fn a_count_that_is_slow_and_loses_replies_gives_the_same_figures() {
    let mut replies = Vec::new();
    for is_disturbed in [false, true] {
        let app = App::with_domain().await;
        let rows = readings(
            "2025-10-29T00:00:00Z",
            1_800,
            250,
            |_| json!({"v": 1, "s": "on"}),
        );
        app.post(METRICS, rows).await.is(200);
        if is_disturbed {
            let advance = app.clock_advancer();
            let writes = std::sync::atomic::AtomicUsize::new(0);
            app.proxy.hook(move |call| {
                advance(if call.is("Query", "digests") { 4 } else { 0 });
                let is_lost = call.is("PutItem", "records")
                    && writes.fetch_add(1, std::sync::atomic::Ordering::Relaxed) < 3;
                async move {
                    let reply = call.forward().await;
                    if is_lost {
                        proxy::DbReply::error(400, "AccessDeniedException")
                    } else {
                        reply
                    }
                }
            });
        }
        for _ in 0..12 {
            app.advance(60);
            app.tick().await;
        }
        assert!(app.items("jobs").await.is_empty());
        replies.push(app.get(&format!("{USAGE}?earlier=1")).await.json);
    }
    assert_eq!(replies[0], replies[1]);
    assert_eq!(replies[0]["readings"], 106);
    assert_eq!(replies[0]["earlier"][0]["readings"], 144);
}

#[tokio::test]
async fn a_large_domain_is_summed_by_one_job_a_day() {
    let app = App::with_domain().await;
    for day in ["2025-11-19", "2025-11-20"] {
        let fleet =
            (0..60).map(|index| json!({"thing": format!("s{index}"), "timestamp": day, "v": 1}));
        app.post("/v1/domains/acme/metrics", Value::from_iter(fleet))
            .await
            .is(200);
    }
    catch_up(&app).await;
    app.get(USAGE)
        .await
        .has(json!({"things": 60, "reporting_things": 60, "readings": 60}));

    // All days are packed by 05:00.
    let packed: jiff::Timestamp = "2025-11-21T05:00:00Z".parse().unwrap();
    app.advance(packed.as_second() - app.now().as_second());
    app.tick().await;
    let jobs = app.items("jobs").await;
    let names = Vec::from_iter(jobs.iter().map(|job| job["job"].as_s().unwrap().as_str()));
    assert_eq!(names, ["sum_usage#acme#2025-11#2025-11-21T05:05:00Z"]);
    app.get(USAGE)
        .await
        .has(json!({"readings": 60, "counted_until": "2025-11-20T00:00:00Z"}));
    app.advance(600);
    app.tick().await;
    app.get(USAGE)
        .await
        .has(json!({"readings": 120, "counted_until": "2025-11-21T00:00:00Z"}));
}
