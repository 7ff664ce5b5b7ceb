//! Runs `thingstead init` and `serve --aws` as processes, against the embedded store's DynamoDB
//! port.

use std::process::Command;

use aws_sdk_dynamodb::types::{
    AttributeDefinition, KeySchemaElement, KeyType, ProvisionedThroughput, ScalarAttributeType, Tag,
};
use store::schema::Table;

use crate::{
    serve::{Server, program, stderr_of_failure},
    support::*,
};

/// A stand-in for DynamoDB in one AWS account: an embedded store that listens on loopback.
pub struct Account {
    pub app: App,
    pub endpoint: String,
}

impl Account {
    /// An account with no tables.
    pub async fn empty() -> Self {
        let app = App::without_tables();
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(
            app.proxy
                .embedded
                .clone()
                .serve(listener, std::future::pending()),
        );
        Self { app, endpoint }
    }

    /// An account with the five basic tables as a user might create them: only the keys, and 5 read
    /// and 5 write units.
    pub async fn hand_made() -> Self {
        let account = Self::empty().await;
        for spec in Table::ALL[..5].iter().map(|table| table.spec()) {
            account
                .create(spec.name, &Vec::from_iter(spec.keys.names()))
                .await;
        }
        account
    }

    async fn create(&self, table: &str, keys: &[&str]) {
        let capacity = ProvisionedThroughput::builder()
            .read_capacity_units(5)
            .write_capacity_units(5)
            .build()
            .unwrap();
        let mut create = self
            .app
            .dynamodb
            .create_table()
            .table_name(self.app.table(table))
            .provisioned_throughput(capacity);
        for (name, kind) in keys.iter().zip([KeyType::Hash, KeyType::Range]) {
            let definition = AttributeDefinition::builder()
                .attribute_name(*name)
                .attribute_type(ScalarAttributeType::S);
            create = create.key_schema(
                KeySchemaElement::builder()
                    .attribute_name(*name)
                    .key_type(kind)
                    .build()
                    .unwrap(),
            );
            create = create.attribute_definitions(definition.build().unwrap());
        }
        create.send().await.unwrap();
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = program(args);
        command.env("AWS_ENDPOINT_URL", &self.endpoint);
        command
    }

