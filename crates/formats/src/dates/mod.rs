//! Dates and times as files write them. Tables and JSON files both use these modules.

pub mod clock;
pub mod detect;
pub mod order;
pub mod written;
pub mod zone;
