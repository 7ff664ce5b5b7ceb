//! The `thingstead` program: every function in one process, and the commands around that.

pub mod app;
pub mod aws;
mod client;
pub mod commands;
pub mod demo;
pub mod install;
pub mod output;
mod selection;
pub mod serve;
mod temporary;

/// Prints a message, with terminal escapes made harmless. Unlike `println!` it does not end a server whose output was closed.
macro_rules! say {
    ($($part:tt)*) => {{
        use std::io::Write as _;
        writeln!(std::io::stdout(), "{}", $crate::output::escape_lines(&format!($($part)*))).ok();
    }};
}
pub(crate) use say;
