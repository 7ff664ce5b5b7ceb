//! `thingstead backup`.

mod alerting;
mod contents;
mod file;
mod members;
mod refusals;
pub mod restore;
mod rows;
mod sender;

use std::{
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use file::{Counts, FORMAT, Line};
use flate2::{Compression, write::GzEncoder};
use runtime::escape_for_terminal;
use serde::Deserialize;
use serde_json::{json, value::RawValue};
use store::Name;

use crate::{
    client::{self, Client, status_of},
    output, say, temporary,
};

#[derive(clap::Args)]
pub struct Args {
    /// The file to write, such as acme.backup.gz. It appears only once it is whole
    file: PathBuf,
    /// The domain
    #[arg(long, short)]
    domain: Name,
    /// Overwrite the file if it exists
    #[arg(long)]
    force: bool,
    /// With a token that is no admin's: save what it may read, without the members, channels and audit log
    #[arg(long)]
    partial: bool,
    #[command(flatten)]
    client: client::Args,
}

/// Writes one line of the backup.
type Put<'a> = &'a mut dyn FnMut(&Line) -> Result<()>;

pub fn run(args: &Args) -> Result<()> {
    let client = Client::new(&args.client)?;
    let path = &args.file;
    ensure!(
        args.force || !path.exists(),
        "{} exists; --force overwrites it",
        path.display()
    );
    ensure!(
        !path.exists() || path.is_file(),
        "{} is not a plain file",
        path.display()
    );
    let unwritable = || format!("{} cannot be written", path.display());
    let folder = path
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."));
    let unnamed = tempfile::tempfile_in(folder).with_context(unwritable)?;
    let mut out = BufWriter::new(GzEncoder::new(unnamed, Compression::default()));
    let mut put = |line: &Line| {
        let written = serde_json::to_writer(&mut out, line).map_err(io::Error::from);
        written
            .and_then(|()| writeln!(out))
            .with_context(unwritable)
    };
    let mut counts = Counts::default();
    write(&client, args, &mut |line| {
        counts.add(line);
        put(line)
    })?;
    put(&Line::End(counts))?;
    let whole = out
        .into_inner()
        .map_err(io::IntoInnerError::into_error)
        .and_then(GzEncoder::finish)
        .with_context(unwritable)?;
    temporary::persist(whole, folder, path).with_context(unwritable)?;
    say!("Saved {} in {}. {counts}", args.domain, path.display());
    say!("Keys and webhooks' secrets are not in it. Channels' URLs are, so keep it private.");
    Ok(())
}

fn write(client: &Client, args: &Args, put: Put) -> Result<()> {
    let base = format!("/v1/domains/{}", args.domain);
    put(&Line::ThingsteadBackup(FORMAT))?;
    client.pages("GET", &base, |reply| {
        put(&Line::Domain(client.parse(&reply.text)?)).map(|()| false)
    })?;
    let is_admin = match client.get(&format!("{base}/audit?limit=1")) {
        Err(error) if status_of(&error) == Some(403) => false,
        other => other.map(|_| true)?,
    };
    if is_admin {
        members::save(client, &base, put)?;
    } else {
        let omitted = "members, channels and audit log";
        ensure!(
            args.partial,
            "the backup would lack the {omitted}, since the token is no admin's; use an admin's, or give --partial"
        );
        put(&Line::Omitted(omitted.into()))?;
        say!("The backup has no {omitted}: the token is no admin's.");
    }
    save_things(client, &base, put)?;
    alerting::save(client, &base, is_admin, put)?;
    if is_admin {
        each_item(client, &format!("{base}/audit?limit=1000"), |entry| {
            put(&Line::Audit(entry))
        })?;
    }
    Ok(())
}

fn save_things(client: &Client, base: &str, put: Put) -> Result<()> {
    let bar = output::progress(None);
    each_item(client, &format!("{base}/things?limit=1000"), |thing| {
        let name = file::thing_name(thing)?;
        let state = match client.get(&format!("{base}/things/{name}/state")) {
            // The thing was deleted after it was listed.
            Err(error) if status_of(&error) == Some(404) => return client.get(base).map(drop),
            other => other?,
        };
        put(&Line::Thing(thing))?;
        if state["version"] != 0 {
            put(&Line::State(
                json!({"desired": state["desired"], "reported": state["reported"]}),
            ))?;
        }
        rows::save(client, &format!("{base}/things/{name}/metrics"), &bar, put)
    })
}

/// Hands each item of a list to `take`, as the server wrote it.
fn each_item(
    client: &Client,
    path: &str,
    mut take: impl FnMut(&RawValue) -> Result<()>,
) -> Result<()> {
    #[derive(Deserialize)]
    struct Page {
        items: Vec<Box<RawValue>>,
        #[serde(default)]
        warnings: Vec<String>,
    }
    client.pages("GET", path, |reply| {
        let page: Page = client.parse(&reply.text)?;
        page.warnings
            .iter()
            .for_each(|warning| eprintln!("warning: {}", escape_for_terminal(warning)));
        page.items
            .iter()
            .try_for_each(|item| take(item))
            .map(|()| true)
    })
}
