//! The widgets that show things: statuses, alerts, maps and controls.

use super::*;

const HOUR_AGO: &str = "2025-11-20T11:00:00Z";

#[tokio::test]
async fn a_status_grid_tells_alerts_from_silence_and_has_only_the_named_fields() {
    let app = app_with(json!([
        {"thing": "a", "labels": {"shop": "s1"}}, {"thing": "b"}, {"thing": "c"}, {"thing": "d"},
        {"thing": "e", "fields": {"temp": {"hold": "10m"}}}, {"thing": "f", "disabled": true},
    ]))
    .await;
    for thing in ["a", "b", "e"] {
        write(&app, thing, "temp", &[(HOUR_AGO, 9.0)]).await;
    }
    write(&app, "b", "battery", &[(HOUR_AGO, 80.0)]).await;
    write(&app, "c", "temp", &[("2025-11-17", 4.0)]).await;
    add_alert(&app, "a", HOUR_AGO, None).await;
    for fields in [json!([]), json!(["temp"])] {
        let reply = show(&app, json!({"kind": "status", "fields": fields}), "").await;
        assert_eq!(
            column(reply.items(), "status"),
            json!(["alert", "ok", "stale", "never", "stale", "disabled"])
        );
        let first = json!({"last_seen": HOUR_AGO, "alerts": [{"rule": "warm", "condition": "temp above 8", "since": HOUR_AGO}]});
        assert!(contains(&reply.items()[0], &first));
        assert_eq!(
            reply.items()[4]["fields"]["temp"].is_object(),
            fields != json!([])
        );
        assert!(!reply.text().contains("battery"));
    }

    add_alert(&app, "b", HOUR_AGO, None).await;
    let reply = show(
        &app,
        json!({"kind": "alerts", "labels": {"shop": "s1"}}),
        "",
    )
    .await;
    assert!(!reply.text().contains("admin"));
    reply.has(json!({"items": [{"thing": "a", "state": "firing", "note": "door open"}], "things": {"b": null}}));
    show(&app, json!({"kind": "alerts", "things": ["c"]}), "")
        .await
        .has(json!({"items": []}));
    show(&app, json!({"kind": "text", "text": "Hello"}), "")
        .await
        .has(json!({"items": []}));
}

#[tokio::test]
async fn a_map_has_the_latest_position_or_the_location_and_thinned_tracks() {
    let depot = json!({"lat": 52.5, "lon": 13.4});
    let app = app_with(json!([
        {"thing": "a", "location": depot}, {"thing": "b", "location": depot}, {"thing": "c"}, {"thing": "d"},
    ])).await;
    let drive = readings(
        "2025-11-20T00:00:00Z",
        30,
        600,
        |step| json!({"lat": 50.0 + step as f64 / 1_000.0, "lng": 8, "fuel": 3}),
    );
    app.post(&format!("{DOMAIN}/things/b/metrics"), drive)
        .await
        .is(200);
    let lost_fix = json!([
        {"timestamp": "2025-11-20T10:00:00Z", "gps": {"latitude": 48, "longitude": 11}},
        {"timestamp": HOUR_AGO, "gps": {"latitude": 0, "longitude": 0}},
    ]);
    app.post(&format!("{DOMAIN}/things/c/metrics"), lost_fix)
        .await
        .is(200);

    let reply = show(&app, json!({"kind": "map"}), "").await.has(json!({"without_position": 1, "items": [
        {"thing": "a", "status": "never", "position": {"latitude": 52.5, "longitude": 13.4, "timestamp": null}},
        {"thing": "b", "status": "ok", "position": {"longitude": 8.0, "timestamp": "2025-11-20T04:59:30Z"}, "track": null},
        {"thing": "c", "position": {"latitude": 48.0, "timestamp": "2025-11-20T10:00:00Z"}},
    ]}));
    assert!(!reply.text().contains("fuel") && !reply.text().contains("lng"));

    let widget = json!({"kind": "map", "things": ["b"], "tracks": true, "fields": ["fuel"], "position": {"latitude": "lat", "longitude": "lng"}});
    let reply = show(&app, widget, "")
        .await
        .has(json!({"items": [{"fields": {"fuel": {"value": 3}, "lat": null}}]}));
    let item = &reply.items()[0];
    let track = item["track"].as_array().unwrap();
    assert_eq!(track.len(), 301);
    assert_eq!(track[0], json!([50.0, 8.0]));
    assert_eq!(track[300][0], item["position"]["latitude"]);
}

#[tokio::test]
async fn a_control_is_pending_until_the_thing_follows_or_its_time_is_up() {
    let app = app_with(json!([{"thing": "valve"}])).await;
    save(&app, json!({}), json!({"kind": "control", "control": {"input": "switch", "state": "open", "timeout": "30s"}})).await;
    let change = async |patch: Value| {
        app.patch(&format!("{DOMAIN}/things/valve/state"), patch)
            .await
            .is(200)
    };
    let is = async |state: &str| {
        app.get(WIDGET)
            .await
            .has(json!({"can_control": true, "items": [{"state": state}]}))
    };
    is("unknown").await;
    change(json!({"desired": {"open": true, "password": "x"}, "reported": {"open": false}})).await;
    let reply = is("pending")
        .await
        .has(json!({"items": [{"thing": "valve", "desired": true, "reported": false}]}));
    assert!(!reply.text().contains("password"));
    app.advance(20);
    change(json!({"desired": {"password": "y"}})).await;
    is("pending").await;
    app.advance(10);
    is("failed").await;
    change(json!({"reported": {"open": true}})).await;
    is("confirmed").await;
    // The valve has closed by itself.
    change(json!({"reported": {"open": false}})).await;
    is("failed").await;

    let viewer = app.member("acme", "ann", "viewer").await;
    viewer.get(WIDGET).await.has(json!({"can_control": false}));
}
