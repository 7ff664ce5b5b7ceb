//! One run: who is under way, whose call goes next, and when answers must be right.

use std::collections::BTreeSet;

use alerting::notify::Notifier;
use fastrand::Rng;
use shared::access::System;
use store::TimeBudget;

use super::{
    actor::{self, Actor},
    truth::Truth,
};
use crate::support::{
    proxy::{DbCall, DbReply},
    *,
};

/// Changes to the calls on the wire, which amount to the faults that the design rules out.
#[derive(Clone, Copy, PartialEq)]
pub enum Sabotage {
    None,
    /// A request's writes of rows are held back until it has done all else.
    RowsLast,
    NoClaimCheck,
    NoVersionCheck,
}

pub enum Role {
    Request {
        after: Truth,
        held: Vec<DbCall>,
    },
    /// With the shard, and the position in it that success reaches. A repeat of old records has neither.
    Stream(Option<(usize, usize)>),
    Tick,
}

pub struct World {
    pub app: App,
    pub random: Rng,
    pub truth: Truth,
    /// Days that another tool or a failed request changed since the worker was last idle.
    pub unseen_days: BTreeSet<String>,
    sabotage: Sabotage,
    actors: Vec<(Role, Actor)>,
    /// Each with its records, and how many of them are done. Only one item's records keep their order.
    shards: [(Vec<String>, usize); 2],
}

impl World {
    pub async fn new(seed: u64, sabotage: Sabotage) -> Self {
        let app = App::with_domain().await;
        let mut truth = Truth::default();
        let history = readings("2025-11-17T00:00:00Z", 3_600, 84, |_| json!({"a": 1}));
        let seconds = history
            .as_array()
            .unwrap()
            .iter()
            .map(|reading| reading["timestamp"].as_i64().unwrap());
        truth
            .rows
            .extend(seconds.map(|second| ((second, true), [("a".into(), 1)].into())));
        app.post(&format!("{METRICS}?mode=replace"), history)
            .await
            .is(200);
        actor::install(&app.proxy);
        let (unseen_days, actors, shards) = Default::default();
        Self {
            app,
            random: Rng::with_seed(seed),
            truth,
            unseen_days,
            sabotage,
            actors,
            shards,
        }
    }

    pub fn now(&self) -> i64 {
        self.app.now().as_second()
    }

    pub fn start(&mut self, role: Role, actor: Actor) {
        self.actors.push((role, actor));
    }

    fn has(&self, is: impl Fn(&Role) -> bool) -> bool {
        self.actors.iter().any(|(role, _)| is(role))
    }

    fn has_request(&self) -> bool {
        self.has(|role| matches!(role, Role::Request { .. }))
    }

    pub async fn run(mut self, steps: usize) -> Result<(), String> {
        for step in 1..=steps {
            let result = if step % 25 == 0 {
                self.rest().await
            } else {
                self.step().await
            };
            result.map_err(|mismatch| format!("step {step}: {mismatch}"))?;
        }
        Ok(())
    }

    async fn step(&mut self) -> Result<(), String> {
        let is_free = !self.has_request();
        let has_room = self.actors.len() < 4;
        let someone = self.random.choice(0..self.actors.len());
        match (self.random.u8(..100), someone) {
            (0..18, _) if is_free => self.start_request(),
            (18..20, _) if is_free => self.act_as_another_tool().await,
            (20, _) if is_free => self.change_retention().await,
            (21, _) if is_free && self.random.bool() => {
                self.app.advance(self.random.i64(1..8) * 3_600)
            }
            (22..28, _) if self.actors.is_empty() => self.app.advance(61),
            (28, _) => self.app.advance(25),
            (29..31, Some(index)) => self.end(index).await?,
            (31..39, _) if has_room => self.start_tick(),
            (39..50, _) if has_room => {
                let shard = self.random.usize(..2);
                let repeat = self.random.u8(..4) == 0;
                self.start_stream(shard, repeat).await;
            }
            (_, Some(index)) => {
                let calls = self.random.choice([1, 2, 3, 5, 100]).unwrap();
                self.advance(index, calls).await?;
            }
            (_, None) => {}
        }
        Ok(())
    }

    fn system(&self) -> System {
        System::new(self.app.worker.with_budget(TimeBudget::WORKER))
    }

    fn start_tick(&mut self) {
        let system = self.system();
        self.start(
            Role::Tick,
            Actor::new(async move { run_tick(&system, &Notifier::default()).await.is_ok() }),
        );
    }

