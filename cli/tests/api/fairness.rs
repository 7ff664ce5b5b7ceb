//! How `serve` shares the store and its request slots between tenants. The tests block calls and
//! count them, and never measure time.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
        mpsc,
    },
    time::Duration,
};

use embedded::{Account, CallQueue, FairQueue};
use futures_util::FutureExt;
use shared::{
    access::{System, Tenant},
    models::Secret,
};
use store::Name;
use thingstead::serve::{Backlog, StreamConsumer, schedule_by_tenant};
use tokio::{
    runtime::Handle,
    sync::{Semaphore, oneshot},
    task::{JoinHandle, JoinSet},
};

use crate::support::{proxy::DbReply, *};

const OTHER_METRICS: &str = "/v1/domains/other/things/t1/metrics";

/// Serves up to `limit` queued calls, and returns their accounts' letters in order. A call is its
/// account's letter and its duration in milliseconds.
fn serve_all(queue: &mut FairQueue<(char, u64)>, limit: usize) -> String {
    let mut order = String::new();
    while order.len() < limit
        && queue.serve_next(|(letter, millis)| {
            order.push(letter);
            Duration::from_millis(millis)
        })
    {}
    order
}

fn push(queue: &mut FairQueue<(char, u64)>, letter: char, millis: u64, count: usize) {
    (0..count).for_each(|_| queue.push(letter.to_string().into(), (letter, millis)));
}

#[test]
fn the_store_s_time_is_shared_equally_however_many_calls_an_account_queues() {
    let mut queue = FairQueue::default();
    push(&mut queue, 'a', 4, 64);
    push(&mut queue, 'b', 1, 8);
    assert_eq!(serve_all(&mut queue, 13), "abbbbabbbbaaa");
}

#[test]
fn a_new_account_is_served_next_but_has_no_saved_credit() {
    let mut queue = FairQueue::default();
    push(&mut queue, 'a', 1, 100);
    serve_all(&mut queue, 50);
    push(&mut queue, 'b', 1, 50);
    assert_eq!(serve_all(&mut queue, 6), "bababa");
}

#[test]
fn an_account_that_sends_one_slow_call_at_a_time_still_pays_for_it() {
    let mut queue = FairQueue::default();
    push(&mut queue, 'a', 5, 1);
    push(&mut queue, 'b', 1, 20);
    assert_eq!(serve_all(&mut queue, 2), "ab");
    push(&mut queue, 'a', 5, 1);
    assert_eq!(serve_all(&mut queue, 6), "bbbbab");
}

#[tokio::test]
async fn abandoned_calls_are_skipped_and_a_panic_fails_only_its_own_call() {
    let calls = CallQueue::start();
    let (release, released) = mpsc::channel::<()>();
    let first = calls.run("a", move || released.recv().is_ok());
    let made = Arc::new(AtomicUsize::new(0));
    let count = || {
        let made = made.clone();
        calls.run("a", move || made.fetch_add(1, SeqCst))
    };
    (0..64).for_each(|_| drop(count()));
    let panicking = calls.run("a", || -> usize { panic!("on purpose") });
    let awaited = count();
    release.send(()).unwrap();
    assert!(first.await.unwrap());
    assert!(panicking.await.is_err());
    assert_eq!(awaited.await.unwrap(), 0);
}

async fn two_domains() -> App {
    let app = App::with_domain().await;
    app.post("/v1/domains", json!({"domain": "other"}))
        .await
        .is(201);
    for path in [METRICS, OTHER_METRICS] {
        app.post(path, json!({"temp": 1})).await.is(200);
    }
    app
}

/// The operator's client, with the scheduler in front of the router.
fn scheduled(app: &App, backlog: &Arc<Backlog>) -> Client {
    let mut client = app.operator.clone();
    client.router = schedule_by_tenant(
        client.router,
        app.system(),
        Handle::current(),
        backlog.clone(),
    );
    client
}

fn no_backlog() -> Arc<Backlog> {
    Arc::new(Backlog::new(Duration::ZERO))
}

async fn eventually(mut is_true: impl AsyncFnMut() -> bool) {
    let poll = async {
        while !is_true().await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), poll)
        .await
        .expect("it never came true");
}

/// Blocks the DynamoDB calls of one operation whose body contains a given text, until it is
/// released.
struct CallBlocker {
    arrived: AtomicUsize,
    gate: Semaphore,
}

