//! Restores a domain from a backup.
//!
//! Stored data can exceed the limits on new input, because merges grow a row and other tools
//! enforce no limits. So a restore has its own operations, which do not apply those limits. Only an
//! operator may use them. Those that add data to a domain also require that its restore has started
//! and has not finished.

mod audit;
mod domain;
mod entities;
mod json;
mod outcome;
pub mod people;
mod readings;
mod things;

pub use self::{
    audit::{SavedEntry, restore_entries},
    domain::{RestoreSource, RestoreStart, RestoreStatus, finish, start, status},
    json::{Batch, parse},
    outcome::RestoreOutcome,
    readings::{SavedReading, restore_raw_rows, restore_readings},
    things::{SavedThing, restore_things},
};
