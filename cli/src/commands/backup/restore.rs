//! `thingstead restore`: creates a domain from a backup. Every step after the creation of the
//! domain is safe to repeat, so `--resume` simply runs those steps again.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use restore::{RestoreSource, RestoreStart, RestoreStatus};
use runtime::escape_for_terminal;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};
use store::Name;

use super::{
    alerting,
    contents::Contents,
    dashboards,
    file::{self, Counts, Line},
    members::{self, Members},
    profiles,
    refusals::{ItemKind, Refusals},
    rows::RawRowSender,
    sender::BatchSender,
};
use crate::{
    client::{self, Client, paths, status_of},
    output::{self, count},
    say,
};

// The batch sizes bound the calls to DynamoDB that one request makes. A thing takes up to four
// calls, an audit entry takes one, and 25 readings take one.
const THINGS_PER_REQUEST: usize = 100;
const AUDIT_ENTRIES_PER_REQUEST: usize = 250;
const READINGS_PER_REQUEST: usize = 1_000;

const RESUME_ADVICE: &str = "the restore stopped; --resume finishes it";

#[derive(clap::Args)]
pub struct Args {
    /// The backup file
    file: PathBuf,
    /// The name of the new domain [default: the name in the backup]
    #[arg(long, short)]
    domain: Option<Name>,
    #[command(flatten)]
    members: members::Options,
    /// Finish an interrupted restore of this file, in the domain that it created
    #[arg(long)]
    resume: bool,
    /// Leave out whatever this installation refuses, such as a channel to an address that it may
    /// not call, and finish the restore
    #[arg(long)]
    skip_refused: bool,
    #[command(flatten)]
    client: client::Args,
}

pub fn run(args: &Args) -> Result<()> {
    let client = Client::new(&args.client)?;
    let contents = Contents::read(&args.file)?;
    let settings: Value = serde_json::from_str(contents.domain.get())?;
    let saved_name = file::name_in(&settings, "domain")?;
    let domain = args.domain.clone().unwrap_or(saved_name);
    let source = RestoreSource {
        backup: contents.summary.fingerprint.clone(),
        options: args.members.to_flags(),
    };
    let target = check_target(&client, &domain, &source, args.resume)?;
    let restore = Restore {
        client: &client,
        domain: &domain,
        contents: &contents,
        members: Members::resolve(&client, &args.members, &contents)?,
        was_suspended: settings["suspended"] == true,
    };
    if target == TargetDomain::Absent {
        restore.create_domain(source)?;
    }

    let mut refusals = Refusals::default();
    let restored = restore
        .fill(&args.file, &mut refusals)
        .context(RESUME_ADVICE)?;
    check_refusals(&refusals, args.skip_refused)?;
    restore.finish().context(RESUME_ADVICE)?;
    restore.report(restored, &refusals);
    Ok(())
}

/// The states of a domain in which a restore can go ahead.
#[derive(PartialEq)]
enum TargetDomain {
    Absent,
    /// An interrupted restore of the same file, with the same options, created the domain.
    Unfinished,
}

/// Fails if the domain exists, unless `--resume` can finish it.
fn check_target(
    client: &Client,
    domain: &Name,
    source: &RestoreSource,
    resume: bool,
) -> Result<TargetDomain> {
    let reply = match client.get(&paths::restore(domain)) {
        Ok(reply) => reply,
        Err(error) if status_of(&error) == Some(404) => return Ok(TargetDomain::Absent),
        Err(error) => return Err(error),
    };
    let status =
        RestoreStatus::deserialize(reply).with_context(|| client.unexpected_reply_message())?;
    let advice = "restore under another name with --domain, or delete it first";
    let Some(started) = status.unfinished else {
        bail!("the domain `{domain}` exists; {advice}")
    };
    ensure!(
        started.backup == source.backup,
        "an interrupted restore of another backup left the domain `{domain}`, and only that file \
         can finish it; {advice}"
    );
    let flags = escape_for_terminal(format!("--resume {}", started.options).trim_end());
    ensure!(
        resume && started.options == source.options,
        "an interrupted restore left the domain `{domain}`; finish it with exactly these options \
         for members: {flags}"
    );
    Ok(TargetDomain::Unfinished)
}

/// Fails if the server refused any part of the backup. With `--skip-refused`, it prints the parts.
fn check_refusals(refusals: &Refusals, skip_refused: bool) -> Result<()> {
    if let Some(failures) = refusals.describe_failures() {
        ensure!(
            skip_refused,
            "this installation refused parts of the backup, and has the rest.\n{failures}\n\
             Remove the causes and run this again with --resume, or with --resume --skip-refused \
             to do without them."
        );
        say!("{failures}");
    }
    Ok(())
}

/// The restore of one backup into one domain.
struct Restore<'a> {
    client: &'a Client,
    domain: &'a Name,
    contents: &'a Contents,
    members: Members,
    /// Whether the saved domain was suspended. A suspended domain takes no readings, so the new
    /// domain is suspended only at the end.
    was_suspended: bool,
}

/// An item of `POST .../restore/metrics`.
#[derive(Serialize)]
struct SavedReading<'a> {
    thing: Option<&'a Name>,
    reading: &'a RawValue,
}