impl CallBlocker {
    fn on(app: &App, operation: &'static str, text: &'static str) -> Arc<Self> {
        let blocker = Arc::new(Self {
            arrived: AtomicUsize::new(0),
            gate: Semaphore::new(0),
        });
        let in_hook = blocker.clone();
        app.proxy.hook(move |call| {
            let blocker = in_hook.clone();
            async move {
                if call.operation == operation && call.body.to_string().contains(text) {
                    blocker.arrived.fetch_add(1, SeqCst);
                    blocker.gate.acquire().await.ok();
                }
                call.forward().await
            }
        });
        blocker
    }

    fn arrived(&self) -> usize {
        self.arrived.load(SeqCst)
    }

    async fn reaches(&self, count: usize) {
        eventually(async || self.arrived() >= count).await;
    }

    fn release(&self) {
        self.gate.close();
    }
}

fn send_many(
    client: &Client,
    count: usize,
    method: &'static str,
    path: &str,
    body: &str,
) -> JoinSet<u16> {
    let send = |_| {
        let client = client.clone();
        let path = path.to_owned();
        let body = body.to_owned();
        async move { client.send(method, &path, body).await.status }
    };
    (0..count).map(send).collect()
}

#[tokio::test]
async fn a_viewer_s_64_aggregates_run_four_at_a_time_and_hold_up_no_write_and_no_other_domain() {
    let app = two_domains().await;
    let client = scheduled(&app, &no_backlog());
    let viewer = client.with_token(&app.member("acme", "vera", "viewer").await.token.unwrap());
    let blocker = CallBlocker::on(&app, "Query", "acme.t1");
    let aggregates = send_many(
        &viewer,
        64,
        "GET",
        &format!("{METRICS}/aggregate?from=-10m"),
        "",
    );
    blocker.reaches(4).await;

    client.post(OTHER_METRICS, json!({"temp": 2})).await.is(200);
    client
        .get(&format!("{OTHER_METRICS}/aggregate"))
        .await
        .is(200);
    client.post(METRICS, json!({"temp": 2})).await.is(200);
    client.without_token().get("/health").await.is(200);
    assert_eq!(blocker.arrived(), 4);

    blocker.release();
    assert_eq!(aggregates.join_all().await, [200; 64]);
}

#[tokio::test]
async fn a_request_whose_client_hangs_up_makes_no_more_calls_and_frees_its_slot() {
    let app = two_domains().await;
    let client = scheduled(&app, &no_backlog());
    let blocker = CallBlocker::on(&app, "Query", "acme.t1");
    let mut aggregates = send_many(
        &client,
        64,
        "GET",
        &format!("{METRICS}/aggregate?from=-10m"),
        "",
    );
    blocker.reaches(4).await;
    aggregates.shutdown().await;
    client.get(THING).await.is(200);
    assert_eq!(blocker.arrived(), 4);
}

