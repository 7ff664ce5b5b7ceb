//! Instants as sort keys: the way Thingstead writes them, and the ways other tools do.

mod spelling;
mod standard;

pub use self::{
    spelling::{KeyTime, Spelling},
    standard::{bounds, parse_sort_key, sort_key},
};
