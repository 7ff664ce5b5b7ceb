//! Mail notifications, sent to an SMTP server on loopback.

use std::{
    io::{BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
};

use alerting::notify::{Mailer, Notifier, guard::check_credentials};

use super::Site;
use crate::{secrets::SecretsManager, support::*};

const OPS: &str = "/v1/domains/acme/channels/ops";

/// An SMTP server that offers AUTH but not STARTTLS. It answers `RCPT` for bob with `bob_code`.
#[derive(Clone)]
struct SmtpServer {
    port: u16,
    bob_code: Arc<Mutex<u16>>,
    /// Each entry is `AUTH`, `refused`, or a recipient and the subject's first word, such as `ada
    /// Firing`.
    log: Arc<Mutex<Vec<String>>>,
}

impl SmtpServer {
    fn start(bob_code: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let server = Self {
            port,
            bob_code: Arc::new(Mutex::new(bob_code)),
            log: Arc::default(),
        };
        let handler = server.clone();
        std::thread::spawn(move || {
            listener
                .incoming()
                .for_each(|socket| drop(handler.run_session(&socket.unwrap())))
        });
        server
    }

    fn run_session(&self, mut socket: &TcpStream) -> std::io::Result<()> {
        let mut lines = BufReader::new(socket).lines().map_while(Result::ok);
        let note = |entry: String| self.log.lock().unwrap().push(entry);
        let mut recipient = String::new();
        socket.write_all(b"220 ready\r\n")?;
        while let Some(line) = lines.next() {
            let reply = match &line[..4] {
                "EHLO" => "250-hello\r\n250 AUTH PLAIN".to_owned(),
                "AUTH" => {
                    note("AUTH".into());
                    "235 welcome".to_owned()
                }
                "RCPT" => {
                    recipient = line.split(['<', '@']).nth(1).unwrap().to_owned();
                    let code = if recipient == "bob" {
                        *self.bob_code.lock().unwrap()
                    } else {
                        250
                    };
                    if code != 250 {
                        note("refused".into());
                    }
                    format!("{code} so be it")
                }
                "DATA" => {
                    socket.write_all(b"354 go on\r\n")?;
                    let mail = Vec::from_iter(lines.by_ref().take_while(|line| line != "."));
                    let subject = mail
                        .iter()
                        .find_map(|line| line.strip_prefix("Subject: "))
                        .unwrap();
                    note(format!(
                        "{recipient} {}",
                        subject.split(':').next().unwrap()
                    ));
                    "250 taken".to_owned()
                }
                "QUIT" => return socket.write_all(b"221 bye\r\n"),
                _ => "250 ok".to_owned(),
            };
            socket.write_all(format!("{reply}\r\n").as_bytes())?;
        }
        Ok(())
    }

    fn logged(&self, prefix: &str) -> Vec<String> {
        self.log
            .lock()
            .unwrap()
            .iter()
            .filter(|entry| entry.starts_with(prefix))
            .cloned()
            .collect()
    }

    /// Processes the stream and runs a tick each minute. The worker's SMTP URL has `authority` and
    /// this server's port.
    async fn run_worker(&self, site: &Site, authority: &str, minutes: i64) {
        let mailer = Mailer::new(
            &format!("smtp://{authority}:{}", self.port),
            "alerts@example.com",
        )
        .unwrap();
        let notifier = Notifier {
            mailer: Some(mailer),
            ..loopback_notifier()
        };
        site.drain_stream().await;
        for _ in 0..minutes {
            let system = site.worker_system();
            assert_eq!(run_tick(&system, &notifier).await.unwrap().failed, 0);
            site.advance(60);
        }
    }
}

async fn mailing_to(usernames: &[&str]) -> Site {
    let site = Site::new(json!({"field": "temp", "above": 8})).await;
    for username in usernames {
        site.member("acme", username, "viewer").await;
        site.patch(
            &format!("/v1/users/{username}"),
            json!({"email": format!("{username}@example.com")}),
        )
        .await
        .is(200);
    }
    site.put(OPS, json!({"kind": "email", "to": usernames}))
        .await
        .is(200);
    site
}

const FIVE_SUBJECTS: [&str; 5] = ["Firing", "Resolved", "Firing", "Resolved", "Firing"];

async fn flap(site: &Site, server: &SmtpServer) {
    for temp in [9, 4, 9, 4, 9] {
        site.post(METRICS, json!({"temp": temp})).await.is(200);
        server.run_worker(site, "127.0.0.1", 1).await;
    }
    assert_eq!(
        server.logged("ada"),
        FIVE_SUBJECTS.map(|subject| format!("ada {subject}"))
    );
}

#[tokio::test]
async fn a_550_is_final_and_holds_up_no_other_recipient() {
    let site = mailing_to(&["ada", "bob"]).await;
    let server = SmtpServer::start(550);
    flap(&site, &server).await;
    server.run_worker(&site, "127.0.0.1", 10).await;
    assert_eq!(server.logged("refused").len(), 5);
    site.get(OPS)
        .await
        .has(json!({"last_error": "mail to `bob`: the SMTP server answered 550"}));
    assert_eq!(
        site.all("/v1/domains/acme/audit?action=notification.dropped")
            .await
            .len(),
        5
    );
}

#[tokio::test]
async fn a_deferred_recipient_gets_every_notification_later_and_in_order() {
    let site = mailing_to(&["ada", "bob"]).await;
    let server = SmtpServer::start(451);
    flap(&site, &server).await;
    *server.bob_code.lock().unwrap() = 250;
    server.run_worker(&site, "127.0.0.1", 10).await;
    assert_eq!(
        server.logged("bob"),
        FIVE_SUBJECTS.map(|subject| format!("bob {subject}"))
    );
    assert_eq!(server.logged("ada").len(), 5);
    site.get(OPS).await.has(json!({"last_error": null}));
}

/// `127.1` reaches the same server, but is not a spelling that counts as loopback.
#[tokio::test]
async fn a_password_leaves_the_machine_only_over_tls() {
    for (host, logins) in [("127.0.0.1", 1), ("127.1", 0)] {
        let site = mailing_to(&["ada"]).await;
        let server = SmtpServer::start(250);
        site.post(METRICS, json!({"temp": 9})).await.is(200);
        server
            .run_worker(&site, &format!("user:secret@{host}"), 1)
            .await;
        assert_eq!(
            [server.logged("AUTH").len(), server.logged("ada").len()],
            [logins; 2]
        );
        assert_eq!(
            site.get(OPS).await["last_error"]
                .to_string()
                .contains("STARTTLS"),
            logins == 0
        );
    }
    let check = |url: &str| check_credentials(&url.parse().unwrap());
    assert!(
        check("http://user:secret@ntfy.example.invalid/topic")
            .unwrap_err()
            .contains("https")
    );
    for url in [
        "https://user:secret@ntfy.example.invalid/",
        "http://user:secret@[::1]/",
        "http://example.invalid/",
    ] {
        assert_eq!(check(url), Ok(()));
    }
}

#[tokio::test]
async fn an_address_that_smtp_cannot_carry_is_refused() {
    let app = App::with_domain().await;
    let viewer = app.member("acme", "ada", "viewer").await;
    for email in [
        "a..b@example.com",
        ".a@example.com",
        "a@example..com",
        "a,b@example.com",
        "<a@example.com>",
    ] {
        viewer
            .patch("/v1/users/ada", json!({"email": email}))
            .await
            .refuses(422, "`email`");
        app.post("/v1/users", json!({"username": "new", "email": email}))
            .await
            .refuses(422, "`email`");
    }
    for email in ["a.b+c@example.com", "o'neil@bücher.example"] {
        viewer
            .patch("/v1/users/ada", json!({"email": email}))
            .await
            .is(200);
    }
    app.put_item(
        "users",
        json!({"username": "old", "email": "a..b@example.com"}),
    )
    .await;
    app.patch("/v1/users/old", json!({"name": "Old"}))
        .await
        .is(200);
}

#[tokio::test]
async fn a_url_in_secrets_manager_is_read_when_a_mail_is_due_and_again_after_a_failure() {
    let site = mailing_to(&["ada"]).await;
    let server = SmtpServer::start(250);
    let manager =
        SecretsManager::start(&format!("smtp://user:word@127.0.0.1:{}", server.port)).await;
    let mailer = Mailer::with_secret(manager.setting(), "alerts@example.com").unwrap();
    let notifier = Notifier {
        mailer: Some(mailer),
        ..loopback_notifier()
    };
    site.post(METRICS, json!({"temp": 9})).await.is(200);
    site.drain_stream().await;
    for expected in [&[][..], &["AUTH", "ada Firing"]] {
        let system = site.worker_system();
        assert_eq!(run_tick(&system, &notifier).await.unwrap().failed, 0);
        assert_eq!(server.logged(""), expected);
        site.advance(60);
    }
}

#[tokio::test]
async fn mail_goes_only_to_members_who_can_see_the_thing_at_that_time() {
    let site = mailing_to(&["ada", "eve", "ida", "joe", "kim"]).await;
    let thing = json!({"thing": "t1", "labels": {"shop": "s1"}});
    site.post("/v1/domains/acme/things", thing).await.is(201);
    for (username, scope) in [
        ("ada", json!({"labels": {"shop": ["s1"]}})),
        ("eve", json!({"labels": {"shop": ["s2"]}})),
        (
            "ida",
            json!({"things": ["t1"], "to": "2025-11-20T12:02:00Z"}),
        ),
        (
            "joe",
            json!({"things": ["t1"], "from": "2025-11-20T12:02:00Z"}),
        ),
    ] {
        let path = format!("/v1/domains/acme/memberships/{username}");
        site.put(&path, json!({"role": "viewer", "scope": scope}))
            .await
            .is(200);
    }
    let server = SmtpServer::start(250);
    for temp in [9, 4] {
        site.post(METRICS, json!({"temp": temp})).await.is(200);
        server.run_worker(&site, "127.0.0.1", 3).await;
    }
    let mut mails = server.logged("");
    mails.sort();
    let expected = [
        "ada Firing",
        "ada Resolved",
        "ida Firing",
        "kim Firing",
        "kim Resolved",
    ];
    assert_eq!(mails, expected);
    site.get(OPS).await.has(json!({"last_error": null}));
}
