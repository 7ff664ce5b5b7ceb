//! Builds digests, which are the day blocks and the checkpoint of latest values that make queries
//! cheap, and keeps TTLs in line with the retention.
//!
//! The private module `digest_table` stores the digests. What other crates need from it is exported
//! here.

mod checkpoint;
mod pack;
mod rebuild;
mod restamp;

pub use self::{
    checkpoint::{RowChange, advance_checkpoint, is_checkpoint_far_behind, refresh_checkpoint},
    pack::{PackProgress, pack},
    rebuild::rebuild,
    restamp::restamp_domain,
};
pub use crate::digest_table::{
    BUILD_JITTER_SECONDS, CHECKPOINT_LAG, DigestStatus, Digests, PackDays, UpdateCheckpoint,
    closed_days, read_status,
};
