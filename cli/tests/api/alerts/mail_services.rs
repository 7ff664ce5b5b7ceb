//! Mail notifications, sent to an SMTP server that has the combined restrictions of Google's relay,
//! Microsoft 365 and SES.

use std::{
    collections::BTreeSet,
    io::{BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use alerting::notify::{Mailer, Notifier};
use axum::Extension;
use base64::{Engine, engine::general_purpose::STANDARD};
use futures_util::future::join_all;
use shared::access::System;
use store::TimeBudget;

use crate::support::*;

const MAX_CONNECTIONS: usize = 3;
/// Long enough for a client that ignores the limit to open a fourth connection.
const TIME_TO_ACCEPT: Duration = Duration::from_millis(40);

#[derive(Default)]
struct ServerState {
    open: usize,
    refusals: Vec<&'static str>,
    hello_names: BTreeSet<String>,
    logins: Vec<String>,
    /// The lines of each mail that the server received.
    mails: Vec<Vec<String>>,
    /// How many of the next mails the server reads and then answers with 451.
    failures_left: usize,
}

#[derive(Clone)]
struct StrictServer {
    address: String,
    state: Arc<Mutex<ServerState>>,
}

impl StrictServer {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            address: listener.local_addr().unwrap().to_string(),
            state: Arc::default(),
        };
        let handler = server.clone();
        std::thread::spawn(move || {
            for socket in listener.incoming().map(Result::unwrap) {
                let handler = handler.clone();
                std::thread::spawn(move || {
                    let last_reply = handler.run_session(&socket).unwrap_or_default();
                    handler.state().open -= 1;
                    write!(&socket, "{last_reply}\r\n").ok();
                });
            }
        });
        server
    }

    fn state(&self) -> MutexGuard<'_, ServerState> {
        self.state.lock().unwrap()
    }

    fn refuse(&self, reply: &'static str) -> std::io::Result<&'static str> {
        self.state().refusals.push(reply);
        Ok(reply)
    }

    /// Runs one SMTP session. Returns the last reply, which the caller sends before it closes the
    /// connection.
    fn run_session(&self, mut socket: &TcpStream) -> std::io::Result<&'static str> {
        self.state().open += 1;
        if self.state().open > MAX_CONNECTIONS {
            return self.refuse("432 4.3.2 Concurrent connections limit exceeded");
        }
        let mut lines = BufReader::new(socket).lines().map_while(Result::ok);
        socket.write_all(b"220 ready\r\n")?;
        while let Some(line) = lines.next() {
            let last_word = line.rsplit(' ').next().unwrap();
            let reply = match &line[..4] {
                "EHLO"
                    if last_word.starts_with('[')
                        || last_word == "localhost"
                        || !last_word.is_ascii() =>
                {
                    return self.refuse("421 4.7.0 Try again later, closing connection. (EHLO)");
                }
                "EHLO" => {
                    self.state().hello_names.insert(last_word.to_owned());
                    "250-hello\r\n250-SMTPUTF8\r\n250-8BITMIME\r\n250 AUTH PLAIN\r\n"
                }
                "AUTH" => {
                    self.state()
                        .logins
                        .push(String::from_utf8(STANDARD.decode(last_word).unwrap()).unwrap());
                    "235 welcome\r\n"
                }
                "DATA" => {
                    socket.write_all(b"354 go on\r\n")?;
                    let mail = Vec::from_iter(lines.by_ref().take_while(|line| line != "."));
                    if header(&mail, "MIME-Version") != Some("1.0") {
                        return self.refuse("550 no MIME-Version");
                    }
                    std::thread::sleep(TIME_TO_ACCEPT);
                    let mut state = self.state();
                    state.mails.push(mail);
                    let fails = state.failures_left > 0;
                    state.failures_left -= usize::from(fails);
                    if fails {
                        "451 try again\r\n"
                    } else {
                        "250 taken\r\n"
                    }
                }
                "QUIT" => break,
                _ => "250 ok\r\n",
            };
            socket.write_all(reply.as_bytes())?;
        }
        Ok("221 bye")
    }

    /// A notifier as a new process would have it, which shares only the tables with other
    /// notifiers.
    fn notifier(&self) -> Notifier {
        mailing_through(
            &format!("smtp://{}", self.address),
            "Alerts <alerts@example.com>",
        )
    }
}

