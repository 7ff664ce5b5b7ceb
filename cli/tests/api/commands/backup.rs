use super::Shell;
use crate::support::*;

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
