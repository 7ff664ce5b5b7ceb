//! `backup` and `restore`, between two installations.

mod brand;
mod dashboards;
mod field_settings;
mod formats;
mod limits;
mod members;
mod notices;
mod scopes;

use super::Shell;
use crate::{
    alerts::{ALERTS, Receiver},
    support::*,
};

impl Shell {
    /// Backs up `acme`, and gives the file to the other installation under the name `file`.
    async fn back_up_to(&self, other: &Shell, file: &str) {
        self.ok(&format!("backup {file} --domain acme --force"), &[])
            .await;
        other.file(file, std::fs::read(self.folder.path().join(file)).unwrap());
    }
}

/// An installation with the domain `acme`, and an empty one.
async fn two_installations() -> (Shell, Shell) {
    (
        Shell::new(App::with_domain().await).await,
        Shell::new(App::new().await).await,
    )
}

async fn everything(app: &App) -> Vec<String> {
    let mut texts = Vec::new();
    for path in ["", "/memberships", "/things", "/metrics"] {
        texts.push(
            app.get(&format!("/v1/domains/acme{path}"))
                .await
                .is(200)
                .text()
                .into_owned(),
        );
    }
    texts
}

#[tokio::test]
async fn a_domain_is_restored_completely_even_after_an_interruption() {
    let old = Shell::new(App::new().await).await;
    let new = Shell::new(App::new().await).await;
    old.user("ada").await;
    old.post(
        "/v1/domains",
        json!({"domain": "acme", "admin": "ada", "timezone": "Asia/Kathmandu", "time_index": true}),
    )
    .await
    .is(201);
    old.member("acme", "bob", "viewer").await;
    old.post(
        "/v1/domains/acme/things",
        json!({"thing": "idle", "labels": {"a": "b"}, "retention": "9d"}),
    )
    .await
    .is(201);
    let odd = r#"{"timestamp":"2020-01-01T00:00:00.000000001Z","Timestamp":"x","device":"d","pi":3.14159265358979323846,"l":[{"a":null}]}"#;
    old.post(&format!("{METRICS}?time_field=timestamp"), odd)
        .await
        .is(200);
    for part in 0..3 {
        let fields =
            |_| Value::from_iter((0..250).map(|field| (format!("f{part}-{field}"), json!(field))));
        old.post(METRICS, readings("2025-01-01T00:00:00Z", 1, 2, fields))
            .await
            .is(200);
    }
    old.patch("/v1/domains/acme/things/t1", json!({"disabled": true}))
        .await
        .is(200);
    old.patch(
        "/v1/domains/acme",
        json!({"earliest": "2024-01-01", "suspended": true, "auto_create_things": false}),
    )
    .await
    .is(200);
    old.ok(
        "backup acme.gz --domain acme",
        &["Members: 2, things: 2, readings: 3"],
    )
    .await;
    old.fails("backup acme.gz --domain acme", &["--force"])
        .await;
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
    new.ok("restore acme.gz --resume", &["readings: 3", "no keys"])
        .await;
    new.advance(5);
    assert!(everything(&new).await == everything(&old).await);
}

#[tokio::test]
async fn rules_channels_alerts_and_state_are_restored_without_repeating_notifications() {
    let old = Shell::new(App::with_domain().await).await;
    let new = Shell::new(App::new().await).await;
    let receiver = Receiver::start().await;
    old.put(
        "/v1/domains/acme/channels/ops",
        json!({"kind": "webhook", "url": receiver.url}),
    )
    .await
    .is(201);
    old.put(
        "/v1/domains/acme/rules/r",
        json!({"field": "v", "above": 8, "channels": ["ops"]}),
    )
    .await
    .is(201);
    for value in [9, 1, 9] {
        old.post(METRICS, json!({"v": value})).await.is(200);
        old.run_worker().await;
    }
    let ack = format!(
        "{ALERTS}/{}/ack",
        old.get(ALERTS).await.items()[0]["id"].as_str().unwrap()
    );
    old.post(&ack, json!({"note": "door open"}))
        .await
        .has(json!({"note": "door open"}));
    old.patch(
        "/v1/domains/acme/things/t1/state",
        json!({"desired": {"on": true}}),
    )
    .await
    .is(200);
    old.ok("backup b --domain acme", &["rules and alerts: 5"])
        .await;
    new.file("b", std::fs::read(old.folder.path().join("b")).unwrap());
    new.advance(600);
    new.ok("restore b", &["new secret, shown only now: whsec_"])
        .await;
    new.run_worker().await;
    for path in ["rules", "channels", "alerts", "things/t1/state"]
        .map(|path| format!("/v1/domains/acme/{path}"))
    {
        assert_eq!(new.get(&path).await.is(200).json, old.get(&path).await.json);
    }
    new.post(METRICS, json!({"v": 1})).await.is(200);
    new.run_worker().await;
    assert_eq!(
        receiver.notifications(),
        ["fired t1", "resolved t1", "fired t1", "resolved t1"]
    );
}

