//! The one path to DynamoDB. It meters every call, keeps to a time budget, and resends what the SDK
//! does not: throttled calls, unprocessed items and writes that met a transaction.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use aws_sdk_dynamodb::{Client, types::ConsumedCapacity};
use jiff::{SignedDuration, Timestamp};

use crate::{Clock, Error, Result, Usage, cache, capacity, pace, schema::Table};

/// How long one request or tick may use the store.
#[derive(Debug, Clone, Copy)]
pub struct Budget {
    /// After this, work that can end early does.
    pub work: SignedDuration,
    /// After this, no call starts. With [`crate::CALL_TIMEOUT`] it fits the function's timeout.
    pub calls: SignedDuration,
}

impl Budget {
    pub const REQUEST: Self = Self::seconds(17, 23);
    pub const WORKER: Self = Self::seconds(40, 52);

    pub const fn seconds(work: i64, calls: i64) -> Self {
        Self { work: SignedDuration::from_secs(work), calls: SignedDuration::from_secs(calls) }
    }
}

pub(crate) struct Connection {
    pub(crate) client: Client,
    prefix: String,
    pub(crate) clock: Clock,
    pub(crate) cache: cache::Cache,
    pub(crate) pace: pace::Pace,
    pub(crate) callers: Mutex<capacity::Callers>,
}

/// What one request or tick gathers on its way.
#[derive(Default)]
pub(crate) struct Notes {
    pub(crate) usage: Usage,
    /// `None` for the worker, and for a request that acts in no domain.
    pub(crate) allowance: Option<capacity::Allowance>,
    pub(crate) was_throttled: bool,
}

/// A handle on the tables. Clones share a meter and a budget; [`Store::begin`] starts new ones.
#[derive(Clone)]
pub struct Store {
    pub(crate) connection: Arc<Connection>,
    pub(crate) notes: Arc<Mutex<Notes>>,
    pub(crate) budget: Option<(Timestamp, Budget)>,
    /// Whether a throttled call is tried again.
    pub(crate) waits: bool,
}

impl Store {
    pub fn new(client: Client, prefix: &str, clock: Clock) -> Self {
        let connection = Connection {
            client,
            prefix: prefix.to_owned(),
            clock,
            cache: cache::Cache::default(),
            pace: pace::Pace::default(),
            callers: Mutex::default(),
        };
        Self { connection: Arc::new(connection), notes: Arc::default(), budget: None, waits: true }
    }

    /// The handle for one request or tick.
    #[must_use]
    pub fn begin(&self, budget: Budget) -> Self {
        Self {
            connection: self.connection.clone(),
            notes: Arc::default(),
            budget: Some((self.now(), budget)),
            waits: true,
        }
    }

    pub fn now(&self) -> Timestamp {
        self.connection.clock.now()
    }

    pub fn clock(&self) -> &Clock {
        &self.connection.clock
    }

    pub fn usage(&self) -> Usage {
        self.notes().usage
    }

    pub(crate) fn notes(&self) -> MutexGuard<'_, Notes> {
        self.notes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// How often this process has been asked about `subject` in a window of that length, this time included.
    pub fn count(&self, subject: &str, length: SignedDuration) -> u32 {
        self.connection.pace.count(subject, length, self.now()).count
    }

    /// Whether [`Self::count`] has an open window for `subject`. Asking counts nothing.
    pub fn has_counted(&self, subject: &str) -> bool {
        self.connection.pace.is_open(subject, self.now())
    }

    /// Refuses `subject` once this process has let it through `most` times within a minute.
    pub fn pace(&self, subject: &str, most: u32, why: impl FnOnce() -> String) -> Result<()> {
        let window = self.connection.pace.count(subject, SignedDuration::from_mins(1), self.now());
        if window.count <= most {
            return Ok(());
        }
        Err(Error::TooFast { detail: why(), wait: window.end.duration_since(self.now()) })
    }

    /// Whether work that can end early should, because the request has used up its time or its capacity units.
    pub fn time_is_up(&self) -> bool {
        self.work_time() >= self.deadline()
    }

    /// Whether the request has used half of its time or half of its capacity units.
    pub fn is_half_spent(&self) -> bool {
        self.budget.is_some_and(|(start, budget)| self.work_time() >= start + budget.work / 2)
    }

    /// How far the request has got towards its [`Self::deadline`]. That is now, unless it uses up its capacity units
    /// faster than its time. So whatever shares out a request's time also shares out its units.
    pub fn work_time(&self) -> Timestamp {
        let now = self.now();
        let share = self.share_of_units_used();
        match self.budget {
            Some((start, budget)) if share > 0.0 => now.max(start + budget.work.mul_f64(share)),
            _ => now,
        }
    }

    /// The [`Self::work_time`] at which work that can end early should.
    pub fn deadline(&self) -> Timestamp {
        self.budget.map_or(Timestamp::MAX, |(start, budget)| start + budget.work)
    }

    pub fn table_name(&self, table: Table) -> String {
        format!("{}{}", self.connection.prefix, table.spec().name)
    }

    /// The client, for one more call.
    pub fn call(&self) -> Result<&Client> {
        let now = self.now();
        if self.budget.is_some_and(|(start, budget)| now.duration_since(start) >= budget.calls) {
            return Err(Error::Unavailable("the request ran out of time; try again".into()));
        }
        let mut notes = self.notes();
        if let Some(allowance) = &notes.allowance {
            allowance.check_call(notes.usage, now)?;
        }
        notes.usage.calls += 1;
        Ok(&self.connection.client)
    }

    pub(crate) fn meter_read(&self, units: f64) {
        self.meter(units, 0.0);
    }

    pub(crate) fn meter_write(&self, units: f64) {
        self.meter(0.0, units);
    }

    fn meter(&self, read: f64, write: f64) {
        let mut notes = self.notes();
        notes.usage.read += read;
        notes.usage.write += write;
        if let Some(allowance) = &mut notes.allowance {
            allowance.charge(read, write);
        }
    }
}

pub(crate) fn units<'a>(consumed: impl IntoIterator<Item = &'a ConsumedCapacity>) -> f64 {
    consumed.into_iter().filter_map(ConsumedCapacity::capacity_units).sum()
}