    /// Runs `thingstead init`, which must succeed, and returns its standard output.
    pub fn init(&self, flags: &[&str]) -> String {
        let output = self.command(&["init"]).args(flags).output().unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    /// A client that connects through the port, for the operations that only the emulator's server
    /// supports.
    pub fn port(&self) -> aws_sdk_dynamodb::Client {
        store::client(embedded::config(proxy::http()).endpoint_url(&self.endpoint))
    }

    pub async fn table_count(&self) -> usize {
        self.port()
            .list_tables()
            .send()
            .await
            .unwrap()
            .table_names()
            .len()
    }
}

#[track_caller]
pub fn assert_contains_all(output: &str, parts: &[&str]) {
    parts
        .iter()
        .for_each(|part| assert!(output.contains(part), "expected {part:?} in\n{output}"));
}

#[tokio::test(flavor = "multi_thread")]
async fn hand_made_tables_lose_nothing_and_read_through_the_api() {
    let account = Account::hand_made().await;
    let app = &account.app;
    app.put_item("users", json!({"username": "u", "team": "field"}))
        .await;
    app.put_item("domains", json!({"domain": "example.com"}))
        .await;
    app.put_item(
        "memberships",
        json!({"domain": "example.com", "username": "u"}),
    )
    .await;
    app.put_item(
        "things",
        json!({"domain": "acme", "thing": "pump.1", "model": "P"}),
    )
    .await;
    for (key, timestamp) in [
        ("example.com.s1", "2025-08-11T15:00:00Z"),
        ("example.com.s1", "11/08/2025 15:05"),
        ("acme.pump.1", "2025-08-11T15:00:00Z"),
        ("acme.valve.2", "2025-08-11T15:00:00Z"),
        ("orphan.s2", "2025-08-11T15:00:00.123Z"),
        ("nodot", "2025-08-11T15:00:00Z"),
    ] {
        app.put_item(
            "metrics",
            json!({"domain.thing": key, "timestamp": timestamp, "t": 23.5}),
        )
        .await;
    }
    let rows = app.items("metrics").await;
    assert!(
        stderr_of_failure(account.command(&["serve", "--aws", "--listen", "127.0.0.1:0"]))
            .contains("thingstead init")
    );

    let changes = [
        "add the index username_index",
        "create the table iot-tokens",
        "`s1` in `example.com`",
        "the domain `orphan`",
    ];
    let findings = [
        "`acme.valve.2` is ambiguous",
        "such as `11/08/2025 15:05`",
        "`nodot` is not DOMAIN.THING",
    ];
    assert_contains_all(
        &account.init(&["--dry-run"]),
        &[&changes[..], &findings].concat(),
    );
    assert_eq!(
        (account.table_count().await, app.items("things").await.len()),
        (5, 1)
    );
    assert_contains_all(&account.init(&[]), &changes);
    let again = account.init(&[]);
    assert_contains_all(&again, &["Nothing to change", findings[0]]);
    assert_eq!(app.items("metrics").await, rows);

    assert_contains_all(
        &account.init(&["--assign", "acme.valve.2=acme"]),
        &["as those of `valve.2` in `acme`"],
    );
    assert!(!account.init(&[]).contains("ambiguous"));
    assert_eq!(app.items("metrics").await, rows);
    let server = Server::start(account.command(&["serve", "--aws", "--listen", "127.0.0.1:0"]));
    let get = |path: &str| {
        server
            .call(again.lines().last().unwrap(), "GET", path, &Value::Null)
            .unwrap()
    };
    for thing in [
        "example.com/things/s1",
        "acme/things/pump.1",
        "acme/things/valve.2",
        "orphan/things/s2",
    ] {
        assert!(
            contains(
                &get(&format!("/v1/domains/{thing}/metrics")),
                &json!({"items": [{"t": 23.5}]})
            ),
            "{thing}"
        );
    }
    assert!(contains(
        &get("/v1/users/u/memberships"),
        &json!({"items": [{"domain": "example.com", "role": "viewer"}]})
    ));
    assert_eq!(get("/v1/users/u")["extra"]["team"], "field");
    assert_eq!(get("/v1/domains/acme/things/pump.1")["extra"]["model"], "P");
}

#[tokio::test(flavor = "multi_thread")]
async fn tables_of_a_stack_or_with_other_keys_are_left_alone() {
    let account = Account::hand_made().await;
    let dynamodb = &account.app.dynamodb;
    let arn = dynamodb
        .describe_table()
        .table_name("iot-users")
        .send()
        .await
        .unwrap()
        .table
        .unwrap()
        .table_arn;
    let tag = Tag::builder()
        .key(thingstead::install::STACK_TAG)
        .value("production")
        .build()
        .unwrap();
    account
        .port()
        .tag_resource()
        .set_resource_arn(arn)
        .tags(tag)
        .send()
        .await
        .unwrap();
    account.create("jobs", &["name"]).await;
    assert_contains_all(
        &stderr_of_failure(account.command(&["init"])),
        &[
            "the stack `production` owns",
            "the keys of iot-jobs must be `job`",
        ],
    );
    assert_eq!(account.table_count().await, 6);
    assert!(stderr_of_failure(account.command(&["serve", "--aws", "--demo"])).contains("--demo"));
}

#[tokio::test(flavor = "multi_thread")]
async fn data_of_other_tools_takes_effect_once_init_is_told_how_to_interpret_it() {
    let mut account = Account::hand_made().await;
    let app = &account.app;
    for username in ["boss", "driver", "troll", "late"] {
        app.put_item(
            "users",
            json!({"username": username, "operator": username == "boss" || username == "driver"}),
        )
        .await;
    }
    app.put_item(
        "domains",
        json!({"domain": "acme", "timezone": "Europe/Berlin"}),
    )
    .await;
    app.put_item("domains", json!({"domain": "west", "timezone": "PST"}))
        .await;
    app.put_item(
        "things",
        json!({"domain": "acme", "thing": "t1", "disabled": true}),
    )
    .await;
    app.put_item(
        "memberships",
        json!({"domain": "acme", "username": "driver", "role": "Owner"}),
    )
    .await;
    app.put_item(
        "memberships",
        json!({"domain": "acme", "username": "troll", "role": "banned"}),
    )
    .await;
    for timestamp in [
        "2025-01-10 12:00:00",
        "2025-07-10 12:00:00",
        "1741000000000",
    ] {
        app.put_row(timestamp, json!({"v": 1})).await;
    }
    let open = [
        "--keep-operator boss",
        "--role owner=ROLE",
        "--settings apply",
        "--key-zone acme=ZONE",
    ];
    assert_contains_all(
        &account.init(&[]),
        &[
            &open[..],
            &["\"PST\", is not a time zone", "'2025-08-11T15:00:00' AND"],
        ]
        .concat(),
    );
    account.app.sign_in().await;
    let app = &account.app;
    app.get("/v1/users/boss")
        .await
        .has(json!({"operator": false, "extra": {"operator": true}}));
    app.get(METRICS).await.refuses(409, "--key-zone");
    assert_contains_all(
        &stderr_of_failure(account.command(&["init", "--no-scan", "--key-zone", "acme=UTC"])),
        &["cannot be used with"],
    );

    let flags = "--keep-operator boss --not-operator driver --role owner=admin --role banned=none --settings apply \
                 --key-zone acme=Europe/Berlin";
    account.init(&Vec::from_iter(flags.split_whitespace()));
    let again = account.init(&[]);
    assert!(
        again.contains("Nothing to change") && !again.contains("Not decided"),
        "{again}"
    );
    app.advance(5);
    app.get("/v1/users/boss")
        .await
        .has(json!({"operator": true}));
    app.get("/v1/users/driver")
        .await
        .has(json!({"operator": false}));
    app.get(THING).await.has(json!({"disabled": true}));
    let times = json!([
        "2025-01-10T11:00:00Z",
        "2025-03-03T11:06:40Z",
        "2025-07-10T10:00:00Z"
    ]);
    assert_eq!(column(&app.all(METRICS).await, "timestamp"), times);

    // The script keeps writing its own name for the role.
    app.put_item(
        "memberships",
        json!({"domain": "acme", "username": "late", "role": "owner"}),
    )
    .await;
    let members =
        json!([{"username": "driver", "role": "admin"}, {"username": "late", "role": "admin"}]);
    app.get("/v1/domains/acme/memberships")
        .await
        .has(json!({"items": members}));
    app.key("/v1/users/late/tokens", json!({}))
        .await
        .get("/v1/domains/acme/audit")
        .await
        .is(200);
    app.key("/v1/users/troll/tokens", json!({}))
        .await
        .get("/v1/domains/acme")
        .await
        .is(404);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_ordinary_user_named_admin_is_promoted_only_by_name() {
    let account = Account::hand_made().await;
    account
        .app
        .put_item("users", json!({"username": "admin"}))
        .await;
    assert_contains_all(&account.init(&["--dry-run"]), &["--operator USERNAME"]);
    assert_contains_all(
        &stderr_of_failure(account.command(&["init"])),
        &["`admin` exists and is no operator"],
    );
    assert_eq!(account.table_count().await, 5);
    assert_contains_all(
        &account.init(&["--operator", "root"]),
        &["create the operator `root`"],
    );
    assert_contains_all(
        &stderr_of_failure(account.command(&["init"])),
        &["--operator USERNAME"],
    );
    assert_contains_all(
        &account.init(&["--operator", "admin"]),
        &["make the user `admin` an operator"],
    );
    assert_contains_all(
        &account.init(&[]),
        &["A new token for the operator `admin`"],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn init_counts_the_rows_that_a_hand_written_retention_would_remove_and_clears_their_ttls() {
    let account = Account::hand_made().await;
    let app = &account.app;
    app.put_item("domains", json!({"domain": "acme", "retention": "30d"}))
        .await;
    app.put_item(
        "things",
        json!({"domain": "acme", "thing": "short", "retention": "10d"}),
    )
    .await;
    app.put_item(
        "things",
        json!({"domain": "acme", "thing": "kept", "retention": "forever"}),
    )
    .await;
    let now = jiff::Timestamp::now();
    for (thing, days) in [("t1", 60), ("short", 35), ("kept", 35)] {
        for age in 0..days {
            let timestamp = format!(
                "{:.0}",
                now - jiff::SignedDuration::from_hours(24 * age + 12)
            );
            app.put_item(
                "metrics",
                json!({"domain.thing": format!("acme.{thing}"), "timestamp": timestamp, "v": 1}),
            )
            .await;
        }
    }
    // A row with the TTL that release 0.1.0 gave it.
    app.put_row(
        &format!("{now:.0}"),
        json!({"v": 1, "$expires": now.as_second() + 37 * 86_400}),
    )
    .await;
    let findings = [
        "35 rows would go. Confirm it with `thingstead domain update acme --retention 30d`",
        "25 rows would go. Confirm it with `thingstead thing update short -d acme --retention 10d`",
    ];
    assert_contains_all(&account.init(&["--dry-run"]), &findings);
    assert_contains_all(&account.init(&["--settings", "apply"]), &findings);
    app.advance(now.as_second() - app.now().as_second() + 3_600);
    app.tick().await;
    assert!(
        app.items("metrics")
            .await
            .iter()
            .all(|row| !row.contains_key("$expires"))
    );
}
