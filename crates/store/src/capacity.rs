//! Limits on capacity units, for each request and for each key or user.
//!
//! A caller has a token bucket for read units and one for write units. They live in the process, so that counting
//! costs no write. A request is admitted while its bucket is not empty, and what it then uses can leave a debt.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use jiff::{SignedDuration, Timestamp};

use crate::{Error, Result};

/// About 100 MB of items, or twice a year of one reading a minute that has no day blocks.
pub const MAX_READ_UNITS: f64 = 25_000.0;
/// The rows of one request. 10,000 readings fit if each takes under 3 KB.
pub const MAX_WRITE_UNITS: f64 = 30_000.0;
/// Finding a thing, its blocks and its first rows costs up to this much for most queries, however little it holds.
const READ_UNITS_PER_THING: f64 = 5.0;
/// Creating a thing and queueing its jobs.
const WRITE_UNITS_PER_THING: f64 = 10.0;
/// Work that can end early does so at the limit. This many times the limit stops a read that cannot.
const HARD_LIMIT: f64 = 1.5;
/// Past this, new callers are limited only for each request, until the next sweep.
const MAX_CALLERS: usize = 100_000;
const SWEEP: SignedDuration = SignedDuration::from_mins(1);

/// Capacity units and calls.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct CapacityUsage {
    pub read: f64,
    pub write: f64,
    pub calls: u64,
}

/// What a request is there to do, which decides the bucket that can refuse it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RequestKind {
    Read,
    /// Its reads do not count against it, so that a device's queries never keep its readings out.
    Ingest,
    Change,
    /// It is never refused, so that an admin can always revoke a key.
    Admin,
}

/// What a caller may use.
pub struct CapacityLimits {
    pub kind: RequestKind,
    /// Of read units, and of write units.
    pub per_minute: f64,
    pub read_per_request: f64,
    pub write_per_request: f64,
}

/// The units that a caller has left. They are negative after a request that used more.
pub(crate) struct TokenBuckets {
    pub read: f64,
    pub write: f64,
    pub per_minute: f64,
    filled_at: Timestamp,
}

impl TokenBuckets {
    pub fn refill(&mut self, now: Timestamp) {
        let minutes = now.duration_since(self.filled_at).as_secs_f64() / 60.0;
        // Concurrent requests get here in another order than that in which they read the clock. Only a larger step
        // back is the clock's.
        if !(-0.1..0.0).contains(&minutes) {
            self.filled_at = now;
        }
        let earned = minutes.max(0.0) * self.per_minute;
        self.read = (self.read + earned).min(self.per_minute);
        self.write = (self.write + earned).min(self.per_minute);
    }

    fn is_full(&self) -> bool {
        self.read.min(self.write) >= self.per_minute
    }

    /// `left` is what the bucket of that `kind` of units holds.
    pub fn refusal(&self, kind: &str, left: f64) -> Error {
        let detail = format!(
            "this key or user is past its {:.0} {kind} units a minute; try again after `Retry-After`, or have an \
             operator raise the domain's `max_units_per_minute`",
            self.per_minute
        );
        Error::RateLimited {
            detail,
            wait: SignedDuration::from_secs(((1.0 - left) * 60.0 / self.per_minute).ceil() as i64),
        }
    }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The callers that have used units lately.
#[derive(Default)]
pub(crate) struct CallerBuckets {
    buckets: HashMap<String, Arc<Mutex<TokenBuckets>>>,
    swept: Timestamp,
}

impl CallerBuckets {
    pub fn buckets_of(
        &mut self,
        caller: String,
        per_minute: f64,
        now: Timestamp,
    ) -> Arc<Mutex<TokenBuckets>> {
        if now.duration_since(self.swept).abs() >= SWEEP {
            self.swept = now;
            self.buckets.retain(|_, shared| {
                let mut buckets = lock(shared);
                buckets.refill(now);
                !buckets.is_full() || Arc::strong_count(shared) > 1
            });
        }
        let full = || {
            Arc::new(Mutex::new(TokenBuckets {
                read: per_minute,
                write: per_minute,
                per_minute,
                filled_at: now,
            }))
        };
        if self.buckets.len() >= MAX_CALLERS && !self.buckets.contains_key(&caller) {
            return full();
        }
        self.buckets.entry(caller).or_insert_with(full).clone()
    }
}

/// One request's limits, and the buckets that it draws on.
pub(crate) struct RequestQuota {
    pub limits: CapacityLimits,
    pub buckets: Arc<Mutex<TokenBuckets>>,
    /// The most things that one of its queries or writes was about.
    pub things: usize,
    /// Write units that it has taken from the bucket and not yet used.
    pub reserved: f64,
}

impl RequestQuota {
    pub fn charge(&mut self, read: f64, write: f64) {
        let covered = write.min(self.reserved);
        self.reserved -= covered;
        let mut buckets = lock(&self.buckets);
        buckets.read -= read;
        buckets.write -= write - covered;
    }

    pub fn max_read(&self) -> f64 {
        self.limits.read_per_request + READ_UNITS_PER_THING * self.things as f64
    }

    fn max_write(&self) -> f64 {
        self.limits.write_per_request + WRITE_UNITS_PER_THING * self.things as f64
    }

    /// How much of its limits the request has used, where 1 is all.
    pub fn share_used(&self, usage: CapacityUsage) -> f64 {
        let read = if self.limits.kind == RequestKind::Ingest {
            0.0
        } else {
            usage.read / self.max_read()
        };
        read.max(usage.write / self.max_write())
    }

    pub fn read_limit(&self) -> String {
        format!(
            "a request may use {:.0} read units, and this one needs more (an operator can allow more with the domain's \
             `max_units_per_minute`)",
            self.max_read()
        )
    }

    /// Stops a read that is far past its own limit, or whose caller's concurrent reads are far past theirs. Requests
    /// that change something are never stopped here, since they must get to invalidate what they have changed.
    pub fn check_call(&self, usage: CapacityUsage, now: Timestamp) -> Result<()> {
        if self.limits.kind != RequestKind::Read {
            return Ok(());
        }
        if usage.read >= HARD_LIMIT * self.max_read() {
            return Err(Error::QueryTooLarge(
                "ask for a shorter range or fewer things".into(),
            ));
        }
        let mut buckets = lock(&self.buckets);
        buckets.refill(now);
        let max_debt = buckets.per_minute.max(2.0 * self.max_read());
        if buckets.read < -max_debt {
            Err(buckets.refusal("read", buckets.read))
        } else {
            Ok(())
        }
    }
}
