//! What domains use and cost in a month.

mod all_domains;
mod costs;
mod counting;
mod storage;
mod transfers;

use crate::{alerts::Receiver, support::*};

const USAGE: &str = "/v1/domains/acme/usage";
const DAY: i64 = 86_400;

/// Hourly readings from `start` on.
fn hourly(start: &str, count: i64) -> Value {
    readings(start, 3_600, count, |index| json!({"v": index}))
}

/// Sends hourly readings from 1 October on, and has the worker count them.
pub async fn report_october(app: &App, thing: &str, count: i64) {
    let path = format!("{thing}/metrics");
    app.post(&path, hourly("2025-10-01T00:00:00Z", count))
        .await
        .is(200);
    app.run_worker().await;
}

/// Processes the stream, and runs the jobs of the next minutes.
async fn catch_up(app: &App) {
    for _ in 0..4 {
        app.run_worker().await;
    }
}

/// Lets whole days pass, and then runs the jobs that have become due.
async fn pass_days(app: &App, days: i64) {
    app.drain_stream().await;
    app.advance(days * DAY);
    catch_up(app).await;
}

async fn usage_of(app: &App, month: &str) -> Reply {
    app.get(&format!("{USAGE}?month={month}")).await.is(200)
}

async fn bytes_in(app: &App, month: &str) -> u64 {
    usage_of(app, month).await["bytes_stored"].as_u64().unwrap()
}

/// Uses the grants that the worker and the portal have for usage.
pub async fn count_earlier_readings_and_a_notice() -> App {
    let app = App::with_domain().await;
    usage::start_counting(&app.worker_system()).await;
    let receiver = Receiver::start().await;
    add_rule_that_notifies(&app, &receiver).await;
    app.post(METRICS, json!({"v": 9})).await.is(200);
    app.run_worker().await;
    pass_days(&app, 1).await;
    app.get(USAGE)
        .await
        .has(json!({"readings": 1, "notices": 1}));
    app
}

async fn add_rule_that_notifies(app: &App, receiver: &Receiver) {
    let channel = json!({"kind": "webhook", "url": receiver.url});
    app.put("/v1/domains/acme/channels/ops", channel)
        .await
        .is(201);
    let rule = json!({"field": "v", "above": 8, "channels": ["ops"]});
    app.put("/v1/domains/acme/rules/r", rule).await.is(201);
    app.run_worker().await;
}

#[tokio::test]
async fn a_notice_counts_once_however_often_it_is_tried() {
    let app = App::with_domain().await;
    let receiver = Receiver::start().await;
    add_rule_that_notifies(&app, &receiver).await;
    receiver.reply_with(&[500, 500]);
    app.post(METRICS, json!({"v": 9})).await.is(200);
    app.run_worker().await;
    app.get(USAGE).await.has(json!({"notices": 0}));
    catch_up(&app).await;
    assert_eq!(receiver.notifications(), ["fired t1"; 3]);
    app.get(USAGE).await.has(json!({"notices": 1}));

    // The worker dies after sending, so the job runs again and sends the notice a second time.
    app.post(METRICS, json!({"v": 1})).await.is(200);
    app.drain_stream().await;
    app.proxy.hook(|call| async move {
        if call.is("DeleteItem", "jobs") {
            proxy::DbReply::error(400, "AccessDeniedException")
        } else {
            call.forward().await
        }
    });
    app.tick().await;
    app.proxy.unhook();
    catch_up(&app).await;
    assert_eq!(receiver.notifications()[3..], ["resolved t1"; 2]);
    app.get(USAGE).await.has(json!({"notices": 2}));
    usage_of(&app, "2025-10").await.has(json!({"notices": 0}));
}

#[tokio::test]
async fn a_month_that_is_malformed_or_has_not_begun_is_refused() {
    let app = App::with_domain().await;
    for path in [USAGE, "/v1/usage"] {
        for month in ["2025-13", "2025-1", "2025-11-01", "now"] {
            let reply = app.get(&format!("{path}?month={month}")).await;
            reply.refuses(400, "written as 2026-11");
        }
        let reply = app.get(&format!("{path}?month=2025-12")).await;
        reply.refuses(422, "has not begun");
    }
    let reply = app.get(&format!("{USAGE}?earlier=37")).await;
    reply.refuses(422, "at most 36");
    let reply = app.get(&format!("{USAGE}?month=0001-02&earlier=36")).await;
    reply.has(json!({"earlier": [{"month": "0001-01", "readings": 0}]}));
}
