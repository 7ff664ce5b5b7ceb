//! The entry point: runs the command and prints its error, if any.

use std::{io, process::ExitCode};

use clap::Parser;
use thingstead::{commands::Cli, output};

/// With the system's allocator, `serve` spends a quarter of its time allocating when under load.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let Err(error) = Cli::parse().run() else {
        return ExitCode::SUCCESS;
    };
    // A reader such as `head` closes the pipe once it has enough, which needs no message.
    let is_broken_pipe = error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe);
    if !is_broken_pipe {
        output::error(&format!("error: {error:#}"));
    }
    ExitCode::FAILURE
}
