//! Making and mending what is derived from rows: day blocks, and the checkpoint of latest values.

mod checkpoint;
mod pack;
mod rebuild;

pub(crate) use checkpoint::forget;
pub use checkpoint::{LAG, Touch, catch_up, has_long_tail, refresh};
pub use pack::{Packed, pack};
pub use rebuild::rebuild;
