//! What every process sets up when it starts: its logging, and its connection to AWS.

pub mod aws;
pub mod logs;
mod terminal;

pub use terminal::escape_for_terminal;
