//! Alerts for devices whose clocks are wrong.

use super::{ALERTS, Site};
use crate::support::*;

const HOUR: i64 = 3_600;

fn freezer() -> Value {
    json!({"field": "temp", "above": 8})
}

impl Site {
    /// Writes a reading of `t1` from a clock that is `skew` seconds ahead, and runs the worker for
    /// `seconds`. Returns the write units of the request and of processing the stream.
    async fn report_skewed(&self, skew: i64, temp: i64, seconds: i64) -> f64 {
        let reading = json!({"timestamp": self.now().as_second() + skew, "temp": temp});
        let written =
            self.post(METRICS, reading).await.is(200).cost()[1] + self.drain_stream().await;
        self.run_for(seconds).await;
        written
    }

    /// As `report_skewed`, but writes the row directly, as another tool would.
    async fn put_skewed_row(&self, skew: i64, temp: i64, seconds: i64) {
        let at = self.now() + jiff::SignedDuration::from_secs(skew);
        self.put_row(&at.to_string(), json!({"temp": temp})).await;
        self.follow_stream_for(seconds).await;
    }

    /// Gives the worker the waiting stream records, dated by the test's clock and not the
    /// machine's. Then runs the worker for `seconds`.
    pub(super) async fn follow_stream_for(&self, seconds: i64) {
        let batch = self.proxy.stream.read(1_000).await.unwrap();
        let mut records = Vec::new();
        for record in &batch {
            let mut json: Value = serde_json::from_str(&record.json).unwrap();
            json["dynamodb"]["ApproximateCreationDateTime"] = json!(self.now().as_second());
            records.push(json);
        }
        crate::events::invoke(self, "worker", &json!({"Records": records}).to_string()).await;
        self.proxy
            .stream
            .consume(batch.last().unwrap().position)
            .await
            .unwrap();
        self.run_for(seconds).await;
    }
}

#[tokio::test]
async fn a_breach_fires_on_arrival_whatever_the_device_clock_says() {
    for skew in [-6 * 24 * HOUR, -7 * HOUR, -HOUR / 2, -30, 30, 50 * 60] {
        let site = Site::new(freezer()).await;
        let mut expected = Vec::new();
        for _ in 0..2 {
            site.report_skewed(skew, 4, 10).await;
            for (temp, notifications) in [(9, "fired t1"), (4, "resolved t1")] {
                site.report_skewed(skew, temp, 10).await;
                expected.push(notifications);
                assert_eq!(site.receiver.notifications(), expected, "{skew} s");
            }
        }
        site.run_for(2 * HOUR).await;
        site.report(4, 10).await;
        assert_eq!(site.receiver.notifications(), expected, "{skew} s");
    }
}

#[tokio::test]
async fn a_hold_takes_its_full_time_whatever_the_clock() {
    for skew in [-7 * HOUR, -20 * 60, 50 * 60] {
        let site =
            Site::new(json!({"field": "temp", "above": 8, "for": "10m", "clear_for": "2m"})).await;
        for (temp, seconds) in [(9, 300), (4, 60), (9, 300), (9, 299)] {
            site.report_skewed(skew, temp, seconds).await;
        }
        site.assert_notified(&[]);
        site.run_for(1).await;
        site.report_skewed(skew, 4, 119).await;
        site.assert_notified(&["fired t1"]);
        site.run_for(1).await;
        site.assert_notified(&["fired t1", "resolved t1"]);
    }
}

#[tokio::test]
async fn a_value_from_the_future_hides_none_that_arrives_later() {
    let site = Site::new(freezer()).await;
    site.report_skewed(50 * 60, 4, 10).await;
    site.report(9, HOUR).await;
    site.assert_notified(&["fired t1"]);

    let site = Site::new(freezer()).await;
    site.report_skewed(50 * 60, 9, 10).await;
    site.report(4, HOUR).await;
    site.report(4, 10).await;
    site.assert_notified(&["fired t1", "resolved t1"]);
}

#[tokio::test]
async fn a_batch_from_a_fast_clock_keeps_its_durations() {
    let site = Site::new(json!({"field": "temp", "above": 8, "for": "5m"})).await;
    site.advance(1_200);
    let temp = |minute| json!({"temp": if (2..9).contains(&minute) { 9 } else { 4 }});
    site.post(METRICS, readings("2025-11-20T13:00:00Z", 60, 11, temp))
        .await
        .is(200);
    site.run_for(0).await;
    let alert = json!({"since": "2025-11-20T12:12:00Z", "resolved_at": "2025-11-20T12:19:00Z"});
    site.get(ALERTS).await.has(json!({"items": [alert]}));
}

