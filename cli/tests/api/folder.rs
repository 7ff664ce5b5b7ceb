//! The data folder of `serve`: its files, what happens when some are lost, and the operator's
//! token.

use std::{
    collections::{BTreeMap, HashMap},
    fs,
    os::unix::fs::PermissionsExt,
    path::Path,
    process::Command,
};

use aws_sdk_dynamodb::types::AttributeValue;

use crate::{
    serve::{Server, admin_token, serve, stderr_of_failure},
    support::*,
};

fn contents(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let files = fs::read_dir(folder).unwrap().map(Result::unwrap);
    files
        .map(|file| {
            (
                file.file_name().into_string().unwrap(),
                fs::read(file.path()).unwrap(),
            )
        })
        .collect()
}

fn start_with_a_reading(folder: &Path) -> Server {
    let server = Server::start(serve(folder, &[]));
    let token = admin_token(folder);
    server
        .call(&token, "POST", "/v1/domains", &json!({"domain": "acme"}))
        .unwrap();
    server
        .call(&token, "POST", METRICS, &json!({"v": 1}))
        .unwrap();
    server
}

fn count_readings(folder: &Path) -> usize {
    let server = Server::start(serve(folder, &[]));
    server
        .call(&admin_token(folder), "GET", METRICS, &Value::Null)
        .unwrap()["items"]
        .as_array()
        .unwrap()
        .len()
}

#[test]
fn a_folder_that_lacks_a_part_of_its_store_is_refused_and_left_as_it_is() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path();
    drop(start_with_a_reading(path));
    let killed = contents(path);
    for (name, replacement, cause) in [
        ("store.sqlite", None, "store.sqlite is missing"),
        ("store.sqlite", Some(""), "store.sqlite is empty"),
        (
            "store.sqlite",
            Some("version https://git-lfs"),
            "store.sqlite is not an SQLite database",
        ),
        ("store.sqlite-wal", None, "store.sqlite-wal is missing"),
        (
            "store.sqlite-wal",
            Some(""),
            "store.sqlite-wal is missing or empty",
        ),
        (
            "store.sqlite-wal",
            Some("no more than the header of a WAL"),
            "store.sqlite-wal is missing or empty",
        ),
    ] {
        fs::remove_file(path.join(name)).unwrap();
        if let Some(text) = replacement {
            fs::write(path.join(name), text).unwrap();
        }
        let before = contents(path);
        assert!(
            stderr_of_failure(serve(path, &[])).contains(cause),
            "{cause}"
        );
        assert!(contents(path) == before, "{cause}");
        fs::write(path.join(name), &killed[name]).unwrap();
    }
    assert_eq!(count_readings(path), 1);

    // The store alone is enough to tell that its WAL is missing.
    let copy = tempfile::tempdir().unwrap();
    fs::copy(path.join("store.sqlite"), copy.path().join("store.sqlite")).unwrap();
    assert!(stderr_of_failure(serve(copy.path(), &[])).contains("--accept-missing-wal"));
    drop(Server::start(serve(copy.path(), &["--accept-missing-wal"])));
    assert_eq!(count_readings(copy.path()), 1);
}

#[test]
fn a_clean_stop_or_a_failed_start_leaves_a_store_that_needs_no_wal() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path();
    start_with_a_reading(path).stop();
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    assert!(
        stderr_of_failure(serve(
            path,
            &["--listen", &taken.local_addr().unwrap().to_string()]
        ))
        .contains("cannot listen")
    );

    assert!(
        stderr_of_failure(serve(path, &["--table-prefix", "prod-"]))
            .contains("--table-prefix=iot-")
    );

    let copy = tempfile::tempdir().unwrap();
    fs::copy(path.join("store.sqlite"), copy.path().join("store.sqlite")).unwrap();
    assert_eq!(count_readings(copy.path()), 1);

    for name in contents(path).keys().filter(|name| *name != "lock") {
        fs::remove_file(path.join(name)).unwrap();
    }
    assert!(stderr_of_failure(serve(path, &[])).contains("store.sqlite is missing"));
}