#[tokio::test]
async fn waiting_for_a_slot_uses_none_of_a_request_s_time() {
    let app = two_domains().await;
    let client = scheduled(&app, &no_backlog());
    let blocker = CallBlocker::on(&app, "UpdateItem", "acme.t1");
    let running = send_many(&client, 8, "POST", METRICS, r#"{"temp":2}"#);
    blocker.reaches(8).await;
    let waiting = send_many(&client, 8, "POST", METRICS, r#"{"temp":3}"#);
    client.post(OTHER_METRICS, json!({"temp": 2})).await.is(200);
    assert_eq!(blocker.arrived(), 8);
    app.advance(60);
    blocker.release();
    running.join_all().await;
    assert_eq!(waiting.join_all().await, [200; 8]);
}

#[tokio::test]
async fn a_key_uses_its_domain_s_slots_in_every_protocol() {
    let app = two_domains().await;
    let key = app
        .key(&format!("{THING}/keys"), json!({}))
        .await
        .token
        .unwrap();
    let client = scheduled(&app, &no_backlog());
    let blocker = CallBlocker::on(&app, "UpdateItem", "acme.t1");
    let mut all = vec![send_many(&client, 8, "POST", METRICS, r#"{"temp":2}"#)];
    blocker.reaches(8).await;
    let nobody = client.without_token();
    all.extend([
        send_many(
            &client.with_token(&key),
            1,
            "POST",
            METRICS,
            r#"{"temp":2}"#,
        ),
        send_many(&client, 1, "POST", "/write?db=acme", "m,thing=t1 temp=2"),
        send_many(&nobody, 1, "POST", &format!("/write?p={key}"), "m temp=2"),
        send_many(
            &nobody,
            1,
            "POST",
            &format!("/api/v1/{key}/telemetry"),
            r#"{"temp":2}"#,
        ),
        send_many(
            &nobody,
            1,
            "GET",
            &format!("/update?api_key={key}&field1=2"),
            "",
        ),
        send_many(
            &nobody,
            1,
            "POST",
            "/update",
            &format!("api_key={key}&field1=2"),
        ),
        send_many(
            &nobody,
            1,
            "POST",
            "/update.json",
            &json!({"api_key": key, "field1": 2}).to_string(),
        ),
        send_many(
            &nobody.with_header("x-thingspeakapikey", &key),
            1,
            "POST",
            "/update",
            "field1=2",
        ),
    ]);
    // These writes give the requests above plenty of time to reach the store, if they can.
    for _ in 0..10 {
        client.post(OTHER_METRICS, json!({"temp": 2})).await.is(200);
    }
    assert_eq!(blocker.arrived(), 8);
    blocker.release();
    for requests in all {
        assert!(
            requests
                .join_all()
                .await
                .iter()
                .all(|status| matches!(status, 200 | 204))
        );
    }
    assert!(blocker.arrived() >= 16);
}

#[tokio::test]
async fn a_key_in_a_large_body_or_beside_an_invalid_one_uses_its_domain_s_slots() {
    let app = two_domains().await;
    let key = app
        .key("/v1/domains/acme/keys", json!({"role": "viewer"}))
        .await
        .token
        .unwrap();
    let client = scheduled(&app, &no_backlog());
    let blocker = CallBlocker::on(&app, "Query", "acme.t1");
    let mut all = vec![send_many(
        &client,
        4,
        "GET",
        &format!("{METRICS}/aggregate?from=-10m"),
        "",
    )];
    blocker.reaches(4).await;
    let form = client
        .without_token()
        .with_header("content-type", "application/x-www-form-urlencoded");
    let query = "q=SELECT+temp+FROM+metrics+WHERE+thing='t1'+AND+time>now()-10m";
    let beside_invalid = form.with_header("x-thingspeakapikey", "tsd_not-a-real-key-at-all");
    all.extend([
        send_many(
            &form,
            1,
            "POST",
            "/query",
            &format!("p={key}&{query}{}", "&".repeat(20_000)),
        ),
        send_many(
            &beside_invalid,
            1,
            "POST",
            "/query",
            &format!("p={key}&{query}"),
        ),
    ]);
    // These writes give the requests above plenty of time to reach the store, if they can.
    for _ in 0..10 {
        client.post(OTHER_METRICS, json!({"temp": 2})).await.is(200);
    }
    assert_eq!(blocker.arrived(), 4);
    blocker.release();
    for requests in all {
        assert!(
            requests
                .join_all()
                .await
                .iter()
                .all(|status| *status == 200)
        );
    }
    assert!(blocker.arrived() >= 6);
}

#[tokio::test]
async fn health_waits_for_no_slot() {
    let app = two_domains().await;
    let key = app
        .key("/v1/domains/acme/keys", json!({"role": "viewer"}))
        .await
        .token
        .unwrap();
    let client = scheduled(&app, &no_backlog()).with_token(&key);
    let blocker = CallBlocker::on(&app, "Query", "acme.t1");
    let _aggregates = send_many(
        &client,
        4,
        "GET",
        &format!("{METRICS}/aggregate?from=-10m"),
        "",
    );
    blocker.reaches(4).await;
    let health = tokio::time::timeout(Duration::from_secs(60), client.get("/health")).await;
    health.expect("it waited").is(200);
    assert_eq!(blocker.arrived(), 4);
}

#[tokio::test]
async fn batches_and_long_polls_leave_a_domain_s_other_slots_free() {
    let app = two_domains().await;
    let key = app
        .key(&format!("{THING}/keys"), json!({}))
        .await
        .token
        .unwrap();
    let client = scheduled(&app, &no_backlog());
    let blocker = CallBlocker::on(&app, "UpdateItem", "essay");
    let batches = send_many(
        &client,
        10,
        "POST",
        METRICS,
        &json!({"essay": "a".repeat(20_000)}).to_string(),
    );
    let mut polls = send_many(
        &client.without_token(),
        10,
        "GET",
        &format!("/api/v1/{key}/attributes/updates"),
        "",
    );
    blocker.reaches(2).await;
    client.post(METRICS, json!({"temp": 2})).await.is(200);
    client.get(METRICS).await.is(200);
    assert_eq!(blocker.arrived(), 2);
    assert!(polls.try_join_next().is_none());
    blocker.release();
    assert_eq!(batches.join_all().await, [200; 10]);
}

#[tokio::test]
async fn only_callers_with_access_to_a_domain_use_its_share() {
    let app = two_domains().await;
    let acme: Name = "acme".parse().unwrap();
    let other: Name = "other".parse().unwrap();
    let member = app.member("acme", "vera", "viewer").await;
    let key = app
        .key("/v1/domains/acme/keys", json!({"role": "viewer"}))
        .await;
    let system: System = app.system();
    let tenant = async |client: &Client, named: &Name| {
        Tenant::of(
            &system,
            &Secret::parse(client.token.as_ref().unwrap()).unwrap(),
            Some(named),
            None,
        )
        .await
    };
    assert_eq!(tenant(&member, &acme).await, Tenant::Domain(acme.clone()));
    assert_eq!(
        tenant(&member, &other).await,
        Tenant::User("vera".parse().unwrap())
    );
    assert_eq!(tenant(&key, &other).await, Tenant::Domain(acme.clone()));
    assert_eq!(
        tenant(&app.operator, &other).await,
        Tenant::Domain(other.clone())
    );
    assert_eq!(
        tenant(&app.with_token("tsd_not-a-real-key-at-all"), &other).await,
        Tenant::Anonymous
    );
}

#[tokio::test]
async fn background_reads_see_every_write_and_a_batch_in_parts_costs_the_same() {
    let app = two_domains().await;
    app.proxy.embedded.open_readers(1).unwrap();
    let rows = readings(
        "2025-11-20T11:00:00Z",
        1,
        60,
        |n| json!({"n": n, "note": "a".repeat(1_500)}),
    );
    let whole = app
        .post(&format!("{OTHER_METRICS}?mode=replace"), &rows)
        .await
        .is(200);
    let in_parts = Account::background("acme")
        .scope(app.post(&format!("{METRICS}?mode=replace"), &rows))
        .await
        .is(200);
    assert_eq!(in_parts.cost()[1], whole.cost()[1]);
    let read = Account::background("acme").scope(app.all(METRICS)).await;
    assert_eq!(read.len(), 61);
    assert_eq!(read, app.all(OTHER_METRICS).await);
}

/// Two domains that each have a rule, after the worker has caught up.
async fn two_domains_with_rules() -> App {
    let app = two_domains().await;
    for domain in ["acme", "other"] {
        app.put(
            &format!("/v1/domains/{domain}/rules/warm"),
            json!({"field": "temp", "above": 8}),
        )
        .await
        .is(201);
    }
    app.run_worker().await;
    app
}

fn start_consumer(
    app: &App,
    backlog: &Arc<Backlog>,
) -> (oneshot::Sender<()>, JoinHandle<anyhow::Result<()>>) {
    let (stop, stopped) = oneshot::channel();
    let consumer = StreamConsumer {
        store: app.worker.clone(),
        stream: app.proxy.stream.clone(),
        backlog: backlog.clone(),
    };
    (stop, tokio::spawn(consumer.run(stopped.map(drop))))
}

async fn has_alert(app: &App, domain: &str) -> bool {
    !app.get(&format!("/v1/domains/{domain}/alerts"))
        .await
        .is(200)
        .items()
        .is_empty()
}

#[tokio::test]
async fn a_domain_whose_records_are_old_delays_only_its_own_writes_and_alerts() {
    check_back_pressure(Duration::ZERO, 10).await;
}

#[tokio::test]
async fn a_domain_whose_records_are_many_delays_only_its_own_writes_and_alerts() {
    check_back_pressure(Duration::MAX, 1_100).await;
}

async fn check_back_pressure(max_lag: Duration, records: i64) {
    let app = two_domains_with_rules().await;
    let backlog = Arc::new(Backlog::new(max_lag));
    app.post(
        METRICS,
        readings("2025-11-20T11:30:00Z", 1, records, |_| json!({"temp": 1})),
    )
    .await
    .is(200);
    app.post(METRICS, json!({"temp": 9})).await.is(200);
    app.post(OTHER_METRICS, json!({"temp": 9})).await.is(200);
    let blocker = CallBlocker::on(&app, "Query", "acme.t1");
    let _consumer = start_consumer(&app, &backlog);
    eventually(async || has_alert(&app, "other").await).await;
    assert!(!has_alert(&app, "acme").await);

    let order = Mutex::new(Vec::new());
    let client = scheduled(&app, &backlog);
    let held_back = async {
        client
            .post(
                METRICS,
                json!({"ts": "2025-11-20T11:00:00Z", "essay": "a".repeat(20_000)}),
            )
            .await
            .is(200);
        order.lock().unwrap().push("acme wrote");
    };
    let served = async {
        for _ in 0..5 {
            client.post(OTHER_METRICS, json!({"temp": 9})).await.is(200);
        }
        order.lock().unwrap().push("other wrote");
        blocker.release();
    };
    tokio::join!(held_back, served);
    assert_eq!(*order.lock().unwrap(), ["other wrote", "acme wrote"]);
    eventually(async || has_alert(&app, "acme").await).await;
    eventually(async || app.proxy.stream.read(1).await.unwrap().is_empty()).await;
}

#[tokio::test]
async fn stopping_releases_writes_that_wait_for_the_worker_and_keeps_unprocessed_records() {
    let app = two_domains_with_rules().await;
    let backlog = no_backlog();
    app.post(METRICS, json!({"temp": 9})).await.is(200);
    let blocker = CallBlocker::on(&app, "Query", "acme.t1");
    let (stop, following) = start_consumer(&app, &backlog);
    blocker.reaches(1).await;
    let acme: Name = "acme".parse().unwrap();
    let mut caught_up = Box::pin(backlog.caught_up(&acme));
    assert!(caught_up.as_mut().now_or_never().is_none());
    drop(stop);
    following.await.unwrap().unwrap();
    assert!(caught_up.now_or_never().is_some());
    assert!(!app.proxy.stream.read(1).await.unwrap().is_empty());
}

#[tokio::test]
async fn a_failing_record_holds_up_no_write_and_no_other_domain_and_survives_a_stop() {
    let app = two_domains_with_rules().await;
    let backlog = no_backlog();
    app.post(METRICS, json!({"temp": 9})).await.is(200);
    app.post(OTHER_METRICS, json!({"temp": 9})).await.is(200);
    app.proxy.hook(|call| async move {
        let fails = call.operation == "Query" && call.body.to_string().contains("acme.t1");
        if fails {
            DbReply::error(400, "ValidationException")
        } else {
            call.forward().await
        }
    });
    let (stop, following) = start_consumer(&app, &backlog);
    eventually(async || has_alert(&app, "other").await).await;
    let acme: Name = "acme".parse().unwrap();
    eventually(async || backlog.caught_up(&acme).now_or_never().is_some()).await;
    drop(stop);
    following.await.unwrap().unwrap();
    assert!(!has_alert(&app, "acme").await);

    app.proxy.unhook();
    let _consumer = start_consumer(&app, &no_backlog());
    eventually(async || has_alert(&app, "acme").await).await;
    assert_eq!(app.get("/v1/domains/other/alerts").await.items().len(), 1);
}

#[tokio::test]
async fn only_writes_to_large_rows_keep_their_slots_after_the_reply() {
    let app = two_domains().await;
    let at = app.now().to_string();
    // Nothing drives this runtime, so a pause never ends.
    let stopped = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .unwrap();
    let mut client = app.operator.clone();
    client.router = schedule_by_tenant(
        client.router,
        app.system(),
        stopped.handle().clone(),
        no_backlog(),
    );
    let merge = |path: &'static str, temp: u32| {
        let client = client.clone();
        let reading = json!({"timestamp": at, "temp": temp});
        tokio::spawn(async move { drop(client.post(path, reading).await.is(200)) })
    };

    for temp in 0..20 {
        merge(METRICS, temp).await.unwrap();
    }
    app.post(
        METRICS,
        json!({"timestamp": at, "essay": "a".repeat(100_000)}),
    )
    .await
    .is(200);
    for temp in 0..8 {
        merge(METRICS, temp).await.unwrap();
    }
    let ninth = merge(METRICS, 8);
    for temp in 0..20 {
        merge(OTHER_METRICS, temp).await.unwrap();
    }
    assert!(!ninth.is_finished());

    // This ends the pauses.
    stopped.shutdown_background();
    ninth.await.unwrap();
}
