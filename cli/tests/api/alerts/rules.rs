//! When rules fire and resolve, and how alerts are listed and acknowledged.

use super::{ALERTS, Site};
use crate::support::*;

#[tokio::test]
async fn silence_fires_once_with_no_traffic_at_all() {
    let site = Site::new(json!({"silent_for": "5m"})).await;
    site.report(1, 299).await;
    site.assert_notified(&[]);
    site.run_for(1).await;
    site.assert_notified(&["fired t1"]);
    site.run_for(3_600).await;
    let alert = json!({"rule": "r", "thing": "t1", "state": "firing", "since": NOW, "value": null, "resolved_at": null});
    site.get(ALERTS).await.has(json!({"items": [alert]}));
    site.report(1, 0).await;
    site.assert_notified(&["fired t1", "resolved t1"]);
    site.run_for(300).await;
    site.assert_notified(&["fired t1", "resolved t1", "fired t1"]);
}

#[tokio::test]
async fn a_thing_that_is_always_a_little_late_notifies_only_once() {
    let site = Site::new(json!({"silent_for": "5m", "clear_for": "15m"})).await;
    for _ in 0..17 {
        site.report(1, 7 * 60).await;
    }
    site.assert_notified(&["fired t1"]);
    for _ in 0..7 {
        site.report(1, 120).await;
    }
    site.assert_notified(&["fired t1"]);
    site.report(1, 60).await;
    site.assert_notified(&["fired t1", "resolved t1"]);
}

#[tokio::test]
async fn silence_counts_a_thing_never_heard_from_and_can_be_of_one_field() {
    let site = Site::new(json!({"silent_for": "5m", "field": "temp"})).await;
    site.run_for(600).await;
    site.post("/v1/domains/acme/things", json!({"thing": "new"}))
        .await
        .is(201);
    site.report(1, 120).await;
    site.post(METRICS, json!({"battery": 1})).await.is(200);
    site.run_for(179).await;
    site.assert_notified(&[]);
    site.run_for(1).await;
    site.post(METRICS, json!({"battery": 1})).await.is(200);
    site.run_for(60).await;
    assert_eq!(site.firing().await.as_array().unwrap().len(), 2);
    site.report(1, 0).await;
    assert_eq!(site.firing().await, json!(["new"]));
}

#[tokio::test]
async fn hysteresis_fires_once_and_resolves_once_however_the_readings_are_batched() {
    let values = [9.0, 7.9, 8.1, 7.0, 5.0];
    for is_batch in [false, true] {
        let site = Site::new(json!({"field": "temp", "above": 8, "clear_at": 6})).await;
        if is_batch {
            site.advance(300);
            site.post(
                METRICS,
                readings(NOW, 60, 5, |index| json!({"temp": values[index as usize]})),
            )
            .await
            .is(200);
        } else {
            for value in values {
                site.report(value, 60).await;
            }
        }
        site.run_for(120).await;
        site.assert_notified(&["fired t1", "resolved t1"]);
        let alert = json!({"state": "resolved", "since": NOW, "value": 9, "resolved_at": "2025-11-20T12:04:00Z", "reason": null});
        site.get(ALERTS).await.has(json!({"items": [alert]}));
    }
}

#[tokio::test]
async fn old_readings_cause_no_notification() {
    let site = Site::new(json!({"field": "temp", "above": 8})).await;
    for start in ["2024-11-20T00:00:00Z", "2025-11-12T04:00:00Z"] {
        site.post(METRICS, readings(start, 60, 100, |_| json!({"temp": 30})))
            .await
            .is(200);
    }
    site.run_for(180).await;
    // A breach that ended before the rule was created notifies nobody. A breach that is still going
    // on does.
    site.post(
        METRICS,
        readings(
            "2025-11-20T11:00:00Z",
            60,
            4,
            |index| json!({"rh": 90 - index % 2 * 50}),
        ),
    )
    .await
    .is(200);
    site.post(
        "/v1/domains/acme/things/t2/metrics",
        json!({"timestamp": "2025-11-20T11:00:00Z", "rh": 90}),
    )
    .await
    .is(200);
    site.run_for(1).await;
    site.put_rule(json!({"field": "rh", "above": 80}))
        .await
        .is(200);
    site.run_for(180).await;
    site.assert_notified(&["fired t2"]);
}

#[tokio::test]
async fn a_contrary_reading_restarts_a_hold_timer() {
    let site =
        Site::new(json!({"field": "temp", "below": 2, "for": "10m", "clear_for": "5m"})).await;
    for (value, seconds) in [(1, 300), (3, 60), (0, 599)] {
        site.report(value, seconds).await;
    }
    site.assert_notified(&[]);
    site.run_for(1).await;
    site.get(ALERTS).await.has(
        json!({"items": [{"since": "2025-11-20T12:06:00Z", "fired_at": "2025-11-20T12:16:00Z"}]}),
    );
    for (value, seconds) in [(3, 240), (1, 60), (3, 299)] {
        site.report(value, seconds).await;
    }
    site.assert_notified(&["fired t1"]);
    site.run_for(1).await;
    site.assert_notified(&["fired t1", "resolved t1"]);
}

