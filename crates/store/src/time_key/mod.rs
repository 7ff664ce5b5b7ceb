//! Times as sort keys, in Thingstead's own format and in the formats of other tools.

pub mod dense_second;
mod format;
mod standard;

pub use self::{
    format::{KeyTime, SortKeyFormat},
    standard::{parse_sort_key, sort_key, sort_key_bounds},
};
