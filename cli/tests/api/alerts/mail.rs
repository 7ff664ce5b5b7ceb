//! Mail notifications, sent to an SMTP server on loopback.

use std::{
    collections::BTreeMap,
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
    /// Each recipient's last mail, without the line breaks that its encoding added.
    last_mails: Arc<Mutex<BTreeMap<String, String>>>,
}

impl SmtpServer {
    fn start(bob_code: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let server = Self {
            port,
            bob_code: Arc::new(Mutex::new(bob_code)),
            log: Arc::default(),
            last_mails: Arc::default(),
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
                    let text = mail.join("\n").replace("=\n", "");
                    self.last_mails
                        .lock()
                        .unwrap()
                        .insert(recipient.clone(), text);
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
        ["bob Firing", "bob 4 notifications in acme"]
    );
    let text = server.last_mails.lock().unwrap()["bob"].clone();
    let labels = text.lines().filter_map(|line| line.split_once(": t1: "));
    assert_eq!(
        Vec::from_iter(labels.map(|(label, _)| label)),
        FIVE_SUBJECTS[1..]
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

#[tokio::test]
async fn roles_reach_the_present_members_who_can_see_the_thing_in_one_mail_each() {
    let site = mailing_to(&["ada", "eve", "ida", "joe", "kim"]).await;
    let set_role = async |username: &str, role: &str, shop: Option<&str>| {
        let scope = shop.map(|shop| json!({"labels": {"shop": [shop]}}));
        let path = format!("/v1/domains/acme/memberships/{username}");
        site.put(&path, json!({"role": role, "scope": scope}))
            .await
            .is(200);
    };
    let channel = json!({"kind": "email", "roles": ["responder"]});
    site.put(OPS, &channel).await.warns("reaches nobody");
    site.member("acme", "mute", "responder").await;
    site.put(OPS, &channel).await.warns("an `email`: `mute`");
    site.put(OPS, json!({"kind": "email"}))
        .await
        .refuses(422, "`roles`");
    let chat = json!({"kind": "ntfy", "url": site.receiver.url, "roles": ["admin"]});
    site.put(OPS, chat).await.refuses(422, "only for `email`");

    set_role("ada", "responder", Some("s1")).await;
    set_role("eve", "responder", Some("s2")).await;
    set_role("ida", "responder", None).await;
    set_role("joe", "responder", Some("s3")).await;
    set_role("kim", "editor", None).await;
    for (thing, shop) in [("cheese", "s1"), ("milk", "s1"), ("fish", "s2")] {
        let path = "/v1/domains/acme/things";
        site.post(path, json!({"thing": thing, "labels": {"shop": shop}}))
            .await
            .is(201);
        site.post(&format!("{path}/{thing}/metrics"), json!({"temp": 9}))
            .await
            .is(200);
    }
    let server = SmtpServer::start(250);
    server.run_worker(&site, "127.0.0.1", 2).await;
    let mut mails = server.logged("");
    mails.sort();
    let expected = [
        "ada 2 notifications in acme",
        "eve Firing",
        "ida 3 notifications in acme",
    ];
    assert_eq!(mails, expected);
    let text = server.last_mails.lock().unwrap()["ada"].clone();
    assert!(text.contains("cheese") && text.contains("milk") && !text.contains("fish"));
    let records = format!("{:?}", site.items("records").await);
    assert!(records.contains("message#ops#ada") && !records.contains("#ops#joe"));
    site.get("/v1/domains/acme/usage")
        .await
        .has(json!({"notices": 3}));
}

#[tokio::test]
async fn a_mail_that_waits_is_not_sent_to_someone_who_has_lost_the_thing() {
    let site = mailing_to(&["ada", "bob"]).await;
    let server = SmtpServer::start(451);
    site.post(METRICS, json!({"temp": 9})).await.is(200);
    server.run_worker(&site, "127.0.0.1", 1).await;
    let membership = json!({"role": "viewer", "scope": {"things": ["t2"]}});
    site.put("/v1/domains/acme/memberships/bob", membership)
        .await
        .is(200);
    *server.bob_code.lock().unwrap() = 250;
    server.run_worker(&site, "127.0.0.1", 3).await;
    assert_eq!(server.logged("refused").len(), 1);
    assert_eq!(server.logged("bob"), [""; 0]);
    site.settle().await;
}

#[tokio::test]
async fn a_job_of_release_0_1_0_skips_the_recipients_in_its_cursor() {
    let site = mailing_to(&["ada", "bob"]).await;
    site.post(METRICS, json!({"temp": 9})).await.is(200);
    site.drain_stream().await;
    for item in site.items("jobs").await {
        let mut job: Value = serde_dynamo::from_item(item).unwrap();
        if job["task"]["kind"] == "deliver" {
            job["cursor"] = json!("ada");
            site.put_item("jobs", job).await;
        }
    }
    let server = SmtpServer::start(250);
    server.run_worker(&site, "127.0.0.1", 2).await;
    assert_eq!(server.logged(""), ["bob Firing"]);
}
