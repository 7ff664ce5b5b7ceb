//! Notifications that are due together reach people as one message.

use std::{
    collections::BTreeSet,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use alerting::notify::{ConsoleUrl, Notifier};
use tokio::sync::Notify;

use super::{ReceivedRequest, Site};
use crate::support::*;

const USAGE: &str = "/v1/domains/acme/usage";

/// A site whose rule notifies one channel of each of `kinds`. Each channel is named after its kind,
/// and so is its path at the receiver.
async fn notifying(kinds: &[&str], mut rule: Value) -> Site {
    let site = Site::new(rule.clone()).await;
    for kind in kinds {
        put_channel(&site, kind, kind, kind).await.is(201);
    }
    rule["channels"] = json!(kinds);
    site.put_rule(rule).await.is(200);
    site.run_for(0).await;
    site
}

async fn put_channel(site: &Site, name: &str, kind: &str, path: &str) -> Reply {
    let channel = json!({"kind": kind, "url": format!("{}/{path}", site.receiver.url)});
    site.put(&format!("/v1/domains/acme/channels/{name}"), channel)
        .await
}

fn too_warm() -> Value {
    json!({"field": "temp", "above": 8})
}

fn sent_to(site: &Site, path: &str) -> Vec<ReceivedRequest> {
    let mut requests = site.receiver.received();
    requests.retain(|request| request.path[1..] == *path);
    requests
}

fn titles(requests: &[ReceivedRequest]) -> Vec<&str> {
    let titles = requests.iter().map(|request| &request.headers["title"]);
    titles.map(|title| title.to_str().unwrap()).collect()
}

/// `Firing` or `Resolved` for each notification in ntfy's messages.
fn labels(requests: &[ReceivedRequest]) -> Vec<&str> {
    let messages = requests.iter().zip(titles(requests));
    let lines =
        messages.flat_map(|(request, title)| [title].into_iter().chain(request.text.lines()));
    let labels = lines.filter_map(|line| line.split(':').next());
    labels
        .filter(|label| ["Firing", "Resolved"].contains(label))
        .collect()
}

async fn report_all(site: &Site, things: impl Iterator<Item = String>, temp: i64) {
    let readings = Value::from_iter(things.map(|thing| json!({"thing": thing, "temp": temp})));
    site.post("/v1/domains/acme/metrics", readings)
        .await
        .is(200);
}

/// Each of 100 things reports once, at moments that are spread over five minutes.
async fn report_through_gateway(site: &Site) {
    for step in 0..10 {
        report_all(site, (0..10).map(|n| format!("fridge{step}{n}")), 4).await;
        site.run_for(30).await;
    }
}

#[tokio::test]
async fn a_failed_gateway_is_one_message_and_its_return_is_another() {
    let site = notifying(&["ntfy", "webhook"], json!({"silent_for": "15m"})).await;
    let mut warm = too_warm();
    warm["channels"] = json!(["ntfy"]);
    warm["field"] = json!("oven");
    site.put("/v1/domains/acme/rules/hot", warm).await.is(201);
    report_through_gateway(&site).await;

    // Half of the things are overdue. A crossing does not wait with them, nor take them along.
    site.run_for(720).await;
    assert_eq!(sent_to(&site, "webhook").len(), 50);
    let crossing = json!({"thing": "oven", "oven": 9});
    site.post("/v1/domains/acme/metrics", &crossing)
        .await
        .is(200);
    site.run_for(0).await;
    let mut expected = vec!["Firing: oven: oven above 8"];
    assert_eq!(titles(&sent_to(&site, "ntfy")), expected);

    site.run_for(360).await;
    expected.push("100 notifications in acme: 100 firing");
    assert_eq!(titles(&sent_to(&site, "ntfy")), expected);

    site.post("/v1/domains/acme/metrics", &crossing)
        .await
        .is(200);
    report_through_gateway(&site).await;
    site.run_for(180).await;
    expected.push("100 notifications in acme: 100 resolved");
    let messages = sent_to(&site, "ntfy");
    assert_eq!(titles(&messages), expected);
    assert_eq!(messages[1].headers["priority"], "4");
    assert_eq!(messages[2].headers["priority"], "3");
    assert_eq!(sent_to(&site, "webhook").len(), 200);
    site.get(USAGE).await.has(json!({"notices": 203}));
}

#[tokio::test]
async fn a_lone_silence_waits_a_fifth_of_its_time_unless_the_rule_names_one_thing() {
    for (things, wait) in [(json!([]), 120), (json!(["t1"]), 0)] {
        let site = notifying(&["ntfy"], json!({"silent_for": "10m", "things": things})).await;
        site.report(4, 600 + wait - 1).await;
        assert_eq!(sent_to(&site, "ntfy").len(), 0);
        site.run_for(1).await;
        assert_eq!(labels(&sent_to(&site, "ntfy")), ["Firing"]);
    }
}

#[tokio::test]
async fn a_long_list_is_cut_to_the_size_that_each_service_takes() {
    let site = notifying(&["slack", "discord", "ntfy"], too_warm()).await;
    let long_name = "a_".repeat(35);
    report_all(&site, (0..45).map(|n| format!("{long_name}{n}")), 9).await;
    site.run_for(2).await;
    for (kind, property, limit) in [
        ("slack", "text", 4_000),
        ("discord", "content", 2_000),
        ("ntfy", "", 4_095),
    ] {
        let messages = sent_to(&site, kind);
        assert_eq!(messages.len(), 1, "{kind}");
        let text = messages[0].json[property].as_str();
        let text = text.unwrap_or(&messages[0].text);
        let more = 45 - text.matches("Firing: ").count();
        assert!((limit - 400..=limit).contains(&text.len()), "{text}");
        assert!(text.contains(&format!("\nAnd {more} more ")), "{text}");
    }
}

#[tokio::test]
async fn a_retry_repeats_its_message_and_later_notices_follow_in_order() {
    let site = notifying(&["ntfy"], too_warm()).await;
    site.receiver.reply_with(&[429]);
    for temp in [9, 4, 9, 4] {
        site.report(temp, 60).await;
    }
    site.run_for(600).await;
    let messages = sent_to(&site, "ntfy");
    assert_eq!(messages.len(), 3);
    assert_eq!(messages[0].text, messages[1].text);
    let expected = ["Firing", "Resolved", "Firing", "Resolved"];
    assert_eq!(labels(&messages[1..]), expected);
    site.get(USAGE).await.has(json!({"notices": 2}));
    site.settle().await;
}

#[tokio::test]
async fn waiting_notices_follow_a_change_of_kind_and_are_dropped_after_a_day() {
    let site = notifying(&["ntfy"], too_warm()).await;
    site.receiver.reply_with(&[410]);
    site.report(9, 60).await;
    site.advance(24 * 3_600);
    site.report(4, 120).await;
    site.report(9, 60).await;
    let dropped = "/v1/domains/acme/audit?action=notification.dropped";
    assert_eq!(site.all(dropped).await.len(), 1);

    put_channel(&site, "ntfy", "webhook", "webhook")
        .await
        .is(200);
    site.run_for(300).await;
    let calls = Vec::from_iter(sent_to(&site, "webhook").into_iter().map(|call| call.json));
    assert_eq!(
        column(&calls, "type"),
        json!(["alert.resolved", "alert.fired"])
    );
}

#[tokio::test]
async fn a_second_worker_waits_for_the_message_that_is_under_way() {
    let site = notifying(&["ntfy"], too_warm()).await;
    put_channel(&site, "ntfy", "ntfy", "slow").await.is(200);
    site.post(METRICS, json!({"temp": 9})).await.is(200);
    site.drain_stream().await;
    let second_worker = async {
        while !format!("{:?}", site.items("records").await).contains("message#") {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        site.advance(1);
        // This tick would not end if it called the receiver too.
        site.report(4, 0).await;
        site.receiver.slow.close();
    };
    tokio::join!(site.tick(), second_worker);
    site.run_for(60).await;
    assert_eq!(labels(&sent_to(&site, "slow")), ["Firing", "Resolved"]);
}

#[tokio::test]
async fn each_kind_of_message_links_to_its_alert() {
    let site = notifying(&["slack", "discord", "ntfy", "webhook"], too_warm()).await;
    let notifier = Notifier {
        console_url: "https://iot.example.invalid".parse().ok(),
        ..loopback_notifier()
    };
    site.post(METRICS, json!({"temp": 9})).await.is(200);
    site.drain_stream().await;
    run_tick(&site.worker_system(), &notifier).await.unwrap();
    let body = |kind: &str| sent_to(&site, kind).remove(0).json;
    let id = body("webhook")["data"]["id"].as_str().unwrap().to_owned();
    let link = format!("https://iot.example.invalid/#/d/acme/alerts?thing=t1&id={id}");
    assert_eq!(body("webhook")["url"], link);
    assert_eq!(sent_to(&site, "ntfy")[0].headers["click"], link);
    for (kind, property, link) in [
        ("slack", "text", link.replace('&', "&amp;")),
        ("discord", "content", link),
    ] {
        let text = body(kind)[property].as_str().unwrap().to_owned();
        assert!(text.ends_with(&format!("Rule: r.\n<{link}>")), "{text}");
    }
    for url in [
        "iot.example.invalid",
        "ftp://a.invalid",
        "https://ada:word@a.invalid",
    ] {
        assert!(url.parse::<ConsoleUrl>().is_err(), "{url}");
    }
}

/// Runs a tick that dies at its write number `fatal`. Returns whether the tick made fewer writes.
async fn tick_until_write(site: &Site, fatal: usize) -> bool {
    let writes = AtomicUsize::new(0);
    let died = Arc::new(Notify::new());
    let signal = died.clone();
    site.proxy.hook(move |call| {
        let is_read = ["Query", "GetItem", "BatchGetItem"].contains(&call.operation.as_str());
        let is_dead = !is_read && writes.fetch_add(1, SeqCst) >= fatal;
        let signal = signal.clone();
        async move {
            if is_dead {
                signal.notify_one();
                std::future::pending::<()>().await;
            }
            call.forward().await
        }
    });
    let survived = tokio::select! { _ = site.tick() => true, () = died.notified() => false };
    site.proxy.unhook();
    survived
}

#[tokio::test]
async fn a_kill_at_any_write_loses_and_reorders_nothing() {
    let site = notifying(&["ntfy"], too_warm()).await;
    site.report(4, 180).await;
    for fatal in 0.. {
        let earlier = sent_to(&site, "ntfy").len();
        site.post(METRICS, json!({"temp": 9})).await.is(200);
        site.drain_stream().await;
        let survived = tick_until_write(&site, fatal).await;
        site.advance(1);
        site.report(4, 180).await;
        let messages = sent_to(&site, "ntfy");
        let mut seen = labels(&messages[earlier..]);
        seen.dedup();
        assert_eq!(seen, ["Firing", "Resolved"], "write {fatal}");
        if survived {
            assert!(fatal >= 9, "it made only {fatal} writes");
            let distinct = BTreeSet::from_iter(messages.iter().map(|message| &message.text));
            // A kill can make a message go out twice, and the repeat may count too.
            let counted = site.get(USAGE).await["notices"].as_u64().unwrap() as usize;
            assert!((distinct.len()..messages.len()).contains(&counted));
            return;
        }
    }
}
