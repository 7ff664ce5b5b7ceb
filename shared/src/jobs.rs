//! Queues background work in the jobs table, from which the worker runs it. Any job may run twice.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use store::{
    Condition, Error, Item, Key, Result, Store, Write, get_text, random_id, schema::Table, text,
    time_key::sort_key,
};

/// The number of partitions in the index of due jobs. A single partition would allow only 1,000 writes a second.
pub const SHARDS: u8 = 16;

/// How long a job may run before it goes to the back of the queue.
pub const TIME_SLICE: SignedDuration = SignedDuration::from_secs(3);

/// The attribute of [`Job::parked`].
pub const PARKED: &str = "parked";

/// A group of job kinds. Each lane has its own shards, so that a backlog in one lane does not delay another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Lane {
    Upkeep,
    Rules,
    Deliveries,
}

impl Lane {
    /// The shards in which the lane's jobs are queued. The worker runs a job whichever shard it is found in.
    pub fn shards(self) -> std::ops::Range<u8> {
        match self {
            Self::Upkeep => 0..12,
            Self::Rules => 12..14,
            Self::Deliveries => 14..SHARDS,
        }
    }
}

/// The payload of one kind of job. Each feature declares its own tasks, and the worker lists them all.
pub trait Task: Serialize {
    /// Stored as the task's `kind`.
    const KIND: &'static str;
    const LANE: Lane = Lane::Upkeep;

    /// Identifies the task among those of its kind. Its parts are joined with `#`.
    fn subject(&self) -> String;

    /// The job's name, `KIND#SUBJECT`. Queueing a task replaces any job with the same name.
    fn name(&self) -> String {
        format!("{}#{}", Self::KIND, self.subject())
    }
}

/// The result of running a job for one time slice.
pub enum JobOutcome {
    Done,
    /// The job continues from its cursor at that time.
    RunAgainAt(Timestamp),
    /// The job continues at that time, or as soon as the delivery before it has ended.
    Parked(Timestamp),
}

/// An item of the jobs table.
#[derive(Debug, Serialize, Deserialize)]
pub struct Job<T> {
    /// The job's [`Task::name`].
    pub job: String,
    /// Changes each time the job is queued or leased.
    pub token: String,
    pub task: T,
    /// How many runs in a row have failed.
    #[serde(default)]
    pub failures: u32,
    /// Where the job's last run stopped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cursor: Option<String>,
    /// Whether the job only waits for another job, so that the worker may make it due early. A lease clears this.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub parked: bool,
}

impl<T: Serialize> Job<T> {
    /// The write that stores the job in one of the lane's shards.
    pub fn put(&self, lane: Lane, due: Timestamp) -> Result<Write> {
        let mut item: Item = serde_dynamo::to_item(self).map_err(Error::storage)?;
        let shards = lane.shards();
        let offset = Sha256::digest(&self.job)[0] % (shards.end - shards.start);
        item.insert("shard".into(), text(shards.start + offset));
        item.insert("due".into(), text(sort_key(due)));
        Ok(Write::put(Table::Jobs, item))
    }

    /// A condition that fails if the job has been queued again meanwhile. That new run must still happen.
    pub fn lease_condition(&self) -> Condition {
        Condition::Equals("token", text(&self.token))
    }
}

/// The write that queues the task. Commit it in the same transaction as the change that makes the task necessary.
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

/// Queues a task that keeps no cursor, unless its job is already due by then. So repeated requests for the task cost
/// reads instead of writes, and cannot postpone it.
///
/// A running job is due at the end of its lease. If `due` is at most a minute away, that job is queued again, because
/// the current run may have missed the change that called for it.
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

/// A task as it is stored: its fields and its `kind`.
#[derive(Serialize)]
struct WithKind<'a, T> {
    kind: &'static str,
    #[serde(flatten)]
    task: &'a T,
}
