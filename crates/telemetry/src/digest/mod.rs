//! Making and mending what is derived from rows: day blocks, and the checkpoint of latest values.

mod checkpoint;
mod pack;
mod rebuild;

pub use checkpoint::{Touch, catch_up, has_long_tail, refresh};
pub use pack::{Packed, pack};
pub use rebuild::rebuild;
pub use shared::digests::LAG;
