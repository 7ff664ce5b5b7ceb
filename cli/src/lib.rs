//! The `thingstead` program: every function in one process, and the commands around that.

pub mod app;
mod client;
pub mod demo;
pub mod init;
pub mod rebuild;
pub mod serve;

/// Prints a line. Unlike `println!` it does not end a server whose output was closed.
macro_rules! say {
    ($($part:tt)*) => {{
        use std::io::Write as _;
        writeln!(std::io::stdout(), $($part)*).ok();
    }};
}
pub(crate) use say;
