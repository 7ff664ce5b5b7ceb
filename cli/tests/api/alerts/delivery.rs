//! Delivering notifications: signatures, message text, retries and order.

use std::collections::BTreeSet;

use alerting::notify::payload::signature;
use base64::{Engine, engine::general_purpose::STANDARD};

use super::{Site, THING};
use crate::support::*;

const OPS: &str = "/v1/domains/acme/channels/ops";

async fn freezer() -> Site {
    Site::new(json!({"field": "temp", "above": 8})).await
}

#[test]
fn the_signature_is_that_of_standard_webhooks() {
    let signed = signature(
        b"made-up-test-key-of-32-bytes-ok!",
        "evt_42",
        1_767_225_600,
        r#"{"type":"alert.fired"}"#,
    );
    assert_eq!(signed, "v1,A2gT7qRCf3ewlZGl4KKjvqpUIPSZC3MI8EufEzL8Pwo=");
}

#[tokio::test]
async fn a_webhook_s_secret_is_shown_once_and_signs_each_try() {
    let site = freezer().await;
    let path = "/v1/domains/acme/channels/new";
    let channel = json!({"kind": "webhook", "url": site.receiver.url});
    let secret = site.put(path, &channel).await.is(201)["secret"]
        .as_str()
        .unwrap()
        .to_owned();
    site.put(path, site.get(path).await.json)
        .await
        .is(200)
        .has(json!({"secret": null}));
    for shown in [path, "/v1/domains/acme/channels", "/v1/domains/acme/audit"] {
        assert!(!site.get(shown).await.is(200).text().contains(&secret[6..]));
    }
    site.post(&format!("{path}/test"), "")
        .await
        .has(json!({"delivered": true}));
    let received = &site.receiver.received()[0];
    let key = STANDARD.decode(&secret[6..]).unwrap();
    let id = received.headers["webhook-id"].to_str().unwrap();
    assert_eq!(
        received.headers["webhook-signature"],
        signature(&key, id, site.now().as_second(), &received.text)
    );
    site.delete(OPS).await.refuses(409, "`r`");
    site.delete(path).await.is(204);
}

#[tokio::test]
async fn messages_describe_the_alert_and_escape_user_text() {
    let site = freezer().await;
    for kind in ["slack", "discord", "ntfy"] {
        let channel = json!({"kind": kind, "url": format!("{}/{kind}", site.receiver.url)});
        site.put(&format!("/v1/domains/acme/channels/{kind}"), channel)
            .await
            .is(201);
    }
    site.put_rule(json!({"field": "temp", "above": 8, "channels": ["slack", "discord", "ntfy"]}))
        .await
        .is(200);
    site.patch(
        "/v1/domains/acme",
        json!({"name": "Acme", "timezone": "Europe/Berlin"}),
    )
    .await
    .is(200);
    site.report(1, 5).await;
    site.patch(
        THING,
        json!({"name": "<!channel> @everyone [a](b)\r\nX: 1", "units": {"temp": "°C"}}),
    )
    .await
    .is(200);
    site.advance(5);
    site.report(9.5, 0).await;
    let received = |kind: &str| {
        site.receiver
            .received()
            .into_iter()
            .find(|received| received.path[1..] == *kind)
            .unwrap()
    };
    let text = "temp is 9.5 °C, above 8 °C since 2025-11-20 13:00:10+01:00 (Europe/Berlin). \
                Thing: <!channel> @everyone [a](b)  X: 1 (t1) in Acme (acme). Rule: r.";
    assert_eq!(received("ntfy").text, text);
    let title = STANDARD.encode("Firing: <!channel> @everyone [a](b)  X: 1: temp above 8 °C");
    assert_eq!(
        received("ntfy").headers["title"],
        format!("=?UTF-8?B?{title}?=")
    );
    let slack = received("slack");
    let discord = received("discord");
    assert!(
        slack.text.contains("&lt;!channel&gt;")
            && !slack.text.contains('<')
            && slack.json["mrkdwn"] == false
    );
    assert!(
        discord.json["content"]
            .as_str()
            .unwrap()
            .contains(r"\<!channel\> \@everyone \[a\](b)")
    );
    assert_eq!(discord.json["allowed_mentions"], json!({"parse": []}));
}

#[tokio::test]
async fn a_failed_delivery_is_retried_with_its_id_and_stays_ahead_of_the_next() {
    let site = freezer().await;
    site.receiver
        .statuses
        .lock()
        .unwrap()
        .extend([500, 307, 429]);
    site.report(9, 1).await;
    let channel = site
        .get(OPS)
        .await
        .has(json!({"last_error": "the receiver answered 500 Internal Server Error", "last_error_at": NOW}));
    assert!(!channel.text().contains("said"));
    site.report(1, 540).await;
    site.assert_notified(&["fired t1"; 3]);
    site.run_for(900).await;
    site.assert_notified(&[
        "fired t1",
        "fired t1",
        "fired t1",
        "fired t1",
        "resolved t1",
    ]);
    let received = site.receiver.received();
    assert!(
        received.iter().all(|received| received.path == "/"),
        "a redirect was followed"
    );
    assert_eq!(
        BTreeSet::from_iter(
            received[..4]
                .iter()
                .map(|received| (&received.headers["webhook-id"], &received.text))
        )
        .len(),
        1
    );
    site.get(OPS).await.has(json!({"last_error": null}));
}

