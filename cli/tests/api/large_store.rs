//! The embedded store when it is large or damaged. To show that a call does not read certain rows,
//! a test zeroes their pages.

use std::{collections::HashMap, fs, path::Path, time::Duration};

use aws_sdk_dynamodb::{
    Client,
    error::ProvideErrorMetadata,
    types::{AttributeValue, Put, PutRequest, TransactWriteItem, WriteRequest},
};
use embedded::Embedded;
use shared::access::System;
use store::{Clock, Store};

use crate::{
    serve::{Server, admin_token, program, serve, stderr_of_failure},
    support::*,
};

type Item = HashMap<String, AttributeValue>;

const TABLE: &str = "iot-metrics";
const PAGE_BYTES: usize = 4_096;
const DAMAGED: &str = "the embedded store is damaged";
const PAST: i64 = 1_700_000_000;
const FUTURE: i64 = 9_000_000_000;

/// A store with the tables, opened without a server.
struct OpenStore {
    client: Client,
    embedded: Embedded,
}

impl OpenStore {
    async fn at(folder: &Path) -> Self {
        let embedded = Embedded::open(folder).unwrap();
        embedded.stream(TABLE).unwrap();
        let client = embedded::without_timeouts(&store::client(embedded.config()));
        let system = System::new(Store::new(client.clone(), "iot-", Clock::system()));
        thingstead::install::create_missing_tables(&system)
            .await
            .unwrap();
        Self { client, embedded }
    }

    /// Writes rows, and consumes their stream records so that the store holds no second copy.
    async fn put(&self, rows: impl Iterator<Item = Value>) {
        let put = |row| {
            PutRequest::builder()
                .set_item(Some(item(row)))
                .build()
                .unwrap()
        };
        let writes =
            Vec::from_iter(rows.map(|row| WriteRequest::builder().put_request(put(row)).build()));
        for batch in writes.chunks(25) {
            self.client
                .batch_write_item()
                .request_items(TABLE, batch.to_vec())
                .send()
                .await
                .unwrap();
        }
        self.consume_stream().await;
    }

    async fn consume_stream(&self) -> Vec<Value> {
        let stream = self.embedded.stream(TABLE).unwrap();
        let mut consumed = Vec::new();
        loop {
            let records = stream.read(1_000).await.unwrap();
            let Some(last) = records.last() else {
                return consumed;
            };
            stream.consume(last.position).await.unwrap();
            consumed.extend(
                records
                    .iter()
                    .map(|record| serde_json::from_str::<Value>(&record.json).unwrap()),
            );
        }
    }
}

fn item(row: Value) -> Item {
    serde_dynamo::to_item(row).unwrap()
}

/// A row of `acme.t1` that is in the time index too.
fn row(sort: &str, text: &str) -> Value {
    json!({"domain.thing": "acme.t1", "timestamp": sort, "$slot": "acme#0", "text": text})
}

fn sort_keys(items: &[Item]) -> Vec<&str> {
    items
        .iter()
        .map(|item| item["timestamp"].as_s().unwrap().as_str())
        .collect()
}

/// Zeroes up to `max_pages` SQLite pages that contain `marker`. The store must be closed. Interior
/// B-tree pages are spared, because other rows need them too.
fn zero_pages(folder: &Path, marker: &str, max_pages: usize) {
    // Free pages still hold old copies of rows.
    embedded::compact(folder).unwrap();
    let file = folder.join("store.sqlite");
    let mut bytes = fs::read(&file).unwrap();
    let is_inner = |page: &[u8]| [2, 5].contains(&page[0]);
    let is_marked = |page: &[u8]| !is_inner(page) && String::from_utf8_lossy(page).contains(marker);
    let pages = Vec::from_iter(
        bytes
            .chunks_mut(PAGE_BYTES)
            .filter(|page| is_marked(page))
            .take(max_pages),
    );
    assert!(!pages.is_empty(), "no page has {marker}");
    for page in pages {
        page.fill(0);
    }
    fs::write(file, bytes).unwrap();
}

/// Sends a GET, and returns the status and the body.
fn get(server: &Server, token: &str, path: &str) -> (u16, String) {
    let agent: ureq::Agent = ureq::Agent::config_builder()
        .proxy(None)
        .http_status_as_error(false)
        .build()
        .into();
    let request = agent
        .get(format!("{}{path}", server.url))
        .header("authorization", format!("Bearer {token}"));
    let mut reply = request.call().unwrap();
    (
        reply.status().as_u16(),
        reply.body_mut().read_to_string().unwrap(),
    )
}

