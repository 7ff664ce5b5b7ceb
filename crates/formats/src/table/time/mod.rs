//! The time of each row.

pub mod clock;
pub mod column;
pub mod order;
pub mod written;
pub mod zone;
