//! `thingstead correction`: manages a thing's calibrations and meter replacements.

use anyhow::{Context, Result, bail, ensure};
use fields::Correction;
use jiff::{Timestamp, civil::DateTime};
use serde::Deserialize;
use serde_json::{Number, json};
use series::{
    Zone,
    time::{floor_second, from_second, parse_bound},
};

use super::{
    Admin,
    field::{Thing, number},
};
use crate::client::{Client, paths, status_of};

const COLUMNS: [&str; 8] = [
    "field", "from", "scale", "offset", "at", "old", "new", "note",
];
/// How often a change is tried while other changes of the thing come first.
const MAX_ATTEMPTS: usize = 5;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List a thing's corrections, oldest first, with times in the domain's time zone
    List(Thing),
    /// Add a calibration: until the field's next calibration, a value reads as value * scale + offset
    #[command(allow_negative_numbers = true)]
    Calibrate {
        #[command(flatten)]
        target: Target,
        /// When it starts: a date or time in the domain's time zone, a time with an offset, or now
        #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
        from: String,
        /// The factor [default: 1]. A scale of 1 with no offset ends the calibration before it
        #[arg(long, value_parser = number, required_unless_present = "offset")]
        scale: Option<Number>,
        /// What is added after scaling [default: 0]
        #[arg(long, value_parser = number)]
        offset: Option<Number>,
        /// Free text, such as who measured it
        #[arg(long)]
        note: Option<String>,
    },
    /// Record that a meter was replaced, so that `increase` counts across the replacement
    #[command(allow_negative_numbers = true)]
    ReplaceMeter {
        #[command(flatten)]
        target: Target,
        /// When it happened: a time in the domain's time zone, a time with an offset, or now
        #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
        at: String,
        /// What the old meter showed when it was removed
        #[arg(long, value_parser = number)]
        old: Number,
        /// What the new meter showed when it was installed
        #[arg(long, value_parser = number)]
        new: Number,
        /// Free text, such as the new meter's serial number
        #[arg(long)]
        note: Option<String>,
    },
    /// Remove a correction, as if it had never been added
    Remove {
        #[command(flatten)]
        target: Target,
        /// Remove the calibration that starts at this time
        #[arg(
            long,
            value_name = "TIME",
            required_unless_present = "at",
            conflicts_with = "at"
        )]
        from: Option<String>,
        /// Remove the meter replacement at this time
        #[arg(long, value_name = "TIME")]
        at: Option<String>,
    },
}

#[derive(clap::Args)]
pub struct Target {
    #[command(flatten)]
    thing: Thing,
    /// The field's name in the readings
    field: String,
}

/// The part of a thing that these commands read.
#[derive(Deserialize)]
struct Corrected {
    #[serde(default)]
    corrections: Vec<Correction>,
}

impl Command {
    fn thing(&self) -> &Thing {
        match self {
            Self::List(thing) => thing,
            Self::Calibrate { target, .. }
            | Self::ReplaceMeter { target, .. }
            | Self::Remove { target, .. } => &target.thing,
        }
    }
}

pub fn run(admin: &Admin, command: Command) -> Result<()> {
    let client = &admin.client;
    let path = command.thing().path();
    let domain = client.get(&paths::domain(&command.thing().domain))?;
    let zone = Zone::deserialize(&domain["timezone"]).unwrap_or(Zone::UNKNOWN);
    let time = |text: String| parse_time(&text, &zone);
    let corrections = match command {
        Command::List(_) => Corrected::deserialize(client.get(&path)?)?.corrections,
        Command::Calibrate {
            target,
            from,
            scale,
            offset,
            note,
        } => {
            let calibration = Correction {
                field: target.field,
                from: Some(time(from)?),
                scale,
                offset,
                note,
                ..Correction::default()
            };
            add(client, &path, &calibration)?
        }
        Command::ReplaceMeter {
            target,
            at,
            old,
            new,
            note,
        } => {
            let replacement = Correction {
                field: target.field,
                at: Some(time(at)?),
                old: Some(old),
                new: Some(new),
                note,
                ..Correction::default()
            };
            add(client, &path, &replacement)?
        }
        Command::Remove { target, from, at } => {
            let unwanted = Correction {
                field: target.field,
                from: from.map(time).transpose()?,
                at: at.map(time).transpose()?,
                ..Correction::default()
            };
            remove(client, &path, &unwanted)?
        }
    };
    print(admin, corrections, &zone);
    Ok(())
}

