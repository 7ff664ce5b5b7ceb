//! Backups that earlier releases wrote.

use super::Shell;
use crate::{alerts::ALERTS, support::*};

/// A backup in format 1. Users have files like this, so never change it.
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
    shell.file(
        "b",
        FORMAT_1.replace(
            "{\"reading\":{\"timestamp\":\"2025-01-01T00:00:00Z\",\"v\":1}}\n",
            "",
        ),
    );
    shell.fails("restore b", &["not whole"]).await;
    shell.file("b", FORMAT_1);
    shell
        .ok(
            "restore b --domain acme",
            &["readings: 1", "past their retention by now: 1"],
        )
        .await;
    assert_eq!(
        shell.all(METRICS).await,
        [json!({"timestamp": "2025-11-19T00:00:00Z", "v": 2})]
    );
    shell.get("/v1/users/ada").await.has(json!({"name": "Ada"}));
    shell.ok("restore b --no-members", &["Members: 0"]).await;
    assert_eq!(
        column(&shell.all("/v1/domains/old/memberships").await, "username"),
        json!(["admin"])
    );
}

/// A backup in format 2. Users have files like this, so never change it.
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
async fn a_backup_of_format_2_restores_and_reports_what_is_left_out() {
    let shell = Shell::new(App::new().await).await;
    shell.file("b", FORMAT_2);
    shell
        .ok(
            "restore b",
            &[
                "The channel mail is left out",
                "The rule r is without its channel \"mail\"",
            ],
        )
        .await;
    shell
        .get("/v1/domains/acme/rules/r")
        .await
        .has(json!({"for": "10m", "channels": ["ops"]}));
    shell
        .get(ALERTS)
        .await
        .has(json!({"items": [{"value": 9, "state": "resolved"}]}));
    shell
        .get("/v1/domains/acme/things/t1/state")
        .await
        .has(json!({"desired": {"on": true}}));
}

/// Written by `thingstead backup` of release 0.1.0. Never change it.
const RELEASED_FORMAT_2: &[u8] = include_bytes!("format-2.backup.gz");

/// The lines of a backup, as text so that every digit counts.
fn lines(packed: &[u8]) -> Vec<String> {
    let text = std::io::read_to_string(flate2::read::GzDecoder::new(packed)).unwrap();
    text.lines().map(str::to_owned).collect()
}

#[tokio::test]
async fn a_backup_that_the_first_release_wrote_restores_whole() {
    let shell = Shell::new(App::new().await).await;
    shell.file("old", RELEASED_FORMAT_2);
    shell
        .ok(
            "restore old",
            &["Members: 2, things: 3, readings: 42. States, channels, rules and alerts: 7."],
        )
        .await;
    shell.ok("backup new --domain acme", &[]).await;

    let saved = lines(RELEASED_FORMAT_2);
    let restored = lines(&std::fs::read(shell.folder.path().join("new")).unwrap());
    let of_kind = |lines: &[String], kind: &str| {
        Vec::from_iter(
            lines
                .iter()
                .filter(|line| line.starts_with(&format!("{{\"{kind}\"")))
                .cloned(),
        )
    };
    assert_eq!(of_kind(&restored, "reading"), of_kind(&saved, "reading"));
    for kind in [
        "domain", "member", "thing", "state", "channel", "rule", "alert",
    ] {
        let [saved, restored] = [&saved, &restored].map(|lines| {
            Value::from_iter(
                of_kind(lines, kind)
                    .iter()
                    .map(|line| serde_json::from_str::<Value>(line).unwrap()),
            )
        });
        assert!(
            saved != json!([]) && contains(&restored, &saved),
            "{kind}: {restored} lacks some of {saved}"
        );
    }
}
