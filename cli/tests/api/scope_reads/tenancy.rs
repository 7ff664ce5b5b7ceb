//! A scope's `from` and `to` hide what is outside them.

use super::{ACME, FROM, TO, build_digests, former_tenant, influx_path, put_alert, scoped_member};
use crate::support::*;

async fn app_with_readings() -> App {
    let app = App::with_domain().await;
    let rows = json!([
        {"timestamp": "2025-11-05T00:00:00Z", "v": 1, "earlier": 1},
        {"timestamp": "2025-11-11T00:00:00Z", "v": 2, "rare": 7},
        {"timestamp": "2025-11-13T00:00:00Z", "v": 3},
        {"timestamp": TO, "v": 4, "later": 1},
        {"timestamp": "2025-11-18T00:00:00Z", "v": 5},
    ]);
    app.post(METRICS, rows).await.is(200);
    app
}

#[tokio::test]
async fn the_latest_values_are_the_last_of_the_tenancy_with_and_without_digests() {
    let app = app_with_readings().await;
    let computed = json!({"fields": {"twice": {"expression": "v * 2"}}});
    app.patch(THING, computed).await.is(200);
    let tenant = former_tenant(&app).await;
    let last = "2025-11-13T00:00:00Z";
    for has_digests in [false, true] {
        if has_digests {
            build_digests(&app).await;
        }
        let latest = tenant.get(&format!("{METRICS}/latest")).await.is(200);
        let fields = json!({
            "v": {"value": 3, "timestamp": last},
            "twice": {"value": 6, "timestamp": last},
            "rare": {"value": 7, "timestamp": "2025-11-11T00:00:00Z"},
        });
        assert_eq!(
            latest.json,
            json!({"thing": "t1", "last_seen": last, "fields": fields})
        );
        for field in ["earlier", "later"] {
            let latest = tenant
                .get(&format!("{METRICS}/latest?fields={field}"))
                .await;
            assert_eq!(
                latest.json,
                json!({"thing": "t1", "last_seen": last, "fields": {}})
            );
        }
        let last_seen = tenant.all(&format!("{ACME}/last-seen")).await;
        assert_eq!(column(&last_seen, "last_seen"), json!([last]));
        assert_eq!(column(&tenant.all(METRICS).await, "v"), json!([2, 3]));
    }
}

#[tokio::test]
async fn a_fill_takes_no_value_from_before_the_tenancy_and_ends_with_it() {
    let app = app_with_readings().await;
    let tenant = former_tenant(&app).await;
    let fill = format!("{METRICS}/aggregate?fn=last&every=1d&fill=previous");
    for range in ["", "&from=2025-11-01&to=now", "&limit=2"] {
        let buckets = tenant.all(&format!("{fill}{range}")).await;
        assert_eq!(column(&buckets, "v.last"), json!([null, 2, 2, 3, 3]));
        assert_eq!(buckets[0]["timestamp"], FROM);
    }
    for range in ["&from=2025-11-16&to=now", "&from=2025-11-01&to=2025-11-09"] {
        assert_eq!(
            tenant.all(&format!("{fill}{range}")).await,
            [] as [Value; 0]
        );
    }

    let statement = format!(
        "SELECT last(v) FROM metrics WHERE time >= '{FROM}' GROUP BY time(1d) fill(previous)"
    );
    let reply = tenant.get(&influx_path(&statement)).await.is(200);
    let rows = reply["results"][0]["series"][0]["values"]
        .as_array()
        .unwrap();
    let values = Value::from_iter(rows.iter().map(|row| row[1].as_f64()));
    assert_eq!(values, json!([null, 2.0, 2.0, 3.0, 3.0]));
}

#[tokio::test]
async fn a_tenancy_that_ends_in_the_future_fills_only_until_now() {
    let app = app_with_readings().await;
    let scope = json!({"things": ["t1"], "from": TO, "to": "2027-01-01T00:00:00Z"});
    let tenant = scoped_member(&app, "tenant", "viewer", scope).await;
    let path = format!("{METRICS}/aggregate?fields=v&fn=last&every=1d&fill=previous");
    assert_eq!(
        column(&tenant.all(&path).await, "v.last"),
        json!([4, 4, 4, 5, 5, 5])
    );
}

