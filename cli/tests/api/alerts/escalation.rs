//! A rule's `escalate` notifies more channels, until the alert is acknowledged or resolved.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use super::{ALERTS, Receiver, Site};
use crate::support::*;

const RULE: &str = "/v1/domains/acme/rules/r";

/// A [`Site`] whose rule escalates to `boss` after 3 minutes, and to `owner` after 6.
pub(super) struct EscalatingSite {
    site: Site,
    pub boss: Receiver,
    pub owner: Receiver,
}

impl std::ops::Deref for EscalatingSite {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.site
    }
}

pub(super) fn too_warm() -> Value {
    json!({"field": "temp", "above": 8})
}

impl EscalatingSite {
    pub async fn new(mut rule: Value) -> Self {
        let site = Site::new(rule.clone()).await;
        let boss = Receiver::start().await;
        let owner = Receiver::start().await;
        for (name, receiver) in [("boss", &boss), ("owner", &owner)] {
            let channel = json!({"kind": "webhook", "url": receiver.url});
            let path = format!("/v1/domains/acme/channels/{name}");
            site.put(&path, channel).await.is(201);
        }
        rule["escalate"] = json!([
            {"after": "3m", "channels": ["boss"]},
            {"after": "6m", "channels": ["owner"]},
        ]);
        site.put_rule(rule).await.is(200);
        site.post("/v1/domains/acme/things", json!({"thing": "t1"}))
            .await
            .is(201);
        site.advance(10);
        Self { site, boss, owner }
    }

    /// The path that acknowledges the newest alert.
    pub async fn ack_path(&self) -> String {
        let alerts = self.all(ALERTS).await;
        format!("{ALERTS}/{}/ack", alerts[0]["id"].as_str().unwrap())
    }

    pub async fn acknowledge(&self) {
        self.post(&self.ack_path().await, json!({})).await.is(200);
    }

    /// Asserts the labels of the messages to `ops`, `boss` and `owner`.
    #[track_caller]
    pub fn assert_heard(&self, expected: [&str; 3]) {
        let heard = [&self.receiver, &self.boss, &self.owner].map(|receiver| {
            let requests = receiver.received();
            let messages = requests
                .iter()
                .map(|request| request.json["message"].as_str().unwrap());
            Vec::from_iter(messages.map(|message| message.split(':').next().unwrap())).join(", ")
        });
        assert_eq!(heard, expected);
    }
}

#[tokio::test]
async fn each_step_is_taken_once_and_its_channels_hear_of_the_end() {
    let site = EscalatingSite::new(too_warm()).await;
    site.report(9, 179).await;
    site.assert_heard(["Firing", "", ""]);
    site.run_for(1).await;
    site.assert_heard(["Firing", "Escalated", ""]);
    let message = site.boss.received()[0].json["message"].to_string();
    assert!(
        message.contains("Nobody has acknowledged it within 3m."),
        "{message}"
    );

    // The worker is down when the second step is due.
    site.advance(3_600);
    site.run_for(120).await;
    site.report(1, 0).await;
    site.assert_heard([
        "Firing, Resolved",
        "Escalated, Resolved",
        "Escalated, Resolved",
    ]);
    site.get(ALERTS)
        .await
        .has(json!({"items": [{"escalations": [
            {"after": "3m", "at": "2025-11-20T12:03:10Z"},
            {"after": "6m", "at": "2025-11-20T13:03:10Z"},
        ]}]}));
}

#[tokio::test]
async fn silence_escalates_and_reminders_reach_the_escalated_channels() {
    let site = EscalatingSite::new(json!({"silent_for": "1m", "repeat_every": "4m"})).await;
    site.run_for(330).await;
    site.acknowledge().await;
    site.run_for(300).await;
    site.assert_heard(["Firing, Still firing", "Escalated, Still firing", ""]);
}

#[tokio::test]
async fn an_acknowledgement_withdraws_an_escalation_that_waits_for_a_retry() {
    for kind in ["webhook", "slack"] {
        let site = EscalatingSite::new(too_warm()).await;
        let channel = json!({"kind": kind, "url": site.boss.url});
        site.put("/v1/domains/acme/channels/boss", channel)
            .await
            .is(200);
        site.boss.reply_with(&[429]);
        site.report(9, 240).await;
        assert_eq!(site.boss.received().len(), 1, "{kind}");
        site.acknowledge().await;
        site.run_for(900).await;
        assert_eq!(site.boss.received().len(), 1, "{kind}");
        assert_eq!(site.owner.received().len(), 0);
    }
}