    async fn start_stream(&mut self, shard: usize, repeat: bool) {
        for record in self.app.proxy.stream.read(10_000).await.unwrap() {
            let keys = serde_json::from_str::<Value>(&record.json).unwrap()["dynamodb"]["Keys"]
                .to_string();
            self.shards[keys.bytes().map(usize::from).sum::<usize>() % 2]
                .0
                .push(record.json);
            self.app
                .proxy
                .stream
                .consume(record.position)
                .await
                .unwrap();
        }
        let (records, done) = &self.shards[shard];
        let from = if repeat {
            done.saturating_sub(self.random.usize(..20))
        } else {
            *done
        };
        let to = records
            .len()
            .min(from + self.random.choice([1, 3, 1_000]).unwrap());
        let is_taken =
            self.has(|role| matches!(role, Role::Stream(Some((other, _))) if *other == shard));
        if from < to && (repeat || !is_taken) {
            let batch: Vec<_> = records[from..to]
                .iter()
                .map(|json| serde_json::from_str(json).unwrap())
                .collect();
            let system = self.system();
            let work = async move {
                thingstead_worker::stream::handle(&system, &batch)
                    .await
                    .is_none()
            };
            self.start(
                Role::Stream((!repeat).then_some((shard, to))),
                Actor::new(work),
            );
        }
    }

    /// Delivers up to that many of an actor's calls.
    async fn advance(&mut self, index: usize, calls: usize) -> Result<(), String> {
        for _ in 0..calls {
            let (role, actor) = &mut self.actors[index];
            match (actor.next_call(&mut self.random).await, role) {
                (Some((call, reply)), Role::Request { held, .. })
                    if self.sabotage == Sabotage::RowsLast && call.is("UpdateItem", "metrics") =>
                {
                    held.push(call);
                    reply.send(DbReply::ok(json!({}))).ok();
                }
                (Some((call, reply)), _) => {
                    drop(reply.send(tamper(call, self.sabotage).forward().await))
                }
                (None, Role::Request { held, .. }) if !held.is_empty() => {
                    drop(held.remove(0).forward().await)
                }
                (None, _) => return self.end(index).await,
            }
        }
        Ok(())
    }

    /// Removes an actor that has ended, or crashes one that has not.
    async fn end(&mut self, index: usize) -> Result<(), String> {
        let (role, actor) = self.actors.remove(index);
        match (role, actor.outcome == Some(true)) {
            (Role::Request { after, held }, true) if held.is_empty() => self.truth = after,
            (Role::Request { after, .. }, _) => self.take_what_landed(after).await?,
            (Role::Stream(Some((shard, to))), true) => self.shards[shard].1 = to,
            _ => {}
        }
        if self.has_request() {
            Ok(())
        } else {
            self.check().await
        }
    }

    async fn finish_all(&mut self) -> Result<(), String> {
        while let Some(index) = self.random.choice(0..self.actors.len()) {
            self.advance(index, 2).await?;
        }
        Ok(())
    }

    /// Lets the worker get to the end of the stream, after which everything must be right.
    async fn rest(&mut self) -> Result<(), String> {
        loop {
            self.finish_all().await?;
            self.start_stream(0, false).await;
            self.start_stream(1, false).await;
            if self.actors.is_empty() {
                break;
            }
        }
        self.unseen_days.clear();
        self.check().await?;
        let latest = self.app.get(&format!("{METRICS}/latest")).await.json;
        same("latest", &[latest], &[self.truth.latest(self.now())])?;
        // So that builds are due.
        self.app.advance(61);
        Ok(())
    }

    async fn check(&mut self) -> Result<(), String> {
        let known = |mut items: Vec<Value>| {
            items.retain(|item| {
                !self
                    .unseen_days
                    .contains(&item["timestamp"].as_str().unwrap()[..10])
            });
            items
        };
        let is_backward = self.random.bool();
        let mut range = self
            .app
            .all(&format!(
                "{METRICS}?order={}",
                if is_backward { "desc" } else { "asc" }
            ))
            .await;
        if is_backward {
            range.reverse();
        }
        same("range", &known(range), &known(self.truth.range(self.now())))?;
        let buckets = self
            .app
            .all(&format!(
                "{METRICS}/aggregate?every=6h&fn=count,sum,min,last"
            ))
            .await;
        same(
            "aggregate",
            &known(buckets),
            &known(self.truth.buckets(self.now())),
        )
    }
}

fn tamper(mut call: DbCall, sabotage: Sabotage) -> DbCall {
    let checked_by = match sabotage {
        Sabotage::NoClaimCheck => "parts",
        Sabotage::NoVersionCheck => "version",
        Sabotage::None | Sabotage::RowsLast => return call,
    };
    if call.is("PutItem", "digests") && !call.body["Item"][checked_by].is_null() {
        call.body
            .as_object_mut()
            .unwrap()
            .retain(|name, _| !name.contains("Expression"));
    }
    call
}

fn same(what: &str, found: &[Value], expected: &[Value]) -> Result<(), String> {
    match (0..found.len().max(expected.len()))
        .find(|index| found.get(*index) != expected.get(*index))
    {
        Some(index) => Err(format!(
            "{what}: {} should be {}",
            json!(found.get(index)),
            json!(expected.get(index))
        )),
        None => Ok(()),
    }
}
