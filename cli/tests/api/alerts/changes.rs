//! What happens to firing alerts when their rule, thing or domain changes.

use super::{ALERTS, Site, THING};
use crate::support::*;

fn rules() -> [Value; 2] {
    [
        json!({"field": "temp", "above": 8, "labels": {"kind": "freezer"}}),
        json!({"silent_for": "1m", "labels": {"kind": "freezer"}}),
    ]
}

async fn with_firing_alert(rule: Value) -> Site {
    let site = Site::new(rule).await;
    site.post(
        "/v1/domains/acme/things",
        json!({"thing": "t1", "labels": {"kind": "freezer"}}),
    )
    .await
    .is(201);
    site.report(9, 90).await;
    site.assert_notified(&["fired t1"]);
    site
}

#[tokio::test]
async fn each_change_ends_the_alert_and_says_why() {
    let rule = "/v1/domains/acme/rules/r";
    for (method, path, body, reason) in [
        ("DELETE", rule, json!(null), "rule_deleted"),
        (
            "PUT",
            rule,
            json!({"field": "temp", "above": 20, "channels": ["ops"]}),
            "rule_changed",
        ),
        (
            "PUT",
            rule,
            json!({"silent_for": "1m", "things": ["t2"]}),
            "not_covered",
        ),
        (
            "PATCH",
            THING,
            json!({"labels": {"kind": "oven"}}),
            "not_covered",
        ),
        ("PATCH", THING, json!({"disabled": true}), "thing_disabled"),
        (
            "PATCH",
            "/v1/domains/acme",
            json!({"suspended": true}),
            "domain_suspended",
        ),
    ] {
        for rule in rules() {
            let site = with_firing_alert(rule).await;
            assert!(site.send(method, path, body.to_string()).await.status < 300);
            site.run_for(0).await;
            site.get(ALERTS)
                .await
                .has(json!({"items": [{"state": "resolved", "reason": reason}]}));
            site.run_for(240).await;
            site.assert_notified(&["fired t1", "resolved t1"]);
        }
    }
}

#[tokio::test]
async fn a_rule_change_that_keeps_the_condition_keeps_the_alert() {
    let site = with_firing_alert(rules()[0].clone()).await;
    site.put_rule(json!({"field": "temp", "above": 8, "repeat_every": "5m"}))
        .await
        .is(200);
    site.run_for(240).await;
    site.assert_notified(&["fired t1", "fired t1"]);
    assert_eq!(site.all(ALERTS).await.len(), 1);
    site.put_rule(json!({"field": "temp", "above": 5}))
        .await
        .is(200);
    site.run_for(0).await;
    site.get(ALERTS)
        .await
        .has(json!({"items": [{"condition": "temp above 5", "state": "firing"}, {"reason": "rule_changed"}]}));
}

#[tokio::test]
async fn a_rule_follows_its_labels() {
    for rule in rules() {
        let site = Site::new(rule).await;
        site.report(9, 600).await;
        site.assert_notified(&[]);
        site.patch(THING, json!({"labels": {"kind": "freezer"}}))
            .await
            .is(200);
        site.run_for(0).await;
        site.assert_notified(&["fired t1"]);
    }
}

#[tokio::test]
async fn the_silence_period_restarts_for_a_thing_that_could_not_report() {
    for (path, switch) in [(THING, "disabled"), ("/v1/domains/acme", "suspended")] {
        let site = with_firing_alert(rules()[1].clone()).await;
        for (is_off, seconds) in [(true, 300), (false, 59)] {
            site.patch(path, json!({switch: is_off})).await.is(200);
            site.run_for(seconds).await;
        }
        site.assert_notified(&["fired t1", "resolved t1"]);
        site.run_for(1).await;
        assert_eq!(site.firing().await, json!(["t1"]));
    }
}

async fn record_kinds(app: &App) -> Vec<String> {
    let kinds = app.items("records").await.into_iter().map(|item| {
        item["record"]
            .as_s()
            .unwrap()
            .split('#')
            .next()
            .unwrap()
            .to_owned()
    });
    std::collections::BTreeSet::from_iter(kinds)
        .into_iter()
        .collect()
}

#[tokio::test]
async fn a_deleted_thing_takes_its_alerts_with_it() {
    let site = with_firing_alert(rules()[0].clone()).await;
    site.report(1, 60).await;
    site.report(9, 60).await;
    site.patch(&format!("{THING}/state"), json!({"desired": {"on": true}}))
        .await
        .is(200);
    site.delete(THING).await.is(202);
    assert!(site.all(ALERTS).await.is_empty() && site.all("/v1/alerts").await.is_empty());
    site.settle().await;
    site.assert_notified(&["fired t1", "resolved t1", "fired t1", "resolved t1"]);
    assert_eq!(
        record_kinds(&site).await,
        ["audit", "channel", "rule", "usage"]
    );
}

#[tokio::test]
async fn a_deleted_domain_leaves_no_record_and_no_job() {
    let site = with_firing_alert(json!({"silent_for": "1m", "repeat_every": "1m"})).await;
    site.delete("/v1/domains/acme").await.is(202);
    site.settle().await;
    // Only the usage of the deleted domain is kept, for the operator.
    assert_eq!(record_kinds(&site).await, ["deleted"]);
    site.post("/v1/domains", json!({"domain": "acme"}))
        .await
        .is(201);
    assert!(
        site.all(ALERTS).await.is_empty() && site.all("/v1/domains/acme/rules").await.is_empty()
    );
}

#[tokio::test]
async fn a_reading_that_is_sent_again_after_a_pause_raises_nothing_again() {
    let site = with_firing_alert(rules()[0].clone()).await;
    site.report(1, 60).await;
    for disabled in [true, false] {
        site.patch(THING, json!({"disabled": disabled}))
            .await
            .is(200);
        site.run_for(90).await;
    }
    site.post(METRICS, json!({"timestamp": NOW, "temp": 9.5}))
        .await
        .is(200);
    site.run_for(60).await;
    site.assert_notified(&["fired t1", "resolved t1"]);
}
