//! Random requests by all kinds of callers, on a store that fails as DynamoDB may, against a plain model.
//!
//! `CHAOS_SEEDS=0..100 cargo test chaos -- --nocapture` runs it for longer. A seed fixes the requests' generator and the
//! faults' generator. Which of a request's parallel calls a fault strikes can still vary.

mod moves;
mod scenes;
mod truth;
mod weather;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use alerting::notify::Notifier;
use fastrand::Rng;
use futures_util::{StreamExt, stream};
use shared::access::System;
use store::TimeBudget;

use self::{
    moves::{DOMAINS, Move, THINGS, USERS},
    truth::{Truth, Who},
    weather::Weather,
};
use crate::support::*;

const STEPS: u64 = 500;
/// Seeds run side by side, since much of their time is back-off.
const AT_ONCE: usize = 48;

struct Run {
    app: App,
    weather: Arc<Mutex<Weather>>,
    random: Rng,
    truth: Truth,
    callers: Vec<(Who, Client)>,
    statuses: BTreeMap<u16, usize>,
}

/// The last reply, with the items of all pages.
async fn send(client: &Client, step: &Move) -> (Reply, Value) {
    let mut path = step.path.clone();
    let mut items = Vec::new();
    loop {
        let body = match &step.body {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            json => json.to_string(),
        };
        let reply = client.send(step.method, &path, body).await;
        items.extend(reply["items"].as_array().cloned().unwrap_or_default());
        let Some(cursor) = reply["next"].as_str() else {
            return (reply, json!(items));
        };
        path = format!("{}&cursor={cursor}", step.path);
    }
}

impl Run {
    async fn new(seed: u64) -> Self {
        let app = App::new().await;
        let mut callers = vec![(Who::Operator, app.operator.clone())];
        for user in USERS {
            callers.push((Who::User(user), app.user(user).await));
        }
        let weather = Weather::over(&app, seed);
        let random = Rng::with_seed(seed);
        Self {
            app,
            weather,
            random,
            truth: Truth::new(),
            callers,
            statuses: BTreeMap::new(),
        }
    }

    fn advance(&self, seconds: i64) {
        self.app.advance(seconds);
        self.weather.lock().unwrap().now = self.app.now().as_second();
    }

    fn set_faults(&self, is_on: bool) {
        self.weather.lock().unwrap().is_on = is_on;
    }

    /// A 503 promises nothing, so it is sent again. The flag tells of that: the first try may have been carried out.
    async fn insist(&mut self, client: &Client, step: &Move) -> (Reply, Value, bool) {
        let (reply, items) = send(client, step).await;
        *self.statuses.entry(reply.status).or_default() += 1;
        if reply.status != 503 {
            return (reply, items, false);
        }
        self.set_faults(false);
        let (reply, items) = send(client, step).await;
        self.set_faults(true);
        (reply, items, true)
    }

    async fn request(&mut self, number: u64) -> Result<(), String> {
        let index = if self.random.bool() {
            0
        } else {
            self.random.usize(..self.callers.len())
        };
        let (who, client) = self.callers[index].clone();
        let mut after = self.truth.clone();
        let step = moves::pick(
            &mut self.random,
            who,
            &mut after,
            (self.app.now().as_second(), number),
        );
        let (mut reply, items, is_repeat) = self.insist(&client, &step).await;
        // The model does not know whether a removed admin leaves keys or channels behind.
        if step.method == "DELETE" && reply.status == 200 && reply["left_behind"].is_array() {
            reply.status = 204;
        }
        let was_done = is_repeat
            && step.status < 300
            && step.method != "GET"
            && [200, 403, 404, 409].contains(&reply.status);
        let shown = if step.shows.is_array() {
            &items
        } else {
            &reply.json
        };
        if reply["code"] == "being_deleted" && step.status < 300 {
            return Ok(());
        } else if !was_done
            && (reply.status != step.status
                || (reply.status == 200 && !contains(shown, &step.shows)))
        {
            let Move {
                method,
                path,
                status,
                shows,
                ..
            } = &step;
            return Err(format!(
                "{who:?} {method} {path}: expected {status} {shows}, got {} {shown} {}",
                reply.status, reply["detail"]
            ));
        }
        self.truth = after;
        self.callers.extend(
            step.issues
                .zip(reply["token"].as_str())
                .map(|(who, token)| (who, client.with_token(token))),
        );
        if index > USERS.len() && self.random.u8(..20) == 0 {
            self.set_faults(false);
            client.delete("/v1/me/token").await;
            self.set_faults(true);
            self.callers[index].0 = Who::Revoked;
            self.advance(5);
        }
        // Changes to access take 5 seconds. Readings take none.
        self.advance(if step.method == "GET" || step.path.contains("/metrics") {
            0
        } else {
            5
        });
        Ok(())
    }

