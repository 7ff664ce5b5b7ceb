//! The jobs table: one mechanism for all deferred work. Any job may run twice.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use store::{
    Condition, Error, Item, Key, Result, Store, Write, get_text, random_id, schema::Table, text,
    time_key::sort_key,
};

/// Spreads the index, which a single partition would limit to 1,000 writes a second.
pub const SHARDS: u8 = 16;

/// How long a job runs before it goes to the back of the queue.
pub const TIME_SLICE: SignedDuration = SignedDuration::from_secs(3);

/// The attribute of [`Job::parked`].
pub const PARKED: &str = "parked";

/// Each has shards of its own, so that a backlog in one stands in front of nothing in another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Lane {
    Upkeep,
    Rules,
    Deliveries,
}

impl Lane {
    /// Where its jobs are queued. A job of any lane is run from any shard.
    pub fn shards(self) -> std::ops::Range<u8> {
        match self {
            Self::Upkeep => 0..12,
            Self::Rules => 12..14,
            Self::Deliveries => 14..SHARDS,
        }
    }
}

/// What one kind of job is to do. Each feature declares its own, and the worker lists them all.
pub trait Task: Serialize {
    /// Stored as the task's `kind`.
    const KIND: &'static str;
    const LANE: Lane = Lane::Upkeep;

    /// What tells this task from others of its kind, with `#` between its parts.
    fn subject(&self) -> String;

    /// `KIND#SUBJECT`. Queueing a task again replaces the job with its name.
    fn name(&self) -> String {
        format!("{}#{}", Self::KIND, self.subject())
    }
}

/// What a job's turn came to.
pub enum JobOutcome {
    Done,
    /// Go on then, from the job's cursor.
    RunAgainAt(Timestamp),
    /// The same, or as soon as the delivery before it has ended.
    Parked(Timestamp),
}

/// An item of the jobs table.
#[derive(Debug, Serialize, Deserialize)]
pub struct Job<T> {
    pub job: String,
    /// Changes each time the job is queued or leased.
    pub token: String,
    pub task: T,
    /// Failures in a row.
    #[serde(default)]
    pub failures: u32,
    /// Where its last run stopped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cursor: Option<String>,
    /// It only waits for another job, so the worker may make it due. A lease clears this.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub parked: bool,
}

impl<T: Serialize> Job<T> {
    pub fn put(&self, lane: Lane, due: Timestamp) -> Result<Write> {
        let mut item: Item = serde_dynamo::to_item(self).map_err(Error::storage)?;
        let shards = lane.shards();
        let offset = Sha256::digest(&self.job)[0] % (shards.end - shards.start);
        item.insert("shard".into(), text(shards.start + offset));
        item.insert("due".into(), text(sort_key(due)));
        Ok(Write::put(Table::Jobs, item))
    }

    /// Holds unless the job has been queued again meanwhile, in which case that run must still happen.
    pub fn lease_condition(&self) -> Condition {
        Condition::Equals("token", text(&self.token))
    }
}

/// For the transaction that makes the task necessary.
pub fn queue<T: Task>(task: &T, due: Timestamp) -> Result<Write> {
    let job = Job {
        job: task.name(),
        token: random_id(),
        task: WithKind {
            kind: T::KIND,
            task,
        },
        failures: 0,
        cursor: None,
        parked: false,
    };
    job.put(T::LANE, due)
}

/// Queues a task that keeps no cursor, unless it is due by then anyway. So a flood of requests for it
/// costs reads and not writes, and cannot put it off.
///
/// A job that is running is due at the end of its lease. With `due` at most a minute away it is queued
/// again, since it may be past the change that called for it.
pub async fn queue_no_later_than(store: &Store, task: &impl Task, due: Timestamp) -> Result<()> {
    let queued = store.get(&key(&task.name())).await?;
    let queued_due = queued.as_ref().and_then(|job| get_text(job, "due"));
    if queued_due.is_none_or(|queued_due| *queued_due > *sort_key(due)) {
        store.write(queue(task, due)?).await?;
    }
    Ok(())
}

pub fn key(name: &str) -> Key {
    Key::new(Table::Jobs, name, "")
}

#[derive(Serialize)]
struct WithKind<'a, T> {
    kind: &'static str,
    #[serde(flatten)]
    task: &'a T,
}
