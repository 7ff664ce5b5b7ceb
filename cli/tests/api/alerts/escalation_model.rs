//! Compares escalation and snoozing with a simple model, under random readings, acknowledgements,
//! snoozes, outages and killed workers.

use std::{
    collections::BTreeSet,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use jiff::SignedDuration;
use store::{text, time_key::sort_key};
use tokio::sync::Notify;

use super::{
    Receiver,
    escalation::{EscalatingSite, too_warm},
    snoozes::SNOOZE,
};
use crate::support::*;

const SEEDS: u64 = 4;
const ROUNDS: usize = 25;
/// With the durations below, no timer is ever due when a new lease would end.
const LEASE_SECONDS: i64 = 120;
const SNOOZE_SECONDS: [i64; 3] = [60, 200, 500];
const ROUND_SECONDS: i64 = 130;
/// The waits of the steps to `boss` and `owner`.
const STEP_SECONDS: [i64; 2] = [180, 360];

#[derive(Default)]
struct ModelAlert {
    is_announced: bool,
    is_acknowledged: bool,
    is_snoozed: bool,
    counts_from: i64,
    steps_taken: usize,
}

#[derive(Default)]
struct Model {
    seed: u64,
    now: i64,
    snoozed_until: i64,
    is_warm: bool,
    alert: Option<ModelAlert>,
    /// What `ops`, `boss` and `owner` must have heard.
    heard: [Vec<&'static str>; 3],
}

impl Model {
    fn is_snoozed(&self) -> bool {
        self.now < self.snoozed_until
    }

    /// Does what is due now.
    fn run_worker(&mut self) {
        let is_snoozed = self.is_snoozed();
        if !self.is_warm {
            if let Some(alert) = self.alert.take().filter(|alert| alert.is_announced) {
                for heard in &mut self.heard[..=alert.steps_taken] {
                    heard.push("resolved");
                }
            }
            return;
        }
        let alert = self.alert.get_or_insert_default();
        let was_snoozed = std::mem::replace(&mut alert.is_snoozed, is_snoozed);
        if is_snoozed {
            return;
        }
        if was_snoozed || !alert.is_announced {
            alert.is_announced = true;
            alert.counts_from = self.now;
            let steps = if alert.is_acknowledged {
                0
            } else {
                alert.steps_taken
            };
            for heard in &mut self.heard[..=steps] {
                heard.push("fired");
            }
        }
        while let Some(wait) = STEP_SECONDS.get(alert.steps_taken)
            && !alert.is_acknowledged
            && alert.counts_from + wait <= self.now
        {
            alert.steps_taken += 1;
            self.heard[alert.steps_taken].push("fired");
        }
    }
}

/// The receiver's notifications, without the repeats that a kill after sending causes.
fn heard(receiver: &Receiver) -> Vec<String> {
    let mut seen = BTreeSet::new();
    let mut requests = receiver.received();
    requests.retain(|request| seen.insert(request.headers["webhook-id"].clone()));
    let kinds = requests
        .iter()
        .map(|request| request.json["type"].as_str().unwrap());
    kinds.map(|kind| kind.replace("alert.", "")).collect()
}

/// Runs a tick, and kills it just before or just after one of its writes.
async fn run_killed_tick(site: &EscalatingSite, random: &mut fastrand::Rng) {
    let fatal_write = random.usize(..6);
    let is_applied = random.bool();
    let writes = AtomicUsize::new(0);
    let died = Arc::new(Notify::new());
    let signal = died.clone();
    site.proxy.hook(move |call| {
        let is_read = ["Query", "GetItem", "BatchGetItem"].contains(&call.operation.as_str());
        let number = if is_read {
            0
        } else {
            writes.fetch_add(1, SeqCst)
        };
        let signal = signal.clone();
        async move {
            if is_read || number < fatal_write {
                return call.forward().await;
            }
            if number == fatal_write {
                if is_applied {
                    call.forward().await;
                }
                signal.notify_one();
            }
            std::future::pending().await
        }
    });
    tokio::select! { _ = site.tick() => {}, () = died.notified() => {} }
    site.proxy.unhook();
}

/// Ends the leases of a killed worker. Waiting for that would move the clock, and the model would
/// then depend on where the worker died.
async fn end_leases(site: &EscalatingSite) {
    let lease_end = text(sort_key(
        site.now() + SignedDuration::from_secs(LEASE_SECONDS),
    ));
    for mut job in site.items("jobs").await {
        if job["due"] == lease_end {
            job.insert("due".into(), text(sort_key(site.now())));
            let put = site.dynamodb.put_item().table_name(site.table("jobs"));
            put.set_item(Some(job)).send().await.unwrap();
        }
    }
}

/// Runs two workers at once, sometimes after a third was killed, and compares with the model.
async fn run_workers(site: &EscalatingSite, model: &mut Model, random: &mut fastrand::Rng) {
    if random.u8(..3) == 0 {
        run_killed_tick(site, random).await;
        end_leases(site).await;
    }
    let (first, second) = tokio::join!(site.tick(), site.tick());
    assert_eq!(first.failed + second.failed, 0);
    model.run_worker();
    let actual = [&site.receiver, &site.boss, &site.owner].map(heard);
    assert_eq!(
        actual, model.heard,
        "seed {}, second {}",
        model.seed, model.now
    );
}

async fn act(site: &EscalatingSite, model: &mut Model, random: &mut fastrand::Rng) {
    match random.u8(..12) {
        0..=5 if !model.is_warm || random.u8(..4) == 0 => {
            model.is_warm = !model.is_warm;
            let temp = if model.is_warm { 9 } else { 1 };
            site.post(METRICS, json!({"temp": temp})).await.is(200);
            site.drain_stream().await;
        }
        6 => {
            if let Some(alert) = &mut model.alert {
                alert.is_acknowledged = true;
                site.acknowledge().await;
            }
        }
        7 | 8 => {
            let seconds = random.choice(SNOOZE_SECONDS).unwrap();
            let status = if model.is_snoozed() { 200 } else { 201 };
            model.snoozed_until = model.now + seconds;
            site.put(SNOOZE, json!({"until": format!("+{seconds}s")}))
                .await
                .is(status);
        }
        9 if model.is_snoozed() => {
            model.snoozed_until = model.now;
            site.delete(SNOOZE).await.is(204);
        }
        _ => {}
    }
}

#[tokio::test]
async fn every_channel_hears_what_the_model_says() {
    let mut escalations = 0;
    for seed in 0..SEEDS {
        let mut random = fastrand::Rng::with_seed(seed);
        let site = EscalatingSite::new(too_warm()).await;
        let mut model = Model {
            seed,
            ..Model::default()
        };
        for _ in 0..ROUNDS {
            let is_outage = random.u8(..8) == 0;
            let seconds = ROUND_SECONDS * if is_outage { 5 } else { 1 };
            site.advance(seconds);
            model.now += seconds;
            run_workers(&site, &mut model, &mut random).await;
            site.advance(1);
            model.now += 1;
            act(&site, &mut model, &mut random).await;
            run_workers(&site, &mut model, &mut random).await;
        }
        escalations += model.heard[2].len();
    }
    assert!(escalations > 0, "no alert reached the last step");
}
