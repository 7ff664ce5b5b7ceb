//! Random nights of a fridge, across a clock change, must raise exactly the alerts that a simple
//! model raises. The model steps through the minutes, and shares no code with the worker.
//! A preview of the rule must find the same alerts.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use fastrand::Rng;
use jiff::Timestamp;
use tokio::sync::Notify;

use super::{ALERTS, RULE_PREVIEW, Site};
use crate::support::*;

/// A night starts on Saturday at 20:00 UTC, and Berlin's clocks change five hours later.
const CLOCK_CHANGE_MINUTE: i64 = 300;
const NIGHT_MINUTES: i64 = 480;
const READING_INTERVAL: i64 = 5;
const HOLD: i64 = 7;
const CLEAR_FOR: i64 = 6;
const RESOLVE_AFTER: i64 = 12;
const GRACE: i64 = 10;
const AT_MOST: i64 = 45;

/// The properties that a night's rule has besides `outside`, and which night it is.
#[derive(Debug, Clone, Copy)]
struct Scenario {
    has_windows: bool,
    has_unless: bool,
    has_resolve_after: bool,
    has_waits: bool,
    is_spring: bool,
}

impl Scenario {
    fn new(seed: u64) -> Self {
        Self {
            has_windows: seed % 3 != 1,
            has_unless: seed % 3 != 2,
            has_resolve_after: seed % 4 >= 2,
            has_waits: seed % 5 >= 3,
            is_spring: seed.is_multiple_of(2),
        }
    }

    fn rule(self) -> Value {
        let minutes = |count: i64| format!("{count}m");
        let windows = json!([
            {"days": ["sat"], "from": "23:00", "to": "00:30"},
            {"days": ["sun"], "from": "01:30", "to": "02:30"},
            {"from": "04:00", "to": "05:30"},
        ]);
        let unless = json!({"field": "defrost", "equals": true, "grace": minutes(GRACE), "at_most": minutes(AT_MOST)});
        json!({
            "field": "temp",
            "outside": [2, 8],
            "during": self.has_windows.then_some(windows),
            "unless": self.has_unless.then_some(unless),
            "resolve_after": self.has_resolve_after.then(|| minutes(RESOLVE_AFTER)),
            "for": self.has_waits.then(|| minutes(HOLD)),
            "clear_for": self.has_waits.then(|| minutes(CLEAR_FOR)),
        })
    }

    fn start_second(self) -> i64 {
        let day = if self.is_spring {
            "2026-03-28"
        } else {
            "2026-10-24"
        };
        let start: Timestamp = format!("{day}T20:00:00Z").parse().unwrap();
        start.as_second()
    }

    fn is_open(self, minute: i64) -> bool {
        let is_summer_time = self.is_spring == (minute >= CLOCK_CHANGE_MINUTE);
        let since_midnight = minute - 240 + if is_summer_time { 120 } else { 60 };
        let windows = [-60..30, 90..150, 240..330];
        !self.has_windows || windows.iter().any(|open| open.contains(&since_midnight))
    }
}

/// What the rule should have done so far. All times are minutes of the night.
#[derive(Default)]
struct Model {
    wrong_since: Option<i64>,
    last_wrong: i64,
    good_since: Option<i64>,
    is_defrosting: bool,
    grace_until: i64,
    excused_since: Option<i64>,
    fired_at: Option<i64>,
    /// When each alert that has ended fired and resolved.
    alerts: Vec<[i64; 2]>,
}

impl Model {
    fn take_temperature(&mut self, minute: i64, temp: i64) {
        if (2..=8).contains(&temp) {
            self.wrong_since = None;
            self.good_since.get_or_insert(minute);
        } else {
            self.wrong_since.get_or_insert(minute);
            self.last_wrong = minute;
            self.good_since = None;
        }
    }

    fn take_defrost(&mut self, minute: i64, is_defrosting: bool) {
        if self.is_defrosting && !is_defrosting {
            self.grace_until = minute + GRACE;
        }
        self.is_defrosting = is_defrosting;
    }

    fn step(&mut self, minute: i64, scenario: Scenario) {
        let is_excused = self.is_defrosting || minute < self.grace_until;
        self.excused_since = is_excused.then(|| self.excused_since.unwrap_or(minute));
        let is_suppressed = scenario.has_unless
            && self
                .excused_since
                .is_some_and(|since| minute < since + AT_MOST);
        let has_expired = scenario.has_resolve_after && minute >= self.last_wrong + RESOLVE_AFTER;
        if has_expired {
            self.wrong_since = None;
        }
        let has_lasted = |since: Option<i64>, wait: i64| {
            since.is_some_and(|since| minute >= since + wait * i64::from(scenario.has_waits))
        };
        match self.fired_at {
            Some(fired_at) if has_expired || has_lasted(self.good_since, CLEAR_FOR) => {
                self.alerts.push([fired_at, minute]);
                self.fired_at = None;
            }
            None if has_lasted(self.wrong_since, HOLD)
                && scenario.is_open(minute)
                && !is_suppressed =>
            {
                self.fired_at = Some(minute);
            }
            _ => {}
        }
    }
}