#[tokio::test]
async fn corrections_outside_the_tenancy_are_hidden_and_still_apply() {
    let app = app_with_readings().await;
    let corrections = json!([
        {"field": "v", "from": "2025-11-01T00:00:00Z", "offset": 10},
        {"field": "v", "from": "2025-11-12T00:00:00Z", "offset": 20},
        {"field": "v", "at": "2025-11-16T00:00:00Z", "old": 4, "new": 0},
    ]);
    app.patch(THING, json!({"corrections": corrections}))
        .await
        .is(200);
    let tenant = former_tenant(&app).await;
    let shown = json!({"corrections": [corrections[1]]});
    tenant.get(THING).await.has(shown.clone());
    tenant
        .get(&format!("{ACME}/things"))
        .await
        .has(json!({"items": [shown]}));
    for path in [METRICS.to_owned(), format!("{ACME}/metrics")] {
        assert_eq!(column(&tenant.all(&path).await, "v"), json!([12, 23]));
    }
    tenant
        .get(&format!("{METRICS}/raw"))
        .await
        .refuses(403, "`raw=true`");
}

#[tokio::test]
async fn the_state_is_the_tenants_only_until_the_tenancy_ends() {
    let app = app_with_readings().await;
    let scope = json!({"things": ["t1"], "to": "2025-11-20T12:01:00Z"});
    let tenant = scoped_member(&app, "tenant", "editor", scope).await;
    let state = format!("{THING}/state");
    let change = json!({"desired": {"heating": true}});
    tenant.patch(&state, &change).await.is(200);
    tenant.get(&state).await.has(change.clone());
    app.advance(60);
    assert_eq!(tenant.get(&state).await.is(200)["desired"], json!({}));
    tenant
        .patch(&state, &change)
        .await
        .is(403)
        .has(json!({"code": "scoped"}));
    app.get(&state).await.has(change);
}

#[tokio::test]
async fn alerts_are_shown_as_they_were_when_the_tenancy_ended() {
    let app = app_with_readings().await;
    let tenant = former_tenant(&app).await;
    let later = "2025-11-17T00:00:00Z";
    put_alert(&app, "t1", "2025-11-09T00:00:00Z", json!({"rule": "a"})).await;
    put_alert(&app, "t1", later, json!({"rule": "b"})).await;
    let went_on = json!({"acked_by": "admin", "acked_at": later, "note": "n", "note_by": "admin"});
    let own = put_alert(&app, "t1", "2025-11-14T00:00:00Z", went_on).await;

    let alerts = format!("{ACME}/alerts");
    let shown = json!({"id": own, "state": "resolved", "resolved_at": TO, "reason": "scope_ended",
        "acked_by": null, "acked_at": null, "note": null});
    tenant.get(&alerts).await.has(json!({"items": [shown]}));
    for filter in ["state=firing", "from=2025-11-16", "to=2025-11-02"] {
        tenant
            .get(&format!("{alerts}?{filter}"))
            .await
            .has(json!({"items": []}));
    }
    tenant
        .post(&format!("{alerts}/{own}/ack"), "")
        .await
        .refuses(403, "a time that has ended");
}

#[tokio::test]
async fn an_alert_from_before_the_tenancy_is_shown_while_it_fires_without_its_past() {
    let app = app_with_readings().await;
    let before = "2025-11-09T00:00:00Z";
    let past = json!({"value": 7, "acked_by": "admin", "acked_at": before, "note": "n", "note_by": "admin"});
    let id = put_alert(&app, "t1", before, past).await;
    let firing = format!("{ACME}/alerts?state=firing");
    let keys = format!("{ACME}/keys");
    let viewer_from = |from| json!({"role": "viewer", "scope": {"things": ["t1"], "from": from}});

    let tenant = app.key(&keys, viewer_from(FROM)).await;
    let shown = json!({"id": id, "state": "firing", "since": FROM, "fired_at": FROM, "value": null,
        "acked_at": FROM, "note": null});
    tenant.get(&firing).await.has(json!({"items": [shown]}));

    let future_tenant = app.key(&keys, viewer_from("2030-01-01T00:00:00Z")).await;
    future_tenant.get(&firing).await.has(json!({"items": []}));
}