fn header<'a>(mail: &'a [String], name: &str) -> Option<&'a str> {
    mail.iter()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
}

fn mailing_through(url: &str, from: &str) -> Notifier {
    Notifier {
        mailer: Some(Mailer::new(url, from).unwrap()),
        ..loopback_notifier()
    }
}

/// Each domain has the channels `c0`, `c1` and so on, which mail to all `people`, and a rule that
/// notifies them.
async fn installation(domains: &[&str], channels: usize, people: usize) -> App {
    let app = App::new().await;
    let people = Vec::from_iter((0..people).map(|number| format!("u{number}")));
    let channels = Vec::from_iter((0..channels).map(|number| format!("c{number}")));
    for username in &people {
        app.post(
            "/v1/users",
            json!({"username": username, "email": format!("{username}@example.com")}),
        )
        .await
        .is(201);
    }
    for domain in domains {
        let path = format!("/v1/domains/{domain}");
        app.post("/v1/domains", json!({"domain": domain}))
            .await
            .is(201);
        for username in &people {
            app.put(
                &format!("{path}/memberships/{username}"),
                json!({"role": "viewer"}),
            )
            .await
            .is(201);
        }
        for channel in &channels {
            app.put(
                &format!("{path}/channels/{channel}"),
                json!({"kind": "email", "to": people}),
            )
            .await
            .is(201);
        }
        app.put(
            &format!("{path}/rules/warm"),
            json!({"field": "temp", "above": 8, "channels": channels}),
        )
        .await
        .is(201);
    }
    app
}

async fn fire(app: &App, domains: &[&str]) {
    for domain in domains {
        app.post(
            &format!("/v1/domains/{domain}/things/t1/metrics"),
            json!({"temp": 9}),
        )
        .await
        .is(200);
    }
    app.drain_stream().await;
}

async fn tick(app: &App, notifier: Notifier) {
    let system = app.worker_system();
    assert_eq!(run_tick(&system, &notifier).await.unwrap().failed, 0);
}

/// Tests the channel `c0` through an alerts function that uses `notifier`.
async fn test_channel(app: &App, notifier: Notifier) -> Reply {
    let router =
        web::with_request_middleware(thingstead_alerts::routes(), Some(app.store("alerts")))
            .layer(Extension(notifier));
    Client::new(router)
        .with_token(app.token.as_ref().unwrap())
        .post("/v1/domains/acme/channels/c0/test", "")
        .await
}

#[tokio::test]
async fn the_greeting_names_the_sender_s_domain_and_the_login_is_decoded() {
    let app = installation(&["acme"], 1, 1).await;
    for (path, from, name) in [
        ("", "Alerts <alerts@example.com>", "example.com"),
        ("/", "alerts@bücher.example", "xn--bcher-kva.example"),
        ("/iot.example.org", "alerts@example.com", "iot.example.org"),
    ] {
        let server = StrictServer::start();
        let url = format!(
            "smtp://ada%40example.com:p%40ss+%2F@{}{path}",
            server.address
        );
        test_channel(&app, mailing_through(&url, from))
            .await
            .is(200);
        assert_eq!(
            server.state().hello_names,
            BTreeSet::from([name.to_owned()])
        );
        assert_eq!(server.state().logins, ["\0ada@example.com\0p@ss+/"]);
    }
}