fn serve_with_port(folder: &Path, flags: &[&str]) -> (Server, Client) {
    let server = Server::start(serve(
        folder,
        &[&["--dynamodb-listen", "127.0.0.1:0"][..], flags].concat(),
    ));
    let config = embedded::config(proxy::http()).endpoint_url(server.after("DynamoDB protocol: "));
    (server, embedded::without_timeouts(&store::client(config)))
}

/// Starts a server in which `t1` has 1,000 readings of 1 KB, and `t2` has one reading.
fn start_with_readings(folder: &Path, flags: &[&str]) -> (Server, Client) {
    let (server, port) = serve_with_port(folder, flags);
    let token = admin_token(folder);
    server
        .call(&token, "POST", "/v1/domains", &json!({"domain": "acme"}))
        .unwrap();
    server
        .call(
            &token,
            "POST",
            "/v1/domains/acme/things/t2/metrics",
            &json!({"v": 2}),
        )
        .unwrap();
    let text = |n| {
        if (400..600).contains(&n) {
            "lost"
        } else {
            "kept"
        }
        .repeat(250)
    };
    server
        .call(
            &token,
            "POST",
            METRICS,
            &readings(
                "2025-01-01T00:00:00Z",
                1,
                1_000,
                |n| json!({"text": text(n)}),
            ),
        )
        .unwrap();
    (server, port)
}

#[tokio::test]
async fn describing_a_table_counts_only_a_small_one_and_only_for_other_tools() {
    let folder = tempfile::tempdir().unwrap();
    let store = OpenStore::at(folder.path()).await;
    store
        .put((0..10_001).map(|n| json!({"domain.thing": "acme.t1", "timestamp": n.to_string()})))
        .await;
    let describe = async |client: &Client, table: &str| {
        client
            .describe_table()
            .table_name(table)
            .send()
            .await
            .unwrap()
            .table
            .unwrap()
    };
    let large = describe(&store.client, TABLE).await;
    assert_eq!(
        (
            large.item_count,
            large.global_secondary_indexes()[0].item_count
        ),
        (None, None)
    );
    assert!(large.latest_stream_arn.is_some() && large.key_schema().len() == 2);
    assert_eq!(describe(&store.client, "iot-users").await.item_count, None);
    drop(store);

    let (_server, port) = serve_with_port(folder.path(), &["--no-worker"]);
    assert_eq!(describe(&port, TABLE).await, large);
    assert_eq!(describe(&port, "iot-users").await.item_count, Some(1));
    let missing = port
        .describe_table()
        .table_name("missing")
        .send()
        .await
        .unwrap_err();
    assert!(
        missing
            .into_service_error()
            .is_resource_not_found_exception()
    );
}

#[tokio::test]
async fn a_page_of_large_rows_reads_no_row_far_past_its_megabyte() {
    let folder = tempfile::tempdir().unwrap();
    let text = |n| if n < 60 { "kept" } else { "lost" }.repeat(25_000);
    OpenStore::at(folder.path())
        .await
        .put((0..63).map(|n| row(&format!("{n:02}"), &text(n))))
        .await;
    zero_pages(folder.path(), "lostlost", usize::MAX);

    let check = async |client: &Client| {
        let query = |key: &str, value: &str| {
            let query = client
                .query()
                .table_name(TABLE)
                .key_condition_expression("#key = :key");
            query
                .expression_attribute_names("#key", key)
                .expression_attribute_values(":key", AttributeValue::S(value.into()))
        };
        let rows = query("domain.thing", "acme.t1");
        for query in [
            rows.clone(),
            rows.clone().limit(1_000),
            query("$slot", "acme#0").index_name("timestamp_index"),
        ] {
            let first = query.clone().send().await.unwrap();
            let keys = sort_keys(first.items());
            assert_eq!((keys.len(), keys[0]), (10, "00"));
            let mut start = first.last_evaluated_key.unwrap();
            start.insert("timestamp".into(), AttributeValue::S("04".into()));
            let next = query
                .set_exclusive_start_key(Some(start))
                .send()
                .await
                .unwrap();
            assert_eq!((next.count, sort_keys(next.items())[0]), (10, "05"));
        }
        let scanned = client.scan().table_name(TABLE).send().await.unwrap();
        let next = client
            .scan()
            .table_name(TABLE)
            .set_exclusive_start_key(scanned.last_evaluated_key)
            .send()
            .await
            .unwrap();
        assert_eq!((next.count, sort_keys(next.items())[0]), (10, "10"));
        let failure = rows.scan_index_forward(false).send().await.unwrap_err();
        assert!(failure.message().unwrap().contains(DAMAGED));
    };
    check(&OpenStore::at(folder.path()).await.client).await;
    check(&serve_with_port(folder.path(), &["--no-worker"]).1).await;
}

