//! The console's files, and the API features that its CSV upload uses. `checks.console` tests the
//! pages in a browser.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use crate::support::*;

/// The gzipped bytes that a browser loads before it can ask for a dashboard's data.
const MAX_FIRST_LOAD_BYTES: usize = 80_000;
/// The gzipped bytes of all files but the map library, which only a map loads.
const MAX_OWN_BYTES: usize = 300_000;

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

/// Adds a module to `found`, with all that it imports at its start. `import()` loads on demand.
fn add_with_imports(module: &Path, found: &mut BTreeSet<PathBuf>) {
    let module = module.canonicalize().unwrap();
    if !found.insert(module.clone()) {
        return;
    }
    for line in std::fs::read_to_string(&module).unwrap().lines() {
        let import = line
            .strip_suffix("\";")
            .and_then(|line| line.split_once(" from \""));
        if let Some((_, path)) = import {
            add_with_imports(&module.with_file_name(path), found);
        }
    }
}

#[tokio::test]
async fn every_file_is_served_with_a_strict_csp_and_the_downloads_are_small() {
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
    let assets = repository("functions/support/console/assets");
    let assets = assets.canonicalize().unwrap();
    let mut sizes = BTreeMap::new();
    let mut first_load = BTreeSet::new();
    for file in files_under(&assets) {
        let path = format!("{folder}/{}", file.strip_prefix(&assets).unwrap().display());
        let served = anonymous.get(&path).await;
        assert!(served.bytes == std::fs::read(&file).unwrap(), "{path}");
        assert!(served.header("cache-control").contains("immutable"));
        let content_type = match file.extension().unwrap().to_str().unwrap() {
            "js" => "text/javascript; charset=utf-8",
            "css" => "text/css; charset=utf-8",
            "svg" => "image/svg+xml",
            "txt" => "text/plain; charset=utf-8",
            _ => panic!("{path} is of an unexpected type"),
        };
        assert_eq!(served.header("content-type"), content_type);
        if page.text().contains(&path) && !path.ends_with(".js") {
            first_load.insert(file.clone());
        }
        sizes.insert(file, gzip_visitor.get(&path).await.bytes.len());
    }
    add_with_imports(&assets.join("main.js"), &mut first_load);
    add_with_imports(&assets.join("dashboard/page.js"), &mut first_load);
    let first_bytes = page.bytes.len() + first_load.iter().map(|file| sizes[file]).sum::<usize>();
    sizes.retain(|file, _| !file.starts_with(assets.join("vendor")));
    let own_bytes = page.bytes.len() + sizes.values().sum::<usize>();
    println!("bytes sent: {first_bytes} at first, and {own_bytes} in all but the map library");
    assert!(first_bytes <= MAX_FIRST_LOAD_BYTES);
    assert!(own_bytes <= MAX_OWN_BYTES);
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
