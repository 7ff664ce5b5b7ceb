//! Data folders that releases have written. Every later release must open them and read all their
//! data, so never change them.

use std::{fs, io::Read, path::Path};

use flate2::{
    Compression,
    read::{GzDecoder, GzEncoder},
};

use crate::{
    serve::{Server, admin_token, serve},
    support::*,
};

const DOMAIN: &str = "/v1/domains/acme";
const PASSWORD: &str = "a stored password";

fn folders() -> std::path::PathBuf {
    repository("cli/tests/api/stored")
}

fn copy(from: &Path, to: &Path, packs: bool) {
    for file in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let name = file.file_name().into_string().unwrap();
        let source = fs::File::open(file.path()).unwrap();
        let mut bytes = Vec::new();
        if packs {
            GzEncoder::new(source, Compression::best())
                .read_to_end(&mut bytes)
                .unwrap();
            fs::write(to.join(name + ".gz"), bytes).unwrap();
        } else if let Some(name) = name.strip_suffix(".gz") {
            GzDecoder::new(source).read_to_end(&mut bytes).unwrap();
            fs::write(to.join(name), bytes).unwrap();
        }
    }
}

#[test]
fn every_stored_folder_opens_and_reads_whole() {
    let stored = Vec::from_iter(
        fs::read_dir(folders())
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .filter(|path| path.is_dir()),
    );
    assert!(!stored.is_empty());
    for (release, is_compacted) in stored
        .iter()
        .flat_map(|release| [(release, false), (release, true)])
    {
        let folder = tempfile::tempdir().unwrap();
        copy(release, folder.path(), false);
        if is_compacted {
            embedded::compact(folder.path()).unwrap();
        }
        let server = Server::start(serve(folder.path(), &["--no-worker"]));
        let token = admin_token(folder.path());
        let saved: Value =
            serde_json::from_slice(&fs::read(folder.path().join("replies.json")).unwrap()).unwrap();
        for (path, expected) in saved["replies"].as_object().unwrap() {
            let reply = server
                .call(&token, "GET", path, &Value::Null)
                .unwrap_or_default();
            assert!(
                contains(&reply, expected),
                "{}: {path} gives {reply}",
                release.display()
            );
        }
        assert!(server.call("", "GET", "/health", &Value::Null).is_some());
        let written = server.call(
            saved["key"].as_str().unwrap(),
            "POST",
            METRICS,
            &json!({"v": 1}),
        );
        assert_eq!(written, Some(json!({"stored": 1})));
        assert!(
            server
                .call(
                    "",
                    "POST",
                    "/v1/sessions",
                    &json!({"username": "ada", "password": PASSWORD})
                )
                .is_some()
        );
    }
}

/// Adds a stored folder. Run `RELEASE=NAME cargo test write_a_folder -- --ignored` for each release
/// that changes how anything is stored.
#[test]
#[ignore = "it adds a folder to the repository"]
fn write_a_folder() {
    let folder = tempfile::tempdir().unwrap();
    let target = folders().join(std::env::var("RELEASE").unwrap());
    let server = Server::start(serve(folder.path(), &[]));
    let token = admin_token(folder.path());
    let call =
        |method, path: &str, body: Value| server.call(&token, method, path, &body).expect(path);
    let within = |method, path: &str, body| call(method, &format!("{DOMAIN}{path}"), body);
    call(
        "POST",
        "/v1/users",
        json!({"username": "ada", "email": "ada@example.com", "preferences": {"unit": "°C"}}),
    );
    call(
        "PUT",
        "/v1/users/ada/password",
        json!({"password": PASSWORD}),
    );
    call(
        "POST",
        "/v1/domains",
        json!({"domain": "acme", "admin": "ada", "timezone": "Asia/Kathmandu", "time_index": true}),
    );
    let key = within(
        "POST",
        "/things?keys=true",
        json!({"thing": "t1", "labels": {"a": "b"}, "retention": "900y"}),
    )["token"]
        .clone();
    within(
        "POST",
        "/things/t1/metrics",
        readings(
            "2025-01-01T00:00:00Z",
            3_600,
            40,
            |n| json!({"v": n as f64 / 4.0, "on": n % 2 == 0}),
        ),
    );
    within(
        "POST",
        "/things/pump.1/metrics",
        json!({"timestamp": "2025-01-01T00:00:00.000000001Z", "n": u64::MAX, "l": ["é", 1]}),
    );
    within("POST", "/things/t1/metrics/rebuild", json!({}));
    within(
        "PATCH",
        "/things/t1/state",
        json!({"desired": {"on": true}}),
    );
    within(
        "PUT",
        "/channels/ops",
        json!({"kind": "webhook", "url": "https://example.invalid/hook"}),
    );
    within(
        "PUT",
        "/rules/r",
        json!({"field": "w", "above": 8, "things": ["t1"]}),
    );
    within("PUT", "/profiles/p", json!({"units": {"v": "V"}}));
    within("PATCH", "", json!({"brand": {"name": "Acme"}}));
    let scope = json!({"labels": {"a": ["b"]}, "from": "2025-01-01T00:00:00Z"});
    within("POST", "/keys", json!({"role": "viewer", "scope": scope}));
    let widget = json!({"id": "v", "kind": "line", "fields": ["v"]});
    within("PUT", "/dashboards/d", json!({"widgets": [widget]}));
    within("POST", "/dashboards/d/shares", json!({"scope": scope}));
    within("POST", "/things/t1/metrics", json!({"w": 9}));
    while within("GET", "/alerts", Value::Null)["items"] == json!([]) {
        std::thread::sleep(std::time::Duration::from_millis(200));
    }
    let paths = "/memberships /things /things/t1/state /things/t1/keys /channels /rules /alerts /alerts?state=firing /audit \
                 /profiles /brand /keys /dashboards /dashboards/d/shares \
                 /metrics /metrics?via=time_index&things=t1 /metrics/latest /metrics/aggregate?every=1d&fn=sum,count&by=thing";
    let paths = paths
        .split(' ')
        .map(|path| format!("{DOMAIN}{path}"))
        .chain([DOMAIN, "/v1/users/ada"].map(String::from));
    let replies =
        Value::from_iter(paths.map(|path| (path.clone(), call("GET", &path, Value::Null))));
    drop(server);
    fs::write(
        folder.path().join("replies.json"),
        json!({"key": key, "replies": replies}).to_string(),
    )
    .unwrap();
    fs::create_dir(&target).expect("a stored folder is never written again");
    copy(folder.path(), &target, true);
}
