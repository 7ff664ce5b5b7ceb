//! A snooze mutes a thing's notifications, and keeps its readings and alerts.

use super::{
    ALERTS,
    escalation::{EscalatingSite, too_warm},
};
use crate::support::*;

pub(super) const SNOOZE: &str = "/v1/domains/acme/things/t1/snooze";
const SNOOZES: &str = "/v1/domains/acme/snoozes";

async fn snoozed_site(until: &str) -> EscalatingSite {
    let site = EscalatingSite::new(too_warm()).await;
    site.put(SNOOZE, json!({"until": until})).await.is(201);
    site
}

#[tokio::test]
async fn what_still_fires_notifies_at_the_end_and_escalates_from_then() {
    let site = snoozed_site("+10m").await;
    site.report(9, 60).await;
    site.report(1, 60).await;
    site.report(9, 479).await;
    site.assert_heard(["", "", ""]);
    assert_eq!(
        column(&site.all(ALERTS).await, "state"),
        json!(["firing", "resolved"])
    );
    site.run_for(1).await;
    site.get(SNOOZE).await.refuses(404, "no such snooze");
    site.run_for(179).await;
    site.assert_heard(["Still firing", "", ""]);
    site.run_for(1).await;
    site.report(1, 0).await;
    site.assert_heard(["Still firing, Resolved", "Escalated, Resolved", ""]);
}

#[tokio::test]
async fn an_announced_alert_is_muted_but_its_resolution_is_not() {
    let mut rule = too_warm();
    rule["repeat_every"] = json!("2m");
    let site = EscalatingSite::new(rule).await;
    site.report(9, 10).await;
    site.put(SNOOZE, json!({"until": "+1d"})).await.is(201);
    site.run_for(400).await;
    site.assert_heard(["Firing", "", ""]);
    site.delete(SNOOZE).await.is(204);
    site.run_for(100).await;
    site.assert_heard(["Firing, Still firing", "", ""]);
    site.put(SNOOZE, json!({"until": "+1d"})).await.is(201);
    site.report(1, 0).await;
    site.assert_heard(["Firing, Still firing, Resolved", "", ""]);
}

#[tokio::test]
async fn readings_that_are_evaluated_after_the_snooze_count_at_their_own_times() {
    for (wait, normal_at, heard) in [
        (1_200, "12:05", ""),
        (1_200, "12:15", "Still firing, Resolved"),
        (7_200, "12:05", ""),
        (7_200, "12:15", "Late alert"),
    ] {
        let site = snoozed_site("+10m").await;
        site.advance(wait);
        let rows = json!([
            {"timestamp": "2025-11-20T12:02:00Z", "temp": 9},
            {"timestamp": format!("2025-11-20T{normal_at}:00Z"), "temp": 1},
            {"timestamp": site.now(), "temp": 1},
        ]);
        site.post(METRICS, rows).await.is(200);
        site.run_for(60).await;
        assert_eq!(site.all(ALERTS).await.len(), 1);
        site.assert_heard([heard, "", ""]);
    }
}

#[tokio::test]
async fn a_responder_snoozes_within_the_scope_and_the_limits() {
    let app = App::with_domain().await;
    let things = json!([{"thing": "t1"}, {"thing": "t2"}]);
    app.post("/v1/domains/acme/things", things).await.is(201);
    let scope = json!({"things": ["t1"], "to": "2025-11-25T00:00:00Z"});
    let membership = json!({"role": "responder", "scope": scope});
    let pat = app.member_with("acme", "pat", membership).await;
    for (body, cause) in [
        (json!({"until": "now"}), "has passed"),
        (json!({"until": "+32d"}), "at most 31 days"),
        (json!({"until": "+6d"}), "your access ends"),
        (json!({"until": "soon"}), "soon"),
        (
            json!({"until": "+1h", "note": "x".repeat(1_001)}),
            "1000 characters",
        ),
    ] {
        pat.put(SNOOZE, body).await.refuses(422, cause);
    }
    let other = "/v1/domains/acme/things/t2/snooze";
    pat.put(other, json!({"until": "+1h"})).await.is(404);
    app.put(other, json!({"until": "+1h"})).await.is(201);

    let body = json!({"until": "+2h", "note": "cleaning", "snoozed_by": "admin"});
    let snooze = json!({"thing": "t1", "until": "2025-11-20T14:00:00Z", "note": "cleaning",
        "snoozed_by": "pat", "snoozed_at": NOW});
    pat.put(SNOOZE, body).await.is(201).has(snooze.clone());
    assert_eq!(pat.all(SNOOZES).await, [snooze]);
    assert_eq!(app.all(&format!("{SNOOZES}?limit=1")).await.len(), 2);
    pat.delete(SNOOZE).await.is(204);
    pat.delete(SNOOZE).await.refuses(404, "no such snooze");
    assert_eq!(column(&app.all(SNOOZES).await, "thing"), json!(["t2"]));
    app.get("/v1/domains/acme/audit?limit=2")
        .await
        .has(json!({"items": [
            {"action": "snooze.deleted", "actor": "pat", "target": "t1"},
            {"action": "snooze.created", "changes": {"note": {"to": "cleaning"}}},
        ]}));
}

#[tokio::test]
async fn a_snooze_follows_a_rename_and_is_purged_with_its_thing() {
    let site = snoozed_site("+1d").await;
    site.report(9, 10).await;
    let renamed = "/v1/domains/acme/things/t9";
    site.post(&format!("{THING}/rename"), json!({"thing": "t9"}))
        .await
        .is(202);
    site.run_for(300).await;
    site.post(&format!("{renamed}/metrics"), json!({"temp": 9}))
        .await
        .is(200);
    site.run_for(10).await;
    assert_eq!(site.firing().await, json!(["t9"]));
    assert_eq!(column(&site.all(SNOOZES).await, "thing"), json!(["t9"]));

    site.delete(renamed).await.is(202);
    site.run_for(300).await;
    site.assert_heard(["", "", ""]);
    let records = format!("{:?}", site.items("records").await);
    assert!(!records.contains("snooze#"), "{records}");
}

#[tokio::test]
async fn an_ordinary_reading_reads_no_snooze() {
    let site = snoozed_site("+1d").await;
    site.report(1, 120).await;
    site.proxy.hook(|call| async move {
        assert!(!call.body.to_string().contains("snooze#"));
        call.forward().await
    });
    site.report(2, 60).await;
}
