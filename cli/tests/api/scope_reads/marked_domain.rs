//! A domain in which everything that a scope hides carries a marker.
//!
//! The scopes cover `t1` and `t3`, which have the label `shop:s1`, from `FROM` on. Some end at `TO`.

use super::{
    ACME, FROM, build_digests, create_things, marked_dashboards::add_dashboards, put_alert,
};
use crate::support::*;

/// Marks the names of what is hidden.
pub const HIDDEN: &str = "zzhidden";
/// The words, values and times of other things and members, and of the time before `FROM`.
pub const MARKERS: [&str; 13] = [
    "zzhidden-thing",
    "zzhidden-label",
    "zzhidden-field",
    "zzhidden-user",
    "zzhidden-name",
    "zzhidden-text",
    "zzhidden-channel",
    "zzearly",
    "7770011",
    "7770022",
    "01:11:11",
    "02:22:22",
    "T011111",
];
/// The words, values and times from `TO` on.
pub const LATE_MARKERS: [&str; 3] = ["zzlate", "7770033", "03:33:33"];

const HIDDEN_TIME: &str = "2025-11-12T01:11:11Z";
const EARLY_TIME: &str = "2025-11-09T02:22:22Z";
const LATE_TIME: &str = "2025-11-15T03:33:33Z";

pub struct MarkedDomain {
    pub app: App,
    pub alert_ids: Vec<String>,
    /// Each is `DASHBOARD/widgets/ID`.
    pub widget_paths: Vec<String>,
}

impl MarkedDomain {
    pub async fn new() -> Self {
        let app = App::with_domain().await;
        app.patch(ACME, json!({"time_index": true})).await.is(200);
        app.settle().await;
        add_things(&app).await;
        add_readings(&app).await;
        assert_eq!(build_digests(&app).await, 1);
        add_members_and_definitions(&app).await;
        let alert_ids = add_alerts(&app).await;
        let widget_paths = add_dashboards(&app).await;
        Self {
            app,
            alert_ids,
            widget_paths,
        }
    }
}

async fn add_things(app: &App) {
    let corrections = json!([
        {"field": "v", "from": EARLY_TIME, "offset": 0, "note": "zzearly"},
        {"field": "total", "at": LATE_TIME, "old": 7_770_033, "new": 0, "note": "zzlate"},
    ]);
    let things = json!([
        {"thing": "t1", "labels": {"shop": "s1"}, "corrections": corrections,
            "units": {"v": "V"}, "fields": {"same": {"expression": "v * 1"}}},
        {"thing": "t2-zzhidden-thing", "name": "zzhidden-text", "aliases": ["zzhidden-alias"],
            "labels": {"shop": "zzhidden-label", "zzhidden-label": "s1"},
            "attributes": {"owner": "zzhidden-text"}, "location": {"lat": 7.770011, "lon": 7.0},
            "units": {"zzhidden-field": "zzhidden-text"}, "influx_policies": ["zzhidden-name"]},
        {"thing": "t3", "labels": {"shop": "s1"}},
    ]);
    create_things(app, things).await;
    for (thing, text) in [("t1", "zzlate"), ("t2-zzhidden-thing", "zzhidden-text")] {
        let state = json!({"desired": {"mode": text}, "reported": {"mode": text}});
        let path = format!("{ACME}/things/{thing}/state");
        app.patch(&path, state).await.is(200);
    }
}

