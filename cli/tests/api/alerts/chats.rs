//! Discord, Slack and ntfy, as stand-ins that answer as their documentation says.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use axum::http::{HeaderMap, StatusCode, Uri};
use base64::{Engine, engine::general_purpose::STANDARD};

use super::Site;
use crate::support::*;

const OPS: &str = "/v1/domains/acme/channels/ops";

/// Starts a chat server, and returns its address and its request counter. `answer` receives the
/// number of earlier requests, and returns the status.
async fn stand_in(
    answer: impl Fn(usize, &Uri, &HeaderMap) -> u16 + Clone + Send + Sync + 'static,
) -> (String, Arc<AtomicUsize>) {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let requests = Arc::new(AtomicUsize::new(0));
    let counter = requests.clone();
    let router = axum::Router::new().fallback(
        move |uri: Uri, headers: HeaderMap, _body: String| async move {
            StatusCode::from_u16(answer(counter.fetch_add(1, SeqCst), &uri, &headers)).unwrap()
        },
    );
    tokio::spawn(async { axum::serve(listener, router).await });
    (address, requests)
}

async fn notifying(kind: &str, url: &str) -> Site {
    let site = Site::new(json!({"field": "temp", "above": 8})).await;
    site.put(OPS, json!({"kind": kind, "url": url}))
        .await
        .is(200);
    site
}

#[tokio::test]
async fn a_message_that_discord_drops_is_sent_again() {
    for (given, sent) in [
        ("", "wait=true"),
        ("?thread_id=7", "thread_id=7&wait=true"),
        ("?wait=false", "wait=true"),
    ] {
        // Discord fails to save the first message, and reports that only if the sender asked to
        // wait.
        let discord = move |earlier, uri: &Uri, _: &HeaderMap| match earlier {
            _ if uri.query() != Some(sent) => 204,
            0 => 500,
            _ => 200,
        };
        let (address, requests) = stand_in(discord).await;
        let site = notifying(
            "discord",
            &format!("http://{address}/api/webhooks/1/token{given}"),
        )
        .await;
        site.report(9, 180).await;
        assert_eq!(requests.load(SeqCst), 2, "{given}");
    }
}

#[tokio::test]
async fn a_deleted_chat_webhook_is_left_alone_and_another_receiver_s_404_is_retried() {
    for (kind, status, is_gone) in [
        ("discord", 404, true),
        ("discord", 401, true),
        ("slack", 404, true),
        ("webhook", 404, false),
        ("ntfy", 404, false),
    ] {
        let (address, requests) = stand_in(move |_, _, _| status).await;
        let site = notifying(kind, &format!("http://{address}/hook")).await;
        site.report(9, 300).await;
        site.report(1, 300).await;
        assert_eq!(requests.load(SeqCst) == 1, is_gone, "{kind} {status}");
        assert_eq!(
            site.get(OPS).await["last_error"]
                .to_string()
                .contains("nothing more is sent"),
            is_gone
        );
    }
}

#[tokio::test]
async fn credentials_in_a_url_are_sent_decoded() {
    let site = Site::new(json!({"field": "temp", "above": 8})).await;
    for (kind, in_url, meant) in [
        ("ntfy", "ada:p%40ss", "ada:p@ss"),
        ("ntfy", ":tk_token", ":tk_token"),
        ("ntfy", "ada:a+b=c;d^e:f", "ada:a+b=c;d^e:f"),
        (
            "webhook",
            "ada%40example.com:100%25%2F%C3%BC",
            "ada@example.com:100%/ü",
        ),
        ("slack", "ada", "ada:"),
    ] {
        let expected = format!("Basic {}", STANDARD.encode(meant));
        let receiver = move |_, _: &Uri, headers: &HeaderMap| {
            if Vec::from_iter(headers.get_all("authorization")) == [&expected] {
                200
            } else {
                401
            }
        };
        let (address, _) = stand_in(receiver).await;
        site.put(
            OPS,
            json!({"kind": kind, "url": format!("http://{in_url}@{address}/topic")}),
        )
        .await
        .is(200);
        site.post(&format!("{OPS}/test"), "").await.is(200);
    }
}
