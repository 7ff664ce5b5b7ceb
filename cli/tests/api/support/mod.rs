//! An installation in memory, on a clock that the test moves.

mod client;
pub mod gateway;
pub mod partitions;
pub mod template;
pub mod wire;

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
};

use alerting::notify;
use aws_sdk_dynamodb::types::AttributeValue;
use jiff::{SignedDuration, Timestamp};
use shared::access::System;
use store::{Clock, Store, TimeBudget};
use thingstead::serve::{Batch, next_batch};
use wire::Wire;

pub use client::{Client, Reply, contains};
pub use serde_json::{Value, json};

pub const NOW: &str = "2025-11-20T12:00:00Z";
/// The thing that most tests write to. [`App::with_domain`] makes its domain.
pub const THING: &str = "/v1/domains/acme/things/t1";
pub const METRICS: &str = "/v1/domains/acme/things/t1/metrics";

pub struct App {
    /// Calls as the operator `admin`.
    pub root: Client,
    pub wire: Arc<Wire>,
    /// Reaches the tables as another tool would.
    pub dynamodb: aws_sdk_dynamodb::Client,
    pub worker: Store,
    now: Arc<Mutex<Timestamp>>,
}

impl std::ops::Deref for App {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.root
    }
}

impl App {
    pub async fn new() -> Self {
        let mut app = Self::without_tables();
        thingstead::install::create_missing_tables(&app.system())
            .await
            .unwrap();
        app.sign_in().await;
        app
    }

    pub async fn with_domain() -> Self {
        let app = Self::new().await;
        app.post("/v1/domains", json!({"domain": "acme"}))
            .await
            .is(201);
        app
    }

    pub fn without_tables() -> Self {
        let wire = Wire::new();
        let now = Arc::new(Mutex::new(NOW.parse().unwrap()));
        let dynamodb = wire.client("test");
        let worker = store(&wire, &now, "worker");
        let mut app = Self {
            root: Client::new(axum::Router::new()),
            wire,
            dynamodb,
            worker,
            now,
        };
        app.restart();
        app
    }

    pub async fn sign_in(&mut self) {
        let token = thingstead::install::issue_operator_token(
            &self.system(),
            &"admin".parse().unwrap(),
            "tests",
        )
        .await
        .unwrap();
        self.root = self.root.with_token(&token);
    }

    /// Fresh functions on the same tables. Each has a cache of its own, as on Lambda.
    pub fn restart(&mut self) {
        self.root.router = thingstead::app::router(
            |name| self.store(name),
            &"https://app.example.com".parse().unwrap(),
        )
        .layer(axum::Extension(courier()));
    }

    pub fn store(&self, function: &'static str) -> Store {
        store(&self.wire, &self.now, function)
    }

    pub fn system(&self) -> System {
        System::new(self.store("test"))
    }

    pub fn advance(&self, seconds: i64) {
        self.mover()(seconds);
    }

    /// Moves the clock from inside a hook.
    pub fn mover(&self) -> impl Fn(i64) + Send + Sync + use<> {
        let now = self.now.clone();
        move |seconds| *now.lock().unwrap() += SignedDuration::from_secs(seconds)
    }

    pub async fn tick(&self) -> thingstead_worker::TickSummary {
        thingstead_worker::tick_with(
            &System::new(self.worker.with_budget(TimeBudget::WORKER)),
            &courier(),
        )
        .await
        .unwrap()
    }

    /// Hands the worker all that is in the stream. Returns the write units that it used.
    pub async fn drain(&self) -> f64 {
        let mut written = 0.0;
        loop {
            let system = System::new(self.worker.with_budget(TimeBudget::WORKER));
            let batch = next_batch(&system, &self.wire.stream, false).await.unwrap();
            assert_ne!(batch, Batch::Stuck);
            written += system.store().usage().write;
            if batch == Batch::Last {
                return written;
            }
        }
    }

    /// Lets the worker catch up with the stream, and with the jobs of the next two minutes.
    pub async fn work(&self) {
        self.drain().await;
        self.advance(120);
        assert_eq!(self.tick().await.failed, 0);
        self.drain().await;
    }

