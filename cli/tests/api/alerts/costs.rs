//! The capacity units that alert rules add.

use alerting::notify::Notifier;
use store::CapacityUsage;
use thingstead::serve::{Batch, next_batch};

use super::Site;
use crate::support::*;

/// The number of things: 300, or the value of the environment variable `THINGS`.
fn fleet_size() -> usize {
    std::env::var("THINGS").map_or(300, |count| count.parse().unwrap())
}

/// Leaves out daily maintenance, which does not depend on rules. The next test includes it.
#[tokio::test]
async fn two_rules_over_a_fleet_add_next_to_nothing_to_a_reading() {
    let site = Site::new(json!({"field": "temp", "above": 8, "for": "10m"})).await;
    site.put(
        "/v1/domains/acme/rules/quiet",
        json!({"silent_for": "15m", "channels": ["ops"]}),
    )
    .await
    .is(201);
    let mut units = 0.0;
    for minute in 0..35 {
        let body = Value::from_iter(
            (0..fleet_size() / 5)
                .map(|thing| json!({"thing": format!("t{}-{thing}", minute % 5), "temp": 4})),
        );
        let written =
            site.post("/v1/domains/acme/metrics", body).await.cost()[1] + site.drain_stream().await;
        site.advance(60);
        let system = site.worker_system();
        run_tick(&system, &Notifier::default()).await.unwrap();
        // The first two rounds create the things and their checkpoints.
        units += if minute < 10 {
            0.0
        } else {
            written + system.store().usage().write
        };
    }
    site.assert_notified(&[]);
    let each = units / (5 * fleet_size()) as f64;
    println!("{} things: {each:.4} write units a reading", fleet_size());
    assert!(each <= 1.05);
}

/// Counts a whole day, with each thing's checkpoints and a block of the two hours before it.
#[tokio::test]
#[ignore = "a benchmark: it takes minutes"]
async fn all_in_cost_of_a_day_under_two_rules() {
    let things = fleet_size();
    let site = Site::new(json!({"field": "temp", "above": 8, "for": "10m"})).await;
    site.put(
        "/v1/domains/acme/rules/quiet",
        json!({"silent_for": "15m", "channels": ["ops"]}),
    )
    .await
    .is(201);
    let mut read = 0.0;
    let mut written = 0.0;
    site.advance(10 * 3_600);
    for minute in 0..26 * 60 {
        let reading = |thing| json!({"thing": format!("t{thing}"), "temp": (minute + thing) % 70 / 10, "rh": 40 + thing % 9});
        let body = Value::from_iter((minute % 5..things).step_by(5).map(reading));
        let [request_read, request_written, _] =
            site.post("/v1/domains/acme/metrics", body).await.cost();
        let system = site.worker_system();
        while next_batch(&system, &site.proxy.stream, false)
            .await
            .unwrap()
            != Batch::Last
        {}
        run_tick(&system, &Notifier::default()).await.unwrap();
        site.advance(60);
        if minute >= 120 {
            read += request_read + system.store().usage().read;
            written += request_written + system.store().usage().write;
        }
    }
    site.assert_notified(&[]);
    let count = (things * 288) as f64;
    println!(
        "{things} things: {:.3} write units and {:.2} read units a reading",
        written / count,
        read / count
    );
    assert!(written <= 1.25 * count);
}

#[tokio::test]
async fn a_reading_that_changes_nothing_costs_its_rules_reads_and_no_write() {
    let site = Site::new(json!({"field": "temp", "above": 8, "for": "10m"})).await;
    site.report(1, 300).await;
    for (value, may_write) in [
        (1, true),
        (1, false),
        (9, true),
        (9, false),
        (1, false),
        (9, false),
    ] {
        site.advance(10);
        site.post(METRICS, json!({"temp": value})).await.is(200);
        let written = site.drain_stream().await;
        assert!(may_write || written == 0.0, "{written}");
    }
}

/// The worker's usage for one batch whose readings each cross the rule's limit, with all
/// notifications.
async fn cost_of_crossings(count: i64) -> CapacityUsage {
    let site = Site::new(json!({"field": "temp", "above": 8})).await;
    site.report(1, 1_200).await;
    let start = (site.now() - jiff::SignedDuration::from_secs(count)).to_string();
    site.post(
        METRICS,
        readings(
            &start,
            1,
            count,
            |n| json!({"temp": if n % 2 == 0 { 9 } else { 1 }}),
        ),
    )
    .await
    .is(200);
    let system = site.worker_system();
    while next_batch(&system, &site.proxy.stream, false)
        .await
        .unwrap()
        != Batch::Last
    {}
    let evaluated = system.store().usage();
    for _ in 0..count {
        assert_eq!(
            run_tick(&system, &loopback_notifier())
                .await
                .unwrap()
                .failed,
            0
        );
        if site.receiver.notifications().len() >= count as usize {
            break;
        }
    }
    site.assert_notified(&["fired t1", "resolved t1"].repeat(count as usize / 2));
    println!(
        "{count} crossings: {evaluated:?}, and with their notifications {:?}",
        system.store().usage()
    );
    system.store().usage()
}

#[tokio::test]
async fn a_batch_that_keeps_crossing_a_limit_costs_in_proportion_to_its_readings() {
    let small = cost_of_crossings(100).await;
    let large = cost_of_crossings(400).await;
    assert!(
        large.calls <= 42 * small.calls / 10
            && large.read <= 4.2 * small.read
            && large.write <= 4.2 * small.write
    );
}
