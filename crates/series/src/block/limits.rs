//! Limits of a block.

use crate::Value;

/// A day with more than this stays in rows. The limits bound the memory of packing and of reading.
pub const MOST_ROWS: usize = 200_000;
/// Counted by [`weight`].
pub const MOST_WEIGHT: usize = 24 << 20;

/// About the bytes that a value takes in a frame.
pub fn weight(value: &Value) -> usize {
    if value.as_double().is_some() { 12 } else { 48 + value.stored_size() }
}
