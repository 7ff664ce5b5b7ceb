//! Limits on DynamoDB capacity units, for each request and for each caller (a key or a user).
//!
//! A caller has one token bucket for read units and one for write units. The buckets are kept in
//! the memory of each process, so that counting costs no write. A request is admitted if its bucket
//! is not empty, and can then take the bucket below zero.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use jiff::{SignedDuration, Timestamp};

use crate::{Error, Result, lock::lock};

/// The default limit on one request's read units. It covers about 100 MB of items, or two years of
/// one reading a minute without day blocks.
pub const MAX_READ_UNITS: f64 = 25_000.0;
/// The default limit on one request's write units. It covers 10,000 readings of up to 3 KB each.
pub const MAX_WRITE_UNITS: f64 = 30_000.0;
/// The fixed cost of querying a thing, even an empty thing: finding it, its day blocks and its
/// first rows.
const READ_UNITS_PER_THING: f64 = 5.0;
/// The cost of creating a thing and queueing its jobs.
const WRITE_UNITS_PER_THING: f64 = 10.0;
/// Work that can end early stops at the request's limit. Other reads are stopped at this multiple
/// of the limit.
const HARD_LIMIT_FACTOR: f64 = 1.5;
/// Bounds memory. Further callers get full buckets for each request, until a sweep has made room.
const MAX_CALLERS: usize = 100_000;
/// Concurrent requests can take the lock in a different order than they read the clock. Only a
/// larger step back in time means that the clock was changed.
const MAX_SKEW_MINUTES: f64 = 0.1;
const SWEEP_INTERVAL: SignedDuration = SignedDuration::from_mins(1);

/// The read units, write units and DynamoDB calls that a request has used.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct CapacityUsage {
    pub read: f64,
    pub write: f64,
    pub calls: u64,
}

/// What a request does, which decides the buckets that can refuse it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RequestKind {
    /// Only reads, and needs read units.
    Read,
    /// Writes readings, and needs only write units, so that a device's queries never block its
    /// readings.
    Ingest,
    /// Changes other data, and needs both read units and write units.
    Change,
    /// Is admitted even if both buckets are empty, so that an admin can always revoke a key.
    Admin,
}

/// The capacity units that a caller and its current request may use.
pub struct CapacityLimits {
    pub kind: RequestKind,
    /// The size of each of the caller's two buckets, and the units that each gains in a minute.
    pub per_minute: f64,
    pub read_per_request: f64,
    pub write_per_request: f64,
}

/// The units that a caller has left. A balance is negative after a request that used more than was
/// left.
pub(crate) struct TokenBuckets {
    read: f64,
    pub write: f64,
    per_minute: f64,
    filled_at: Timestamp,
}

impl TokenBuckets {
    pub fn refill(&mut self, now: Timestamp) {
        let minutes = now.duration_since(self.filled_at).as_secs_f64() / 60.0;
        if !(-MAX_SKEW_MINUTES..0.0).contains(&minutes) {
            self.filled_at = now;
        }
        let earned = minutes.max(0.0) * self.per_minute;
        self.read = (self.read + earned).min(self.per_minute);
        self.write = (self.write + earned).min(self.per_minute);
    }

    fn is_full(&self) -> bool {
        self.read.min(self.write) >= self.per_minute
    }

    /// Applies the caller's current limit, and refuses the request if a bucket that it needs is
    /// empty.
    pub fn admit(&mut self, limits: &CapacityLimits, now: Timestamp) -> Result<()> {
        // Add any increase to the buckets, so that raising the limit helps at once.
        let increase = (limits.per_minute - self.per_minute).max(0.0);
        self.read += increase;
        self.write += increase;
        self.per_minute = limits.per_minute;
        self.refill(now);
        if matches!(limits.kind, RequestKind::Read | RequestKind::Change) && self.read <= 0.0 {
            return Err(self.rate_limit_error("read", self.read));
        }
        if matches!(limits.kind, RequestKind::Ingest | RequestKind::Change) {
            self.require_write_units()?;
        }
        Ok(())
    }

    pub fn require_write_units(&self) -> Result<()> {
        if self.write <= 0.0 {
            return Err(self.rate_limit_error("write", self.write));
        }
        Ok(())
    }

