//! What every process sets up when it starts: logging, and the connection to AWS.

pub mod aws;
pub mod logs;
mod terminal;

pub use terminal::escape_for_terminal;