/// An item of `POST .../restore/audit`.
#[derive(Serialize)]
struct SavedAuditEntry<'a> {
    entry: &'a RawValue,
    /// The entry's position in the audit log, where the oldest entry has 0.
    position: usize,
}

impl Restore<'_> {
    /// Creates the domain, marked as an unfinished restore from `source`.
    fn create_domain(&self, source: RestoreSource) -> Result<()> {
        let start = RestoreStart {
            source,
            settings: self.contents.domain.clone(),
            admin: self.members.first_admin().cloned(),
        };
        let body = serde_json::to_vec(&start)?;
        self.client
            .send_with_retries("PUT", &paths::restore(self.domain), &body)?;
        Ok(())
    }

    /// Sends everything that the domain held, and returns how much of it was restored.
    fn fill(&self, backup: &Path, refusals: &mut Refusals) -> Result<Counts> {
        if self.was_suspended {
            self.set_suspended(false)?;
        }
        self.members.add_to(self.client, self.domain)?;
        profiles::restore(self.client, self.domain, &self.contents.profiles, refusals)?;
        dashboards::restore(
            self.client,
            self.domain,
            &self.contents.dashboards,
            refusals,
        )?;
        self.send_things(refusals)?;
        self.send_readings_and_audit_log(backup, refusals)?;
        let records_left_out = alerting::restore(
            self.client,
            self.domain,
            &self.contents.alerting,
            &self.members,
            refusals,
        )?;
        let saved = self.contents.summary.counts;
        Ok(Counts {
            members: self.members.count(),
            profiles: saved.profiles - refusals.count(ItemKind::Profiles),
            dashboards: saved.dashboards - refusals.count(ItemKind::Dashboards),
            things: saved.things - refusals.count(ItemKind::Things),
            readings: saved.readings - refusals.count(ItemKind::Readings),
            records: saved.records - records_left_out,
            audit_entries: saved.audit_entries - refusals.count(ItemKind::AuditEntries),
        })
    }

    fn set_suspended(&self, suspended: bool) -> Result<()> {
        let changes = json!({"suspended": suspended});
        self.client
            .call("PATCH", &paths::domain(self.domain), &changes)?;
        Ok(())
    }

    fn send_things(&self, refusals: &mut Refusals) -> Result<()> {
        let path = paths::restore_things(self.domain);
        let mut sender = BatchSender::new(self.client, path, ItemKind::Things, THINGS_PER_REQUEST);
        for thing in &self.contents.things {
            sender.push(thing.line_number, thing, refusals)?;
        }
        sender.flush(refusals)
    }

    /// Reads the file a second time, for the parts that are too large to keep in memory.
    fn send_readings_and_audit_log(&self, backup: &Path, refusals: &mut Refusals) -> Result<()> {
        let counts = self.contents.summary.counts;
        let progress = output::progress(Some(counts.readings));
        let mut readings = BatchSender::new(
            self.client,
            paths::restore_metrics(self.domain),
            ItemKind::Readings,
            READINGS_PER_REQUEST,
        );
        let mut audit_entries = BatchSender::new(
            self.client,
            paths::restore_audit(self.domain),
            ItemKind::AuditEntries,
            AUDIT_ENTRIES_PER_REQUEST,
        );
        let mut raw_rows = RawRowSender::new(self.client, self.domain);
        let mut current_thing = None;
        // The file has the newest audit entry first, so the positions count down.
        let mut position = counts.audit_entries;

        let summary = file::read(backup, |line_number, line| match line {
            Line::Thing(thing) => {
                current_thing = Some(file::thing_name(thing)?);
                Ok(())
            }
            Line::Reading(reading) => {
                progress.inc(1);
                let thing = current_thing.as_ref();
                readings.push(line_number, &SavedReading { thing, reading }, refusals)
            }
            Line::RawRow(row) => {
                progress.inc(1);
                raw_rows.push(current_thing.as_ref(), row)
            }
            Line::Audit(entry) => {
                position = position.saturating_sub(1);
                audit_entries.push(line_number, &SavedAuditEntry { entry, position }, refusals)
            }
            _ => Ok(()),
        })?;
        ensure!(
            summary == self.contents.summary,
            "{} changed while it was being restored",
            backup.display()
        );
        raw_rows.flush()?;
        readings.flush(refusals)?;
        audit_entries.flush(refusals)
    }

    /// Marks the restore as finished, after which it can no longer be resumed.
    fn finish(&self) -> Result<()> {
        if self.was_suspended {
            self.set_suspended(true)?;
        }
        self.client
            .call("POST", &paths::restore_finish(self.domain), &Value::Null)?;
        Ok(())
    }

    /// Prints what was restored, what was not, and what the user has to do next.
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
                "Hidden values under `extra`, which other tools stored, are in no backup and were \
                 not restored."
            );
        }
        self.members.report_unverified(domain);
        say!(
            "It has no keys yet. `thingstead key create` issues new ones, and with --adopt takes \
             on those in firmware."
        );
        if restored.dashboards > 0 {
            say!("Its dashboards have no share links yet. An admin makes new ones in the console.");
        }
        if restored.things > 0 {
            say!(
                "Notifications are paused: a restored thing raises no alert and sends no \
                 notification until it reports. `thingstead domain resume-notices {domain}` \
                 resumes them for all things."
            );
        }
    }
}
