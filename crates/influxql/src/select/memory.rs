//! Limits the memory that one query holds.

use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

use crate::failure::{Failure, too_large};

const MAX_BYTES: isize = 96 << 20;

/// An estimate of the bytes that a query holds, shared by the readers of all things.
#[derive(Default)]
pub struct MemoryBudget(AtomicIsize);

impl MemoryBudget {
    /// Adds `bytes`, which is negative if memory was freed. Fails if the total exceeds the limit.
    pub fn charge(&self, bytes: isize) -> Result<(), Failure> {
        let total = self.0.fetch_add(bytes, Relaxed) + bytes;
        if total > MAX_BYTES {
            return Err(too_large("the query holds too many points in memory"));
        }
        Ok(())
    }
}
