//! `thingstead backup`: saves a domain in a file, from which `thingstead restore` can recreate it.

mod alerting;
mod contents;
mod dashboards;
mod file;
mod logo;
mod members;
mod profiles;
mod refusals;
pub mod restore;
mod rows;
mod sender;
mod writer;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde_json::json;
use store::Name;

use self::{
    file::{FORMAT_VERSION, Line},
    writer::BackupWriter,
};
use crate::{
    client::{self, Client, paths, status_of},
    output, say,
};

#[derive(clap::Args)]
pub struct Args {
    /// The file to write, such as acme.backup.gz. It is created only once the backup is complete
    file: PathBuf,
    /// The domain
    #[arg(long, short)]
    domain: Name,
    /// Overwrite the file if it exists
    #[arg(long)]
    force: bool,
    /// Allow a token without the admin role. The backup then lacks the members, channels and audit
    /// log
    #[arg(long)]
    partial: bool,
    #[command(flatten)]
    client: client::Args,
}

pub fn run(args: &Args) -> Result<()> {
    let client = Client::new(&args.client)?;
    let path = &args.file;
    if path.exists() {
        ensure!(
            args.force,
            "{} exists; --force overwrites it",
            path.display()
        );
        ensure!(path.is_file(), "{} is not a plain file", path.display());
    }
    let mut writer = BackupWriter::new(path)?;
    save_domain(&client, args, &mut writer)?;
    let counts = writer.finish()?;
    say!("Saved {} in {}. {counts}", args.domain, path.display());
    say!(
        "Keys, share links and webhooks' secrets are not in it. Channels' URLs and headers are, so keep it private."
    );
    Ok(())
}

fn save_domain(client: &Client, args: &Args, writer: &mut BackupWriter) -> Result<()> {
    let domain = &args.domain;
    writer.write(&Line::ThingsteadBackup(FORMAT_VERSION))?;
    let settings = logo::embed(client, client.get_text(&paths::domain(domain))?)?;
    writer.write(&Line::Domain(client.parse(&settings)?))?;

    let is_admin = is_admin(client, domain)?;
    if is_admin {
        members::save(client, domain, writer)?;
    } else {
        let omitted = "members, channels and audit log";
        ensure!(
            args.partial,
            "the backup would lack the {omitted}, since the token is no admin's; use an admin's, \
             or give --partial"
        );
        writer.write(&Line::Omitted(omitted.into()))?;
        say!("The backup has no {omitted}: the token is no admin's.");
    }
    profiles::save(client, domain, writer)?;
    dashboards::save(client, domain, writer)?;
    save_things(client, domain, writer)?;
    alerting::save(client, domain, is_admin, writer)?;
    if is_admin {
        let path = paths::with_limit(&paths::audit(domain), 1_000);
        client.each_item(&path, |entry| writer.write(&Line::Audit(entry)))?;
    }
    Ok(())
}

/// Whether the token has the admin role, which reading the audit log requires.
fn is_admin(client: &Client, domain: &Name) -> Result<bool> {
    match client.get(&paths::with_limit(&paths::audit(domain), 1)) {
        Ok(_) => Ok(true),
        Err(error) if status_of(&error) == Some(403) => Ok(false),
        Err(error) => Err(error),
    }
}

/// Saves each thing, followed by its state and its readings.
fn save_things(client: &Client, domain: &Name, writer: &mut BackupWriter) -> Result<()> {
    let progress = output::progress(None);
    let path = paths::with_limit(&paths::things(domain), 1_000);
    client.each_item(&path, |thing| {
        let name = file::thing_name(thing)?;
        let state = match client.get(&paths::state(domain, &name)) {
            Ok(state) => state,
            Err(error) if status_of(&error) == Some(404) => {
                // Skip a thing that was deleted after it was listed, but fail if its domain was.
                client.get(&paths::domain(domain))?;
                return Ok(());
            }
            Err(error) => return Err(error),
        };
        writer.write(&Line::Thing(thing))?;
        // Version 0 means that the state was never set.
        if state["version"] != 0 {
            let state = json!({"desired": state["desired"], "reported": state["reported"]});
            writer.write(&Line::State(state))?;
        }
        rows::save(client, domain, &name, &progress, writer)
    })
}