#[tokio::test]
async fn several_workers_domains_and_channel_tests_share_three_connections() {
    let domains = ["acme", "other"];
    let app = installation(&domains, 2, 5).await;
    let server = StrictServer::start();
    fire(&app, &domains).await;
    let workers = join_all((0..3).map(|_| tick(&app, server.notifier())));
    let (_, tested) = tokio::join!(workers, test_channel(&app, server.notifier()));
    tested.is(200);
    app.advance(60);
    tick(&app, server.notifier()).await;
    assert_eq!(server.state().refusals, [""; 0]);
    assert_eq!(server.state().mails.len(), 2 * 2 * 5 + 5);
}

#[tokio::test]
async fn a_mail_that_finds_no_connection_is_postponed_and_is_no_error_of_its_channel() {
    // The worker starts more mails at once than may wait for a connection.
    let app = installation(&["acme"], 10, 4).await;
    let server = StrictServer::start();
    fire(&app, &["acme"]).await;
    for _ in 0..3 {
        tick(&app, server.notifier()).await;
        assert_eq!(
            column(&app.all("/v1/domains/acme/channels").await, "last_error"),
            json!(vec![Value::Null; 10])
        );
        app.advance(60);
    }
    assert_eq!(server.state().refusals, [""; 0]);
    assert_eq!(server.state().mails.len(), 40);
}

#[tokio::test]
async fn the_leases_of_a_killed_process_expire() {
    let app = installation(&["acme"], 1, 1).await;
    let server = StrictServer::start();
    let until = app.now() + jiff::SignedDuration::from_secs(30);
    for number in 0..MAX_CONNECTIONS {
        let lease = json!({"domain": "$mail", "record": format!("connection#{number}"), "holder": "killed", "until": until});
        app.put_item("records", lease).await;
    }
    fire(&app, &["acme"]).await;
    let short_tick = System::new(app.worker.with_budget(TimeBudget::seconds(1, 50)));
    run_tick(&short_tick, &server.notifier()).await.unwrap();
    assert_eq!(server.state().mails.len(), 0);
    app.advance(30);
    tick(&app, server.notifier()).await;
    assert_eq!(server.state().mails.len(), 1);
}

#[tokio::test]
async fn each_try_has_the_same_id_in_a_header_that_ses_does_not_replace() {
    let app = installation(&["acme"], 1, 1).await;
    let server = StrictServer::start();
    server.state().failures_left = 1;
    fire(&app, &["acme"]).await;
    for _ in 0..2 {
        tick(&app, server.notifier()).await;
        app.advance(60);
    }
    let mails = server.state().mails.clone();
    let ids = Vec::from_iter(
        mails
            .iter()
            .map(|mail| header(mail, "X-Thingstead-Id").unwrap()),
    );
    assert!(
        ids.len() == 2 && ids[0] == ids[1] && ids[0].ends_with(".u0@example.com"),
        "{ids:?}"
    );
}

#[tokio::test]
async fn a_mail_has_the_brands_name_and_the_installations_address() {
    let app = installation(&["acme"], 1, 1).await;
    let server = StrictServer::start();
    let send = async || {
        app.advance(5);
        test_channel(&app, server.notifier()).await.is(200);
        server.state().mails.pop().unwrap()
    };
    let plain = send().await;
    assert_eq!(header(&plain, "From"), Some("Alerts <alerts@example.com>"));

    app.put("/v1/brand", json!({"name": "Meters"}))
        .await
        .is(200);
    let mail = send().await;
    assert_eq!(header(&mail, "From"), Some("Meters <alerts@example.com>"));
    assert!(mail.contains(&"Meters".to_owned()), "{mail:?}");

    for name in [
        r#"Homes", <x@example.org> \ =?a?"#,
        "Müller & Söhne, 物业 (a)",
    ] {
        let brand = json!({"brand": {"name": name}});
        app.patch("/v1/domains/acme", brand).await.is(200);
        let headers = send().await.join("\n").replace("\n ", " ");
        let from = headers.lines().find(|line| line.starts_with("From: "));
        let from = from.unwrap();
        assert!(from.ends_with(" <alerts@example.com>"), "{from}");
        assert!(from.is_ascii() && !from.contains("=?a?"), "{from}");
    }
}
