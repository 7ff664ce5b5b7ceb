//! Assigns rows to the shards of the time index, and starts the backfill when a domain turns the index on.

use jiff::{SignedDuration, Timestamp};
use sha2::{Digest, Sha256};
use store::{Name, Result, Write};

use crate::{
    jobs,
    models::{Domain, Thing},
    tasks::FillTimeIndex,
};

/// Each domain's rows are spread over this many partitions of the index, to avoid a hot partition.
pub const SHARDS: u8 = 16;

/// After this delay, no request or worker that saw the index turned off is still writing rows.
const FILL_DELAY: SignedDuration = SignedDuration::from_secs(70);

/// The partition of the index that holds the thing's rows.
pub fn shard_key(thing: &Thing) -> String {
    let shard = Sha256::digest(thing.thing.as_bytes())[0] % SHARDS;
    format!("{}#{shard}", thing.domain)
}

/// The write that queues the backfill, or restarts it from the beginning.
pub fn queue_backfill(domain: &Name, now: Timestamp) -> Result<Write> {
    let domain = domain.clone();
    jobs::queue(&FillTimeIndex { domain }, now + FILL_DELAY)
}

/// The write that queues the backfill, if this change turns the domain's time index on.
pub(crate) fn on_domain_change(
    old: &Domain,
    new: &Domain,
    now: Timestamp,
) -> Result<Option<Write>> {
    (new.time_index && !old.time_index)
        .then(|| queue_backfill(&new.domain, now))
        .transpose()
}
