//! Reads and writes the items of the digests table, which are derived from a thing's rows.
//!
//! A thing has one block for each closed day, which holds that day's readings in compressed form,
//! and one status item with the checkpoint of its latest values. Queries read these items, and
//! writes invalidate them. [`crate::digest`] builds them.

mod days;
mod handle;
mod status;
mod tasks;

pub(crate) use self::handle::covered_until;
pub use self::{
    days::{BUILD_JITTER_SECONDS, BuildOutcome, DayContent, StoredDay, closed_days, stored_days},
    handle::Digests,
    status::{CHECKPOINT_LAG, DigestStatus, read_status},
    tasks::{PackDays, UpdateCheckpoint},
};
