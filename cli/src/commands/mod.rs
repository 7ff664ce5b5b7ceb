//! The command line: parses the arguments and runs the chosen command.

mod admin;
mod backup;
mod compact;
mod doctor;
mod estimate;
mod export;
mod import;
pub mod init;
mod query;
pub mod rebuild;
mod usage;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::serve;

/// A multi-tenant IoT backend on DynamoDB.
#[derive(Parser)]
#[command(name = "thingstead", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run all functions and the worker in one process, on the embedded store
    Serve(serve::Args),
    /// Set up the tables on AWS and print a token for the operator. Needs AWS credentials
    Init(init::Args),
    /// Test a deployment in a temporary domain, and say how to fix each failure
    Doctor(doctor::Args),
    /// Load readings from a CSV, xlsx, JSON, NDJSON or line protocol file of any size, gzipped or
    /// not
    #[command(after_help = import::EXAMPLES)]
    Import(Box<import::Args>),
    /// Write readings or aggregates to standard output, as CSV or NDJSON
    Export(Box<export::Args>),
    /// Show readings, aggregates or latest values, as a table or a chart
    #[command(after_help = query::EXAMPLES)]
    Query(Box<query::Args>),
    /// Manage users
    User(admin::Args<admin::user::Command>),
    /// Manage domains, the tenants
    Domain(admin::Args<admin::domain::Command>),
    /// Manage the installation's default name, colour and logo
    Brand(admin::Args<admin::brand::Command>),
    /// Manage who is in a domain, and their roles
    Member(admin::Args<admin::member::Command>),
    /// Manage things, also many at once from a CSV file
    Thing(admin::Args<admin::thing::Command>),
    /// Set how a thing's fields are shown, computed and aggregated
    Field(admin::Args<admin::field::Command>),
    /// Calibrate a thing's field, or record that its meter was replaced
    Correction(admin::Args<admin::correction::Command>),
    /// Manage profiles, which give units and field settings to all things with certain labels
    Profile(admin::Args<admin::profile::Command>),
    /// Manage dashboards, as JSON files
    Dashboard(admin::Args<admin::dashboard::Command>),
    /// Manage the tokens of users, and the keys of domains and things
    Key(admin::Args<admin::key::Command>),
    /// Save a domain's settings, members, things, readings, dashboards, rules, alerts and audit log
    /// in one file
    Backup(backup::Args),
    /// Create a domain from a backup, on this or another installation
    Restore(backup::restore::Args),
    /// Rebuild day blocks and latest values, to include rows that the worker has not seen
    Rebuild(rebuild::Args),
    /// Free the disk space of deleted data in a stopped server's data folder
    Compact(compact::Args),
    /// Work out the capacity, storage and monthly cost of a fleet on AWS
    Estimate(estimate::Args),
    /// Show what a domain, or every domain, has used and cost in a month
    Usage(usage::Args),
    /// Print a script that completes these commands in a shell
    #[command(after_help = "Example:\n  source <(thingstead completions bash)")]
    Completions { shell: clap_complete::Shell },
}

impl Cli {
    pub fn run(self) -> Result<()> {
        runtime::logs::init();
        match self.command {
            Command::Serve(args) => tokio::runtime::Runtime::new()?.block_on(serve::run(args)),
            Command::Init(args) => tokio::runtime::Runtime::new()?.block_on(init::run(args)),
            Command::Doctor(args) => doctor::run(&args),
            Command::Import(args) => import::run(*args),
            Command::Export(args) => export::run(&args),
            Command::Query(args) => query::run(&args),
            Command::User(args) => args.run(admin::user::run),
            Command::Domain(args) => args.run(admin::domain::run),
            Command::Brand(args) => args.run(admin::brand::run),
            Command::Member(args) => args.run(admin::member::run),
            Command::Thing(args) => args.run(admin::thing::run),
            Command::Field(args) => args.run(admin::field::run),
            Command::Correction(args) => args.run(admin::correction::run),
            Command::Profile(args) => args.run(admin::profile::run),
            Command::Dashboard(args) => args.run(admin::dashboard::run),
            Command::Key(args) => args.run(admin::key::run),
            Command::Backup(args) => backup::run(&args),
            Command::Restore(args) => backup::restore::run(&args),
            Command::Rebuild(args) => rebuild::run(args),
            Command::Compact(args) => compact::run(&args),
            Command::Estimate(args) => estimate::run(&args),
            Command::Usage(args) => usage::run(&args),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "thingstead", &mut script);
                Ok(std::io::Write::write_all(&mut std::io::stdout(), &script)?)
            }
        }
    }
}
