//! What one request may carry.

pub const READINGS: usize = 10_000;
pub const FIELDS: usize = 256;
pub const NESTING: usize = 16;
pub const FIELD_NAME_BYTES: usize = 512;
/// One reading as text. Checked before it is parsed, which takes many times that in memory.
pub const READING_TEXT_BYTES: usize = 1 << 20;
/// The field names of a request once flattened, which repeats a long outer name for each inner one.
pub const NAME_BYTES: usize = 32 << 20;