#[tokio::test]
async fn a_later_page_of_a_range_starts_at_its_key_and_ends_with_the_range() {
    let folder = tempfile::tempdir().unwrap();
    let keys = Vec::from_iter((0..1_500).map(|n| format!("k{n:04}")));
    let outside = ["j".to_owned(), "l".to_owned()];
    OpenStore::at(folder.path())
        .await
        .put(keys.iter().chain(&outside).map(|key| row(key, "")))
        .await;
    zero_pages(folder.path(), "S:k0750", usize::MAX);
    let store = OpenStore::at(folder.path()).await;

    for (condition, bounds, last_forward, last_backward) in [
        (
            "#sort BETWEEN :0 AND :1",
            &["k0002", "k1497"][..],
            "k1497",
            "k0002",
        ),
        ("begins_with(#sort, :0)", &["k"], "k1499", "k0000"),
        ("#sort >= :0", &["k0002"], "l", "k0002"),
        ("#sort>:0", &["k0002"], "l", "k0003"),
        ("#sort <= :0", &["k1497"], "k1497", "j"),
        ("#sort < :0", &["k1497"], "k1496", "j"),
    ] {
        for (index, key, value) in [
            (None, "domain.thing", "acme.t1"),
            (Some("timestamp_index"), "$slot", "acme#0"),
        ] {
            let mut query = (store
                .client
                .query()
                .table_name(TABLE)
                .set_index_name(index.map(str::to_owned)))
            .key_condition_expression(format!("(#key = :key AND {condition})"))
            .expression_attribute_names("#key", key)
            .expression_attribute_names("#sort", "timestamp")
            .expression_attribute_values(":key", AttributeValue::S(value.into()));
            for (number, bound) in bounds.iter().enumerate() {
                query = query.expression_attribute_values(
                    format!(":{number}"),
                    AttributeValue::S((*bound).into()),
                );
            }
            let after = |sort: &str| {
                let start = json!({"domain.thing": "acme.t1", "timestamp": sort, key: value});
                query.clone().set_exclusive_start_key(Some(item(start)))
            };
            let forward = after("k1490").send().await.unwrap();
            let found = sort_keys(forward.items());
            assert_eq!(
                (found[0], found[found.len() - 1]),
                ("k1491", last_forward),
                "{condition}"
            );
            let backward = after("k0009")
                .scan_index_forward(false)
                .send()
                .await
                .unwrap();
            let found = sort_keys(backward.items());
            assert_eq!(
                (found[0], found[found.len() - 1]),
                ("k0008", last_backward),
                "{condition}"
            );

            let outside = after(if last_backward == "j" { "z" } else { "a" })
                .send()
                .await
                .unwrap_err();
            assert!(
                outside
                    .message()
                    .unwrap()
                    .contains("does not match the range"),
                "{condition}"
            );
        }
    }
    assert_eq!(store.embedded.health().failure(), None);
}

#[tokio::test]
async fn a_resent_transaction_is_applied_once() {
    let folder = tempfile::tempdir().unwrap();
    let store = OpenStore::at(folder.path()).await;
    let put = Put::builder()
        .table_name(TABLE)
        .set_item(Some(item(row("a", ""))));
    let put = put
        .condition_expression("attribute_not_exists(#text)")
        .expression_attribute_names("#text", "text");
    let part = TransactWriteItem::builder()
        .put(put.build().unwrap())
        .build();
    let send = |token| {
        store
            .client
            .transact_write_items()
            .transact_items(part.clone())
            .client_request_token(token)
            .send()
    };
    send("first").await.unwrap();
    send("first").await.unwrap();
    for _ in 0..2 {
        assert!(
            send("second")
                .await
                .unwrap_err()
                .into_service_error()
                .is_transaction_canceled_exception()
        );
    }
    assert_eq!(store.consume_stream().await.len(), 1);
}

