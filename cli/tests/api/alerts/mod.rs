//! Rules, alerts and their delivery, to a receiver on loopback.

#[cfg(unix)]
mod aws_stream;
mod changes;
mod chats;
mod clocks;
mod conditions;
mod costs;
mod delivery;
mod escalation;
mod escalation_model;
mod field_settings;
mod grouping;
mod guard;
mod helper_workers;
mod late;
mod mail;
mod mail_services;
mod model;
mod races;
mod rules;
mod snoozes;
mod webhook_headers;

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
};

use axum::http::{HeaderMap, StatusCode, Uri};
use tokio::sync::Semaphore;

use crate::support::*;

pub const ALERTS: &str = "/v1/domains/acme/alerts";
const RULE_PREVIEW: &str = "/v1/domains/acme/rule-preview";

/// A request that a [`Receiver`] got.
#[derive(Clone)]
pub struct ReceivedRequest {
    path: String,
    headers: HeaderMap,
    text: String,
    json: Value,
}

/// A webhook receiver that records its requests. It replies with the queued `statuses`, and then
/// with 200. A request to `/slow` first waits for a permit of `slow`.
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
        let state = receiver.clone();
        let router = axum::Router::new().fallback(
            move |uri: Uri, headers: HeaderMap, text: String| async move {
                if uri.path() == "/slow" {
                    drop(state.slow.acquire().await);
                }
                let json = serde_json::from_str(&text).unwrap_or_default();
                state.received.lock().unwrap().push(ReceivedRequest {
                    path: uri.path().into(),
                    headers,
                    text,
                    json,
                });
                let status =
                    StatusCode::from_u16(state.statuses.lock().unwrap().pop_front().unwrap_or(200))
                        .unwrap();
                let retry_after = (status == 429).then_some([("retry-after", "600")]);
                (
                    status,
                    retry_after,
                    [("location", format!("{}/moved", state.url))],
                    "what the receiver said",
                )
            },
        );
        tokio::spawn(async { axum::serve(listener, router).await });
        receiver
    }

    /// Replies to the next requests with these statuses.
    pub fn reply_with(&self, statuses: &[u16]) {
        self.statuses.lock().unwrap().extend(statuses);
    }

    fn received(&self) -> Vec<ReceivedRequest> {
        self.received.lock().unwrap().clone()
    }

    /// The type and the thing of each notification so far, such as `fired t1`.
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

/// An installation whose domain has the webhook channel `ops`, and the rule `r` that notifies it.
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
        site.put_rule(rule).await.is(201);
        site.run_for(0).await;
        site
    }

    /// Creates or replaces the rule `r`. The rule notifies `ops` unless it names its own channels.
    async fn put_rule(&self, mut rule: Value) -> Reply {
        rule.as_object_mut()
            .unwrap()
            .entry("channels")
            .or_insert(json!(["ops"]));
        self.put("/v1/domains/acme/rules/r", rule).await
    }

    /// Processes the stream, and then moves the clock by `seconds`. Runs a tick at the start, after
    /// each minute and at the end.
    async fn run_for(&self, mut seconds: i64) {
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

    /// Runs the worker for five minutes, and asserts that only jobs that pack day blocks are left.
    async fn settle(&self) {
        self.run_for(300).await;
        let jobs = self.items("jobs").await;
        assert!(
            jobs.iter()
                .all(|job| job["job"].as_s().unwrap().starts_with("pack#")),
            "{jobs:?}"
        );
    }

    /// Writes a reading of `t1`, and runs the worker for `seconds`.
    async fn report(&self, temp: impl Into<Value>, seconds: i64) {
        self.post(METRICS, json!({"temp": temp.into()}))
            .await
            .is(200);
        self.run_for(seconds).await;
    }

    /// The things that have a firing alert.
    async fn firing(&self) -> Value {
        column(&self.all(&format!("{ALERTS}?state=firing")).await, "thing")
    }

    /// Asserts that the receiver has had exactly these notifications, in this order.
    #[track_caller]
    fn assert_notified(&self, notifications: &[&str]) {
        assert_eq!(self.receiver.notifications(), notifications);
    }
}
