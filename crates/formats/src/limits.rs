//! What one request may carry.

pub const READINGS: usize = 10_000;
pub const FIELDS: usize = 256;
pub const NESTING: usize = 16;
pub const FIELD_NAME_BYTES: usize = 512;
/// One reading as text. Checked before it is parsed, which takes many times that in memory.
pub const READING_TEXT_BYTES: usize = 1 << 20;
/// The field names of a request once flattened, which repeats a long outer name for each inner one.
pub const NAME_BYTES: usize = 32 << 20;

/// The most bytes of this name. One that ends in line protocol's tags gets more, since Docker's alone can pass 512.
pub fn name_bytes(name: &str) -> usize {
    if name.ends_with('}') { 8 * FIELD_NAME_BYTES } else { FIELD_NAME_BYTES }
}
