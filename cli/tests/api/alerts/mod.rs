//! Rules, alerts and their delivery, to a receiver on loopback.

#[cfg(unix)]
mod aws_stream;
mod changes;
mod chats;
mod clocks;
mod costs;
mod delivery;
mod guard;
mod late;
mod mail;
mod mail_services;
mod races;
mod relay;
mod rules;

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
};

use axum::http::{HeaderMap, StatusCode, Uri};
use tokio::sync::Semaphore;

use crate::support::*;

pub const ALERTS: &str = "/v1/domains/acme/alerts";

#[derive(Clone)]
pub struct ReceivedRequest {
    path: String,
    headers: HeaderMap,
    text: String,
    json: Value,
}

/// It answers 200, unless told otherwise. A request to `/slow` first waits for a permit.
#[derive(Clone)]
pub struct Receiver {
    pub url: String,
    received: Arc<Mutex<Vec<ReceivedRequest>>>,
    statuses: Arc<Mutex<VecDeque<u16>>>,
    slow: Arc<Semaphore>,
}

impl Receiver {
    pub async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let receiver = Self {
            url,
            received: Arc::default(),
            statuses: Arc::default(),
            slow: Arc::new(Semaphore::new(0)),
        };
        let own = receiver.clone();
        let router = axum::Router::new().fallback(
            move |uri: Uri, headers: HeaderMap, text: String| async move {
                if uri.path() == "/slow" {
                    drop(own.slow.acquire().await);
                }
                let json = serde_json::from_str(&text).unwrap_or_default();
                own.received.lock().unwrap().push(ReceivedRequest {
                    path: uri.path().into(),
                    headers,
                    text,
                    json,
                });
                let status =
                    StatusCode::from_u16(own.statuses.lock().unwrap().pop_front().unwrap_or(200))
                        .unwrap();
                let wait = (status == 429).then_some([("retry-after", "600")]);
                (
                    status,
                    wait,
                    [("location", format!("{}/moved", own.url))],
                    "what the receiver said",
                )
            },
        );
        tokio::spawn(async { axum::serve(listener, router).await });
        receiver
    }

    fn received(&self) -> Vec<ReceivedRequest> {
        self.received.lock().unwrap().clone()
    }

    /// Such as `fired t1`.
    pub fn notifications(&self) -> Vec<String> {
        let line = |json: Value| {
            format!(
                "{} {}",
                &json["type"].as_str().unwrap()[6..],
                json["data"]["thing"].as_str().unwrap()
            )
        };
        self.received()
            .into_iter()
            .map(|received| line(received.json))
            .collect()
    }
}

/// A domain with the webhook `ops`, and the rule `r` that notifies it.
struct Site {
    app: App,
    receiver: Receiver,
}

impl std::ops::Deref for Site {
    type Target = App;

    fn deref(&self) -> &App {
        &self.app
    }
}

impl Site {
    async fn new(rule: Value) -> Self {
        let site = Self {
            app: App::with_domain().await,
            receiver: Receiver::start().await,
        };
        site.put(
            "/v1/domains/acme/channels/ops",
            json!({"kind": "webhook", "url": site.receiver.url}),
        )
        .await
        .is(201);
        site.rule(rule).await.is(201);
        site.pass(0).await;
        site
    }

    async fn rule(&self, mut rule: Value) -> Reply {
        rule.as_object_mut()
            .unwrap()
            .entry("channels")
            .or_insert(json!(["ops"]));
        self.put("/v1/domains/acme/rules/r", rule).await
    }

    /// The worker takes the stream now, and ticks now and at least once a minute.
    async fn pass(&self, mut seconds: i64) {
        self.drain_stream().await;
        loop {
            assert_eq!(self.tick().await.failed, 0);
            if seconds == 0 {
                return;
            }
            self.advance(seconds.min(60));
            seconds -= seconds.min(60);
        }
    }

    /// Five minutes, after which only the day's block is left to do.
    async fn settle(&self) {
        self.pass(300).await;
        let jobs = self.items("jobs").await;
        assert!(
            jobs.iter()
                .all(|job| job["job"].as_s().unwrap().starts_with("pack#")),
            "{jobs:?}"
        );
    }

    /// A reading of `t1`, and then some time.
    async fn report(&self, temp: impl Into<Value>, seconds: i64) {
        self.post(METRICS, json!({"temp": temp.into()}))
            .await
            .is(200);
        self.pass(seconds).await;
    }

    async fn firing(&self) -> Value {
        column(&self.all(&format!("{ALERTS}?state=firing")).await, "thing")
    }

    #[track_caller]
    fn assert_notified(&self, notifications: &[&str]) {
        assert_eq!(self.receiver.notifications(), notifications);
    }
}