#[tokio::test]
async fn a_hold_can_be_longer_than_six_hours() {
    let site = Site::new(json!({"field": "temp", "above": 8, "for": "1d"})).await;
    site.report(9, 120).await;
    site.advance(86_400 - 180);
    site.run_for(0).await;
    site.assert_notified(&[]);
    site.run_for(60).await;
    site.assert_notified(&["fired t1"]);
}

#[tokio::test]
async fn values_are_compared_by_their_kind_and_exactly() {
    for (rule, wrong, right) in [
        (json!({"equals": true}), json!(1), json!(false)),
        (json!({"equals": "open"}), json!("open"), json!("Open")),
        (json!({"equals": 7}), json!(7.0), json!("007")),
        (json!({"equals": 7}), json!("7.0"), json!("7.5")),
        (json!({"equals": "7"}), json!(7), json!("007")),
        (json!({"above": 25}), json!("30.0"), json!("14")),
        (
            json!({"above": 9_007_199_254_740_992_u64}),
            json!(9_007_199_254_740_993_u64),
            json!(9_007_199_254_740_992_u64),
        ),
    ] {
        let mut rule: Value = rule;
        rule["field"] = json!("temp");
        let site = Site::new(rule).await;
        site.report(right.clone(), 1).await;
        site.assert_notified(&[]);
        site.report(wrong, 1).await;
        site.report(right, 1).await;
        site.assert_notified(&["fired t1", "resolved t1"]);
    }
    let site = Site::new(json!({"field": "temp", "above": 8})).await;
    site.report(9, 1).await;
    site.report("sensor fault", 1).await;
    site.assert_notified(&["fired t1"]);
}

#[tokio::test]
async fn reminders_go_on_until_someone_acknowledges() {
    let site = Site::new(json!({"field": "temp", "above": 8, "repeat_every": "10m"})).await;
    site.report(9, 25 * 60).await;
    site.assert_notified(&["fired t1"; 3]);
    let ids = std::collections::BTreeSet::from_iter(
        site.receiver
            .received()
            .iter()
            .map(|received| received.headers["webhook-id"].clone()),
    );
    assert_eq!(ids.len(), 3);
    let ack = format!(
        "{ALERTS}/{}/ack",
        site.get(ALERTS).await.items()[0]["id"].as_str().unwrap()
    );
    site.member("acme", "ada", "responder")
        .await
        .post(&ack, "")
        .await
        .has(json!({"acked_by": "ada", "state": "firing"}));
    site.post(&ack, "").await.has(json!({"acked_by": "ada"}));
    site.post(&format!("{ALERTS}/nothing/ack"), "")
        .await
        .refuses(404, "no such alert");
    site.run_for(1_800).await;
    site.report(1, 0).await;
    site.assert_notified(&["fired t1", "fired t1", "fired t1", "resolved t1"]);
    site.get(ALERTS)
        .await
        .has(json!({"items": [{"acked_by": "ada", "state": "resolved"}]}));
    site.settle().await;
}

#[tokio::test]
async fn an_acknowledgement_keeps_its_note() {
    let site = Site::new(json!({"field": "temp", "above": 8})).await;
    site.report(9, 0).await;
    let ack = format!(
        "{ALERTS}/{}/ack",
        site.get(ALERTS).await.items()[0]["id"].as_str().unwrap()
    );
    site.post(&ack, json!({"nte": "door open"}))
        .await
        .refuses(422, "`nte`");
    site.post(&ack, json!({"note": "x".repeat(1_001)}))
        .await
        .refuses(422, "1000 characters");
    site.post(&ack, "")
        .await
        .has(json!({"acked_by": "admin", "note": null}));
    let ada = site.member("acme", "ada", "responder").await;
    for _ in 0..2 {
        ada.post(&ack, json!({"note": "door open"})).await.is(200);
    }
    site.post(&ack, json!({"note": "compressor"}))
        .await
        .refuses(409, "another note");
    site.report(1, 0).await;
    site.get(ALERTS)
        .await
        .has(json!({"items": [{"acked_by": "admin", "note": "door open", "note_by": "ada"}]}));
}

