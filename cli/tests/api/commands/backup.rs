use super::Shell;
use crate::{
    alerts::{ALERTS, Receiver},
    support::*,
};

async fn everything(app: &App) -> Vec<String> {
    let mut texts = Vec::new();
    for path in ["", "/memberships", "/things", "/metrics"] {
        texts.push(app.get(&format!("/v1/domains/acme{path}")).await.is(200).text().into_owned());
    }
    texts
}

#[tokio::test]
async fn a_domain_moves_whole_also_after_an_interruption() {
    let (old, new) = (Shell::new(App::new().await).await, Shell::new(App::new().await).await);
    old.user("ada").await;
    old.post(
        "/v1/domains",
        json!({"domain": "acme", "admin": "ada", "timezone": "Asia/Kathmandu", "time_index": true}),
    )
    .await
    .is(201);
    old.member("acme", "bob", "viewer").await;
    old.post("/v1/domains/acme/things", json!({"thing": "idle", "labels": {"a": "b"}, "retention": "9d"}))
        .await
        .is(201);
    let odd = r#"{"timestamp":"2020-01-01T00:00:00.000000001Z","Timestamp":"x","device":"d","pi":3.14159265358979323846,"l":[{"a":null}]}"#;
    old.post(&format!("{METRICS}?time_field=timestamp"), odd).await.is(200);
    for part in 0..3 {
        let fields = |_| Value::from_iter((0..250).map(|field| (format!("f{part}-{field}"), json!(field))));
        old.post(METRICS, readings("2025-01-01T00:00:00Z", 1, 2, fields)).await.is(200);
    }
    old.patch("/v1/domains/acme/things/t1", json!({"disabled": true})).await.is(200);
    old.patch("/v1/domains/acme", json!({"earliest": "2024-01-01", "suspended": true, "auto_create_things": false}))
        .await
        .is(200);
    old.ok("backup acme.gz --domain acme", &["Members: 2, things: 2, readings: 3"]).await;
    old.fails("backup acme.gz --domain acme", &["--force"]).await;
    old.fails("restore acme.gz", &["exists", "--domain"]).await;

    let bytes = std::fs::read(old.folder.path().join("acme.gz")).unwrap();
    new.file("acme.gz", &bytes[..bytes.len() - 30]);
    new.fails("restore acme.gz", &["damaged"]).await;
    assert!(new.items("domains").await.is_empty());
    new.file("acme.gz", bytes);
    new.on_write(|_| Some(500));
    new.fails("restore acme.gz", &["--resume"]).await;
    new.on_write(|_| None);
    new.fails("restore acme.gz", &["--resume"]).await;
    new.ok("restore acme.gz --resume", &["readings: 3", "no keys"]).await;
    new.advance(5);
    assert!(everything(&new).await == everything(&old).await);
}

/// These lines are what users have saved. Never change them.
const FORMAT_1: &str = r#"{"thingstead_backup":1}
{"domain":{"auto_create_things":true,"domain":"old","earliest":"2000-01-02T00:00:00Z","max_future":"1h","name":null,"retention":"30d","suspended":false,"time_index":false,"timezone":"UTC"}}
{"member":{"username":"ada","role":"admin","profile":{"email":null,"name":"Ada","preferences":{}}}}
{"thing":{"attributes":{},"disabled":false,"domain":"old","labels":{},"location":null,"name":null,"retention":null,"thing":"t1","units":{}}}
{"reading":{"timestamp":"2025-01-01T00:00:00Z","v":1}}
{"reading":{"timestamp":"2025-11-19T00:00:00Z","v":2}}
{"end":{"members":1,"things":1,"readings":2}}
"#;

#[tokio::test]
async fn a_backup_of_format_1_restores_without_what_has_expired_since() {
    let shell = Shell::new(App::new().await).await;
    shell.file("b", FORMAT_1.replace("{\"reading\":{\"timestamp\":\"2025-01-01T00:00:00Z\",\"v\":1}}\n", ""));
    shell.fails("restore b", &["not whole"]).await;
    shell.file("b", FORMAT_1);
    shell.ok("restore b --domain acme", &["readings: 1", "past their retention by now or have no field: 1"]).await;
    assert_eq!(shell.all(METRICS).await, [json!({"timestamp": "2025-11-19T00:00:00Z", "v": 2})]);
    shell.get("/v1/users/ada").await.has(json!({"name": "Ada"}));
    shell.ok("restore b --no-members", &["Members: 0"]).await;
    assert_eq!(column(&shell.all("/v1/domains/old/memberships").await, "username"), json!(["admin"]));
}

