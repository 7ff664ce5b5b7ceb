//! The run of one seed: starts actors, chooses whose call is delivered next, and compares query
//! results with the model.

use std::collections::BTreeSet;

use alerting::notify::Notifier;
use fastrand::Rng;

use super::{
    actor::{self, Actor},
    expected::Model,
};
use crate::support::{
    proxy::{DbCall, DbReply},
    *,
};

/// A bug that is simulated by changing DynamoDB calls. Each removes one of the design's safeguards.
#[derive(Clone, Copy, PartialEq)]
pub enum InjectedBug {
    None,
    /// A request writes its rows only after all its other calls.
    RowsLast,
    /// A day block is stored without the condition on its claim.
    NoClaimCheck,
    /// A thing's status is stored without the condition on its version.
    NoVersionCheck,
}

/// What an actor is doing.
pub enum Task {
    Request {
        /// The model as it will be if the request succeeds.
        after: Model,
        /// The writes that [`InjectedBug::RowsLast`] has held back.
        held_writes: Vec<DbCall>,
    },
    /// A batch of stream records, with its shard and the position that the shard reaches if the
    /// batch succeeds. `None` for a redelivery of old records.
    Stream(Option<(usize, usize)>),
    Tick,
}

impl Task {
    pub fn request(after: Model) -> Self {
        Self::Request {
            after,
            held_writes: Vec::new(),
        }
    }
}

/// One shard of the metrics table's stream.
#[derive(Default)]
struct Shard {
    records: Vec<String>,
    /// How many of the records the worker has processed.
    done: usize,
}

/// An installation, its model, and the actors that are running.
pub struct Simulation {
    pub app: App,
    pub random: Rng,
    pub model: Model,
    /// Days that another tool or a failed request has changed since the worker last caught up.
    /// Query results for these days may be stale.
    pub unchecked_days: BTreeSet<String>,
    bug: InjectedBug,
    actors: Vec<(Task, Actor)>,
    /// Records are spread over the shards by key, so only one item's records keep their order.
    shards: [Shard; 2],
}

impl Simulation {
    pub async fn new(seed: u64, bug: InjectedBug) -> Self {
        let app = App::with_domain().await;
        let mut model = Model::default();
        let initial_readings = readings("2025-11-17T00:00:00Z", 3_600, 84, |_| json!({"a": 1}));
        let seconds = initial_readings
            .as_array()
            .unwrap()
            .iter()
            .map(|reading| reading["timestamp"].as_i64().unwrap());
        model
            .rows
            .extend(seconds.map(|second| ((second, true), [("a".into(), 1)].into())));
        app.post(&format!("{METRICS}?mode=replace"), initial_readings)
            .await
            .is(200);
        actor::install(&app.proxy);
        Self {
            app,
            random: Rng::with_seed(seed),
            model,
            unchecked_days: BTreeSet::new(),
            bug,
            actors: Vec::new(),
            shards: Default::default(),
        }
    }

    pub fn now(&self) -> i64 {
        self.app.now().as_second()
    }

    pub fn start(&mut self, task: Task, actor: Actor) {
        self.actors.push((task, actor));
    }

    fn has_task(&self, is_wanted: impl Fn(&Task) -> bool) -> bool {
        self.actors.iter().any(|(task, _)| is_wanted(task))
    }

    fn has_request(&self) -> bool {
        self.has_task(|task| matches!(task, Task::Request { .. }))
    }

    pub async fn run(mut self, steps: usize) -> Result<(), String> {
        for step in 1..=steps {
            let result = if step % 25 == 0 {
                self.catch_up_and_check().await
            } else {
                self.step().await
            };
            result.map_err(|mismatch| format!("step {step}: {mismatch}"))?;
        }
        Ok(())
    }

    /// Takes one random action. The width of each range is that action's weight.
    async fn step(&mut self) -> Result<(), String> {
        let has_no_request = !self.has_request();
        let has_room = self.actors.len() < 4;
        let random_actor = self.random.choice(0..self.actors.len());
        match (self.random.u8(..100), random_actor) {
            (0..18, _) if has_no_request => self.start_request(),
            (18..20, _) if has_no_request => self.act_as_another_tool().await,
            (20, _) if has_no_request => self.change_retention().await,
            (21, _) if has_no_request && self.random.bool() => {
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
                self.deliver_calls(index, calls).await?;
            }
            (_, None) => {}
        }
        Ok(())
    }

    fn start_tick(&mut self) {
        let system = self.app.worker_system();
        self.start(
            Task::Tick,
            Actor::new(async move { run_tick(&system, &Notifier::default()).await.is_ok() }),
        );
    }

