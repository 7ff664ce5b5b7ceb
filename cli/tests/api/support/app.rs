//! An installation inside the test's process, with its own tables and a clock that the test moves.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, atomic::Ordering::Relaxed},
    time::Duration,
};

use alerting::notify::{Notifier, guard::AddressPolicy};
use aws_sdk_dynamodb::types::AttributeValue;
use futures_util::{FutureExt, future::BoxFuture};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use shared::access::System;
use store::{Clock, Store, TimeBudget};
use thingstead::serve::{Batch, next_batch};
use thingstead_worker::{ShardScope, TickSummary};

use super::{client::Client, fixtures::NOW, proxy::DbProxy};

/// All the functions and the worker, on their own tables. An `App` dereferences to the operator's
/// [`Client`], so `app.get(..)` sends a request as the operator.
pub struct App {
    /// Sends requests as the operator `admin`.
    pub operator: Client,
    /// Carries every DynamoDB call of the functions and the worker.
    pub proxy: Arc<DbProxy>,
    /// Reads and writes the tables directly, as another tool would.
    pub dynamodb: aws_sdk_dynamodb::Client,
    /// The worker's store, whose calls are checked against the worker's IAM policy.
    pub worker: Store,
    pub(super) now: Arc<Mutex<Timestamp>>,
}

impl std::ops::Deref for App {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.operator
    }
}

impl App {
    /// Creates the tables and the operator `admin`.
    pub async fn new() -> Self {
        let mut app = Self::without_tables();
        thingstead::install::create_missing_tables(&app.system())
            .await
            .unwrap();
        app.sign_in().await;
        app
    }

    /// As [`App::new`], and also creates the domain `acme`.
    pub async fn with_domain() -> Self {
        let app = Self::new().await;
        app.post("/v1/domains", json!({"domain": "acme"}))
            .await
            .is(201);
        app
    }

    /// An installation that has no tables yet. The operator's client has no token.
    pub fn without_tables() -> Self {
        let proxy = DbProxy::new();
        let now = Arc::new(Mutex::new(NOW.parse().unwrap()));
        let dynamodb = proxy.client("test");
        let worker = store(&proxy, &now, "worker");
        let mut app = Self {
            operator: Client::new(axum::Router::new()),
            proxy,
            dynamodb,
            worker,
            now,
        };
        app.restart();
        app
    }

    /// Issues a token for the operator `admin`, and gives it to the operator's client.
    pub async fn sign_in(&mut self) {
        let token = thingstead::install::issue_operator_token(
            &self.system(),
            &"admin".parse().unwrap(),
            "tests",
        )
        .await
        .unwrap();
        self.operator = self.operator.with_token(&token);
    }

    /// Starts the functions again on the same tables, with empty caches. As on Lambda, each
    /// function has its own cache.
    pub fn restart(&mut self) {
        self.operator.router = thingstead::app::router(
            |name| self.store(name),
            &"https://app.example.com".parse().unwrap(),
        )
        .layer(axum::Extension(loopback_notifier()));
    }

    /// A new store whose calls are checked against the IAM policy of `function`.
    pub fn store(&self, function: &'static str) -> Store {
        store(&self.proxy, &self.now, function)
    }

    /// Access to all tables, for set-up. Its calls bypass the IAM check and the hook.
    pub fn system(&self) -> System {
        System::new(self.store("test"))
    }

    /// The worker's access to the tables, with the time budget of one new invocation.
    pub fn worker_system(&self) -> System {
        System::new(self.worker.with_budget(TimeBudget::WORKER))
    }

    /// Moves the clock. A negative number moves it back.
    pub fn advance(&self, seconds: i64) {
        self.clock_advancer()(seconds);
    }

    /// Returns [`App::advance`] as a closure that does not borrow the app, for use in a hook.
    pub fn clock_advancer(&self) -> impl Fn(i64) + Send + Sync + use<> {
        let now = self.now.clone();
        move |seconds| *now.lock().unwrap() += SignedDuration::from_secs(seconds)
    }

    /// Runs one worker tick, which runs the jobs that are due.
    pub async fn tick(&self) -> TickSummary {
        run_tick(&self.worker_system(), &loopback_notifier())
            .await
            .unwrap()
    }

