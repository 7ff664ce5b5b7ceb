//! Dates and times as files write them. Tables and JSON files both use these modules.

pub mod clock;
pub mod detect;
pub mod order;
mod tokens;
pub mod written;
pub mod zone;