/// Reads a time as a query does, but refuses a local time that a clock change repeats or skips. An
/// hour's error would give readings to the wrong meter.
fn parse_time(text: &str, zone: &Zone) -> Result<Timestamp> {
    if text.parse::<Timestamp>().is_err()
        && let Ok(local) = text.parse::<DateTime>()
    {
        let instants = zone.tz().to_ambiguous_timestamp(local);
        if instants.is_ambiguous() {
            let earlier = zone.format(instants.earlier()?);
            let later = zone.format(instants.later()?);
            bail!("a clock change in {zone} repeats or skips {text}; write {earlier} or {later}");
        }
    }
    let now = from_second(floor_second(Timestamp::now()));
    parse_bound(text, zone, now).map_err(anyhow::Error::msg)
}

/// Whether two corrections are of one field, one kind and one time. A thing has at most one such.
fn is_same_event(a: &Correction, b: &Correction) -> bool {
    a.field == b.field && a.from == b.from && a.at == b.at
}

/// Adding a correction that the thing already has changes nothing, so the command can be repeated.
fn add(client: &Client, path: &str, new: &Correction) -> Result<Vec<Correction>> {
    edit(client, path, |corrections| {
        let Some(known) = corrections.iter().find(|known| is_same_event(known, new)) else {
            corrections.push(new.clone());
            return Ok(());
        };
        ensure!(
            known.as_calibration() == new.as_calibration()
                && known.as_replacement() == new.as_replacement()
                && known.note == new.note,
            "`{}` has another correction of this kind at this time; remove that one first",
            new.field
        );
        Ok(())
    })
}

fn remove(client: &Client, path: &str, unwanted: &Correction) -> Result<Vec<Correction>> {
    edit(client, path, |corrections| {
        let index = corrections
            .iter()
            .position(|known| is_same_event(known, unwanted))
            .with_context(|| {
                let field = &unwanted.field;
                format!("`{field}` has no correction of this kind at this time; `thingstead correction list` shows them")
            })?;
        corrections.remove(index);
        Ok(())
    })
}

/// Changes the thing's corrections, and returns them as they are stored.
///
/// A patch replaces the whole list. So it is sent with the thing's ETag, and `change` runs again if
/// someone else has changed the thing meanwhile.
fn edit(
    client: &Client,
    path: &str,
    change: impl Fn(&mut Vec<Correction>) -> Result<()>,
) -> Result<Vec<Correction>> {
    for _ in 0..MAX_ATTEMPTS {
        let read = client.send_with_retries("GET", path, &[])?;
        let mut corrections = client.parse::<Corrected>(&read.text)?.corrections;
        change(&mut corrections)?;
        match client.patch_if_unchanged(path, &read, &json!({"corrections": corrections})) {
            Err(error) if status_of(&error) == Some(412) => {}
            result => return Ok(Corrected::deserialize(result?)?.corrections),
        }
    }
    bail!("the thing keeps being changed by someone else, so this change was not made; try again")
}

fn print(admin: &Admin, mut corrections: Vec<Correction>, zone: &Zone) {
    corrections.sort_by_key(|correction| correction.from.or(correction.at));
    let mut rows = Vec::new();
    for correction in corrections {
        let mut row = json!(correction);
        if !admin.json {
            row["from"] = json!(correction.from.map(|from| zone.format(from)));
            row["at"] = json!(correction.at.map(|at| zone.format(at)));
        }
        rows.push(row);
    }
    admin.print_list(&rows, &COLUMNS);
}
