//! Alerts for readings that arrive long after their timestamps.

use super::{ALERTS, Site};
use crate::support::*;

const DAY: i64 = 86_400;

/// Creates the rule, and moves the clock one day on to noon on 21 November, when the tests upload.
async fn fridge(rule: Value) -> Site {
    let site = Site::new(rule).await;
    site.run_for(120).await;
    site.advance(DAY - 120);
    site
}

fn warm() -> Value {
    json!({"field": "temp", "above": 8})
}

/// Readings every half hour from midnight to noon. They are too warm within `periods`, which are
/// given in hours.
fn morning(date: &str, periods: &[(i64, i64)]) -> Value {
    readings(
        &format!("{date}T00:00:00Z"),
        1_800,
        25,
        |index| json!({"temp": if periods.iter().any(|(from, to)| (from * 2..to * 2).contains(&index)) { 12 } else { 4 }}),
    )
}

#[tokio::test]
async fn a_late_upload_gives_an_alert_with_the_times_of_its_readings_and_one_notification() {
    let site =
        fridge(json!({"field": "temp", "above": 8, "for": "10m", "repeat_every": "5m"})).await;
    site.post(METRICS, morning("2025-11-21", &[(1, 4)]))
        .await
        .is(200);
    site.run_for(1_200).await;
    let alert = json!({
        "state": "resolved", "late": true, "value": 12,
        "since": "2025-11-21T01:00:00Z", "fired_at": "2025-11-21T01:10:00Z", "resolved_at": "2025-11-21T04:00:00Z",
    });
    site.get(ALERTS).await.has(json!({"items": [alert]}));
    site.assert_notified(&["late t1"]);
    let message = site.receiver.received()[0].json["message"].to_string();
    assert!(
        message.contains("This notice is late") && message.contains("until 2025-11-21 04:00:00"),
        "{message}"
    );
}

#[tokio::test]
async fn an_upload_in_small_requests_gives_the_same_alert() {
    let site = fridge(warm()).await;
    for reading in morning("2025-11-21", &[(1, 4)]).as_array().unwrap() {
        site.post(METRICS, reading).await.is(200);
        site.run_for(0).await;
    }
    site.run_for(60).await;
    site.assert_notified(&["late t1"]);
    let alert = json!({"since": "2025-11-21T01:00:00Z", "resolved_at": "2025-11-21T04:00:00Z"});
    site.get(ALERTS).await.has(json!({"items": [alert]}));
}

/// A row has no recorded clock skew if another tool wrote it, or if its request's newest reading
/// was on time.
#[tokio::test]
async fn an_upload_that_the_worker_sees_half_written_gives_the_same_alert() {
    let site = fridge(warm()).await;
    for part in morning("2025-11-21", &[(1, 4)])
        .as_array()
        .unwrap()
        .chunks(4)
    {
        for reading in part {
            let at = jiff::Timestamp::from_second(reading["timestamp"].as_i64().unwrap()).unwrap();
            site.put_row(&at.to_string(), json!({"temp": reading["temp"]}))
                .await;
        }
        site.follow_stream_for(5).await;
    }
    site.run_for(60).await;
    site.assert_notified(&["late t1"]);
    let alert = json!({"late": true, "since": "2025-11-21T01:00:00Z", "resolved_at": "2025-11-21T04:00:00Z"});
    site.get(ALERTS).await.has(json!({"items": [alert]}));
}

#[tokio::test]
async fn late_uploads_cause_one_notification_per_day_of_arrival() {
    let site = fridge(warm()).await;
    let upload = morning("2025-11-21", &[(1, 2), (3, 6), (8, 9)]);
    site.post(METRICS, &upload).await.is(200);
    site.run_for(60).await;
    let yesterday = readings(
        "2025-11-20T20:00:00Z",
        600,
        3,
        |index| json!({"temp": 4 + index % 2 * 8}),
    );
    site.post(METRICS, yesterday).await.is(200);
    site.run_for(60).await;
    assert_eq!(site.all(ALERTS).await.len(), 4);
    site.assert_notified(&["late t1"]);
    assert_eq!(
        site.receiver.received()[0].json["data"]["since"],
        "2025-11-21T03:00:00Z",
        "the longest"
    );

    site.advance(DAY);
    site.post(&format!("{METRICS}?mode=replace"), &upload)
        .await
        .is(200);
    // The worker then rewrites every row's TTL.
    site.patch("/v1/domains/acme", json!({"retention": "90d"}))
        .await
        .is(200);
    for _ in 0..3 {
        site.run_for(120).await;
    }
    assert_eq!(site.all(ALERTS).await.len(), 4);
    site.assert_notified(&["late t1"]);

    site.post(METRICS, morning("2025-11-22", &[(5, 6)]))
        .await
        .is(200);
    site.run_for(60).await;
    site.assert_notified(&["late t1"; 2]);
}

