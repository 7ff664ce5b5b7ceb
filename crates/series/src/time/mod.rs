//! Timestamps: their supported range, conversions and parsing.

mod instant;
mod parse;

pub use instant::{END, FIRST, floor_second, from_nanos, from_second, just_after};
pub use parse::{Precision, TimeError, parse_bound, parse_epoch, parse_instant};
