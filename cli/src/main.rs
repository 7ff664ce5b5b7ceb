use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// A multi-tenant IoT backend on DynamoDB.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run all functions and the worker in one process, on the embedded store
    Serve(thingstead::serve::Args),
    /// With AWS credentials: add what the tables lack, and print a token for the operator
    Init(thingstead::init::Args),
    /// Derive day blocks and latest values anew, for rows that the worker has not seen
    Rebuild(thingstead::rebuild::Args),
}

#[tokio::main]
async fn main() -> ExitCode {
    let cli = Cli::parse();
    shared::logs::init();
    let result = match cli.command {
        Command::Serve(args) => thingstead::serve::run(args).await,
        Command::Init(args) => thingstead::init::run(args).await,
        Command::Rebuild(args) => thingstead::rebuild::run(args),
    };
    result.map_or_else(
        |error| {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
