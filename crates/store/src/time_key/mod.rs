//! Instants as sort keys: the way Thingstead writes them, and the ways other tools do.

mod format;
mod standard;

pub use self::{
    format::{KeyTime, SortKeyFormat},
    standard::{parse_sort_key, sort_key, sort_key_bounds},
};