#[tokio::test]
async fn a_gap_that_is_filled_behind_a_live_alert_is_reported_too() {
    let site = fridge(warm()).await;
    site.report(9, 60).await;
    let night = readings(
        "2025-11-21T01:00:00Z",
        3_600,
        3,
        |index| json!({"temp": 4 + index % 2 * 8}),
    );
    site.post(METRICS, night).await.is(200);
    site.run_for(60).await;
    site.report(4, 60).await;
    site.assert_notified(&["fired t1", "late t1", "resolved t1"]);
}

#[tokio::test]
async fn an_upload_ends_an_open_alert_at_its_own_time() {
    let site = Site::new(warm()).await;
    site.report(9, 120).await;
    site.advance(DAY - 120);
    site.post(METRICS, morning("2025-11-21", &[(0, 2), (5, 6), (11, 13)]))
        .await
        .is(200);
    site.run_for(60).await;
    let alerts = site.all(ALERTS).await;
    assert_eq!(
        column(&alerts, "resolved_at"),
        json!([null, "2025-11-21T06:00:00Z", "2025-11-21T02:00:00Z"])
    );
    assert_eq!(column(&alerts, "late"), json!([false, true, false]));
}

#[tokio::test]
async fn a_breach_that_ended_before_the_rule_or_is_over_a_week_old_notifies_nobody() {
    let site = Site::new(warm()).await;
    site.post(METRICS, morning("2025-11-20", &[(1, 4), (10, 12)]))
        .await
        .is(200);
    site.run_for(120).await;
    site.advance(10 * DAY);
    site.post(METRICS, morning("2025-11-22", &[(1, 4), (11, 13)]))
        .await
        .is(200);
    site.run_for(120).await;
    assert!(site.all(ALERTS).await.is_empty());
}

#[tokio::test]
async fn a_value_that_flaps_all_night_makes_a_bounded_number_of_alerts() {
    let site = fridge(warm()).await;
    let flapping = readings(
        "2025-11-21T01:00:00Z",
        60,
        100,
        |index| json!({"temp": 12 - index % 2 * 8}),
    );
    for _ in 0..2 {
        site.post(&format!("{METRICS}?mode=replace"), &flapping)
            .await
            .is(200);
        site.run_for(60).await;
    }
    let alerts = site.all(ALERTS).await;
    assert_eq!(
        (alerts.len(), &alerts[0]["resolved_at"]),
        (20, &json!("2025-11-21T02:39:00Z"))
    );
    site.assert_notified(&["late t1"]);
}

#[tokio::test]
async fn a_new_rule_fires_for_a_breach_that_is_under_a_week_old() {
    for (age, fires) in [
        (7 * 3_600, true),
        (7 * DAY - 600, true),
        (7 * DAY + 600, false),
    ] {
        let site = Site::new(json!({"field": "rh", "above": 80})).await;
        site.report(9, 120).await;
        site.advance(age - 120);
        site.put_rule(json!({"field": "temp", "above": 8, "for": "1h"}))
            .await
            .is(200);
        site.run_for(120).await;
        assert_eq!(
            site.receiver.notifications(),
            Vec::from_iter(fires.then_some("fired t1")),
            "{age} s"
        );
    }
}

#[tokio::test]
async fn changing_only_notification_settings_hides_no_breach_that_is_uploaded_later() {
    let site = fridge(warm()).await;
    site.put_rule(json!({"field": "temp", "above": 8, "repeat_every": "1h"}))
        .await
        .is(200);
    site.post(METRICS, morning("2025-11-21", &[(1, 4)]))
        .await
        .is(200);
    site.run_for(60).await;
    site.assert_notified(&["late t1"]);
}