    /// `kind` is "read" or "write", and `balance` is the content of that bucket.
    fn rate_limit_error(&self, kind: &str, balance: f64) -> Error {
        let detail = format!(
            "this key or user is past its {:.0} {kind} units a minute; try again after `Retry-After`, or have an \
             operator raise the domain's `max_units_per_minute`",
            self.per_minute
        );
        let seconds_to_one_unit = (1.0 - balance) * 60.0 / self.per_minute;
        Error::RateLimited {
            detail,
            wait: SignedDuration::from_secs(seconds_to_one_unit.ceil() as i64),
        }
    }
}

/// The buckets of the callers that have used units recently.
#[derive(Default)]
pub(crate) struct CallerBuckets {
    buckets: HashMap<String, Arc<Mutex<TokenBuckets>>>,
    swept_at: Timestamp,
}

impl CallerBuckets {
    /// Returns the caller's buckets, which start full. Once a minute, this drops the buckets that
    /// are full and not in use.
    pub fn buckets_of(
        &mut self,
        caller: String,
        per_minute: f64,
        now: Timestamp,
    ) -> Arc<Mutex<TokenBuckets>> {
        if now.duration_since(self.swept_at).abs() >= SWEEP_INTERVAL {
            self.swept_at = now;
            self.buckets.retain(|_, shared| {
                let mut buckets = lock(shared);
                buckets.refill(now);
                !buckets.is_full() || Arc::strong_count(shared) > 1
            });
        }
        let full_buckets = || {
            Arc::new(Mutex::new(TokenBuckets {
                read: per_minute,
                write: per_minute,
                per_minute,
                filled_at: now,
            }))
        };
        if self.buckets.len() >= MAX_CALLERS && !self.buckets.contains_key(&caller) {
            return full_buckets();
        }
        self.buckets
            .entry(caller)
            .or_insert_with(full_buckets)
            .clone()
    }
}

/// One request's limits, and the buckets of its caller.
pub(crate) struct RequestQuota {
    pub limits: CapacityLimits,
    pub buckets: Arc<Mutex<TokenBuckets>>,
    /// The largest number of things that one query or write of the request has covered.
    pub things: usize,
    /// Write units that the request has taken from the bucket and not yet used.
    pub reserved: f64,
}

impl RequestQuota {
    /// Takes used units from the buckets. Write units come from the reservation first.
    pub fn charge(&mut self, read: f64, write: f64) {
        let from_reservation = write.min(self.reserved);
        self.reserved -= from_reservation;
        let mut buckets = lock(&self.buckets);
        buckets.read -= read;
        buckets.write -= write - from_reservation;
    }

    pub fn max_read(&self) -> f64 {
        self.limits.read_per_request + READ_UNITS_PER_THING * self.things as f64
    }

    fn max_write(&self) -> f64 {
        self.limits.write_per_request + WRITE_UNITS_PER_THING * self.things as f64
    }

    /// The fraction of the read limit or of the write limit that is used, whichever is larger.
    pub fn share_used(&self, usage: CapacityUsage) -> f64 {
        let read = if self.limits.kind == RequestKind::Ingest {
            0.0
        } else {
            usage.read / self.max_read()
        };
        read.max(usage.write / self.max_write())
    }

    pub fn read_limit_message(&self) -> String {
        format!(
            "a request may use {:.0} read units, and this one needs more (an operator can allow more with the domain's \
             `max_units_per_minute`)",
            self.max_read()
        )
    }

    /// Stops a read request that is far over its own limit, or whose caller is deep in debt through
    /// concurrent reads. A request that writes is never stopped here, because it must still
    /// invalidate the data derived from what it changed.
    pub fn check_call(&self, usage: CapacityUsage, now: Timestamp) -> Result<()> {
        if self.limits.kind != RequestKind::Read {
            return Ok(());
        }
        if usage.read >= HARD_LIMIT_FACTOR * self.max_read() {
            return Err(Error::QueryTooLarge(
                "ask for a shorter range or fewer things".into(),
            ));
        }
        let mut buckets = lock(&self.buckets);
        buckets.refill(now);
        let max_debt = buckets.per_minute.max(2.0 * self.max_read());
        if buckets.read < -max_debt {
            Err(buckets.rate_limit_error("read", buckets.read))
        } else {
            Ok(())
        }
    }
}
