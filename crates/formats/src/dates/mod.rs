//! Dates and times as files write them. Tables and JSON files both use these modules.

pub mod detect;
pub mod order;
pub mod parse;
pub mod time_parser;
mod tokens;
pub mod zone;
