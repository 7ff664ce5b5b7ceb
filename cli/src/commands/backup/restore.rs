//! `thingstead restore`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use restore::{RestoreSource, RestoreStart, RestoreStatus};
use runtime::escape_for_terminal;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};
use store::Name;

use super::{
    contents::Contents,
    file::{self, Counts, Line},
    members::{self, Members},
    refusals::Refusals,
    rows::RawSender,
    sender::Sender,
};
use crate::{
    client::{self, Client, status_of},
    output::{self, count},
    say,
};

/// A thing takes up to four calls to DynamoDB, an audit entry one, and 25 readings one.
const THINGS_PER_REQUEST: usize = 100;
const ENTRIES_PER_REQUEST: usize = 250;
const READINGS_PER_REQUEST: usize = 1_000;

#[derive(clap::Args)]
pub struct Args {
    /// The backup
    file: PathBuf,
    /// Restore it under this name [default: its own]
    #[arg(long, short)]
    domain: Option<Name>,
    #[command(flatten)]
    members: members::Options,
    /// Finish a restore of this file that was interrupted, in the domain that it made
    #[arg(long)]
    resume: bool,
    /// Finish without what this installation refuses, such as a channel to an address that it may not reach
    #[arg(long)]
    skip_refused: bool,
    #[command(flatten)]
    client: client::Args,
}

pub fn run(args: &Args) -> Result<()> {
    let client = Client::new(&args.client)?;
    let contents = Contents::read(&args.file)?;
    let settings: Value = serde_json::from_str(contents.domain.get())?;
    let saved_name = file::name(&settings, "domain")?;
    let domain = args.domain.clone().unwrap_or(saved_name);
    let source = RestoreSource {
        backup: contents.summary.fingerprint.clone(),
        options: args.members.to_flags(),
    };
    let is_resumed = check_target(&client, &domain, &source, args.resume)?;
    let members = Members::resolve(&client, &args.members, &contents)?;
    if !is_resumed {
        let start = RestoreStart {
            source,
            settings: contents.domain.clone(),
            admin: members.first_admin().cloned(),
        };
        client.send_with_retries(
            "PUT",
            &format!("/v1/domains/{domain}/restore"),
            &serde_json::to_vec(&start)?,
        )?;
    }
    let is_suspended = settings["suspended"] == true;
    let restore = Restore {
        client: &client,
        domain: &domain,
        contents: &contents,
        members: &members,
        is_suspended,
    };
    let mut refusals = Refusals::default();
    let stopped = "the restore stopped; --resume finishes it";
    let restored = restore.fill(&args.file, &mut refusals).context(stopped)?;
    if let Some(failures) = refusals.failures() {
        ensure!(
            args.skip_refused,
            "this installation refused parts of the backup, and has the rest.\n{failures}\n\
             Remove the causes and run this again with --resume, or with --resume --skip-refused to do without them."
        );
        say!("{failures}");
    }
    restore.finish().context(stopped)?;
    restore.report(restored, &refusals);
    Ok(())
}

/// Returns whether the domain is there already, left unfinished by a restore from the same source.
fn check_target(
    client: &Client,
    domain: &Name,
    source: &RestoreSource,
    resume: bool,
) -> Result<bool> {
    let status = match client.get(&format!("/v1/domains/{domain}/restore")) {
        Err(error) if status_of(&error) == Some(404) => return Ok(false),
        other => {
            RestoreStatus::deserialize(other?).with_context(|| client.unexpected_reply_message())?
        }
    };
    let way_out = "restore under another name with --domain, or delete it first";
    let Some(started) = status.unfinished else {
        bail!("the domain `{domain}` exists; {way_out}")
    };
    ensure!(
        started.backup == source.backup,
        "an interrupted restore of another backup left the domain `{domain}`, and only that file can finish it; {way_out}"
    );
    let options = escape_for_terminal(format!("--resume {}", started.options).trim_end());
    ensure!(
        resume && started.options == source.options,
        "an interrupted restore left the domain `{domain}`; finish it with exactly these options for members: {options}"
    );
    Ok(true)
}

struct Restore<'a> {
    client: &'a Client,
    domain: &'a Name,
    contents: &'a Contents,
    members: &'a Members,
    /// A suspended domain takes no readings, so that is set last.
    is_suspended: bool,
}

#[derive(Serialize)]
struct SavedReading<'a> {
    thing: Option<&'a Name>,
    reading: &'a RawValue,
}

