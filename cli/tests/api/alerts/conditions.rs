//! Bands, time windows, `unless` and `resolve_after`, and the warnings about a rule. The clock
//! starts on a Thursday at 12:00 UTC.

use super::{ALERTS, RULE_PREVIEW, Site};
use crate::support::*;

const MINUTE: i64 = 60;

fn defrost_rule() -> Value {
    let unless = json!({"field": "defrost", "equals": true, "grace": "5m", "at_most": "20m"});
    json!({"field": "temp", "above": 8, "unless": unless})
}

impl Site {
    async fn report_defrost(&self, is_on: bool, seconds: i64) {
        self.post(METRICS, json!({"defrost": is_on})).await.is(200);
        self.run_for(seconds).await;
    }

    fn last_message(&self) -> String {
        self.receiver.received().last().unwrap().json["message"].to_string()
    }
}

#[tokio::test]
async fn a_band_fires_on_either_side_and_its_notice_does_not_round_onto_a_limit() {
    let site = Site::new(json!({"field": "temp", "outside": [2, 8]})).await;
    site.report(2, 1).await;
    let fields = json!({"fields": {"temp": {"decimals": 1}}});
    site.patch(THING, fields).await.is(200);
    site.report(8, 10).await;
    site.assert_notified(&[]);
    site.report(1.96, 1).await;
    let message = site.last_message();
    assert!(
        message.contains("temp is 1.96, outside 2 to 8 since"),
        "{message}"
    );
    site.report(9, 1).await;
    site.report(5, 1).await;
    site.assert_notified(&["fired t1", "resolved t1"]);
}

#[tokio::test]
async fn what_is_wrong_when_a_window_opens_fires_then_and_outlasts_the_window() {
    let during = json!([{"days": ["thu"], "from": "12:10", "to": "12:12"}]);
    for mut rule in [
        json!({"field": "temp", "above": 8, "for": "5m"}),
        json!({"silent_for": "5m"}),
    ] {
        rule["during"] = during.clone();
        let site = Site::new(rule).await;
        site.report(9, 10 * MINUTE - 1).await;
        site.assert_notified(&[]);
        site.run_for(1).await;
        site.assert_notified(&["fired t1"]);
        site.run_for(5 * MINUTE).await;
        let alert = json!({"state": "firing", "since": NOW, "fired_at": "2025-11-20T12:10:00Z"});
        site.get(ALERTS).await.has(json!({"items": [alert]}));
        site.report(5, 0).await;
        site.assert_notified(&["fired t1", "resolved t1"]);
    }
}

#[tokio::test]
async fn a_fridge_that_is_still_warm_after_the_grace_fires_without_a_new_reading() {
    let site = Site::new(defrost_rule()).await;
    site.report_defrost(true, MINUTE).await;
    site.report(12, 3 * MINUTE).await;
    site.report_defrost(false, 5 * MINUTE - 1).await;
    site.assert_notified(&[]);
    site.run_for(1).await;
    site.assert_notified(&["fired t1"]);
    site.report_defrost(true, 2 * MINUTE).await;
    site.assert_notified(&["fired t1"]);
}

#[tokio::test]
async fn a_stuck_or_flapping_defrost_is_noticed_after_at_most() {
    for is_flapping in [false, true] {
        let site = Site::new(defrost_rule()).await;
        site.report_defrost(true, MINUTE).await;
        site.report(12, MINUTE).await;
        for step in 0..6 {
            site.assert_notified(&[]);
            site.report_defrost(!is_flapping || step % 2 == 0, 3 * MINUTE)
                .await;
        }
        site.assert_notified(&["fired t1"]);
    }
}

#[tokio::test]
async fn a_late_end_of_a_defrost_reveals_a_breach_that_is_over() {
    let site = Site::new(defrost_rule()).await;
    site.report_defrost(true, 10 * MINUTE).await;
    site.report(12, 5 * MINUTE).await;
    site.report(4, 10 * MINUTE).await;
    site.advance(120 * MINUTE);
    site.assert_notified(&[]);
    let end = json!({"timestamp": "2025-11-20T12:01:00Z", "defrost": false});
    site.post(METRICS, end).await.is(200);
    site.run_for(0).await;
    let alert = json!({"late": true, "fired_at": "2025-11-20T12:10:00Z", "resolved_at": "2025-11-20T12:15:00Z"});
    site.get(ALERTS).await.has(json!({"items": [alert]}));
}

#[tokio::test]
async fn unless_can_name_a_computed_field() {
    let site = Site::new(defrost_rule()).await;
    site.report(4, 1).await;
    let fields = json!({"fields": {"defrost": {"expression": "heater / 100"}}});
    site.patch(THING, fields).await.is(200);
    site.run_for(2 * MINUTE).await;
    for (heater, seconds) in [(100, MINUTE), (0, 5 * MINUTE - 1)] {
        let reading = json!({"heater": heater, "temp": 12});
        site.post(METRICS, reading).await.is(200);
        site.run_for(seconds).await;
    }
    site.assert_notified(&[]);
    site.run_for(1).await;
    site.assert_notified(&["fired t1"]);
}

