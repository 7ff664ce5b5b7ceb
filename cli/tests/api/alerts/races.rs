//! Each change of an alert's state is recorded once and delivered at least once, even if stream
//! records are repeated or reordered, or workers race or crash.

use std::{
    collections::BTreeSet,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use shared::access::System;
use store::TimeBudget;
use tokio::sync::Notify;

use super::{ALERTS, Site};
use crate::support::*;

/// Temperatures one minute apart. If the rule has a `for` duration, the single 9 is too brief to
/// fire.
const VALUES: [i64; 14] = [1, 9, 9, 9, 7, 5, 5, 9, 1, 9, 9, 9, 5, 5];

async fn prepare(has_hold: bool) -> (Site, Vec<String>) {
    let hold = has_hold.then_some("90s");
    let site = Site::new(
        json!({"field": "temp", "above": 8, "clear_at": 6, "for": hold, "clear_for": hold}),
    )
    .await;
    site.post("/v1/domains/acme/things", json!({"thing": "t1"}))
        .await
        .is(201);
    site.run_for(120).await;
    site.advance(13 * 60);
    let values = readings(
        "2025-11-20T12:02:00Z",
        60,
        14,
        |index| json!({"temp": VALUES[index as usize]}),
    );
    site.post(METRICS, values).await.is(200);
    let records = site.proxy.stream.read(100).await.unwrap();
    site.proxy
        .stream
        .consume(records[13].position)
        .await
        .unwrap();
    (
        site,
        records.into_iter().map(|record| record.json).collect(),
    )
}

/// Processes the records in a new worker, which shares no cache with other workers.
async fn handle(site: &Site, records: &[String]) {
    let records = Vec::from_iter(
        records
            .iter()
            .map(|record| serde_json::from_str(record).unwrap()),
    );
    let system = System::new(site.store("worker").with_budget(TimeBudget::WORKER));
    assert_eq!(
        thingstead_worker::stream::handle(&system, &records).await,
        None
    );
}

async fn check(site: &Site, has_hold: bool, what: &str) {
    site.settle().await;
    let alerts = site.all(ALERTS).await;
    let clock = |at: &Value| {
        at.as_str()
            .unwrap_or_default()
            .get(14..19)
            .unwrap_or_default()
            .to_owned()
    };
    let spans = Vec::from_iter(alerts.iter().rev().map(|alert| {
        format!(
            "{}-{}",
            clock(&alert["fired_at"]),
            clock(&alert["resolved_at"])
        )
    }));
    let expected = if has_hold {
        &["04:30-08:30", "12:30-15:30"][..]
    } else {
        &["03:00-07:00", "09:00-10:00", "11:00-14:00"]
    };
    assert_eq!(spans, expected, "{what}");
    let received = site.receiver.received();
    let ids = BTreeSet::from_iter(
        received
            .iter()
            .map(|received| received.headers["webhook-id"].to_str().unwrap().to_owned()),
    );
    let expected_ids = alerts.iter().flat_map(|alert| {
        ["fired0", "resolved0"].map(|kind| format!("msg_{}_{kind}", alert["id"].as_str().unwrap()))
    });
    assert_eq!(ids, expected_ids.collect(), "{what}");
}

#[tokio::test]
async fn repeated_and_reordered_records_on_two_workers_give_the_same_alerts() {
    for seed in 0..12 {
        let has_hold = seed % 2 == 0;
        let mut random = fastrand::Rng::with_seed(seed);
        let (site, mut records) = prepare(has_hold).await;
        records.extend(Vec::from_iter(
            (0..8).map(|_| records[random.usize(..14)].clone()),
        ));
        random.shuffle(&mut records);
        let (first, second) = records.split_at(11);
        let worker = async |records: &[String], size| {
            for batch in records.chunks(size) {
                handle(&site, batch).await;
            }
        };
        tokio::join!(
            worker(first, random.usize(1..5)),
            worker(second, random.usize(1..5)),
            site.tick()
        );
        check(&site, has_hold, &format!("seed {seed}")).await;
    }
}

/// Only a write changes what a crash leaves behind, so the worker is killed before and after each
/// write.
#[tokio::test]
async fn killing_the_worker_at_any_write_gives_the_same_alerts() {
    for step in 0.. {
        let (site, records) = prepare(true).await;
        let count = Arc::new(AtomicUsize::new(0));
        let died = Arc::new(Notify::new());
        let signal = died.clone();
        site.proxy.hook(move |call| {
            let is_read = ["Query", "GetItem", "BatchGetItem"].contains(&call.operation.as_str());
            let number = if is_read {
                count.load(SeqCst).min(step / 2 + 1)
            } else {
                count.fetch_add(1, SeqCst)
            };
            let signal = signal.clone();
            async move {
                if number < step / 2 || (is_read && number == step / 2) {
                    return call.forward().await;
                }
                if number == step / 2 {
                    if step % 2 == 1 {
                        call.forward().await;
                    }
                    signal.notify_one();
                }
                std::future::pending().await
            }
        });
        let mut is_consumed = false;
        let work = async {
            handle(&site, &records).await;
            is_consumed = true;
            site.run_for(120).await;
        };
        let survived = tokio::select! { () = work => true, () = died.notified() => false };
        site.proxy.unhook();
        if !is_consumed {
            handle(&site, &records).await;
        }
        check(&site, true, &format!("step {step}")).await;
        if survived {
            assert!(step > 30, "it took only {step} steps");
            return;
        }
    }
}

/// Removes the waiting records from the stream, and returns them.
async fn take_records(site: &Site) -> Vec<String> {
    let records = site.proxy.stream.read(100).await.unwrap();
    site.proxy
        .stream
        .consume(records.last().unwrap().position)
        .await
        .unwrap();
    records.into_iter().map(|record| record.json).collect()
}

/// While one worker records the state changes of a batch, a second worker gets a new row within
/// that batch's time range, and loses every conditional write.
#[tokio::test]
async fn a_breach_that_is_written_into_a_batch_during_its_replay_gets_an_alert() {
    let site = Site::new(json!({"field": "temp", "above": 8})).await;
    site.post("/v1/domains/acme/things", json!({"thing": "t1"}))
        .await
        .is(201);
    site.run_for(120).await;
    site.advance(15 * 60);
    let values = readings(
        "2025-11-20T12:02:00Z",
        60,
        15,
        |index| json!({"temp": if index % 3 == 0 { 9 } else { 1 }}),
    );
    site.post(METRICS, values).await.is(200);
    let batch = take_records(&site).await;

    let [is_replaying, second_has_judged, first_is_done] =
        [(); 3].map(|()| Arc::new(Notify::new()));
    let signals = [&is_replaying, &second_has_judged, &first_is_done].map(Arc::clone);
    let transactions = AtomicUsize::new(0);
    site.proxy.hook(move |call| {
        let number =
            (call.operation == "TransactWriteItems").then(|| transactions.fetch_add(1, SeqCst));
        let [is_replaying, second_has_judged, first_is_done] = signals.clone();
        async move {
            if number == Some(1) {
                is_replaying.notify_one();
                second_has_judged.notified().await;
            } else if number == Some(2) {
                second_has_judged.notify_one();
                first_is_done.notified().await;
            }
            call.forward().await
        }
    });
    let first = async {
        handle(&site, &batch).await;
        first_is_done.notify_one();
    };
    let second = async {
        is_replaying.notified().await;
        site.post(
            METRICS,
            json!({"timestamp": "2025-11-20T12:06:30Z", "temp": 20}),
        )
        .await
        .is(200);
        handle(&site, &take_records(&site).await).await;
    };
    tokio::join!(first, second);

    site.settle().await;
    let alerts = site.all(ALERTS).await;
    assert_eq!(column(&alerts, "value"), json!([9, 9, 9, 20, 9, 9]));
    assert_eq!(alerts[3]["late"], true);
}