async fn add_readings(app: &App) {
    let marked = |thing: &str, time: &str, value: i64, word: &str| {
        let mut reading = json!({"thing": thing, "timestamp": time, "v": value, "total": value,
            "latitude": 50, "longitude": 8, "text": word});
        reading[word] = json!(value);
        reading
    };
    let mut rows = vec![
        marked(
            "t2-zzhidden-thing",
            HIDDEN_TIME,
            7_770_011,
            "zzhidden-field",
        ),
        marked("t1", "2025-11-09T00:00:00Z", 7_770_022, "zzearly"),
        marked("t1", EARLY_TIME, 7_770_022, "zzearly"),
        marked("t1", LATE_TIME, 7_770_033, "zzlate"),
    ];
    // Enough rows for a day block.
    for minute in 10..30 {
        let time = format!("2025-11-09T00:{minute}:00Z");
        rows.push(marked("t1", &time, 7_770_022, "zzearly"));
    }
    for thing in ["t1", "t3"] {
        rows.push(marked(thing, FROM, 1, "own"));
        rows.push(marked(thing, "2025-11-13T00:00:00Z", 2, "own"));
    }
    app.post(&format!("{ACME}/metrics"), json!(rows))
        .await
        .is(200);
}

async fn add_members_and_definitions(app: &App) {
    let member = app.member("acme", "zzhidden-user", "editor").await;
    for (thing, note) in [("t1", "zzlate"), ("t2-zzhidden-thing", "zzhidden-text")] {
        let snooze = json!({"until": "+30d", "note": note});
        let path = format!("{ACME}/things/{thing}/snooze");
        member.put(&path, snooze).await.is(201);
    }
    let email = json!({"email": "zzhidden-user@example.com"});
    app.patch("/v1/users/zzhidden-user", email).await.is(200);
    let key = json!({"role": "viewer", "name": "zzhidden-text"});
    app.post(&format!("{ACME}/keys"), key).await.is(201);

    let other_shop = json!({"shop": "zzhidden-label"});
    for (path, definition) in [
        (
            "channels/zzhidden-channel",
            json!({"kind": "email", "to": ["zzhidden-user"]}),
        ),
        (
            "rules/x",
            json!({"field": "v", "above": 1, "things": ["t1", "t2-zzhidden-thing"],
            "escalate": [{"after": "30d", "channels": ["zzhidden-channel"]}],
            "channels": ["zzhidden-channel"]}),
        ),
        (
            "rules/y-zzhidden-name",
            json!({"field": "zzhidden-field", "above": 7_770_011, "labels": other_shop}),
        ),
        ("rules/z", json!({"field": "v", "below": 0})),
        (
            "profiles/x",
            json!({"labels": {"shop": "s1"}, "units": {"total": "kWh"}}),
        ),
        (
            "profiles/y-zzhidden-name",
            json!({"labels": other_shop, "fields": {"v": {"name": "zzhidden-text"}}}),
        ),
        ("profiles/z", json!({})),
    ] {
        app.put(&format!("{ACME}/{path}"), definition).await.is(201);
    }
}

async fn add_alerts(app: &App) -> Vec<String> {
    let acknowledged = json!({"acked_by": "zzhidden-user", "acked_at": "2025-11-13T01:00:00Z"});
    let resolved_late = json!({"rule": "z", "state": "resolved", "resolved_at": LATE_TIME,
        "escalations": [{"at": LATE_TIME, "after": "1h"}],
        "acked_by": "zzhidden-user", "acked_at": LATE_TIME, "note": "zzlate", "note_by": "zzhidden-user"});
    let mut ids = Vec::new();
    for (thing, fired_at, properties) in [
        ("t1", "2025-11-13T00:00:00Z", acknowledged),
        ("t1", "2025-11-11T00:00:00Z", resolved_late),
        (
            "t1",
            EARLY_TIME,
            json!({"rule": "zzearly", "value": 7_770_022, "state": "resolved", "resolved_at": EARLY_TIME}),
        ),
        (
            "t1",
            LATE_TIME,
            json!({"rule": "zzlate", "value": 7_770_033}),
        ),
        (
            "t2-zzhidden-thing",
            HIDDEN_TIME,
            json!({"value": 7_770_011, "note": "zzhidden-text"}),
        ),
    ] {
        ids.push(put_alert(app, thing, fired_at, properties).await);
    }
    ids
}