    /// Has the worker process every record that is waiting in the metrics table's stream. Returns
    /// the write units that the worker used.
    pub async fn drain_stream(&self) -> f64 {
        let mut written = 0.0;
        loop {
            let system = self.worker_system();
            let batch = next_batch(&system, &self.proxy.stream, false)
                .await
                .unwrap();
            assert_ne!(batch, Batch::Stuck);
            written += system.store().usage().write;
            if batch == Batch::Last {
                return written;
            }
        }
    }

    /// Processes the stream, moves the clock by two minutes, runs the jobs that are then due, and
    /// processes the stream again.
    pub async fn run_worker(&self) {
        self.drain_stream().await;
        self.advance(120);
        assert_eq!(self.tick().await.failed, 0);
        self.drain_stream().await;
    }

    /// The distinct sort keys in the digests table that start with `prefix`, in order.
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

    /// The time on the test's clock.
    pub fn now(&self) -> Timestamp {
        *self.now.lock().unwrap()
    }

    /// Runs a tick each minute until the job queue is empty. Panics after ten ticks.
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

    /// Creates a user, and returns a client with that user's token.
    pub async fn user(&self, username: &str) -> Client {
        self.post("/v1/users", json!({"username": username}))
            .await
            .is(201);
        self.key(&format!("/v1/users/{username}/tokens"), json!({}))
            .await
    }

    /// Creates a user who has `role` in `domain`, and returns a client with that user's token.
    pub async fn member(&self, domain: &str, username: &str, role: &str) -> Client {
        self.member_with(domain, username, json!({"role": role}))
            .await
    }

    /// As [`App::member`], with a whole membership, such as one that has a scope.
    pub async fn member_with(&self, domain: &str, username: &str, membership: Value) -> Client {
        let user = self.user(username).await;
        self.put(
            &format!("/v1/domains/{domain}/memberships/{username}"),
            membership,
        )
        .await
        .is(201);
        user
    }

    /// Issues a key or a token with a POST to `path`, and returns a client that uses it.
    pub async fn key(&self, path: &str, body: Value) -> Client {
        self.with_token(
            self.post(path, body).await.is(201)["token"]
                .as_str()
                .unwrap(),
        )
    }

    /// A table's full name, with the installation's prefix.
    pub fn table(&self, name: &str) -> String {
        format!("{}{name}", self.proxy.prefix)
    }

    /// Every item of a table, read directly.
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

    /// Writes an item directly, as another tool would.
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

    /// Writes a row of the thing `t1` in the domain `acme` directly, as another tool would.
    pub async fn put_row(&self, timestamp: &str, mut fields: Value) {
        fields["domain.thing"] = json!("acme.t1");
        fields["timestamp"] = json!(timestamp);
        self.put_item("metrics", fields).await;
    }

    /// Deletes an item directly, as another tool would.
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

/// Runs one worker tick over all shards of the job queue, with no helper invocations.
pub async fn run_tick(system: &System, notifier: &Notifier) -> store::Result<TickSummary> {
    thingstead_worker::tick(system, notifier, ShardScope::All(None)).await
}

/// A notifier that may connect to private addresses, so that it reaches the receivers that tests
/// start on loopback. It sends no mail.
pub fn loopback_notifier() -> Notifier {
    Notifier {
        address_policy: AddressPolicy::AllowPrivate,
        ..Notifier::default()
    }
}

fn store(proxy: &Arc<DbProxy>, now: &Arc<Mutex<Timestamp>>, function: &'static str) -> Store {
    let clock_time = now.clone();
    let clock = Clock::new(move || *clock_time.lock().unwrap());
    Store::new(
        proxy.client(function),
        &proxy.prefix,
        clock.with_sleep(sleeper(proxy, now)),
    )
}

/// The sleep function of the test's clock, which returns almost at once.
///
/// If `waits_take_time` is set, a sleep moves the clock to the sleep's end. Concurrent sleeps
/// therefore overlap, as real sleeps do.
fn sleeper(
    proxy: &Arc<DbProxy>,
    now: &Arc<Mutex<Timestamp>>,
) -> impl Fn(Duration) -> BoxFuture<'static, ()> + Send + Sync + use<> {
    let proxy = proxy.clone();
    let now = now.clone();
    move |pause| {
        let now = now.clone();
        let end = proxy
            .waits_take_time
            .load(Relaxed)
            .then(|| *now.lock().unwrap() + pause);
        async move {
            let Some(end) = end else {
                return tokio::task::yield_now().await;
            };
            tokio::time::sleep(Duration::from_millis(1)).await;
            let mut now = now.lock().unwrap();
            *now = end.max(*now);
        }
        .boxed()
    }
}