#[tokio::test]
async fn a_resume_is_tied_to_its_file_and_options() {
    let (first, target) = two_installations().await;
    let second = Shell::new(App::with_domain().await).await;
    first.member("acme", "ada", "viewer").await;
    first.post(METRICS, json!({"v": 1})).await.is(200);
    second.member("acme", "eve", "admin").await;
    second
        .post("/v1/domains/acme/things/other/metrics", json!({"v": 2}))
        .await
        .is(200);
    first.back_up_to(&target, "first").await;
    second.back_up_to(&target, "second").await;

    target.on_write(|_| Some(500));
    target.fails("restore first", &["--resume"]).await;
    target.on_write(|_| None);
    target
        .fails("restore second --resume", &["another backup"])
        .await;
    target.get("/v1/users/eve").await.is(404);
    target
        .fails(
            "restore first --resume --no-members",
            &["exactly these options"],
        )
        .await;
    target
        .ok(
            "restore first --resume",
            &["Members: 2, things: 1, readings: 1"],
        )
        .await;
    assert_eq!(
        column(&target.all("/v1/domains/acme/things").await, "thing"),
        json!(["t1"])
    );
    assert_eq!(
        column(
            &target.all("/v1/domains/acme/memberships").await,
            "username"
        ),
        json!(["ada", "admin"])
    );

    target.fails("restore first --resume", &["exists"]).await;
    for route in ["things", "metrics", "audit"] {
        let path = format!("/v1/domains/acme/restore/{route}");
        target
            .post(&path, json!({"items": []}))
            .await
            .refuses(409, "no restore");
    }
}

#[tokio::test]
async fn only_an_operator_adds_to_an_unfinished_restore() {
    let app = App::new().await;
    let ada = app.user("ada").await;
    let start = json!({"source": {"backup": "0"}, "settings": {}, "admin": "ada"});
    app.put("/v1/domains/acme/restore", start).await.is(201);
    for route in ["things", "metrics", "audit", "finish"] {
        let body = if route == "finish" {
            ""
        } else {
            r#"{"items": []}"#
        };
        ada.post(&format!("/v1/domains/acme/restore/{route}"), body)
            .await
            .refuses(403, "operator");
    }
}

#[tokio::test]
async fn a_thing_that_reports_during_a_restore_still_gets_its_description() {
    let app = App::new().await;
    app.put(
        "/v1/domains/acme/restore",
        json!({"source": {"backup": "0"}, "settings": {}}),
    )
    .await
    .is(201);
    app.post(METRICS, json!({"v": 1})).await.is(200);
    let key = app.key(&format!("{THING}/keys"), json!({})).await;
    let saved = json!({"items": [{"thing": {"thing": "t1", "labels": {"site": "oslo"}}}]});
    app.post("/v1/domains/acme/restore/things", &saved)
        .await
        .is(200)
        .has(json!({"errors": []}));
    app.get(THING)
        .await
        .has(json!({"labels": {"site": "oslo"}}));
    app.advance(5);
    key.post(METRICS, json!({"v": 2})).await.is(200);

    app.patch(THING, json!({"labels": {"site": "bergen"}}))
        .await
        .is(200);
    app.post("/v1/domains/acme/restore/things", &saved)
        .await
        .is(200);
    app.get(THING)
        .await
        .has(json!({"labels": {"site": "bergen"}}));
}

#[tokio::test]
async fn each_refusal_is_reported_with_its_real_cause() {
    let shell = Shell::new(App::new().await).await;
    let expired = |second: i64| json!({"reading": {"timestamp": jiff::Timestamp::from_second(1_700_000_000 + second).unwrap(), "v": 1}});
    let mut lines = vec![
        json!({"thingstead_backup": 2}),
        json!({"domain": {"domain": "acme", "retention": "30d"}}),
        json!({"thing": {"thing": "t1"}}),
    ];
    lines.extend((0..150).map(expired));
    lines.push(json!({"reading": {"timestamp": "2025-11-19T00:00:00Z", "$retention": 1}}));
    lines.extend((150..300).map(expired));
    lines.push(json!({"reading": {"timestamp": "2025-11-19T01:00:00Z", "v": 2}}));
    lines.push(json!({"channel": {"name": "ops", "kind": "slack", "url": "not a URL"}}));
    lines.push(json!({"end": {"members": 0, "things": 1, "readings": 302, "records": 1}}));
    shell.file(
        "b",
        Vec::from_iter(lines.iter().map(Value::to_string)).join("\n"),
    );

    let causes = [
        "Refused readings, with the code \"invalid\": 1",
        "line 154: `$retention`",
        "Refused channels",
    ];
    shell.fails("restore b", &causes).await;
    shell.fails("restore b --resume", &causes).await;
    shell
        .ok(
            "restore b --resume --skip-refused",
            &[
                "readings: 1.",
                "past their retention by now: 300",
                causes[1],
            ],
        )
        .await;
    assert_eq!(column(&shell.all(METRICS).await, "v"), json!([2]));
}

