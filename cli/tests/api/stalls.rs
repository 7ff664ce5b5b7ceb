//! Runs the real program against clients that stall. The tests wait for events, and never measure
//! time.

use std::{
    io::{ErrorKind, Read, Write},
    net::{TcpListener, TcpStream},
    process::Command,
    thread::sleep,
    time::{Duration, Instant},
};

use tempfile::TempDir;
use thingstead::serve::Deadline;

use crate::{
    serve::{Server, admin_token, serve},
    support::*,
};

const MIB: usize = 1 << 20;
/// A test fails after waiting this long, instead of hanging.
const MAX_WAIT: Duration = Duration::from_secs(60);
/// A client timeout that no test outlasts.
const NEVER: u32 = 3_600;
/// This route takes its key in the body, so its requests use the small share for requests without a
/// token.
const BULK_UPDATE: &str = "/channels/1/bulk_update.json";

/// A running server with a limit on open files, and its operator's token.
struct Site {
    server: Server,
    token: String,
    folder: TempDir,
}

impl Site {
    fn start(client_timeout: u32, max_files: u32) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let flags = [
            "--client-timeout",
            &client_timeout.to_string(),
            "--allow-private-webhooks",
        ];
        let program = serve(&folder.path().join("data"), &flags);
        let mut limited = Command::new("/bin/sh");
        limited.args([
            "-c",
            &format!("ulimit -n {max_files} && exec \"$0\" \"$@\""),
        ]);
        limited.arg(program.get_program()).args(program.get_args());
        limited.env_clear().envs(
            program
                .get_envs()
                .filter_map(|(name, value)| Some((name, value?))),
        );
        limited.stderr(std::fs::File::create(folder.path().join("log")).unwrap());
        let server = Server::start(limited);
        Self {
            server,
            token: admin_token(&folder.path().join("data")),
            folder,
        }
    }

    fn call(&self, method: &str, path: &str, body: Value) -> Value {
        self.server.call(&self.token, method, path, &body).unwrap()
    }

    /// Creates the domain, and returns a key of its thing `t1`.
    fn tenant(&self, domain: &str) -> String {
        self.call("POST", "/v1/domains", json!({"domain": domain}));
        let thing = self.call(
            "POST",
            &format!("/v1/domains/{domain}/things?keys=true"),
            json!({"thing": "t1"}),
        );
        thing["token"].as_str().unwrap().to_owned()
    }

    fn open(&self, first_bytes: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.server.url.trim_start_matches("http://")).unwrap();
        stream.set_read_timeout(Some(MAX_WAIT)).unwrap();
        stream.set_write_timeout(Some(MAX_WAIT)).unwrap();
        stream.write_all(first_bytes.as_bytes()).unwrap();
        stream
    }

    /// Sends only the head of a POST. If `token` is empty, the head has no `Authorization` header.
    fn begin(&self, path: &str, token: &str, length: usize) -> TcpStream {
        let authorization = if token.is_empty() {
            String::new()
        } else {
            format!("Authorization: Bearer {token}\r\n")
        };
        self.open(&format!(
            "POST {path} HTTP/1.1\r\nConnection: close\r\n{authorization}Content-Length: {length}\r\n\r\n"
        ))
    }

    fn post(&self, path: &str, token: &str, body: &str) -> String {
        let mut stream = self.begin(path, token, body.len());
        stream.write_all(body.as_bytes()).unwrap();
        read_until_closed(stream)
    }

    /// Starts a body of 4 MiB, and sends enough of it to need room in the budget.
    fn stall_large(&self, domain: &str, key: &str) -> TcpStream {
        let mut stream = self.begin(
            &format!("/v1/domains/{domain}/things/t1/metrics"),
            key,
            4 * MIB,
        );
        stream.write_all(&[b' '; 40_000]).unwrap();
        stream
    }

    /// Starts a body of unknown length that needs room in the budget, and has its key at the end.
    fn begin_bulk_update(&self) -> TcpStream {
        let head = format!(
            "POST {BULK_UPDATE} HTTP/1.1\r\nConnection: close\r\nTransfer-Encoding: chunked"
        );
        self.open(&format!("{head}\r\n\r\n{}", chunk(&" ".repeat(40_000))))
    }

    fn wait_for_log(&self, words: &str) {
        wait_until(words, || {
            std::fs::read_to_string(self.folder.path().join("log"))
                .unwrap()
                .contains(words)
        });
    }
}

#[track_caller]
fn wait_until(what: &str, mut is_done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_done() {
        assert!(start.elapsed() < MAX_WAIT, "this never happened: {what}");
        sleep(Duration::from_millis(20));
    }
}

