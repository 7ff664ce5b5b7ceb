//! What counting costs, and how the cost in a reply compares with the estimate.

use std::sync::{Arc, Mutex};

use pricing::{
    model::{Fleet, IDLE_READS},
    price,
};

use super::*;

fn fields(index: i64) -> Value {
    json!({"humidity": 40 + index % 23, "pressure": 990 + index % 40, "charging": index % 100})
}

/// Installs a hook that adds up the write units of the calls that name a record or a job of usage.
fn meter_counting(app: &App) -> Arc<Mutex<f64>> {
    let units = Arc::new(Mutex::new(0.0));
    let meter = units.clone();
    app.proxy.hook(move |call| {
        let meter = meter.clone();
        async move {
            let body = call.body.to_string();
            let is_read = ["GetItem", "BatchGetItem", "Query"].contains(&call.operation.as_str());
            let is_counting = body.contains("usage#") || body.contains("count_thing");
            let reply = call.forward().await;
            if is_counting && !is_read {
                for consumed in template::each(&reply.body["ConsumedCapacity"]).iter() {
                    *meter.lock().unwrap() += consumed["CapacityUnits"].as_f64().unwrap();
                }
            }
            reply
        }
    });
    units
}

/// The last day of a month with a retention is the worst case, because the records are largest.
#[tokio::test]
async fn counting_adds_under_two_percent_to_a_lone_thing_that_reports_every_five_minutes() {
    let app = App::with_domain().await;
    app.patch("/v1/domains/acme", json!({"retention": "90d"}))
        .await
        .is(200);
    let month = readings("2025-11-01T00:00:00Z", 300, 29 * 288, fields);
    app.advance(9 * DAY + 13 * 3_600);
    app.post(&format!("{METRICS}?mode=replace"), month)
        .await
        .is(200);
    app.run_worker().await;

    let counting = meter_counting(&app);
    let mut row_units = 0.0;
    app.post(METRICS, readings("2025-11-30T00:00:00Z", 300, 12, fields))
        .await
        .is(200);
    for index in 12..288 {
        row_units += app.post(METRICS, fields(index)).await.is(200).cost()[1];
        app.drain_stream().await;
        app.advance(300);
    }
    assert_eq!(
        *counting.lock().unwrap(),
        0.0,
        "nothing is written for a reading"
    );
    app.advance(6 * 3_600);
    app.settle().await;
    usage_of(&app, "2025-11")
        .await
        .has(json!({"readings": 30 * 288}));
    let units = *counting.lock().unwrap();
    println!("counting a day takes {units} write units");
    assert!(
        units > 0.0 && units <= 0.02 * row_units,
        "{units} of {row_units}"
    );

    // With no more readings, the installation is idle.
    app.advance(40 * DAY);
    assert_eq!(app.tick().await.ran, 0);
}

#[tokio::test]
async fn the_cost_follows_the_formulas_of_the_estimate() {
    let app = App::with_domain().await;
    let days = readings("2025-10-01T00:00:00Z", 300, 5 * 288, fields);
    app.post(&format!("{METRICS}?mode=replace"), days)
        .await
        .is(200);
    app.run_worker().await;
    let fleet = Fleet {
        things: 1.0,
        interval: 300.0,
        fields: 3.0,
        batch: 1.0,
        has_retention: false,
        time_index: false,
    };
    let day = fleet.usage();
    let daily_cost = day.write_units * price::WRITE_UNIT
        + (day.read_units - IDLE_READS) * price::READ_UNIT
        + price::compute_dollars(day.requests, day.readings);
    let usage = usage_of(&app, "2025-10").await;
    let cost = usage["readings_cost_usd"].as_f64().unwrap();
    assert!((cost - 5.0 * daily_cost).abs() <= 0.000_05, "{cost}");
    assert_eq!(usage["bytes_stored"], 5 * day.stored_bytes.round() as u64);
}
