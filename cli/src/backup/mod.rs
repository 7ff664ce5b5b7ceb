//! `thingstead backup`.

mod alerting;
mod file;
pub mod restore;

use std::{
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use file::{Counts, FORMAT, Line, Member};
use flate2::{Compression, write::GzEncoder};
use serde::Deserialize;
use serde_json::{Value, json};
use shared::{Name, Username};

use crate::{
    client::{self, Client, status_of},
    output::{self, count},
    say,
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
    #[command(flatten)]
    client: client::Args,
}

pub fn run(args: &Args) -> Result<()> {
    let (client, path) = (Client::new(&args.client)?, &args.file);
    ensure!(args.force || !path.exists(), "{} exists; --force overwrites it", path.display());
    ensure!(!path.exists() || path.is_file(), "{} is not a plain file", path.display());
    let unwritable = || format!("{} cannot be written", path.display());
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut out = BufWriter::new(GzEncoder::new(
        tempfile::NamedTempFile::new_in(folder).with_context(unwritable)?,
        Compression::default(),
    ));
    let counts = write(&client, &args.domain, &mut |line| {
        serde_json::to_writer(&mut out, line)
            .map_err(io::Error::from)
            .and_then(|()| writeln!(out))
            .with_context(unwritable)
    })?;
    let whole = out
        .into_inner()
        .map_err(io::IntoInnerError::into_error)
        .and_then(GzEncoder::finish)
        .with_context(unwritable)?;
    whole.as_file().sync_all().and_then(|()| Ok(whole.persist(path)?)).with_context(unwritable)?;
    say!("Saved {} in {}. {}", args.domain, path.display(), describe(&counts));
    say!("Keys and webhooks' secrets are not in it. Channels' URLs are, so keep it private.");
    Ok(())
}

fn describe(Counts { members, things, readings, records }: &Counts) -> String {
    let [members, things, readings, records] = [members, things, readings, records].map(|number| count(*number));
    format!(
        "Members: {members}, things: {things}, readings: {readings}. States, channels, rules and alerts: {records}."
    )
}

fn write(client: &Client, domain: &Name, put: &mut dyn FnMut(&Line) -> Result<()>) -> Result<Counts> {
    let (base, mut counts, bar) = (format!("/v1/domains/{domain}"), Counts::default(), output::progress(None));
    put(&Line::ThingsteadBackup(FORMAT))?;
    put(&Line::Domain(client.get(&base)?))?;
    for member in client.list(&format!("{base}/memberships"))? {
        let (username, role) =
            (Username::deserialize(&member["username"])?, Deserialize::deserialize(&member["role"])?);
        let profile = match client.get(&format!("/v1/users/{username}")) {
            Ok(user) => json!({"name": user["name"], "email": user["email"], "preferences": user["preferences"]}),
            Err(error) if matches!(status_of(&error), Some(403 | 404)) => Value::Null,
            Err(error) => return Err(error),
        };
        put(&Line::Member(Member { username, role, profile }))?;
        counts.members += 1;
    }
    for thing in client.list(&format!("{base}/things?limit=1000"))? {
        let name = file::name(&thing, "thing")?;
        put(&Line::Thing(thing))?;
        counts.things += 1;
        let state = client.get(&format!("{base}/things/{name}/state"))?;
        if state["version"] != 0 {
            put(&Line::State(json!({"desired": state["desired"], "reported": state["reported"]})))?;
            counts.records += 1;
        }
        client.lines(&format!("{base}/things/{name}/metrics?format=ndjson&limit=10000"), |line| {
            counts.readings += 1;
            bar.inc(1);
            put(&Line::Reading(client.parse(line)?)).map(|()| true)
        })?;
    }
    counts.records += alerting::save(client, &base, put)?;
    put(&Line::End(counts))?;
    Ok(counts)
}