#[derive(Serialize)]
struct SavedEntry<'a> {
    entry: &'a RawValue,
    position: usize,
}

impl Restore<'_> {
    fn sender(&self, route: &str, kind: &'static str, max_items: usize) -> Sender<'_> {
        Sender::new(
            self.client,
            format!("/v1/domains/{}/restore/{route}", self.domain),
            kind,
            max_items,
        )
    }

    /// Does nothing unless the saved domain is suspended.
    fn set_suspended(&self, suspended: bool) -> Result<()> {
        if self.is_suspended {
            self.client.call(
                "PATCH",
                &format!("/v1/domains/{}", self.domain),
                &json!({"suspended": suspended}),
            )?;
        }
        Ok(())
    }

    /// Returns what was restored. Harmless to repeat.
    fn fill(&self, path: &Path, refusals: &mut Refusals) -> Result<Counts> {
        self.set_suspended(false)?;
        self.members.add_to(self.client, self.domain)?;
        let mut things = self.sender("things", "things", THINGS_PER_REQUEST);
        for thing in &self.contents.things {
            things.push(thing.line, thing, refusals)?;
        }
        things.flush(refusals)?;
        self.send_history(path, refusals)?;
        let records_left_out =
            self.contents
                .alerting
                .restore(self.client, self.domain, self.members, refusals)?;
        let saved = self.contents.summary.counts;
        Ok(Counts {
            members: self.members.count(),
            things: saved.things - refusals.count("things"),
            readings: saved.readings - refusals.count("readings"),
            records: saved.records - records_left_out,
            audit_entries: saved.audit_entries - refusals.count("audit entries"),
        })
    }

    /// The second pass over the file, for the readings and the audit log.
    fn send_history(&self, path: &Path, refusals: &mut Refusals) -> Result<()> {
        let counts = self.contents.summary.counts;
        let bar = output::progress(Some(counts.readings));
        let mut readings = self.sender("metrics", "readings", READINGS_PER_REQUEST);
        let mut entries = self.sender("audit", "audit entries", ENTRIES_PER_REQUEST);
        let mut raw_rows = RawSender::new(self.client, self.domain);
        let mut thing = None;
        let mut position = counts.audit_entries;
        let summary = file::read(path, |number, line| match line {
            Line::Thing(saved) => file::thing_name(saved).map(|name| thing = Some(name)),
            Line::Reading(reading) => {
                bar.inc(1);
                readings.push(
                    number,
                    &SavedReading {
                        thing: thing.as_ref(),
                        reading,
                    },
                    refusals,
                )
            }
            Line::RawRow(row) => {
                bar.inc(1);
                raw_rows.push(thing.as_ref(), row)
            }
            Line::Audit(entry) => {
                position = position.saturating_sub(1);
                entries.push(number, &SavedEntry { entry, position }, refusals)
            }
            _ => Ok(()),
        })?;
        ensure!(
            summary == self.contents.summary,
            "{} changed while it was being restored",
            path.display()
        );
        raw_rows.flush()?;
        readings.flush(refusals)?;
        entries.flush(refusals)
    }

    fn finish(&self) -> Result<()> {
        self.set_suspended(true)?;
        self.client
            .call(
                "POST",
                &format!("/v1/domains/{}/restore/finish", self.domain),
                &Value::Null,
            )
            .map(drop)
    }

    fn report(&self, restored: Counts, refusals: &Refusals) {
        let domain = self.domain;
        say!("Restored {domain}. {restored}");
        if refusals.past_retention() > 0 {
            say!(
                "Readings left out, since they are past their retention by now: {}.",
                count(refusals.past_retention())
            );
        }
        for part in &self.contents.omitted {
            say!(
                "The backup has no {}: its token was no admin's.",
                escape_for_terminal(part)
            );
        }
        if self.contents.has_hidden_values() {
            say!(
                "Hidden values under `extra`, which other tools stored, are in no backup and were not restored."
            );
        }
        self.members.report_unproven(domain);
        say!(
            "It has no keys yet. `thingstead key create` issues new ones, and with --adopt takes on those in firmware."
        );
        if restored.things > 0 {
            say!(
                "Notices are paused: a restored thing raises no alert and sends no notice until it reports. \
                 `thingstead domain resume-notices {domain}` resumes them for all things."
            );
        }
    }
}
