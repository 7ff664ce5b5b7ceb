//! The commands on items that other tools wrote.

use std::collections::BTreeMap;

use super::Shell;
use crate::support::*;

/// The rows under that partition key, by their sort keys.
async fn rows(app: &App, partition: &str) -> BTreeMap<String, Value> {
    let mut rows = BTreeMap::new();
    for item in app.items("metrics").await {
        let mut row = serde_json::to_value(serde_dynamo::Item::from(item)).unwrap();
        if row.as_object_mut().unwrap().remove("domain.thing").unwrap()["S"] == partition {
            rows.insert(row["timestamp"]["S"].as_str().unwrap().to_owned(), row);
        }
    }
    rows
}

#[tokio::test]
async fn a_backup_copies_other_tools_rows_as_they_are_and_a_restore_puts_them_back() {
    let shell = Shell::new(App::new().await).await;
    shell
        .post(
            "/v1/domains",
            json!({"domain": "acme", "timezone": "Europe/Berlin"}),
        )
        .await
        .is(201);
    let put = async |thing: &str, timestamp: &str| {
        let row = json!({"domain.thing": format!("acme.{thing}"), "timestamp": timestamp, "gps": {"lat": 1}});
        shell.put_item("metrics", row).await;
    };
    for thing in ["seen", "zoned", "unseen", "untimed", "pump.1"] {
        shell
            .post(
                &format!("/v1/domains/acme/things/{thing}/metrics"),
                json!({"v": 1}),
            )
            .await
            .is(200);
    }
    for timestamp in [
        "1741000000000",
        "2025-03-03 10:00:00+00:00",
        "2025-03-03T10:00:00",
        "config",
    ] {
        put("seen", timestamp).await;
    }
    put("zoned", "2025-03-03T10:00:00").await;
    put("pump.1", "2025-03-03T10:00:00Z").await;
    shell.run_worker().await;
    shell
        .ok(
            "rebuild --domain acme --thing zoned --key-zone Asia/Tokyo",
            &[],
        )
        .await;
    put("unseen", "2025-03-03T13:00:00.0000000+03:00").await;
    put("untimed", "config").await;

    shell
        .ok("backup acme.gz --domain acme", &["readings: 13"])
        .await;
    shell
        .ok("restore acme.gz --domain copy", &["readings: 13"])
        .await;
    for thing in ["seen", "zoned", "unseen", "untimed"] {
        assert_eq!(
            rows(&shell, &format!("copy.{thing}")).await,
            rows(&shell, &format!("acme.{thing}")).await
        );
    }
    shell.advance(5);
    for (thing, first) in [("zoned", "01:00"), ("unseen", "10:00"), ("pump.1", "10:00")] {
        let readings = shell
            .all(&format!("/v1/domains/copy/things/{thing}/metrics"))
            .await;
        assert_eq!(
            readings[0],
            json!({"timestamp": format!("2025-03-03T{first}:00Z"), "gps.lat": 1}),
            "{thing}"
        );
    }
    shell
        .get("/v1/domains/copy/things/seen/metrics")
        .await
        .refuses(409, "--key-zone");
}

#[tokio::test]
async fn an_attribute_can_be_removed_from_extra() {
    let shell = Shell::new(App::with_domain().await).await;
    shell
        .put_item(
            "things",
            json!({"domain": "acme", "thing": "t1", "secret": "s", "model": "P"}),
        )
        .await;
    shell
        .fails(
            "thing remove-extra t1 --domain acme sekret",
            &["no `sekret`"],
        )
        .await;
    shell
        .ok("thing remove-extra t1 --domain acme secret", &["model=P"])
        .await;
    assert!(!shell.items("things").await[0].contains_key("secret"));
}