#[tokio::test]
async fn an_event_resolves_after_its_last_report_and_the_next_event_fires_again() {
    let site = Site::new(json!({"field": "temp", "equals": true, "resolve_after": "5m"})).await;
    site.report(true, 3 * MINUTE).await;
    site.report(true, 5 * MINUTE - 1).await;
    site.assert_notified(&["fired t1"]);
    site.run_for(1).await;
    let message = site.last_message();
    assert!(
        message.contains("No further report of temp equals true by"),
        "{message}"
    );
    site.settle().await;
    site.report(true, 0).await;
    site.assert_notified(&["fired t1", "resolved t1", "fired t1"]);
}

#[tokio::test]
async fn a_setting_that_cannot_work_is_refused_with_the_cause() {
    let site = Site::new(json!({"silent_for": "1h"})).await;
    let unless = json!({"field": "defrost", "equals": true});
    for (property, value, cause) in [
        ("outside", json!([8, 2]), "a low and a higher limit"),
        ("outside", json!([2]), "a low and a higher limit"),
        ("clear_at", json!(7), "only for `above` and `below`"),
        ("during", json!([]), "1 to 20 windows"),
        ("during", json!([{"days": []}]), "`days` is empty"),
        (
            "during",
            json!([{"days": ["monday"]}]),
            "`monday` is not a day",
        ),
        ("during", json!([{"from": "7am"}]), "`7am` is not a time"),
        ("during", json!([{"to": "25:00"}]), "from 00:00 to 24:00"),
        (
            "during",
            json!([{"from": "07:00", "to": "07:00"}]),
            "at the same time",
        ),
        (
            "unless",
            json!({"field": "d", "equals": null}),
            "a number, a boolean or a text",
        ),
        (
            "unless",
            json!({"field": "d", "equals": 1, "grace": "2h"}),
            "shorter than `at_most`",
        ),
        (
            "unless",
            json!({"field": "d", "equals": 1, "at_most": "8d"}),
            "from 1s to 7d",
        ),
        ("resolve_after", json!("0s"), "from 1s to 7d"),
    ] {
        let mut rule = json!({"field": "temp", "outside": [2, 8]});
        rule[property] = value;
        site.put_rule(rule).await.refuses(422, cause);
    }
    for rule in [
        json!({"silent_for": "1h", "unless": unless}),
        json!({"silent_for": "1h", "resolve_after": "1h"}),
    ] {
        site.put_rule(rule)
            .await
            .refuses(422, "not for `silent_for`");
    }
}

#[tokio::test]
async fn setting_a_rule_warns_of_missing_things_and_fields() {
    let site = Site::new(json!({"silent_for": "1h"})).await;
    site.put_rule(defrost_rule()).await.warns("covers no thing");
    site.report("warm", 1).await;
    site.put_rule(defrost_rule())
        .await
        .warns("has the field `temp` as a number")
        .warns("has the field `defrost` in");
    site.report(4, 1).await;
    site.report_defrost(false, 1).await;
    let reply = site.put_rule(defrost_rule()).await.is(200);
    assert_eq!(reply.json.get("warnings"), None);
    let mut rule = defrost_rule();
    rule["things"] = json!(["t1"]);
    rule["labels"] = json!({"kind": "freezer"});
    site.put_rule(rule).await.warns("covers no thing");
}

#[tokio::test]
async fn a_preview_covers_30_days_and_says_what_it_left_out() {
    let app = App::with_domain().await;
    let warm_every_other_day = |day: i64| json!({"temp": 5 + day % 2 * 4});
    let days = readings("2025-10-11T13:00:00Z", 86_400, 40, warm_every_other_day);
    app.post(METRICS, days).await.is(200);
    app.run_worker().await;
    let rule = json!({"field": "temp", "above": 8, "for": "1h"});
    let preview = app.post(RULE_PREVIEW, &rule).await;
    let preview = preview.has(json!({"things": 1, "count": 15}));
    let newest =
        json!({"thing": "t1", "fired_at": "2025-11-19T14:00:00Z", "resolved_at": null, "value": 9});
    assert_eq!(preview["alerts"][0], newest);
    assert_eq!(preview.json.get("warnings"), None);
    assert!(app.all(ALERTS).await.is_empty());

    let things = Value::from_iter((0..20).map(|number| json!({"thing": format!("u{number}")})));
    app.post("/v1/domains/acme/things", things).await;
    app.post(RULE_PREVIEW, &rule).await.warns("first 20 things");
    app.post(RULE_PREVIEW, json!({"silent_for": "1h"}))
        .await
        .refuses(422, "cannot be previewed");
}