#[tokio::test]
async fn an_acknowledgement_just_before_the_step_is_stored_wins() {
    let site = EscalatingSite::new(too_warm()).await;
    site.report(9, 170).await;
    let path = site.ack_path().await;
    let client = site.operator.clone();
    let has_raced = Arc::new(AtomicBool::new(false));
    site.proxy.hook(move |call| {
        let is_step = call.body.to_string().contains("escalations");
        let must_race = is_step && !has_raced.swap(true, SeqCst);
        let client = client.clone();
        let path = path.clone();
        async move {
            if must_race {
                client.post(&path, json!({})).await.is(200);
            }
            call.forward().await
        }
    });
    site.run_for(300).await;
    site.assert_heard(["Firing", "", ""]);
    let alert = json!({"acked_by": "admin", "escalations": null});
    site.get(ALERTS).await.has(json!({"items": [alert]}));
}

#[tokio::test]
async fn an_escalation_waits_for_the_end_of_the_last_alert_that_its_channel_heard_of() {
    let site = EscalatingSite::new(too_warm()).await;
    site.report(9, 190).await;
    // The resolution is put off for ten minutes, in which one alert passes and another escalates.
    site.boss.reply_with(&[429]);
    for temp in [1, 9, 1] {
        site.report(temp, 10).await;
    }
    site.report(9, 200).await;
    site.run_for(900).await;
    let expected = ["fired t1", "resolved t1", "resolved t1", "fired t1"];
    assert_eq!(site.boss.notifications(), expected);
}

#[tokio::test]
async fn a_withdrawn_escalation_lets_no_later_notification_overtake() {
    let site = EscalatingSite::new(too_warm()).await;
    site.report(9, 190).await;
    // The receiver is down while this alert ends, the next is acknowledged, and a third escalates.
    site.boss.reply_with(&[500; 100]);
    site.report(1, 10).await;
    site.report(9, 190).await;
    site.acknowledge().await;
    site.report(1, 10).await;
    site.report(9, 200).await;
    let requests = site.boss.received();
    for request in &requests {
        assert_eq!(request.json["data"]["id"], requests[0].json["data"]["id"]);
    }

    site.boss.statuses.lock().unwrap().clear();
    site.run_for(900).await;
    let delivered = site.boss.notifications().split_off(requests.len());
    assert_eq!(delivered, ["resolved t1", "resolved t1", "fired t1"]);
}

#[tokio::test]
async fn changing_the_steps_keeps_the_alert_and_repeats_no_step() {
    let site = EscalatingSite::new(too_warm()).await;
    site.report(9, 200).await;
    let mut rule = too_warm();
    rule["escalate"] = json!([{"after": "4m", "channels": ["boss"]}]);
    site.put_rule(rule.clone()).await.is(200);
    site.run_for(200).await;
    site.assert_heard(["Firing", "Escalated", ""]);

    rule["escalate"] = json!([{"after": "1m", "channels": ["boss", "owner"]}]);
    site.put_rule(rule).await.is(200);
    site.run_for(10).await;
    site.put_rule(too_warm()).await.is(200);
    site.report(1, 0).await;
    site.assert_heard([
        "Firing, Resolved",
        "Escalated, Resolved",
        "Escalated, Resolved",
    ]);
    assert_eq!(site.all(ALERTS).await.len(), 1);
}

#[tokio::test]
async fn steps_are_checked_and_keep_their_channels_from_deletion() {
    let site = EscalatingSite::new(too_warm()).await;
    let step = |after: &str| json!({"after": after, "channels": ["boss"]});
    for (steps, cause) in [
        (
            json!([{"after": "1m", "channels": ["nobody"]}]),
            "no channel `nobody`",
        ),
        (
            json!([{"after": "1m", "channels": []}]),
            "at least one channel",
        ),
        (json!([step("31d")]), "from 1s to 30d"),
        (
            json!([step("1h"), step("60m")]),
            "longer than the one before",
        ),
        (
            json!(["1m", "2m", "3m", "4m", "5m", "6m"].map(step)),
            "at most 5",
        ),
    ] {
        let mut rule = too_warm();
        rule["escalate"] = steps;
        site.put_rule(rule).await.refuses(422, cause);
    }
    site.delete("/v1/domains/acme/channels/boss")
        .await
        .refuses(409, "`r`");

    let membership = json!({"role": "viewer", "scope": {"things": ["t1"]}});
    let scoped = site.member_with("acme", "pat", membership).await;
    let steps = json!([{"after": "3m", "channels": []}, {"after": "6m", "channels": []}]);
    scoped.get(RULE).await.has(json!({"escalate": steps}));
}
