//! Restoring a domain from a backup.
//!
//! What an installation has stored can be past the limits on new input: merges grow a row, and other tools know no
//! limits. So a restore has operations of its own, which store what they are given. Only an operator may use them,
//! and only on a domain that a restore has created and has not finished.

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
