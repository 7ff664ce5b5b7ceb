//! Readings that arrive long after their time.

use super::{ALERTS, Site};
use crate::support::*;

const DAY: i64 = 86_400;

/// The rule is set a day before the upload, which is at noon on 21 November.
async fn fridge(rule: Value) -> Site {
    let site = Site::new(rule).await;
    site.pass(120).await;
    site.advance(DAY - 120);
    site
}

fn warm() -> Value {
    json!({"field": "temp", "above": 8})
}

/// Readings every half hour from midnight to noon, warm in the periods between these hours.
fn morning(date: &str, periods: &[(i64, i64)]) -> Value {
    readings(
        &format!("{date}T00:00:00Z"),
        1_800,
        25,
        |index| json!({"temp": if periods.iter().any(|(from, to)| (from * 2..to * 2).contains(&index)) { 12 } else { 4 }}),
    )
}

#[tokio::test]
async fn an_upload_gives_an_alert_with_its_own_times_and_one_notice() {
    let site =
        fridge(json!({"field": "temp", "above": 8, "for": "10m", "repeat_every": "5m"})).await;
    site.post(METRICS, morning("2025-11-21", &[(1, 4)]))
        .await
        .is(200);
    site.pass(1_200).await;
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
async fn an_upload_in_small_requests_gives_the_same() {
    let site = fridge(warm()).await;
    for reading in morning("2025-11-21", &[(1, 4)]).as_array().unwrap() {
        site.post(METRICS, reading).await.is(200);
        site.pass(0).await;
    }
    site.pass(60).await;
    site.assert_notified(&["late t1"]);
    let alert = json!({"since": "2025-11-21T01:00:00Z", "resolved_at": "2025-11-21T04:00:00Z"});
    site.get(ALERTS).await.has(json!({"items": [alert]}));
}

/// Rows with no skew are another tool's, or those of a request whose newest reading is on time.
#[tokio::test]
async fn an_upload_that_the_worker_sees_half_written_gives_the_same() {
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
    site.pass(60).await;
    site.assert_notified(&["late t1"]);
    let alert = json!({"late": true, "since": "2025-11-21T01:00:00Z", "resolved_at": "2025-11-21T04:00:00Z"});
    site.get(ALERTS).await.has(json!({"items": [alert]}));
}

#[tokio::test]
async fn each_day_of_arrival_has_one_notice_and_none_is_repeated() {
    let site = fridge(warm()).await;
    let upload = morning("2025-11-21", &[(1, 2), (3, 6), (8, 9)]);
    site.post(METRICS, &upload).await.is(200);
    site.pass(60).await;
    let yesterday = readings(
        "2025-11-20T20:00:00Z",
        600,
        3,
        |index| json!({"temp": 4 + index % 2 * 8}),
    );
    site.post(METRICS, yesterday).await.is(200);
    site.pass(60).await;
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
        site.pass(120).await;
    }
    assert_eq!(site.all(ALERTS).await.len(), 4);
    site.assert_notified(&["late t1"]);

    site.post(METRICS, morning("2025-11-22", &[(5, 6)]))
        .await
        .is(200);
    site.pass(60).await;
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
    site.pass(60).await;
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
    site.pass(60).await;
    let alerts = site.all(ALERTS).await;
    assert_eq!(
        column(&alerts, "resolved_at"),
        json!([null, "2025-11-21T06:00:00Z", "2025-11-21T02:00:00Z"])
    );
    assert_eq!(column(&alerts, "late"), json!([false, true, false]));
}

#[tokio::test]
async fn what_ended_before_the_rule_or_is_over_a_week_old_notifies_nobody() {
    let site = Site::new(warm()).await;
    site.post(METRICS, morning("2025-11-20", &[(1, 4), (10, 12)]))
        .await
        .is(200);
    site.pass(120).await;
    site.advance(10 * DAY);
    site.post(METRICS, morning("2025-11-22", &[(1, 4), (11, 13)]))
        .await
        .is(200);
    site.pass(120).await;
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
        site.pass(60).await;
    }
    let alerts = site.all(ALERTS).await;
    assert_eq!(
        (alerts.len(), &alerts[0]["resolved_at"]),
        (20, &json!("2025-11-21T02:39:00Z"))
    );
    site.assert_notified(&["late t1"]);
}

#[tokio::test]
async fn a_new_rule_fires_for_a_wrong_value_that_is_under_a_week_old() {
    for (age, fires) in [
        (7 * 3_600, true),
        (7 * DAY - 600, true),
        (7 * DAY + 600, false),
    ] {
        let site = Site::new(json!({"field": "rh", "above": 80})).await;
        site.report(9, 120).await;
        site.advance(age - 120);
        site.rule(json!({"field": "temp", "above": 8, "for": "1h"}))
            .await
            .is(200);
        site.pass(120).await;
        assert_eq!(
            site.receiver.notifications(),
            Vec::from_iter(fires.then_some("fired t1")),
            "{age} s"
        );
    }
}

#[tokio::test]
async fn changing_only_a_rule_s_notices_hides_no_breach_that_is_still_to_be_uploaded() {
    let site = fridge(warm()).await;
    site.rule(json!({"field": "temp", "above": 8, "repeat_every": "1h"}))
        .await
        .is(200);
    site.post(METRICS, morning("2025-11-21", &[(1, 4)]))
        .await
        .is(200);
    site.pass(60).await;
    site.assert_notified(&["late t1"]);
}
