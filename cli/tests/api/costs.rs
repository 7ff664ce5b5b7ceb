//! The capacity units of writes and queries, including the worker's. The emulator calculates them
//! by AWS's rules.

use alerting::notify::Notifier;

use crate::support::*;

fn fields(index: i64) -> Value {
    json!({"temperature": (200 + index * 7 % 61) as f64 / 10.0, "humidity": 40 + index % 23, "battery": 100 - index / 2_000})
}

/// Runs a tick, and returns the write units that it used.
async fn tick(app: &App) -> f64 {
    let system = app.worker_system();
    assert_eq!(
        run_tick(&system, &Notifier::default())
            .await
            .unwrap()
            .failed,
        0
    );
    system.store().usage().write
}

#[tokio::test]
async fn a_week_of_reporting_every_five_minutes_costs_at_most_a_quarter_more_than_its_rows() {
    // On time, and from a gateway that is always a quarter of an hour behind.
    for delay in [0, 900] {
        let app = App::with_domain().await;
        let count = 7 * 288;
        let mut units = 0.0;
        for index in 0..count {
            let mut reading = fields(index);
            reading["timestamp"] = json!(app.now().as_second() - delay);
            units += app.post(METRICS, reading).await.is(200).cost()[1] + app.drain_stream().await;
            app.advance(300);
            units += if index % 12 == 0 {
                tick(&app).await
            } else {
                0.0
            };
        }
        assert_eq!(app.digests("day#").await.len(), 7);
        println!(
            "write units a reading, {delay} s behind: {:.3}",
            units / count as f64
        );
        assert!(units <= 1.25 * count as f64, "{units} units");
        assert!(app.get(&format!("{METRICS}/latest")).await.cost()[0] <= 8.0);
    }
}

/// The readings are hourly, because a block costs relatively more for a day with few rows.
#[tokio::test]
async fn importing_a_year_costs_at_most_a_quarter_more_than_its_rows() {
    let app = App::with_domain().await;
    let mut units = 0.0;
    let year = readings("2024-11-01T00:00:00Z", 3_600, 365 * 24, fields);
    for batch in year.as_array().unwrap().chunks(1_000) {
        units += app
            .post(&format!("{METRICS}?mode=replace"), json!(batch))
            .await
            .is(200)
            .cost()[1];
        app.advance(20);
        units += app.drain_stream().await + tick(&app).await;
    }
    app.advance(60);
    units += tick(&app).await;
    assert!(app.digests("day#").await.len() == 365 && app.items("jobs").await.is_empty());
    println!("write units a reading: {:.3}", units / 8_760.0);
    assert!(units <= 1.25 * 8_760.0, "{units} units");
}

#[tokio::test]
async fn a_month_costs_a_twentieth_from_blocks() {
    let app = App::with_domain().await;
    let month = readings("2025-10-01T00:00:00Z", 300, 30 * 288, fields);
    app.post(&format!("{METRICS}?mode=replace"), month)
        .await
        .is(200);
    let daily = format!("{METRICS}/aggregate?every=1d&tz=Europe/Berlin");
    let from_rows = app.get(&daily).await.cost();
    app.run_worker().await;
    app.get(&daily).await;
    let from_blocks = app.get(&daily).await.cost();
    assert!(
        from_blocks[0] * 20.0 <= from_rows[0] && from_blocks[2] <= 3.0,
        "{from_blocks:?} {from_rows:?}"
    );
    assert_eq!(
        app.get(&format!("{METRICS}?from=-1h")).await.cost()[2],
        1.0,
        "an open day has no block to ask for"
    );
}
