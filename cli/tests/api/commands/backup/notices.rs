//! A restored domain has the original's channels, and must not send them false notifications.

use super::{Shell, two_installations};
use crate::{alerts::Receiver, support::*};

const PAUSED: &str = "/v1/domains/acme/notices/paused";

/// Restores a domain whose `rule` notifies the receiver. `t1` and `t2` reported just before the
/// backup, and `t1` was too warm for an hour earlier that day.
async fn restored_copy(mut rule: Value) -> (Shell, Receiver) {
    let (old, new) = two_installations().await;
    let receiver = Receiver::start().await;
    old.put(
        "/v1/domains/acme/channels/ops",
        json!({"kind": "webhook", "url": receiver.url}),
    )
    .await
    .is(201);
    rule["channels"] = json!(["ops"]);
    old.put("/v1/domains/acme/rules/r", rule).await.is(201);
    old.post(
        METRICS,
        readings("2025-11-20T09:00:00Z", 600, 6, |_| json!({"v": 9})),
    )
    .await
    .is(200);
    for thing in ["t1", "t2"] {
        old.post(
            &format!("/v1/domains/acme/things/{thing}/metrics"),
            json!({"v": 1}),
        )
        .await
        .is(200);
    }
    old.back_up_to(&new, "b").await;
    new.advance(60);
    new.ok(
        "restore b",
        &[
            "Notifications are paused",
            "thingstead domain resume-notices acme",
        ],
    )
    .await;
    (new, receiver)
}

async fn pass_ten_minutes(shell: &Shell) {
    for _ in 0..5 {
        shell.run_worker().await;
    }
}

#[tokio::test]
async fn notifications_for_a_restored_thing_pause_until_it_reports_or_an_admin_resumes() {
    let (copy, receiver) = restored_copy(json!({"silent_for": "3m"})).await;
    pass_ten_minutes(&copy).await;
    assert_eq!(receiver.notifications(), [""; 0]);
    assert_eq!(
        column(&copy.all(PAUSED).await, "thing"),
        json!(["t1", "t2"])
    );

    // A reading from a device with a slow clock also counts as a report.
    copy.post(
        METRICS,
        json!({"timestamp": "2025-11-20T05:00:00Z", "v": 1}),
    )
    .await
    .is(200);
    assert_eq!(column(&copy.all(PAUSED).await, "thing"), json!(["t2"]));
    pass_ten_minutes(&copy).await;
    assert_eq!(receiver.notifications(), ["fired t1"]);

    copy.ok("domain resume-notices acme", &["Resumed"]).await;
    assert_eq!(copy.all(PAUSED).await, [Value::Null; 0]);
    pass_ten_minutes(&copy).await;
    assert_eq!(receiver.notifications(), ["fired t1", "fired t2"]);
}

#[tokio::test]
async fn another_tool_s_new_row_ends_the_pause() {
    let (copy, receiver) = restored_copy(json!({"field": "v", "above": 8})).await;
    pass_ten_minutes(&copy).await;
    copy.put_row(&copy.now().to_string(), json!({"v": 9})).await;
    pass_ten_minutes(&copy).await;
    assert_eq!(receiver.notifications(), ["fired t1"]);
    assert_eq!(column(&copy.all(PAUSED).await, "thing"), json!(["t2"]));
}

#[tokio::test]
async fn restored_readings_are_no_late_upload_even_if_the_worker_sees_them_after_the_pause() {
    let (copy, receiver) = restored_copy(json!({"field": "v", "above": 8})).await;
    copy.ok("domain resume-notices acme", &[]).await;
    pass_ten_minutes(&copy).await;
    assert_eq!(receiver.notifications(), [""; 0]);
}

#[tokio::test]
async fn a_copy_neither_repeats_nor_ends_an_alert_that_was_firing() {
    let (old, new) = two_installations().await;
    let receiver = Receiver::start().await;
    old.put(
        "/v1/domains/acme/channels/ops",
        json!({"kind": "webhook", "url": receiver.url}),
    )
    .await
    .is(201);
    let rule = json!({"field": "v", "above": 8, "repeat_every": "3m", "channels": ["ops"]});
    old.put("/v1/domains/acme/rules/r", rule).await.is(201);
    old.post(METRICS, json!({"v": 9})).await.is(200);
    old.run_worker().await;
    old.back_up_to(&new, "b").await;
    new.advance(600);
    new.ok("restore b", &[]).await;
    pass_ten_minutes(&new).await;
    new.patch(THING, json!({"disabled": true})).await.is(200);
    pass_ten_minutes(&new).await;
    new.get("/v1/domains/acme/alerts")
        .await
        .has(json!({"items": [{"reason": "thing_disabled"}]}));
    assert_eq!(receiver.notifications(), ["fired t1"]);
}

#[tokio::test]
async fn escalations_and_snoozes_are_restored_and_no_step_is_repeated() {
    let (old, new) = two_installations().await;
    let receiver = Receiver::start().await;
    let channel = json!({"kind": "webhook", "url": receiver.url});
    old.put("/v1/domains/acme/channels/boss", channel)
        .await
        .is(201);
    let rule =
        json!({"field": "v", "above": 8, "escalate": [{"after": "1m", "channels": ["boss"]}]});
    old.put("/v1/domains/acme/rules/r", rule).await.is(201);
    old.post(METRICS, json!({"v": 9})).await.is(200);
    old.run_worker().await;
    assert_eq!(receiver.notifications(), ["fired t1"]);
    old.post("/v1/domains/acme/things", json!({"thing": "t2"}))
        .await
        .is(201);
    let pat = old.member("acme", "pat", "responder").await;
    let snooze = json!({"until": "+1d", "note": "cleaning"});
    pat.put("/v1/domains/acme/things/t2/snooze", snooze)
        .await
        .is(201);

    old.back_up_to(&new, "b").await;
    new.advance(180);
    new.ok("restore b", &[]).await;
    for list in ["rules", "alerts", "snoozes"] {
        let path = format!("/v1/domains/acme/{list}");
        let restored = new.all(&path).await;
        assert_eq!(restored.len(), 1);
        assert_eq!(restored, old.all(&path).await);
    }
    new.post("/v1/domains/acme/notices/resume", json!({}))
        .await
        .is(204);
    pass_ten_minutes(&new).await;
    new.post(METRICS, json!({"v": 1})).await.is(200);
    new.run_worker().await;
    assert_eq!(receiver.notifications(), ["fired t1", "resolved t1"]);
}
