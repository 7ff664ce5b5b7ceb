//! The one path to DynamoDB. It meters every call, keeps to a time budget, and resends what the SDK
//! does not: unprocessed items and writes that met a transaction.

mod cache;
mod expression;
mod failure;
mod key;
mod pace;
mod read;
mod write;

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use aws_sdk_dynamodb::{Client, types::ConsumedCapacity};
use jiff::{SignedDuration, Timestamp};

pub(crate) use self::{
    cache::CACHE_TIME,
    expression::{Condition, Edit},
    key::{Item, Key, bytes, bytes_of, number, number_of, text, text_of},
    read::{Freshness, Query, SortKeys},
    write::Write,
};
use crate::{Clock, Error, Result, audit::Attempt, schema::Table};

/// How long one request or tick may use the store.
#[derive(Debug, Clone, Copy)]
pub struct Budget {
    /// After this, work that can end early does.
    pub work: SignedDuration,
    /// After this, no call starts. With [`crate::aws::CALL_TIMEOUT`] it fits the function's timeout.
    pub calls: SignedDuration,
}

impl Budget {
    pub const REQUEST: Self = Self::seconds(17, 23);
    pub const WORKER: Self = Self::seconds(40, 52);

    pub const fn seconds(work: i64, calls: i64) -> Self {
        Self { work: SignedDuration::from_secs(work), calls: SignedDuration::from_secs(calls) }
    }
}

/// Capacity units and calls.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Usage {
    pub read: f64,
    pub write: f64,
    pub calls: u64,
}

struct Connection {
    client: Client,
    prefix: String,
    clock: Clock,
    cache: cache::Cache,
    pace: pace::Pace,
}

/// What one request or tick gathers on its way.
#[derive(Default)]
pub(crate) struct Notes {
    usage: Usage,
    pub attempt: Option<Attempt>,
    /// A request that proves its access again and again counts once against `max_per_minute`.
    pub is_paced: bool,
    /// The names of jobs that it has queued, and that should not wait for the index to show them.
    pub urgent: Vec<String>,
}

/// A handle on the tables. Clones share a meter and a budget; [`Store::begin`] starts new ones.
#[derive(Clone)]
pub struct Store {
    connection: Arc<Connection>,
    notes: Arc<Mutex<Notes>>,
    budget: Option<(Timestamp, Budget)>,
}

impl Store {
    pub fn new(client: Client, prefix: &str, clock: Clock) -> Self {
        let (cache, pace) = Default::default();
        let connection = Connection { client, prefix: prefix.to_owned(), clock, cache, pace };
        Self { connection: Arc::new(connection), notes: Arc::default(), budget: None }
    }

    /// The handle for one request or tick.
    #[must_use]
    pub fn begin(&self, budget: Budget) -> Self {
        Self { connection: self.connection.clone(), notes: Arc::default(), budget: Some((self.now(), budget)) }
    }

    pub fn now(&self) -> Timestamp {
        self.connection.clock.now()
    }

    pub(crate) fn clock(&self) -> &Clock {
        &self.connection.clock
    }

    pub fn usage(&self) -> Usage {
        self.notes().usage
    }

    pub(crate) fn notes(&self) -> MutexGuard<'_, Notes> {
        self.notes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// How often this process has been asked about `subject` in a window of that length, this time included.
    pub(crate) fn count(&self, subject: &str, length: SignedDuration) -> u32 {
        self.connection.pace.count(subject, length, self.now()).count
    }

    /// Refuses `subject` once this process has let it through `most` times within a minute.
    pub(crate) fn pace(&self, subject: &str, most: u32, why: impl FnOnce() -> String) -> Result<()> {
        let window = self.connection.pace.count(subject, SignedDuration::from_mins(1), self.now());
        if window.count <= most {
            return Ok(());
        }
        Err(Error::TooFast { detail: why(), wait: window.end.duration_since(self.now()) })
    }

    /// Whether work that can end early should.
    pub fn time_is_up(&self) -> bool {
        self.now() >= self.deadline()
    }

    /// When work that can end early should.
    pub fn deadline(&self) -> Timestamp {
        self.budget.map_or(Timestamp::MAX, |(start, budget)| start + budget.work)
    }

    pub fn table_name(&self, table: Table) -> String {
        format!("{}{}", self.connection.prefix, table.spec().name)
    }

    /// The client, for one more call.
    pub(crate) fn call(&self) -> Result<&Client> {
        if self.budget.is_some_and(|(start, budget)| self.now().duration_since(start) >= budget.calls) {
            return Err(Error::Unavailable("the request ran out of time; try again".into()));
        }
        self.meter(|usage| usage.calls += 1);
        Ok(&self.connection.client)
    }

    fn meter(&self, change: impl FnOnce(&mut Usage)) {
        change(&mut self.notes().usage);
    }
}

fn units<'a>(consumed: impl IntoIterator<Item = &'a ConsumedCapacity>) -> f64 {
    consumed.into_iter().filter_map(ConsumedCapacity::capacity_units).sum()
}

/// Waits between tries, a little longer each time, and gives up after about two seconds.
#[derive(Default)]
pub struct Backoff(u32);

impl Backoff {
    pub async fn wait(&mut self) -> Result<()> {
        if self.0 == 10 {
            return Err(Error::Unavailable("DynamoDB is busy with these items; try again".into()));
        }
        self.0 += 1;
        tokio::time::sleep(Duration::from_millis(fastrand::u64(0..(4 << self.0).min(1_000)))).await;
        Ok(())
    }
}
