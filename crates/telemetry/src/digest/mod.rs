//! The digests table, which holds what is derived from rows: day blocks, and the checkpoint of latest values.

mod checkpoint;
mod days;
mod handle;
mod pack;
mod rebuild;
mod restamp;
mod status;
mod tasks;

pub use self::{
    checkpoint::{RowChange, advance_checkpoint, is_checkpoint_far_behind, refresh_checkpoint},
    days::{
        BUILD_JITTER_SECONDS, BuildClaim, CLOCK_MARGIN, DayContent, DayPage, StoredDay,
        closed_days, stored_days,
    },
    handle::Digests,
    pack::{PackProgress, pack},
    rebuild::rebuild,
    restamp::restamp_domain,
    status::{CHECKPOINT_LAG, DigestStatus, read_status},
    tasks::{PackDays, UpdateCheckpoint},
};