#[tokio::test]
async fn a_sweep_reads_only_what_has_expired_and_keeps_the_index_and_the_stream_right() {
    let folder = tempfile::tempdir().unwrap();
    let expiring = |sort: String, expiry: Value| {
        let mut row = row(&sort, "");
        row["$expires"] = expiry;
        row
    };
    let store = OpenStore::at(folder.path()).await;
    let unread = |n| json!({"domain.thing": "acme.t2", "timestamp": format!("{n}"), "$expires": FUTURE, "text": "lost".repeat(2_500)});
    store.put((0..20).map(unread)).await;
    // Some rows predate the expiry index, as in a folder from release 0.1.0, and some come after
    // it.
    store
        .put((0..150).map(|n| expiring(format!("old{n}"), json!(PAST + n))))
        .await;
    let mut announced = Vec::new();
    for _ in 0..2 {
        store
            .embedded
            .index_expiry(&mut |table| announced.push(table.to_owned()))
            .unwrap();
    }
    assert_eq!(announced, [TABLE]);
    store
        .put((0..100).map(|n| expiring(format!("new{n}"), json!(PAST))))
        .await;
    let lasting = [
        json!(FUTURE),
        json!(PAST.to_string()),
        json!(-1),
        json!(1.5),
        json!({"$expires": PAST}),
    ];
    store
        .put(
            lasting
                .into_iter()
                .enumerate()
                .map(|(n, expiry)| expiring(format!("old{n}"), expiry)),
        )
        .await;
    store.put([row("old5", "$expires")].into_iter()).await;
    drop(store);
    zero_pages(folder.path(), &"lost".repeat(1_000), usize::MAX);

    let store = OpenStore::at(folder.path()).await;
    assert_eq!(store.embedded.sweep_ttl().await.unwrap(), 244);
    assert_eq!(store.embedded.sweep_ttl().await.unwrap(), 0);
    assert_eq!(store.embedded.health().failure(), None);
    let indexed = store
        .client
        .scan()
        .table_name(TABLE)
        .index_name("timestamp_index")
        .send()
        .await
        .unwrap();
    assert_eq!(
        sort_keys(indexed.items()),
        ["old0", "old1", "old2", "old3", "old4", "old5"]
    );
    let rows = store
        .client
        .scan()
        .table_name(TABLE)
        .limit(6)
        .send()
        .await
        .unwrap();
    assert_eq!(rows.items(), indexed.items());
    let records = store.consume_stream().await;
    let removal = json!({
        "eventName": "REMOVE",
        "dynamodb": {"Keys": {"domain.thing": {"S": "acme.t1"}}},
        "userIdentity": {"type": "Service", "principalId": "dynamodb.amazonaws.com"},
    });
    assert!(
        records.len() == 244 && records.iter().all(|record| contains(record, &removal)),
        "{:?}",
        records.first()
    );
}

#[tokio::test]
async fn only_the_first_start_on_an_earlier_folder_reads_its_keys_and_rows() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path();
    let store = OpenStore::at(path).await;
    for (table, key) in [
        ("iot-domains", json!({"domain": "acme"})),
        ("iot-things", json!({"domain": "acme", "thing": "t1"})),
    ] {
        store
            .client
            .put_item()
            .table_name(table)
            .set_item(Some(item(key)))
            .send()
            .await
            .unwrap();
    }
    let keys = [
        "2025-03-03T09:00:00Z",
        "2025-03-03T09:30:00Z",
        "2025-03-03T12:00:00+02:00",
        "1741000000000",
    ];
    store
        .put(
            keys.into_iter()
                .map(|sort| json!({"domain.thing": "acme.t1", "timestamp": sort, "v": 1})),
        )
        .await;
    drop(store);

    for is_first in [true, false] {
        let mut server = Server::start(serve(path, &["--no-worker"]));
        for step in [
            "the clock may have stepped back",
            "other tools' keys",
            "Indexing iot-metrics by expiry",
        ] {
            assert_eq!(server.banner.contains(step), is_first, "{}", server.banner);
        }
        let hours = format!("{METRICS}?from=2025-03-03T09:00:00Z&to=2025-03-03T11:30:00Z");
        let found = server
            .call(&admin_token(path), "GET", &hours, &Value::Null)
            .unwrap();
        assert_eq!(found["items"].as_array().unwrap().len(), 4);
        server.stop();
    }
}