/// Runs the worker, but kills it just before or just after its write number `fatal_write`.
async fn run_until_killed(site: &Site, fatal_write: usize, is_written: bool) {
    let writes = AtomicUsize::new(0);
    let died = Arc::new(Notify::new());
    let signal = died.clone();
    site.proxy.hook(move |call| {
        let is_read = ["Query", "GetItem", "BatchGetItem"].contains(&call.operation.as_str());
        let is_fatal = !is_read && writes.fetch_add(1, SeqCst) == fatal_write;
        let signal = signal.clone();
        async move {
            if !is_fatal {
                return call.forward().await;
            }
            if is_written {
                call.forward().await;
            }
            signal.notify_one();
            std::future::pending().await
        }
    });
    tokio::select! { () = site.run_for(0) => {}, () = died.notified() => {} }
    site.proxy.unhook();
}

async fn prepare(scenario: Scenario) -> Site {
    let mut site = Site::new(scenario.rule()).await;
    site.patch("/v1/domains/acme", json!({"timezone": "Europe/Berlin"}))
        .await
        .is(200);
    site.post("/v1/domains/acme/things", json!({"thing": "t1"}))
        .await
        .is(201);
    site.run_for(120).await;
    site.advance(scenario.start_second() - site.now().as_second());
    site.app.sign_in().await;
    site
}

/// Sends a night's readings, with outages, resends and kills, and returns the model's alerts.
async fn live_through_night(site: &Site, scenario: Scenario, random: &mut Rng) -> Vec<[i64; 2]> {
    let mut model = Model::default();
    let mut temp = 5;
    let mut readings = Vec::new();
    let mut sent_count = 0;
    let mut offline_until = 0;
    for minute in 0..NIGHT_MINUTES {
        if minute % READING_INTERVAL != 0 {
            model.step(minute, scenario);
            continue;
        }
        let timestamp = scenario.start_second() + minute * 60;
        site.advance(timestamp - site.now().as_second());
        let is_morning = minute >= NIGHT_MINUTES - 20;
        if is_morning {
            temp = 5;
        } else if random.u8(..4) == 0 {
            temp = [0, 2, 8, 9, 12][random.usize(..5)];
        }
        // The defrost flag is sent only now and then, in a reading of its own or with a temperature.
        let mut reading = json!({"timestamp": timestamp});
        if random.u8(..4) == 0 {
            let is_defrosting = random.bool();
            model.take_defrost(minute, is_defrosting);
            reading["defrost"] = json!(is_defrosting);
        }
        let is_online = minute >= offline_until || is_morning;
        let has_backlog = sent_count < readings.len();
        if random.bool() || is_morning || (is_online && has_backlog) {
            model.take_temperature(minute, temp);
            reading["temp"] = json!(temp);
        }
        model.step(minute, scenario);

        let has_temp = reading.get("temp").is_some();
        if has_temp || reading.get("defrost").is_some() {
            readings.push(reading);
        }
        if is_online && sent_count < readings.len() {
            let resent = if has_temp { random.usize(..3) } else { 0 };
            let mut batch = readings[sent_count.saturating_sub(resent)..].to_vec();
            random.shuffle(&mut batch);
            site.post(METRICS, json!(batch)).await.is(200);
            sent_count = readings.len();
        }
        // An outage starts only while all is well. Otherwise a timer would rightly act on the last
        // value that arrived, which the model does not know.
        let is_well = model.wrong_since.is_none() && model.fired_at.is_none();
        if is_online && is_well && random.u8(..12) == 0 {
            offline_until = minute + random.i64(15..150);
        }
        if random.u8(..5) == 0 {
            run_until_killed(site, random.usize(..4), random.bool()).await;
        } else {
            site.run_for(0).await;
        }
    }
    site.run_for(300).await;
    model.alerts
}

/// `MODEL_SEEDS` sets the number of nights, for a longer run.
#[tokio::test]
async fn random_nights_raise_exactly_the_alerts_of_the_model() {
    let seeds = std::env::var("MODEL_SEEDS").map_or(6, |count| count.parse().unwrap());
    let mut alert_count = 0;
    for seed in 0..seeds {
        let scenario = Scenario::new(seed);
        let site = prepare(scenario).await;
        let expected = live_through_night(&site, scenario, &mut Rng::with_seed(seed)).await;

        let alerts = site.all(ALERTS).await;
        let minute_of = |at: &Value| {
            let at: Timestamp = at.as_str().unwrap_or(NOW).parse().unwrap();
            (at.as_second() - scenario.start_second()) / 60
        };
        let span = |alert: &Value| [&alert["fired_at"], &alert["resolved_at"]].map(minute_of);
        let spans = Vec::from_iter(alerts.iter().rev().map(span));
        assert_eq!(spans, expected, "seed {seed}: {scenario:?}");

        let preview = site.post(RULE_PREVIEW, scenario.rule()).await.is(200);
        let previewed = preview["alerts"].as_array().unwrap().iter().rev();
        assert_eq!(Vec::from_iter(previewed.map(span)), expected, "seed {seed}");

        let received = site.receiver.received();
        for alert in alerts.iter().filter(|alert| alert["late"] == false) {
            for kind in ["alert.fired", "alert.resolved"] {
                let notice = json!({"type": kind, "data": {"id": alert["id"]}});
                let is_delivered = received.iter().any(|call| contains(&call.json, &notice));
                assert!(is_delivered, "seed {seed}: {notice}");
            }
        }
        alert_count += alerts.len() as u64;
    }
    assert!(alert_count >= seeds, "only {alert_count} alerts");
}