#[tokio::test]
async fn rules_channels_alerts_and_state_move_and_nobody_is_woken_twice() {
    let (old, new, receiver) =
        (Shell::new(App::with_domain().await).await, Shell::new(App::new().await).await, Receiver::start().await);
    old.put("/v1/domains/acme/channels/ops", json!({"kind": "webhook", "url": receiver.url})).await.is(201);
    old.put("/v1/domains/acme/rules/r", json!({"field": "v", "above": 8, "channels": ["ops"]})).await.is(201);
    for value in [9, 1, 9] {
        old.post(METRICS, json!({"v": value})).await.is(200);
        old.work().await;
    }
    old.post(&format!("{ALERTS}/{}/ack", old.get(ALERTS).await.items()[0]["id"].as_str().unwrap()), "").await.is(200);
    old.patch("/v1/domains/acme/things/t1/state", json!({"desired": {"on": true}})).await.is(200);
    old.ok("backup b --domain acme", &["rules and alerts: 5"]).await;
    new.file("b", std::fs::read(old.folder.path().join("b")).unwrap());
    new.advance(600);
    new.ok("restore b", &["new secret, shown only now: whsec_"]).await;
    new.work().await;
    for path in ["rules", "channels", "alerts", "things/t1/state"].map(|path| format!("/v1/domains/acme/{path}")) {
        assert_eq!(new.get(&path).await.is(200).json, old.get(&path).await.json);
    }
    new.post(METRICS, json!({"v": 1})).await.is(200);
    new.work().await;
    assert_eq!(receiver.news(), ["fired t1", "resolved t1", "fired t1", "resolved t1"]);
}

/// As [`FORMAT_1`].
const FORMAT_2: &str = r#"{"thingstead_backup":2}
{"domain":{"auto_create_things":true,"domain":"acme","earliest":"2000-01-02T00:00:00Z","max_future":"1h","max_per_minute":60,"name":null,"retention":null,"suspended":false,"time_index":false,"timezone":"UTC"}}
{"thing":{"attributes":{},"disabled":false,"domain":"acme","labels":{},"location":null,"name":null,"retention":null,"thing":"t1","units":{}}}
{"state":{"desired":{"on":true},"reported":{}}}
{"channel":{"kind":"email","last_error":null,"last_error_at":null,"name":"mail","to":["gone"]}}
{"channel":{"kind":"slack","last_error":null,"last_error_at":null,"name":"ops","url":"https://example.invalid/hook"}}
{"rule":{"above":8,"channels":["mail","ops"],"field":"v","for":"10m","labels":{},"name":"r","things":[]}}
{"alert":{"acked_at":null,"acked_by":null,"condition":"v above 8","domain":"acme","field":"v","fired_at":"2025-11-19T00:10:00Z","id":"20251119T001000000000000Z-0a1b2c3d4e5f","reason":null,"resolved_at":"2025-11-19T01:00:00Z","rule":"r","since":"2025-11-19T00:00:00Z","state":"resolved","thing":"t1","value":9}}
{"end":{"members":0,"things":1,"readings":0,"records":5}}
"#;

#[tokio::test]
async fn a_backup_of_format_2_restores_and_names_what_cannot_come_along() {
    let shell = Shell::new(App::new().await).await;
    shell.file("b", FORMAT_2);
    shell.ok("restore b", &["The channel mail is left out", "The rule r is without its channel \"mail\""]).await;
    shell.get("/v1/domains/acme/rules/r").await.has(json!({"for": "10m", "channels": ["ops"]}));
    shell.get(ALERTS).await.has(json!({"items": [{"value": 9, "state": "resolved"}]}));
    shell.get("/v1/domains/acme/things/t1/state").await.has(json!({"desired": {"on": true}}));
}
