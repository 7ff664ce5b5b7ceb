use std::{io, process::ExitCode};

use clap::Parser;
use thingstead::{commands::Cli, output};

/// Under load, `serve` spends a quarter of its time in the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let Err(error) = Cli::parse().run() else {
        return ExitCode::SUCCESS;
    };
    // Whoever closed the pipe, such as `head`, has what they wanted.
    if error
        .downcast_ref::<io::Error>()
        .is_none_or(|error| error.kind() != io::ErrorKind::BrokenPipe)
    {
        output::error(&format!("error: {error:#}"));
    }
    ExitCode::FAILURE
}