#[tokio::test]
async fn alert_lists_are_filtered_paginated_and_private_to_their_domain() {
    let site = Site::new(json!({"field": "temp", "above": 8})).await;
    site.report(9, 60).await;
    site.report(1, 60).await;
    for domain in ["b", "c"] {
        site.post("/v1/domains", json!({"domain": domain}))
            .await
            .is(201);
        site.put(
            &format!("/v1/domains/{domain}/rules/r"),
            json!({"field": "temp", "above": 8}),
        )
        .await
        .is(201);
    }
    for domain in ["acme", "b", "c"] {
        site.post(
            &format!("/v1/domains/{domain}/metrics"),
            json!([{"thing": "p", "temp": 9}, {"thing": "q", "temp": 9}]),
        )
        .await
        .is(200);
    }
    site.run_for(0).await;
    for (query, count) in [
        ("limit=1", 3),
        ("state=resolved", 1),
        ("thing=p", 1),
        ("rule=other", 0),
        ("from=-1m", 2),
        ("to=-2m", 0),
        ("to=-1m", 1),
    ] {
        assert_eq!(
            site.all(&format!("{ALERTS}?{query}")).await.len(),
            count,
            "{query}"
        );
    }
    let ada = site.member("acme", "ada", "viewer").await;
    site.put("/v1/domains/c/memberships/ada", json!({"role": "viewer"}))
        .await
        .is(201);
    for limit in [1, 2, 3, 100] {
        let path = format!("/v1/alerts?limit={limit}");
        assert_eq!(
            column(&ada.all(&path).await, "domain"),
            json!(["acme", "acme", "c", "c"])
        );
        assert_eq!(site.all(&path).await.len(), 6);
    }
    assert_eq!(
        site.key("/v1/domains/b/keys", json!({"role": "viewer"}))
            .await
            .all("/v1/alerts?limit=1")
            .await
            .len(),
        2
    );
    let foreign = site.get("/v1/domains/b/alerts").await.items()[0]["id"].clone();
    site.post(&format!("{ALERTS}/{}/ack", foreign.as_str().unwrap()), "")
        .await
        .is(404);
}

#[tokio::test]
async fn a_rule_that_cannot_work_is_refused_with_the_cause() {
    let site = Site::new(json!({"silent_for": "1h"})).await;
    for (rule, cause) in [
        (json!({"field": "t"}), "exactly one"),
        (
            json!({"field": "t", "above": 8, "below": 2}),
            "use `outside`",
        ),
        (json!({"above": 8}), "the field to watch"),
        (
            json!({"field": "t", "above": 8, "clear_at": 9}),
            "at most `above`",
        ),
        (
            json!({"field": "t", "below": 8, "clear_at": 7}),
            "at least `below`",
        ),
        (
            json!({"field": "t", "equals": [1]}),
            "a number, a boolean or a text",
        ),
        (json!({"field": "t", "above": 8, "for": "8d"}), "at most 7d"),
        (json!({"silent_for": "0s"}), "from 1s"),
        (json!({"silent_for": "5 minutes"}), "not a duration"),
        (
            json!({"silent_for": "5m", "chanels": []}),
            "unknown property",
        ),
        (
            json!({"silent_for": "5m", "channels": ["opps"]}),
            "the domain has `ops`",
        ),
    ] {
        site.put_rule(rule).await.refuses(422, cause);
    }
    site.post("/v1/domains/acme/things", json!({"thing": "t1"}))
        .await
        .is(201);
    let set = site
        .put_rule(json!({"silent_for": "5m", "things": ["t1", "t9"]}))
        .await
        .warns("`t9`");
    site.with_header("if-match", "\"old\"")
        .put("/v1/domains/acme/rules/r", &set.json)
        .await
        .is(412);
    site.with_header("if-match", set.header("etag"))
        .put("/v1/domains/acme/rules/r", &set.json)
        .await
        .is(200);
    for number in 1..=100 {
        let reply = site
            .put(
                &format!("/v1/domains/acme/rules/n{number}"),
                json!({"field": "t", "above": 1}),
            )
            .await;
        assert_eq!(reply.status, if number < 100 { 201 } else { 422 });
    }
}

#[tokio::test]
async fn a_last_reading_that_arrives_just_after_a_timer_still_counts() {
    let site =
        Site::new(json!({"field": "temp", "above": 8, "for": "1m", "clear_for": "1m"})).await;
    site.report(9, 60).await;
    for (value, received) in [(5, 2), (9, 3)] {
        site.post(
            METRICS,
            json!({"timestamp": site.now().as_second() - 2, "temp": value}),
        )
        .await
        .is(200);
        site.run_for(60).await;
        site.assert_notified(&["fired t1", "resolved t1", "fired t1"][..received]);
    }
}

#[tokio::test]
async fn a_record_that_is_older_than_the_thing_causes_no_notification() {
    let site = Site::new(json!({"field": "temp", "above": 8})).await;
    site.run_for(600).await;
    site.post(
        METRICS,
        readings(
            "2025-11-20T12:05:00Z",
            60,
            2,
            |index| json!({"temp": 9 - 4 * index}),
        ),
    )
    .await
    .is(200);
    for (written, received) in [(site.now().as_second() - 2, 0), (site.now().as_second(), 2)] {
        let records = site
            .proxy
            .stream
            .read(10)
            .await
            .unwrap()
            .into_iter()
            .map(|record| {
                let mut record: Value = serde_json::from_str(&record.json).unwrap();
                assert!(
                    std::mem::replace(
                        &mut record["dynamodb"]["ApproximateCreationDateTime"],
                        json!(written)
                    )
                    .is_number()
                );
                record
            });
        crate::events::invoke(
            &site,
            "worker",
            &json!({"Records": Value::from_iter(records)}).to_string(),
        )
        .await;
        site.tick().await;
        site.assert_notified(&["fired t1", "resolved t1"][..received]);
    }
}