#[tokio::test]
async fn the_audit_log_is_restored_in_order_and_once() {
    let (old, new) = two_installations().await;
    old.post("/v1/domains/acme/things", json!({"thing": "t1"}))
        .await
        .is(201);
    for name in ["a", "b", "c"] {
        old.patch(THING, json!({"name": name})).await.is(200);
    }
    old.advance(60);
    old.post(METRICS, json!({"timestamp": "1999-01-01", "v": 1}))
        .await
        .is(422);
    let log = old.all("/v1/domains/acme/audit").await;
    assert_eq!(log[0]["action"], "write.refused");
    old.back_up_to(&new, "b").await;

    new.advance(600);
    *new.interceptor.lock().unwrap() = Box::new(|request| {
        request
            .uri()
            .path()
            .ends_with("/finish")
            .then_some(axum::http::StatusCode::BAD_REQUEST)
    });
    new.fails("restore b", &["--resume"]).await;
    new.on_write(|_| None);
    new.ok(
        "restore b --resume",
        &[&format!("Audit entries: {}.", log.len())],
    )
    .await;
    assert_eq!(new.all("/v1/domains/acme/audit?to=-5m").await, log);
    assert_eq!(
        new.all("/v1/domains/acme/audit").await[0]["action"],
        "domain.restored"
    );
}

#[tokio::test]
async fn an_incomplete_backup_must_be_requested_explicitly() {
    let (mut old, new) = two_installations().await;
    old.post(METRICS, json!({"v": 1})).await.is(200);
    old.token = old
        .key("/v1/domains/acme/keys", json!({"role": "viewer"}))
        .await
        .token
        .unwrap();
    old.fails("backup b --domain acme", &["channels", "--partial"])
        .await;
    old.ok("backup b --domain acme --partial", &["readings: 1"])
        .await;
    new.file("b", std::fs::read(old.folder.path().join("b")).unwrap());
    new.ok(
        "restore b",
        &[
            "readings: 1",
            "The backup has no members, channels and audit log",
        ],
    )
    .await;
}

#[tokio::test]
async fn attributes_of_other_tools_are_restored_and_grant_no_rights() {
    let old = Shell::new(App::new().await).await;
    let new = Shell::new(App::new().await).await;
    old.put_item(
        "domains",
        json!({"domain": "acme", "plan": "gold", "suspended": true}),
    )
    .await;
    let labels = json!({"site": "oslo", "tags": ["a", "b"]});
    let thing = json!({"domain": "acme", "thing": "t1", "labels": labels, "vendor": {"id": 7, "secret": "s"}});
    old.put_item("things", thing).await;
    old.back_up_to(&new, "b").await;
    new.ok("restore b", &["Hidden values"]).await;
    assert_eq!(
        new.get("/v1/domains/acme").await.json,
        old.get("/v1/domains/acme").await.json
    );
    let restored = new
        .get(THING)
        .await
        .has(json!({"labels": {"site": "oslo"}}));
    assert_eq!(
        restored["extra"],
        json!({"labels.tags": ["a", "b"], "vendor": {"id": 7}})
    );
}

#[tokio::test]
async fn an_export_that_would_lack_a_named_thing_is_refused() {
    let shell = Shell::new(App::with_domain().await).await;
    shell.post(METRICS, json!({"v": 1})).await.is(200);
    shell
        .fails("export -d acme --thing t1,t2", &["`t2`", "no such thing"])
        .await;
}

#[tokio::test]
async fn short_retentions_and_the_order_of_retention_policies_are_restored() {
    let (old, new) = two_installations().await;
    old.patch(
        "/v1/domains/acme",
        json!({"retention": "12h", "confirm_retention": true}),
    )
    .await
    .is(200);
    old.post("/write?db=acme&rp=kwh", "t1 solar=3")
        .await
        .is(204);
    old.patch(THING, json!({"retention": "6h", "confirm_retention": true}))
        .await
        .is(200);
    old.back_up_to(&new, "b").await;
    new.ok("restore b", &[]).await;
    for shell in [&old, &new] {
        shell.advance(60);
        shell.post("/write?db=acme", "t1 solar=3000").await.is(204);
    }
    assert_eq!(everything(&new).await, everything(&old).await);
}

#[tokio::test]
async fn a_retention_that_nobody_confirmed_stays_out_of_force() {
    let old = Shell::new(App::new().await).await;
    let new = Shell::new(App::new().await).await;
    old.put_item("domains", json!({"domain": "acme", "retention": "30d"}))
        .await;
    old.post(METRICS, json!({"timestamp": "2025-01-01", "v": 1}))
        .await
        .is(200);
    old.back_up_to(&new, "b").await;
    new.ok("restore b", &["readings: 1"]).await;
    assert_eq!(column(&new.all(METRICS).await, "v"), json!([1]));
}
