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
    checkpoint::{Touch, catch_up, has_long_tail, refresh},
    days::{Claim, Content, DayPage, MARGIN, SPREAD, StoredDay, closing_days, stored_days},
    handle::Digests,
    pack::{Packed, pack},
    rebuild::rebuild,
    restamp::restamp_domain,
    status::{LAG, Status, read_status},
    tasks::{PackDays, UpdateCheckpoint},
};