#[tokio::test]
async fn a_forecast_waits_for_its_time() {
    let site = Site::new(freezer()).await;
    site.patch("/v1/domains/acme", json!({"max_future": "7d"}))
        .await
        .is(200);
    site.advance(5);
    let temp = |hour| json!({"temp": if hour == 0 { 9 } else { 4 }});
    site.post(METRICS, readings("2025-11-20T12:10:00Z", HOUR, 48, temp))
        .await
        .is(200);
    site.run_for(594).await;
    site.assert_notified(&[]);
    site.run_for(1).await;
    site.assert_notified(&["fired t1"]);
}

#[tokio::test]
async fn silence_counts_from_the_last_arrival_whatever_the_clock() {
    for (skew, field) in [
        (-HOUR, None),
        (-HOUR, Some("temp")),
        (50 * 60, None),
        (50 * 60, Some("temp")),
    ] {
        let site = Site::new(json!({"silent_for": "1m", "field": field})).await;
        for _ in 0..20 {
            site.report_skewed(skew, 4, 10).await;
        }
        site.run_for(49).await;
        site.assert_notified(&[]);
        site.run_for(1).await;
        site.assert_notified(&["fired t1"]);
        site.report_skewed(skew, 4, 0).await;
        site.assert_notified(&["fired t1", "resolved t1"]);
    }
}

#[tokio::test]
async fn a_new_silence_rule_allows_for_a_slow_clock_and_ignores_a_repeated_reading() {
    let site = Site::new(freezer()).await;
    let reading = json!({"timestamp": site.now().as_second() - HOUR, "temp": 4});
    site.post("/v1/domains/acme/things", json!({"thing": "t1"}))
        .await
        .is(201);
    site.run_for(600).await;
    site.post(METRICS, &reading).await.is(200);
    site.run_for(10).await;
    site.put_rule(json!({"silent_for": "1m"})).await.is(200);
    for _ in 0..5 {
        site.run_for(0).await;
        site.assert_notified(&[]);
        site.post(METRICS, &reading).await.is(200);
        site.advance(10);
    }
    site.run_for(0).await;
    site.assert_notified(&["fired t1"]);
}

#[tokio::test]
async fn a_device_clock_that_is_set_back_does_not_fire_a_silence_rule() {
    let site = Site::new(json!({"silent_for": "1m"})).await;
    site.report(4, 10).await;
    for _ in 0..20 {
        site.report_skewed(-HOUR, 4, 10).await;
    }
    site.assert_notified(&[]);
    site.run_for(150).await;
    site.assert_notified(&["fired t1"]);
}

#[tokio::test]
async fn other_tools_rows_count_when_they_arrive_too() {
    let site = Site::new(json!({"silent_for": "1m"})).await;
    for _ in 0..20 {
        site.put_skewed_row(-HOUR, 4, 10).await;
    }
    site.assert_notified(&[]);
    site.run_for(150).await;
    site.assert_notified(&["fired t1"]);

    let site = Site::new(freezer()).await;
    for temp in [4, 9, 4] {
        site.put_skewed_row(50 * 60, temp, 10).await;
    }
    site.assert_notified(&["fired t1", "resolved t1"]);
}

#[tokio::test]
async fn another_tool_s_slow_clock_fires_on_arrival() {
    let site = Site::new(freezer()).await;
    for temp in [4, 9, 4] {
        site.put_skewed_row(-7 * HOUR, temp, 10).await;
    }
    site.assert_notified(&["fired t1", "resolved t1"]);
}

#[tokio::test]
async fn a_hold_runs_from_the_arrival_of_another_tool_s_row() {
    let site = Site::new(json!({"field": "temp", "above": 8, "for": "10m"})).await;
    // Let the new rule's review finish first. A review has no stream record, so it does not know
    // when a row arrived.
    site.run_for(120).await;
    for (temp, seconds) in [(4, 120), (9, 300), (9, 299)] {
        site.put_skewed_row(-7 * HOUR, temp, seconds).await;
    }
    site.assert_notified(&[]);
    site.run_for(1).await;
    site.assert_notified(&["fired t1"]);
}

#[tokio::test]
async fn a_wrong_clock_costs_no_further_write() {
    for skew in [-7 * HOUR, 50 * 60] {
        let site = Site::new(freezer()).await;
        site.put(
            "/v1/domains/acme/rules/quiet",
            json!({"silent_for": "15m", "channels": ["ops"]}),
        )
        .await
        .is(201);
        site.report_skewed(skew, 4, 300).await;
        let mut written = 0.0;
        for _ in 0..20 {
            written += site.report_skewed(skew, 4, 300).await;
        }
        site.assert_notified(&[]);
        println!("{skew} s: {:.3} write units a reading", written / 20.0);
        assert!(
            written <= 1.1 * 20.0,
            "{written} write units with a skew of {skew} s"
        );
    }
}
