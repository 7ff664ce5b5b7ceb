//! Transfers a thing's readings to another thing: [`absorb()`], [`rename`] and [`move_to`].
//!
//! A row's key names its thing, so each of the three has to copy the rows from a *source* to a
//! *target*. They all take the same steps:
//!
//! 1. The request checks everything that could refuse the transfer. Then it makes the *switch*: one
//!    transaction that marks the source as deleted, writes the target, and queues the job. From
//!    then on, new readings go to the target.
//! 2. The [job](run) waits until no request can still write to the source, and copies its rows.
//! 3. The job queues the source's purge, which is the first step that removes a row.

mod absorb;
mod conflicts;
mod copy;
mod corrections;
mod job;
mod keys;
mod model;
mod records;
mod relocate;
mod source;
mod switch;
mod task;

pub use self::{
    absorb::{Absorption, absorb},
    job::run,
    model::Transfer,
    records::get,
    relocate::{move_to, rename},
    task::CopyThing,
};