#[tokio::test]
async fn a_start_recovers_from_the_clock_only_if_that_may_have_stepped_back() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path();
    start_with_a_reading(path).stop();
    let mark_file = path.join("clock-mark");
    let now = || jiff::Timestamp::now().as_second();
    // Stores a block for a future day, as a fast clock would have, and returns whether starting the
    // server removes it.
    let start_recovers = async || {
        let open = || {
            let embedded = embedded::Embedded::open(path).unwrap();
            (store::client(embedded.config()), embedded)
        };
        let key = [("domain.thing", "acme.t1"), ("digest", "day#2099-01-01")];
        let key = HashMap::from(
            key.map(|(name, value)| (name.to_owned(), AttributeValue::S(value.into()))),
        );
        {
            let (client, _embedded) = open();
            client
                .put_item()
                .table_name("iot-digests")
                .set_item(Some(key.clone()))
                .send()
                .await
                .unwrap();
        }
        Server::start(serve(path, &["--no-worker"])).stop();
        let (client, _embedded) = open();
        client
            .get_item()
            .table_name("iot-digests")
            .set_key(Some(key))
            .send()
            .await
            .unwrap()
            .item
            .is_none()
    };
    let mark = || {
        fs::read_to_string(&mark_file)
            .unwrap()
            .trim()
            .parse::<i64>()
            .unwrap()
    };

    let before = now();
    fs::write(&mark_file, (before - 3_600).to_string()).unwrap();
    assert!(!start_recovers().await);
    assert!((before..=now()).contains(&mark()));

    fs::write(&mark_file, (now() + 86_400).to_string()).unwrap();
    assert!(start_recovers().await);
    assert!(!start_recovers().await);

    // A folder from release 0.1.0 has no clock mark.
    fs::remove_file(&mark_file).unwrap();
    assert!(start_recovers().await);
    assert!(!start_recovers().await);
}

#[test]
fn data_files_are_private_and_ignored_by_git_and_the_link_stays_out_of_the_log() {
    let checkout = tempfile::tempdir().unwrap();
    let git = |args: &[&str]| {
        Command::new("git")
            .args(args)
            .current_dir(checkout.path())
            .output()
            .unwrap()
            .stdout
    };
    git(&["init"]);
    let path = checkout.path().join("data");
    fs::create_dir(&path).unwrap();
    fs::write(path.join("notes.txt"), "mine").unwrap();
    drop(start_with_a_reading(&path));
    // Release 0.1.0 left these files readable by everyone.
    for name in [
        "store.sqlite",
        "store.sqlite-wal",
        "store.sqlite-shm",
        "lock",
    ] {
        fs::set_permissions(path.join(name), fs::Permissions::from_mode(0o644)).unwrap();
    }
    let ignored = fs::read(path.join(".gitignore")).unwrap();
    let server = Server::start(serve(&path, &[]));
    for name in contents(&path).keys().filter(|name| *name != "notes.txt") {
        assert_eq!(
            path.join(name).metadata().unwrap().permissions().mode() & 0o077,
            0,
            "{name}"
        );
    }
    assert_eq!(
        git(&["status", "--porcelain", "-uall"]),
        b"?? data/notes.txt\n"
    );
    assert_eq!(fs::read(path.join(".gitignore")).unwrap(), ignored);

    assert!(!server.banner.contains("#/signin/"));
    let link = fs::read_to_string(server.after("the link is in ")).unwrap();
    let secret = link
        .trim()
        .strip_prefix(&format!("{}/#/signin/", server.url))
        .unwrap();
    assert!(
        server
            .call("", "POST", "/v1/sessions", &json!({"link": secret}))
            .is_some()
    );
}

#[test]
fn deleting_the_token_revokes_it_and_promotes_nobody() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path();
    let me = |server: &Server, token: &str| server.call(token, "GET", "/v1/me", &Value::Null);
    let restart = |server: Server, flags: &[&str]| {
        drop(server);
        fs::remove_file(path.join("admin-token")).ok();
        Server::start(serve(path, flags))
    };
    let server = Server::start(serve(path, &[]));
    let first = admin_token(path);
    let issue = |server: &Server, token: &str| {
        let issued = server
            .call(
                token,
                "POST",
                "/v1/users/admin/tokens",
                &json!({"name": "laptop"}),
            )
            .unwrap();
        issued["token"].as_str().unwrap().to_owned()
    };
    let laptop = issue(&server, &first);
    let server = restart(server, &[]);
    let second = admin_token(path);
    assert!(me(&server, &first).is_none());
    assert!(me(&server, &second).is_some() && me(&server, &laptop).is_some());

    server
        .call(
            &second,
            "POST",
            "/v1/users",
            &json!({"username": "ada", "operator": true}),
        )
        .unwrap();
    let ada = server
        .call(&second, "POST", "/v1/users/ada/tokens", &json!({}))
        .unwrap();
    let ada = ada["token"].as_str().unwrap();
    server
        .call(ada, "PATCH", "/v1/users/admin", &json!({"operator": false}))
        .unwrap();
    let server = restart(server, &[]);
    assert!(server.banner.contains("--operator") && !path.join("admin-token").exists());
    assert_eq!(
        server
            .call(ada, "GET", "/v1/users/admin", &Value::Null)
            .unwrap()["operator"],
        false
    );
    assert!(me(&server, &second).is_none());

    let server = restart(server, &["--operator", "ada"]);
    let third = admin_token(path);
    let server = restart(server, &[]);
    assert!(me(&server, &third).is_none());
    assert_eq!(me(&server, &admin_token(path)).unwrap()["username"], "ada");
}
