//! Runs `thingstead serve` as a process. Other test modules use the helpers here too.

use std::{
    collections::BTreeSet,
    io::{BufRead, BufReader, Lines},
    os::unix::fs::PermissionsExt,
    path::Path,
    process::{Child, ChildStdout, Command, Stdio},
    sync::mpsc,
};

use crate::support::*;

/// A running `thingstead serve`. Dropping it kills the process.
pub struct Server {
    child: Child,
    output: Lines<BufReader<ChildStdout>>,
    pub url: String,
    /// What the server printed when it started.
    pub banner: String,
}

/// A command that runs the program with dummy AWS credentials and an endpoint that does not exist.
pub fn program(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_thingstead"));
    command.args(args).env_clear().envs([
        ("AWS_ACCESS_KEY_ID", "dummy"),
        ("AWS_SECRET_ACCESS_KEY", "dummy"),
        ("AWS_REGION", "us-east-1"),
        ("AWS_ENDPOINT_URL", "http://unused.invalid"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
    ]);
    command
}

/// `thingstead serve` on `folder`. It listens on a free port unless `flags` has `--listen`.
pub fn serve(folder: &Path, flags: &[&str]) -> Command {
    let mut command = program(&["serve", "--data", folder.to_str().unwrap()]);
    command.args(flags).args(if flags.contains(&"--listen") {
        &[][..]
    } else {
        &["--listen", "127.0.0.1:0"]
    });
    command
}

/// Runs a command that must fail, and returns its standard error.
#[track_caller]
pub fn stderr_of_failure(mut command: Command) -> String {
    let output = command.output().unwrap();
    assert!(!output.status.success());
    String::from_utf8(output.stderr).unwrap()
}

impl Server {
    /// Starts the command, and waits until the server has printed its banner.
    pub fn start(mut command: Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut server = Self {
            child,
            output,
            url: String::new(),
            banner: String::new(),
        };
        while !server.banner.contains("curl") {
            server.banner += &(server.output.next().expect("the server ended").unwrap() + "\n");
        }
        server.url = server.after("listening on ");
        server
    }

    /// The rest of the banner's line after `words`.
    pub fn after(&self, words: &str) -> String {
        self.banner
            .split_once(words)
            .unwrap()
            .1
            .lines()
            .next()
            .unwrap()
            .to_owned()
    }

    /// Sends Ctrl-C, and asserts that the server exits successfully.
    pub fn stop(&mut self) {
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill -INT {}", self.child.id())])
                .status()
                .unwrap()
                .success()
        );
        assert!(self.child.wait().unwrap().success());
    }

    pub fn call(&self, token: &str, method: &str, path: &str, body: &Value) -> Option<Value> {
        call(&self.url, token, method, path, body)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

/// Sends a request, and returns the JSON body of a 2xx reply. Returns `None` for any failure.
fn call(url: &str, token: &str, method: &str, path: &str, body: &Value) -> Option<Value> {
    let agent: ureq::Agent = ureq::Agent::config_builder()
        .proxy(None)
        .allow_non_standard_methods(true)
        .build()
        .into();
    let request = ureq::http::Request::builder()
        .method(method)
        .uri(format!("{url}{path}"));
    let request = request
        .header("authorization", format!("Bearer {token}"))
        .body(body.to_string())
        .unwrap();
    Some(
        serde_json::from_str(&agent.run(request).ok()?.body_mut().read_to_string().ok()?)
            .unwrap_or_default(),
    )
}

/// The operator's token, which `serve` writes to its data folder.
pub fn admin_token(folder: &Path) -> String {
    std::fs::read_to_string(folder.join("admin-token"))
        .unwrap()
        .trim()
        .to_owned()
}

#[test]
fn serve_starts_locks_its_folder_and_stops_on_ctrl_c() {
    let folder = tempfile::tempdir().unwrap();
    let mut server = Server::start(serve(folder.path(), &[]));
    let token = admin_token(folder.path());
    assert_eq!(
        folder
            .path()
            .join("admin-token")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );
    assert!(!server.banner.contains(&token));
    assert_eq!(
        server.call(&token, "GET", "/v1/me", &Value::Null).unwrap()["operator"],
        true
    );
    assert!(stderr_of_failure(serve(folder.path(), &[])).contains("in use"));

    server.stop();
    assert_eq!(server.output.next().unwrap().unwrap(), "Stopped.");
    let again = Server::start(serve(folder.path(), &["--no-worker"]));
    assert!(again.call(&token, "GET", "/v1/me", &Value::Null).is_some());
}

/// Set `KILLS=100` for a longer run.
#[test]
fn every_acknowledged_reading_survives_kill_9() {
    let folder = tempfile::tempdir().unwrap();
    let mut acknowledged = BTreeSet::new();
    for round in 0..std::env::var("KILLS").map_or(3, |kills| kills.parse().unwrap()) {
        let server = Server::start(serve(folder.path(), &[]));
        let token = admin_token(folder.path());
        server.call(&token, "POST", "/v1/domains", &json!({"domain": "acme"}));
        let url = server.url.clone();
        let (sender, receiver) = mpsc::channel();
        std::thread::scope(|scope| {
            for writer in 0..4 {
                let sender = sender.clone();
                let url = &url;
                let token = &token;
                scope.spawn(move || {
                    for first in (0..500).map(|batch| round * 100_000 + writer * 10_000 + batch * 3)
                    {
                        let batch: Value = (first..first + 3)
                            .map(|n| json!({"ts": 1_700_000_000 + n, "n": n}))
                            .collect();
                        if call(url, token, "POST", METRICS, &batch).is_none() {
                            break;
                        }
                        (first..first + 3).for_each(|n| sender.send(n).unwrap());
                    }
                });
            }
            drop(sender);
            acknowledged.extend(receiver.iter().take(300));
            drop(server);
        });
        acknowledged.extend(receiver);
    }
    let server = Server::start(serve(folder.path(), &[]));
    let mut stored = BTreeSet::new();
    let mut cursor = Some(String::new());
    while let Some(after) = cursor {
        let page = server
            .call(
                &admin_token(folder.path()),
                "GET",
                &format!("{METRICS}?limit=10000{after}"),
                &Value::Null,
            )
            .unwrap();
        stored.extend(
            page["items"]
                .as_array()
                .unwrap()
                .iter()
                .map(|item| item["n"].as_i64().unwrap()),
        );
        cursor = page["next"].as_str().map(|next| format!("&cursor={next}"));
    }
    println!("{} readings were acknowledged", acknowledged.len());
    assert!(acknowledged.len() >= 900);
    assert_eq!(
        Vec::from_iter(acknowledged.difference(&stored)),
        Vec::<&i64>::new()
    );
}

#[test]
fn serve_processes_the_stream_of_an_earlier_run_and_rebuilds_on_request() {
    let folder = tempfile::tempdir().unwrap();
    let server = Server::start(serve(folder.path(), &["--no-worker"]));
    let token = admin_token(folder.path());
    server
        .call(&token, "POST", "/v1/domains", &json!({"domain": "acme"}))
        .unwrap();
    // Without a checkpoint, `latest` has to read every row to find the field `old`.
    server
        .call(
            &token,
            "POST",
            METRICS,
            &json!({"timestamp": "2024-01-01", "old": 1}),
        )
        .unwrap();
    for start in [
        "2025-01-01T00:00:00Z",
        "2025-01-02T00:00:00Z",
        "2025-01-03T00:00:00Z",
    ] {
        server
            .call(
                &token,
                "POST",
                METRICS,
                &readings(start, 1, 50, |_| json!({"v": "x".repeat(40_000)})),
            )
            .unwrap();
    }
    let read_units = |server: &Server| -> f64 {
        let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
        let request = agent.get(format!("{}{METRICS}/latest?fields=old", server.url));
        let mut reply = request
            .header("authorization", format!("Bearer {token}"))
            .call()
            .unwrap();
        assert!(
            reply
                .body_mut()
                .read_to_string()
                .unwrap()
                .contains(r#""old":{"value":1"#)
        );
        let capacity = reply.headers()["x-capacity"].to_str().unwrap();
        capacity.split(['=', ',']).nth(1).unwrap().parse().unwrap()
    };
    assert!(read_units(&server) > 1_000.0);
    drop(server);

    let server = Server::start(serve(folder.path(), &[]));
    let mut tries = (0..600).inspect(|_| std::thread::sleep(std::time::Duration::from_millis(100)));
    assert!(tries.any(|_| read_units(&server) < 100.0));
    let output = program(&["rebuild", "--url", &server.url, "--token", &token])
        .output()
        .unwrap();
    assert!(output.status.success());
    assert!(
        String::from_utf8(output.stdout)
            .unwrap()
            .ends_with("Things rebuilt: 1\n")
    );
}

#[test]
fn the_dynamodb_port_and_the_demo_stay_on_loopback_and_away_from_real_data() {
    let real = tempfile::tempdir().unwrap();
    let demo = tempfile::tempdir().unwrap();
    assert!(
        stderr_of_failure(serve(real.path(), &["--dynamodb-listen", "0.0.0.0:0"]))
            .contains("--insecure")
    );
    assert!(
        stderr_of_failure(serve(demo.path(), &["--demo", "--listen", "0.0.0.0:0"]))
            .contains("--insecure")
    );
    drop(Server::start(serve(real.path(), &[])));
    assert!(stderr_of_failure(serve(real.path(), &["--demo"])).contains("folder of its own"));

    let server = Server::start(serve(demo.path(), &["--demo"]));
    let path = "/v1/domains/demo-store/things/meter-1/metrics/aggregate?fn=count&from=-720h";
    let month = server
        .call(thingstead::demo::TOKEN, "GET", path, &Value::Null)
        .unwrap();
    assert!(month["items"][0]["power.count"].as_u64().unwrap() >= 30 * 144 - 1);
    drop(server);
    assert!(stderr_of_failure(serve(demo.path(), &[])).contains("--demo"));
}

#[test]
fn keys_in_paths_and_queries_reach_no_log_and_headers_suit_the_thingspeak_library() {
    use std::io::{Read, Write};
    let folder = tempfile::tempdir().unwrap();
    let mut command = serve(&folder.path().join("data"), &[]);
    let log = folder.path().join("log");
    command
        .env("THINGSTEAD_LOG", "trace")
        .stderr(std::fs::File::create(&log).unwrap());
    let server = Server::start(command);
    let token = admin_token(&folder.path().join("data"));
    server
        .call(&token, "POST", "/v1/domains", &json!({"domain": "acme"}))
        .unwrap();
    let thing = server
        .call(
            &token,
            "POST",
            "/v1/domains/acme/things?keys=true",
            &json!({"thing": "t1"}),
        )
        .unwrap();
    let key = thing["token"].as_str().unwrap();
    let send = |method: &str, path: &str| {
        let mut socket =
            std::net::TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
        let head = "HTTP/1.1\r\nHost: api.thingspeak.com\r\nConnection: close\r\nContent-Length: 0\r\n\r\n";
        write!(socket, "{method} {} {head}", path.replace("KEY", key)).unwrap();
        let mut reply = String::new();
        socket.read_to_string(&mut reply).unwrap();
        reply
    };
    assert!(send("GET", "/update?api_key=KEY&field1=1").contains("\r\nContent-Length: "));
    for path in [
        "/api/v1/KEY/telemetry",
        "/api/v1/KEYx/attributes",
        "/api/v1/KEY/rpc",
        "/write?p=KEY",
        "/query?p=KEY&q=x",
    ] {
        assert!(!send("POST", path).contains(key) && !send("PUT", path).contains(key));
    }
    let log = std::fs::read_to_string(log).unwrap();
    assert!(
        log.contains("/api/v1/{key}/telemetry") && !log.contains(key),
        "{log}"
    );
}