    /// The sort keys in the digests table that start with `prefix`.
    pub async fn digests(&self, prefix: &str) -> Vec<String> {
        let keys = self
            .items("digests")
            .await
            .into_iter()
            .map(|item| item["digest"].as_s().unwrap().clone());
        Vec::from_iter(BTreeSet::from_iter(
            keys.filter(|key| key.starts_with(prefix)),
        ))
    }

    pub fn now(&self) -> Timestamp {
        *self.now.lock().unwrap()
    }

    /// Lets minutes pass until no job is left.
    pub async fn settle(&self) {
        for _ in 0..10 {
            assert_eq!(self.tick().await.failed, 0);
            if self.items("jobs").await.is_empty() {
                return;
            }
            self.advance(60);
        }
        panic!("jobs are left: {:?}", self.items("jobs").await);
    }

    /// Creates a user, and calls as them.
    pub async fn user(&self, username: &str) -> Client {
        self.post("/v1/users", json!({"username": username}))
            .await
            .is(201);
        self.key(&format!("/v1/users/{username}/tokens"), json!({}))
            .await
    }

    pub async fn member(&self, domain: &str, username: &str, role: &str) -> Client {
        let user = self.user(username).await;
        self.put(
            &format!("/v1/domains/{domain}/memberships/{username}"),
            json!({"role": role}),
        )
        .await
        .is(201);
        user
    }

    /// Calls with the token that a POST to `path` issues.
    pub async fn key(&self, path: &str, body: Value) -> Client {
        self.with_token(
            self.post(path, body).await.is(201)["token"]
                .as_str()
                .unwrap(),
        )
    }

    pub fn table(&self, name: &str) -> String {
        format!("{}{name}", self.wire.prefix)
    }

    pub async fn items(
        &self,
        table: &str,
    ) -> Vec<std::collections::HashMap<String, AttributeValue>> {
        let pages = self
            .dynamodb
            .scan()
            .table_name(self.table(table))
            .into_paginator()
            .items();
        pages.send().try_collect().await.unwrap()
    }

    /// Puts an item as another tool would.
    pub async fn put_item(&self, table: &str, item: Value) {
        let item = serde_dynamo::to_item(item).unwrap();
        self.dynamodb
            .put_item()
            .table_name(self.table(table))
            .set_item(Some(item))
            .send()
            .await
            .unwrap();
    }

    /// Puts a row of [`METRICS`] as another tool would.
    pub async fn put_row(&self, timestamp: &str, mut fields: Value) {
        (fields["domain.thing"], fields["timestamp"]) = (json!("acme.t1"), json!(timestamp));
        self.put_item("metrics", fields).await;
    }

    pub async fn delete_item(&self, table: &str, key: Value) {
        let key = serde_dynamo::to_item(key).unwrap();
        self.dynamodb
            .delete_item()
            .table_name(self.table(table))
            .set_key(Some(key))
            .send()
            .await
            .unwrap();
    }
}

/// It reaches the receivers that tests start on loopback.
pub fn courier() -> notify::Notifier {
    notify::Notifier {
        address_policy: notify::guard::AddressPolicy::AllowPrivate,
        mailer: None,
    }
}

fn store(wire: &Arc<Wire>, now: &Arc<Mutex<Timestamp>>, function: &'static str) -> Store {
    let shown = now.clone();
    let clock = Clock::new(move || *shown.lock().unwrap());
    Store::new(
        wire.client(function),
        &wire.prefix,
        clock.with_sleep(partitions::sleeper(wire, now)),
    )
}

/// `count` readings `step` seconds apart, with the fields that `fields` gives for each index.
pub fn readings(start: &str, step: i64, count: i64, fields: impl Fn(i64) -> Value) -> Value {
    let start = start.parse::<Timestamp>().unwrap().as_second();
    let reading = |index| {
        let mut reading = fields(index);
        reading["timestamp"] = json!(start + index * step);
        reading
    };
    (0..count).map(reading).collect()
}

/// One property of each item.
pub fn column(items: &[Value], name: &str) -> Value {
    items.iter().map(|item| item[name].clone()).collect()
}

pub fn repository(path: &str) -> std::path::PathBuf {
    std::path::Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("..")
        .join(path)
}