#[tokio::test]
async fn a_delivery_is_abandoned_after_a_day_and_the_log_says_so() {
    let site = freezer().await;
    site.receiver.statuses.lock().unwrap().extend([503; 100]);
    site.report(9, 0).await;
    for _ in 0..26 * 6 {
        site.advance(600);
        site.run_for(0).await;
    }
    let received = site.receiver.received();
    let last: i64 = received[received.len() - 1].headers["webhook-timestamp"]
        .to_str()
        .unwrap()
        .parse()
        .unwrap();
    assert!(
        (24..40).contains(&received.len()) && site.now().as_second() - last <= 2 * 3_600,
        "{} tries",
        received.len()
    );
    assert!(site.items("jobs").await.is_empty());
    site.get("/v1/domains/acme/audit?action=notification")
        .await
        .has(json!({"items": [{"target": "ops"}]}));
}

#[tokio::test]
async fn a_receiver_that_is_gone_is_left_alone_until_it_passes_its_test() {
    let site = freezer().await;
    site.receiver.statuses.lock().unwrap().extend([410, 404]);
    site.report(9, 600).await;
    assert_eq!(site.receiver.received().len(), 1);
    site.post(&format!("{OPS}/test"), "")
        .await
        .refuses(422, "404");
    site.post(&format!("{OPS}/test"), "").await.is(200);
    site.run_for(600).await;
    assert_eq!(site.receiver.received()[3].json["type"], "alert.fired");
}

#[tokio::test]
async fn a_slow_receiver_with_a_backlog_delays_no_other() {
    let site = freezer().await;
    let slow = json!({"kind": "webhook", "url": format!("{}/slow", site.receiver.url)});
    site.put("/v1/domains/acme/channels/slow", slow)
        .await
        .is(201);
    site.put(
        "/v1/domains/acme/rules/wet",
        json!({"field": "rh", "above": 80, "channels": ["slow"]}),
    )
    .await
    .is(201);
    site.run_for(120).await;
    let many =
        Value::from_iter((0..120).map(|number| json!({"thing": format!("w{number}"), "rh": 90})));
    site.post("/v1/domains/acme/metrics", many).await.is(200);
    site.drain_stream().await;
    site.advance(1);
    site.post(METRICS, json!({"temp": 9})).await.is(200);
    site.drain_stream().await;
    let meanwhile = async {
        while site.receiver.received().is_empty() {
            site.advance(i64::from(
                site.now()
                    < NOW.parse::<jiff::Timestamp>().unwrap()
                        + jiff::SignedDuration::from_secs(130),
            ));
            tokio::time::sleep(std::time::Duration::from_millis(300)).await;
        }
        site.assert_notified(&["fired t1"]);
        site.get("/v1/domains/acme/channels/slow")
            .await
            .has(json!({"last_error": null}));
        site.receiver.slow.close();
    };
    tokio::join!(site.tick(), meanwhile);
    assert_eq!(site.receiver.received().len(), 121);
}

#[tokio::test]
async fn mail_goes_only_to_members_who_have_an_address() {
    let site = freezer().await;
    site.member("acme", "ada", "viewer").await;
    site.post(
        "/v1/users",
        json!({"username": "eve", "email": "eve@example.com"}),
    )
    .await
    .is(201);
    for to in ["ada", "eve", "nobody"] {
        site.put(OPS, json!({"kind": "email", "to": [to]}))
            .await
            .refuses(422, "is no member of the domain, or has no `email`");
    }
    site.patch("/v1/users/ada", json!({"email": "ada@example.com"}))
        .await
        .is(200);
    site.put(OPS, json!({"kind": "email", "to": ["ada"]}))
        .await
        .is(200)
        .warns("sends no mail");
    site.report(9, 0).await;
    assert!(
        site.get(OPS).await["last_error"]
            .as_str()
            .unwrap()
            .contains("sends no mail")
    );
}

#[tokio::test]
async fn the_notifications_of_a_flapping_thing_arrive_in_order_and_in_one_tick() {
    for failures in [0, 6] {
        let site = freezer().await;
        site.receiver
            .statuses
            .lock()
            .unwrap()
            .extend([500].repeat(failures));
        site.advance(60);
        site.post(
            METRICS,
            readings(NOW, 1, 9, |index| json!({"temp": 9 - index % 2 * 4})),
        )
        .await
        .is(200);
        site.run_for(0).await;
        while site.receiver.received().len() <= failures {
            site.advance(60);
            site.tick().await;
        }
        assert_eq!(
            site.receiver.notifications()[failures..],
            ["fired t1", "resolved t1"].repeat(5)[..9]
        );
    }
}
