//! The size limits of a block. They bound the memory that encoding and decoding need. A day that
//! exceeds a limit is not packed, and is read from its rows.

use crate::Value;

/// The most readings in one block.
pub const MAX_ROWS: usize = 200_000;
/// The most memory that a block's frame may take, as estimated with [`memory_size`].
pub const MAX_MEMORY_BYTES: usize = 24 << 20;

/// The approximate number of bytes that a value takes in a frame.
pub fn memory_size(value: &Value) -> usize {
    if value.as_double().is_some() {
        12
    } else {
        48 + value.stored_size()
    }
}
