//! The console's files, and the API features that its CSV upload uses. `checks.console` tests the
//! pages in a browser.

use std::path::{Path, PathBuf};

use crate::support::*;

/// Every file in `folder` and its subfolders.
fn files_under(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(files_under(&path));
        } else {
            files.push(path);
        }
    }
    files
}

#[tokio::test]
async fn every_file_is_served_with_a_strict_csp_and_the_total_size_is_small() {
    let anonymous = App::new().await.without_token();
    let page = anonymous.get("/").await.is(200);
    let policy = page.header("content-security-policy");
    assert!(
        policy.starts_with("default-src 'none'")
            && !policy.contains("unsafe")
            && !policy.contains("http")
    );
    let folder = format!(
        "/assets/{}",
        page.text()
            .split("/assets/")
            .nth(1)
            .unwrap()
            .split('/')
            .next()
            .unwrap()
    );
    let gzip_visitor = anonymous.with_header("accept-encoding", "gzip");
    let mut sent_bytes = page.bytes.len();
    let assets = repository("functions/support/console/assets");
    for file in files_under(&assets) {
        let path = format!("{folder}/{}", file.strip_prefix(&assets).unwrap().display());
        let served = anonymous.get(&path).await;
        assert!(served.bytes == std::fs::read(&file).unwrap(), "{path}");
        assert!(served.header("cache-control").contains("immutable"));
        let content_type = match file.extension().unwrap().to_str().unwrap() {
            "js" => "text/javascript; charset=utf-8",
            "css" => "text/css; charset=utf-8",
            "svg" => "image/svg+xml",
            _ => panic!("{path} is of an unexpected type"),
        };
        assert_eq!(served.header("content-type"), content_type);
        sent_bytes += gzip_visitor.get(&path).await.bytes.len();
    }
    println!("bytes sent for the whole console: {sent_bytes}");
    assert!(sent_bytes <= 150_000);
    assert_eq!(
        anonymous
            .get("/assets/older/main.js")
            .await
            .header("cache-control"),
        "no-store"
    );
    anonymous.get(&format!("{folder}/nothing.js")).await.is(404);
    anonymous
        .get(&format!("{folder}/lib/nothing.js"))
        .await
        .is(404);
}

#[tokio::test]
async fn a_dry_run_reports_how_a_file_was_parsed_and_changes_nothing() {
    let app = App::with_domain().await;
    let file = "Datum;Temperatur\n25.04.2025 13:05;18,5\n25.04.1999 13:06;19,5\n";
    let reply = app
        .post(
            &format!("{METRICS}?dry_run=true&partial=true&tz=Europe/Berlin"),
            file,
        )
        .await;
    let first = json!([{"timestamp": "2025-04-25T11:05:00Z", "fields": {"Temperatur": 18.5}}, {}]);
    let reply = reply.has(
        json!({"stored": 0, "errors": [{"line": 3}], "preview": {"readings": 1, "first": first}}),
    );
    assert!(
        reply["preview"]["format"]
            .as_str()
            .unwrap()
            .contains("semicolons")
    );
    assert!(app.items("things").await.is_empty() && app.items("metrics").await.is_empty());
    assert!(
        app.all("/v1/domains/acme/audit?action=write")
            .await
            .is_empty()
    );
}

#[tokio::test]
async fn a_long_file_is_uploaded_in_parts_with_the_format_detected_from_the_whole_file() {
    let app = App::with_domain().await;
    // Only the last row shows that the day comes first.
    let rows = (0..10_000).map(|second| {
        format!(
            "01/02/2025 {:02}:{:02}:{:02},1\n",
            second / 3_600,
            second / 60 % 60,
            second % 60
        )
    });
    let file = format!("time,v\n{}13/02/2025 00:00:00,2\n", String::from_iter(rows));
    app.post(METRICS, &file).await.is(413);
    let first = json!({"next_skip": 10_000, "preview": {"readings": 10_000, "earliest": "2025-02-01T00:00:00Z"}});
    app.post(&format!("{METRICS}?skip=0&dry_run=true"), &file)
        .await
        .has(first);
    app.post(&format!("{METRICS}?skip=10000"), &file)
        .await
        .has(json!({"stored": 1, "next_skip": null}));
    app.get(METRICS).await.has(json!({"items": [{"v": 2}]}));
}