/// Returns everything that the server sends until it closes the connection.
#[track_caller]
fn read_until_closed(mut stream: TcpStream) -> String {
    let mut bytes = Vec::new();
    if let Err(error) = stream.read_to_end(&mut bytes) {
        assert_eq!(
            error.kind(),
            ErrorKind::ConnectionReset,
            "the server kept the connection open"
        );
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

fn is_closed(stream: &TcpStream) -> bool {
    stream.set_nonblocking(true).unwrap();
    !matches!(stream.peek(&mut [0]), Err(error) if error.kind() == ErrorKind::WouldBlock)
}

#[track_caller]
fn expect(reply: &str, status: u16, words: &str) {
    assert!(
        reply.starts_with(&format!("HTTP/1.1 {status}")) && reply.contains(words),
        "{reply:.600}"
    );
}

/// The JSON text, after `length` spaces.
fn padded(json: Value, length: usize) -> String {
    " ".repeat(length) + &json.to_string()
}

fn chunk(text: &str) -> String {
    format!("{:x}\r\n{text}\r\n", text.len())
}

/// Sends the rest of a bulk update, which needs more room in the budget than the body first
/// reserved.
fn finish_bulk_update(stream: &mut TcpStream, key: &str) {
    let bulk = json!({"updates": [{"delta_t": 0, "field1": 1}], "write_api_key": key});
    stream
        .write_all((chunk(&padded(bulk, 230_000)) + &chunk("")).as_bytes())
        .unwrap();
}

#[test]
fn a_deadline_spares_a_slow_transfer_and_ends_a_silent_or_trickling_one() {
    // How many seconds a transfer stays open if it sends `first` bytes, and then `bytes` every
    // `interval` seconds.
    let lasts = |first: usize, bytes: usize, interval: usize| {
        let start = Instant::now();
        let mut deadline = Deadline::new(start, Duration::from_secs(30));
        deadline.advance(start, first);
        let times = (0..=86_400)
            .step_by(interval)
            .skip(1)
            .map(|second| start + Duration::from_secs(second));
        for now in times {
            if now >= deadline.at() {
                return Some((deadline.at() - start).as_secs());
            }
            deadline.advance(now, bytes);
        }
        None
    };
    assert_eq!(lasts(0, 25, 1), None);
    assert_eq!(lasts(0, 1_000, 29), None);
    assert_eq!(lasts(0, 1_000, 31), Some(30));
    assert_eq!(lasts(0, 1, 10), Some(120));
    assert_eq!(lasts(4 * MIB, 1, 10), Some(120));
}

#[test]
fn a_client_that_stalls_before_or_in_its_request_is_closed() {
    let site = Site::start(1, 1_024);
    let key = site.tenant("acme");
    let silent = site.open("");
    let in_head = site.open("GET /health HTTP/1.1\r\nHost: exam");
    let mut in_second_head = site.open("GET /health HTTP/1.1\r\n\r\n");
    let mut in_body = site.begin(METRICS, &key, 100);
    in_body.write_all(b"{\"v\": 1}").unwrap();
    let mut in_lines = site.begin("/write", &key, 100);
    in_lines.write_all(b"m v=1\n").unwrap();
    let in_chunks = site.open(&format!(
        "DELETE {THING} HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n \r\n"
    ));
    in_second_head.read_exact(&mut [0; 12]).unwrap();
    in_second_head.write_all(b"GET /hea").unwrap();

    assert_eq!(read_until_closed(silent), "");
    assert_eq!(read_until_closed(in_head), "");
    assert!(read_until_closed(in_second_head).contains("pass"));
    expect(&read_until_closed(in_body), 408, "stopped coming");
    expect(&read_until_closed(in_lines), 503, "stopped coming");
    expect(&read_until_closed(in_chunks), 408, "stopped coming");
    assert_eq!(site.call("GET", METRICS, Value::Null)["items"], json!([]));
}

#[test]
fn a_slow_device_gets_through_although_it_takes_longer_than_the_timeout() {
    let site = Site::start(3, 1_024);
    let key = site.tenant("acme");
    let body = padded(json!({"v": 1}), 200);
    let mut stream = site.begin(METRICS, &key, body.len());
    for piece in body.as_bytes().chunks(5) {
        sleep(Duration::from_millis(100));
        stream.write_all(piece).unwrap();
    }
    expect(&read_until_closed(stream), 200, "\"stored\":1");
}

#[test]
fn a_large_body_needs_a_valid_key_before_any_of_it_is_read() {
    let site = Site::start(NEVER, 1_024);
    let key = site.tenant("acme");
    for token in ["", "tsu_this_is_not_a_valid_token"] {
        for path in [
            METRICS,
            "/write",
            "/v1/sessions",
            "/integrations/ttn",
            "/api/v1/not_a_valid_key_at_all/telemetry",
        ] {
            expect(
                &read_until_closed(site.begin(path, token, 4 * MIB)),
                401,
                "",
            );
        }
        expect(
            &site.post(METRICS, token, &" ".repeat(4 * MIB)),
            401,
            "token",
        );
    }
    expect(
        &read_until_closed(site.begin(METRICS, &key, 4 * MIB + 1)),
        413,
        "4 MiB",
    );
    let chunked = |token: &str| {
        let chunk = chunk(&" ".repeat(100_000));
        let head = format!(
            "Connection: close\r\nAuthorization: Bearer {token}\r\nTransfer-Encoding: chunked"
        );
        site.open(&format!(
            "POST {METRICS} HTTP/1.1\r\n{head}\r\n\r\n{}7\r\n{{\"v\":1}}\r\n",
            chunk.repeat(5)
        ))
    };
    expect(
        &read_until_closed(chunked("tsu_this_is_not_a_valid_token")),
        401,
        "token",
    );
    let mut stream = chunked(&key);
    stream.write_all(b"0\r\n\r\n").unwrap();
    expect(&read_until_closed(stream), 200, "\"stored\":1");

    // Each protocol carries its key in a different place.
    expect(
        &site.post(
            &format!("/influx/write?p={key}"),
            "",
            &format!("# {}\nm v=1", "x".repeat(50_000)),
        ),
        204,
        "",
    );
    expect(
        &site.post(
            &format!("/api/v1/{key}/telemetry"),
            "",
            &padded(json!({"v": 1}), 50_000),
        ),
        200,
        "",
    );
    let bulk = json!({"updates": [{"delta_t": 0, "field1": 1}], "write_api_key": key});
    expect(
        &site.post(BULK_UPDATE, "", &padded(bulk, 50_000)),
        202,
        "success",
    );
}

#[test]
fn stalled_bodies_use_up_only_their_own_tenant_s_share() {
    let site = Site::start(NEVER, 1_024);
    let acme = site.tenant("acme");
    let large = padded(json!({"v": 1}), 3 * MIB);
    let first_key = site.tenant("first");
    let mut stalled = Vec::from_iter((0..40).map(|_| site.stall_large("first", &first_key)));
    site.wait_for_log("no memory to spare");
    expect(&site.post(METRICS, &acme, &large), 200, "\"stored\":1");
    expect(
        &site.post(
            "/v1/domains/first/things/t1/metrics",
            &first_key,
            "{\"v\": 1}",
        ),
        200,
        "\"stored\":1",
    );
    assert!(!stalled.iter().any(is_closed));

    // Five shares are more than the whole budget, so the tenants that hold the most must give way.
    for domain in ["second", "third", "fourth", "fifth"] {
        let key = site.tenant(domain);
        stalled.extend((0..8).map(|_| site.stall_large(domain, &key)));
    }
    wait_until("a stalled body is evicted", || {
        stalled.iter().any(is_closed)
    });
    expect(&site.post(METRICS, &acme, &large), 200, "\"stored\":1");
}

#[test]
fn bodies_of_unknown_length_that_fill_their_share_do_not_wait_for_each_other() {
    let site = Site::start(NEVER, 1_024);
    let key = site.tenant("acme");
    let streams = Vec::from_iter((0..34).map(|_| site.begin_bulk_update()));
    site.wait_for_log("no memory to spare");
    std::thread::scope(|scope| {
        for mut stream in streams {
            let key = &key;
            scope.spawn(move || {
                finish_bulk_update(&mut stream, key);
                expect(&read_until_closed(stream), 202, "success");
            });
        }
    });
}

#[test]
fn a_body_that_waits_for_room_is_not_closed_as_stalled() {
    let site = Site::start(6, 1_024);
    let key = site.tenant("acme");
    let mut waiting = site.begin_bulk_update();
    let mut slow = [
        site.begin(BULK_UPDATE, "", 4 * MIB),
        site.begin(BULK_UPDATE, "", MIB),
    ];
    let mut trickle = |steps| {
        for _ in 0..steps {
            sleep(Duration::from_millis(100));
            for stream in &mut slow {
                stream.write_all(&[b' '; 20_000]).ok();
            }
        }
    };
    trickle(5);
    finish_bulk_update(&mut waiting, &key);
    // Keep the body waiting for more than a third of the timeout.
    trickle(25);
    drop(slow);
    // On a busy machine the wait can last the whole timeout. The client must get a reply in that
    // case too.
    let reply = read_until_closed(waiting);
    assert!(
        reply.contains("success") || reply.contains("too many large bodies"),
        "{reply:.600}"
    );
}

#[test]
fn replies_that_nobody_reads_are_bounded_and_dropped() {
    let store_rows = |site: &Site| {
        let key = site.tenant("acme");
        let rows = readings(
            "2025-11-01T00:00:00Z",
            60,
            10,
            |_| json!({"text": "x".repeat(380_000)}),
        );
        site.call("POST", METRICS, rows);
        format!("GET {METRICS} HTTP/1.1\r\nAuthorization: Bearer {key}\r\n\r\n")
    };
    let status_of = |mut stream: &TcpStream| {
        let mut line = [0; 12];
        stream.read_exact(&mut line).unwrap();
        String::from_utf8_lossy(&line[9..]).into_owned()
    };
    let patient = Site::start(NEVER, 1_024);
    let request = store_rows(&patient);
    let mut unread = Vec::new();
    let mut statuses = Vec::new();
    for _ in 0..9 {
        let stream = patient.open(&request);
        statuses.push(status_of(&stream));
        unread.push(stream);
    }
    assert_eq!(
        statuses,
        [
            "200", "200", "200", "200", "200", "200", "200", "200", "503"
        ]
    );
    drop(unread);
    wait_until("the memory is free again", || {
        status_of(&patient.open(&request)) == "200"
    });

    let strict = Site::start(1, 1_024);
    let mut stream = strict.open(&store_rows(&strict));
    assert_eq!(status_of(&stream), "200");
    // A failed write shows that the server has closed the connection, without reading any of the
    // reply.
    wait_until("the connection is closed", || {
        stream.write_all(b"\r\n").is_err()
    });
}

#[test]
fn running_out_of_connections_is_logged_and_leaves_health_writes_and_deliveries_working() {
    let site = Site::start(NEVER, 128);
    let receiver = TcpListener::bind("127.0.0.1:0").unwrap();
    receiver.set_nonblocking(true).unwrap();
    let acme = site.tenant("acme");
    let rival = site.tenant("rival");
    let channel =
        json!({"kind": "webhook", "url": format!("http://{}/", receiver.local_addr().unwrap())});
    site.call("PUT", "/v1/domains/acme/channels/hook", channel);
    site.call(
        "PUT",
        "/v1/domains/acme/rules/hot",
        json!({"field": "v", "above": 5, "channels": ["hook"]}),
    );

    // This connection is idle for longer than any of the crowd. It must stay open because it is its
    // tenant's only connection.
    let mut device = site.begin(METRICS, &acme, 40_000);
    device.write_all(&[b' '; 39_992]).unwrap();
    let mut crowd = Vec::new();
    for _ in 0..40 {
        crowd.push(site.open(""));
        crowd.push(site.open("GET /health HTTP/1.1\r\nHo"));
        crowd.push(site.open("GET /health HTTP/1.1\r\n\r\n"));
        crowd.push(site.begin("/v1/domains/rival/things/t1/metrics", &rival, 100));
    }
    site.wait_for_log("limit of open files");
    expect(
        &read_until_closed(site.open("GET /health HTTP/1.1\r\nConnection: close\r\n\r\n")),
        200,
        "pass",
    );
    device.write_all(b"{\"v\": 9}").unwrap();
    expect(&read_until_closed(device), 200, "\"stored\":1");
    wait_until("the notice is delivered", || receiver.accept().is_ok());
}

#[test]
fn one_tenant_s_queued_changes_cannot_hold_every_connection() {
    let site = Site::start(NEVER, 128);
    let mute_receiver = TcpListener::bind("127.0.0.1:0").unwrap();
    let acme = site.tenant("acme");
    site.tenant("rival");
    let channel = json!({"kind": "webhook", "url": format!("http://{}/", mute_receiver.local_addr().unwrap())});
    site.call("PUT", "/v1/domains/rival/channels/hook", channel);

    // The first four hold the tenant's slots while they wait for the receiver.
    let crowd = Vec::from_iter(
        (0..100).map(|_| site.begin("/v1/domains/rival/channels/hook/test", &site.token, 0)),
    );
    expect(
        &site.post(METRICS, &acme, "{\"v\": 1}"),
        200,
        "\"stored\":1",
    );
    let is_evicted =
        |stream: &TcpStream| is_closed(stream) && !matches!(stream.peek(&mut [0]), Ok(1));
    assert!(crowd.iter().any(is_evicted));
}