    /// Starts a worker on a shard's next records. With `repeat`, the batch can start at records
    /// that were already processed.
    async fn start_stream(&mut self, shard: usize, repeat: bool) {
        for record in self.app.proxy.stream.read(10_000).await.unwrap() {
            let keys = serde_json::from_str::<Value>(&record.json).unwrap()["dynamodb"]["Keys"]
                .to_string();
            let hash: usize = keys.bytes().map(usize::from).sum();
            self.shards[hash % 2].records.push(record.json);
            self.app
                .proxy
                .stream
                .consume(record.position)
                .await
                .unwrap();
        }
        let Shard { records, done } = &self.shards[shard];
        let from = if repeat {
            done.saturating_sub(self.random.usize(..20))
        } else {
            *done
        };
        let to = records
            .len()
            .min(from + self.random.choice([1, 3, 1_000]).unwrap());
        let is_shard_busy =
            self.has_task(|task| matches!(task, Task::Stream(Some((other, _))) if *other == shard));
        if from < to && (repeat || !is_shard_busy) {
            let batch: Vec<_> = records[from..to]
                .iter()
                .map(|json| serde_json::from_str(json).unwrap())
                .collect();
            let system = self.app.worker_system();
            let work = async move {
                thingstead_worker::stream::handle(&system, &batch)
                    .await
                    .is_none()
            };
            self.start(
                Task::Stream((!repeat).then_some((shard, to))),
                Actor::new(work),
            );
        }
    }

    /// Delivers up to `calls` calls of the actor at `index`.
    async fn deliver_calls(&mut self, index: usize, calls: usize) -> Result<(), String> {
        for _ in 0..calls {
            let (task, actor) = &mut self.actors[index];
            match (actor.next_call(&mut self.random).await, task) {
                (Some((call, reply)), Task::Request { held_writes, .. })
                    if self.bug == InjectedBug::RowsLast && call.is("UpdateItem", "metrics") =>
                {
                    held_writes.push(call);
                    reply.send(DbReply::ok(json!({}))).ok();
                }
                (Some((call, reply)), _) => {
                    drop(reply.send(remove_write_condition(call, self.bug).forward().await))
                }
                (None, Task::Request { held_writes, .. }) if !held_writes.is_empty() => {
                    drop(held_writes.remove(0).forward().await)
                }
                (None, _) => return self.end(index).await,
            }
        }
        Ok(())
    }

    /// Removes an actor that has ended, or crashes one that has not.
    async fn end(&mut self, index: usize) -> Result<(), String> {
        let (task, actor) = self.actors.remove(index);
        match (task, actor.outcome == Some(true)) {
            (Task::Request { after, held_writes }, true) if held_writes.is_empty() => {
                self.model = after
            }
            (Task::Request { after, .. }, _) => self.reconcile_failed_request(after).await?,
            (Task::Stream(Some((shard, to))), true) => self.shards[shard].done = to,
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
            self.deliver_calls(index, 2).await?;
        }
        Ok(())
    }

    /// Lets the worker reach the end of the stream, after which every result must match the model.
    async fn catch_up_and_check(&mut self) -> Result<(), String> {
        loop {
            self.finish_all().await?;
            self.start_stream(0, false).await;
            self.start_stream(1, false).await;
            if self.actors.is_empty() {
                break;
            }
        }
        self.unchecked_days.clear();
        self.check().await?;
        let latest = self.app.get(&format!("{METRICS}/latest")).await.json;
        compare("latest", &[latest], &[self.model.latest(self.now())])?;
        // Make the queued builds of day blocks due.
        self.app.advance(61);
        Ok(())
    }

    /// Compares a range query and an aggregate with the model, apart from the unchecked days.
    async fn check(&mut self) -> Result<(), String> {
        let without_unchecked_days = |mut items: Vec<Value>| {
            items.retain(|item| {
                !self
                    .unchecked_days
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
        compare(
            "range",
            &without_unchecked_days(range),
            &without_unchecked_days(self.model.range(self.now())),
        )?;
        let buckets = self
            .app
            .all(&format!(
                "{METRICS}/aggregate?every=6h&fn=count,sum,min,last"
            ))
            .await;
        compare(
            "aggregate",
            &without_unchecked_days(buckets),
            &without_unchecked_days(self.model.buckets(self.now())),
        )
    }
}

/// Removes the condition from a write if `bug` calls for that.
fn remove_write_condition(mut call: DbCall, bug: InjectedBug) -> DbCall {
    let checked_by = match bug {
        InjectedBug::NoClaimCheck => "parts",
        InjectedBug::NoVersionCheck => "version",
        InjectedBug::None | InjectedBug::RowsLast => return call,
    };
    if call.is("PutItem", "digests") && !call.body["Item"][checked_by].is_null() {
        call.body
            .as_object_mut()
            .unwrap()
            .retain(|name, _| !name.contains("Expression"));
    }
    call
}

/// Fails with the first item that differs.
fn compare(what: &str, found: &[Value], expected: &[Value]) -> Result<(), String> {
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