#[tokio::test]
async fn zeroed_pages_fail_the_health_check_and_are_named_in_replies_and_the_log() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path();
    let (mut server, _) = start_with_readings(path, &["--no-worker"]);
    assert_eq!(get(&server, "", "/health").0, 200);
    server.stop();
    OpenStore::at(path).await.consume_stream().await;
    zero_pages(path, "lostlost", 8);

    let log = tempfile::NamedTempFile::new().unwrap();
    let mut command = serve(path, &["--no-worker"]);
    command.stderr(log.reopen().unwrap());
    let server = Server::start(command);
    let token = admin_token(path);
    for path in ["/health", METRICS] {
        let (status, body) = get(&server, &token, path);
        assert!(
            status == 503 && body.contains(DAMAGED) && body.contains("thingstead backup"),
            "{path}: {body}"
        );
        assert_eq!(
            serde_json::from_str::<Value>(&body).unwrap()["code"],
            "store_damaged",
            "{path}"
        );
    }
    let logged = || fs::read_to_string(log.path()).unwrap();
    assert!(logged().contains("disk image is malformed"));

    // The client commands retry any other 503 for five minutes, but must not retry this one.
    let failed_requests = || logged().matches("status=503").count();
    let failed_before = failed_requests();
    let export = program(&[
        "export",
        "-d",
        "acme",
        "-t",
        "t1",
        "--url",
        &server.url,
        "--token",
        &token,
    ]);
    assert!(stderr_of_failure(export).contains(DAMAGED));
    assert_eq!(failed_requests(), failed_before + 1);
    assert_eq!(
        get(&server, &token, "/v1/domains/acme/things/t2/metrics").0,
        200
    );
}

#[tokio::test]
async fn the_verifier_finds_any_zeroed_page_of_a_table_or_of_its_keys() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path();
    let store = OpenStore::at(path).await;
    store
        .put((0..30).map(|n| {
            row(
                &format!("big{n:02}"),
                &format!("{}end of {n}.", "x".repeat(100_000)),
            )
        }))
        .await;
    store
        .put((0..300).map(|n| row(&format!("small{n:03}"), "")))
        .await;
    drop(store);
    embedded::compact(path).unwrap();
    let intact = fs::read(path.join("store.sqlite")).unwrap();
    let finds_damage = || {
        let embedded = Embedded::open(path).unwrap();
        let mut verifier = embedded.verifier().unwrap();
        while verifier.check_next_chunk() {}
        embedded.health().failure().is_some()
    };
    assert!(!finds_damage());
    let pages = Vec::from_iter(intact.chunks(PAGE_BYTES).map(String::from_utf8_lossy));
    let marked = (0..pages.len())
        .filter(|&page| pages[page].contains("end of 29.") || pages[page].contains("S:small150"));
    let marked = Vec::from_iter(marked);
    // The marked pages are the ends of two long values, and leaves of the table, its index and
    // their three SQLite indexes.
    assert!(marked.len() >= 7);
    for page in marked {
        let mut damaged = intact.clone();
        damaged[page * PAGE_BYTES..][..PAGE_BYTES].fill(0);
        fs::write(path.join("store.sqlite"), damaged).unwrap();
        assert!(finds_damage(), "page {page}");
    }
}

#[test]
fn a_store_that_is_too_damaged_to_start_says_so() {
    let folder = tempfile::tempdir().unwrap();
    Server::start(serve(folder.path(), &[])).stop();
    let file = folder.path().join("store.sqlite");
    let intact = fs::read(&file).unwrap();
    for marker in ["HASH", "setup#keys_scanned"] {
        fs::write(&file, &intact).unwrap();
        zero_pages(folder.path(), marker, usize::MAX);
        let message = stderr_of_failure(serve(folder.path(), &[]));
        assert!(message.contains(DAMAGED), "{marker}: {message}");
    }
}

#[tokio::test]
async fn compacting_gives_back_the_space_of_a_deleted_thing() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path();
    let compact = || program(&["compact", "--data", path.to_str().unwrap()]);
    assert!(stderr_of_failure(compact()).contains("it has no store.sqlite"));
    assert_eq!(fs::read_dir(path).unwrap().count(), 0);

    let (mut server, port) = start_with_readings(path, &[]);
    let token = admin_token(path);
    server
        .call(&token, "DELETE", "/v1/domains/acme/things/t1", &Value::Null)
        .unwrap();
    let purged = async {
        while port
            .scan()
            .table_name(TABLE)
            .limit(2)
            .send()
            .await
            .unwrap()
            .count
            > 1
        {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), purged)
        .await
        .unwrap();
    assert!(stderr_of_failure(compact()).contains("stop its server"));
    server.stop();
    OpenStore::at(path).await.consume_stream().await;

    let size = || path.join("store.sqlite").metadata().unwrap().len();
    assert!(size() > 1_000_000);
    assert!(compact().output().unwrap().status.success());
    assert!(size() < 300_000, "{}", size());
    let server = Server::start(serve(path, &[]));
    let kept = server
        .call(
            &token,
            "GET",
            "/v1/domains/acme/things/t2/metrics",
            &Value::Null,
        )
        .unwrap();
    assert_eq!(kept["items"][0]["v"], 2);
}