    /// Whatever fails here comes back by itself.
    async fn run_worker(&self) {
        let system = System::new(self.app.worker.with_budget(TimeBudget::WORKER));
        thingstead::serve::next_batch(&system, &self.app.proxy.stream, false)
            .await
            .unwrap();
        run_tick(&system, &Notifier::default()).await.ok();
    }

    /// Once the faults have ceased and the worker has caught up, all that it derives is right, and nothing deleted is left.
    async fn check_at_rest(&self) -> Result<(), String> {
        self.set_faults(false);
        for _ in 0..12 {
            self.app.drain_stream().await;
            self.advance(130);
            self.run_worker().await;
        }
        for (name, thing) in DOMAINS
            .iter()
            .flat_map(|name| THINGS.map(|thing| (name, thing)))
        {
            let domain = self.truth.get(name);
            let one = domain.and_then(|domain| domain.things.get(thing));
            let base = format!("/v1/domains/{name}");
            let latest = self
                .app
                .get(&format!("{base}/things/{thing}/metrics/latest"))
                .await;
            let firing = self
                .app
                .get(&format!("{base}/alerts?state=firing&thing={thing}"))
                .await["items"]
                .as_array()
                .map_or(0, Vec::len);
            let should_fire = domain.is_some_and(|domain| domain.has_rule)
                && one.is_some_and(|one| one.is_alarming());
            let expected = (
                one.map_or(Value::Null, |one| one.latest()),
                usize::from(should_fire),
            );
            if (latest["fields"].clone(), firing) != expected {
                return Err(format!(
                    "{name} {thing} at rest: expected {expected:?}, got {} and {firing} firing",
                    latest.json
                ));
            }
        }
        let things = || {
            self.truth
                .values()
                .flat_map(|domain| domain.things.values())
        };
        let expected = [
            self.truth.len(),
            things().count(),
            things().map(|thing| thing.rows.len()).sum(),
        ];
        let found = [
            self.app.items("domains").await.len(),
            self.app.items("things").await.len(),
            self.app.items("metrics").await.len(),
        ];
        (found == expected).then_some(()).ok_or_else(|| {
            format!("the tables hold {found:?} domains, things and rows, and not {expected:?}")
        })
    }
}

async fn run_seed(seed: u64) -> Result<Run, String> {
    let mut run = Run::new(seed).await;
    for number in 1..=STEPS {
        run.advance(1);
        let outcome = if run.random.u8(..12) == 0 {
            run.scene(number).await
        } else {
            run.request(number).await
        };
        outcome.map_err(|wrong| format!("seed {seed}, step {number}: {wrong}"))?;
        if run.random.u8(..12) == 0 {
            run.advance(20);
            run.run_worker().await;
        }
    }
    run.check_at_rest()
        .await
        .map_err(|wrong| format!("seed {seed}: {wrong}"))?;
    Ok(run)
}

#[tokio::test]
async fn no_reply_is_wrong_and_nothing_is_lost_or_returns_whatever_the_store_does() {
    let seeds = std::env::var("CHAOS_SEEDS").unwrap_or("0..2".into());
    let (first, end) = seeds.split_once("..").expect("CHAOS_SEEDS is FIRST..END");
    let mut runs = stream::iter(first.parse().unwrap()..end.parse().unwrap())
        .map(run_seed)
        .buffer_unordered(AT_ONCE);
    let mut struck = BTreeMap::new();
    let mut statuses = BTreeMap::new();
    let mut wrong = 0;
    while let Some(run) = runs.next().await {
        let Ok(run) = run.inspect_err(|what| println!("{what}")) else {
            wrong += 1;
            continue;
        };
        run.weather
            .lock()
            .unwrap()
            .struck
            .iter()
            .for_each(|(fault, count)| *struck.entry(*fault).or_insert(0) += count);
        run.statuses
            .iter()
            .for_each(|(status, count)| *statuses.entry(*status).or_insert(0) += count);
    }
    println!(
        "{} requests: {statuses:?}\nfaults: {struck:?}",
        statuses.values().sum::<usize>()
    );
    assert_eq!((wrong, struck.len()), (0, 9));
    assert!(
        [200, 201, 202, 401, 403, 404, 503]
            .iter()
            .all(|status| statuses.contains_key(status))
    );
}
