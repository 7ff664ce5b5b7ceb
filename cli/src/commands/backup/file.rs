//! The format of a backup file, and its reader. The file is gzipped NDJSON. Each line is an object
//! with one key, which says what the line holds.

use std::{
    fs::File,
    io::{BufRead, BufReader},
    path::Path,
};

use anyhow::{Context, Result, bail, ensure};
use flate2::read::MultiGzDecoder;
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};
use sha2::{Digest, Sha256};
use shared::models::{Role, Scope};
use store::{Name, Username};

use crate::{client::GZIP_MAGIC, output::count};

/// The version that `backup` writes. `restore` also reads version 2, which has no audit log, person
/// ids, profiles, dashboards or field settings, and version 1, which in addition has no states,
/// channels, rules or alerts.
pub const FORMAT_VERSION: u32 = 3;

/// How many items of each kind a backup holds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    pub members: usize,
    pub things: usize,
    pub readings: usize,
    /// States, channels, rules and alerts. Snoozes count among the states.
    #[serde(default)]
    pub records: usize,
    #[serde(default)]
    pub audit_entries: usize,
    #[serde(default)]
    pub profiles: usize,
    #[serde(default)]
    pub dashboards: usize,
}

impl Counts {
    pub fn add(&mut self, line: &Line) {
        match line {
            Line::Member(_) => self.members += 1,
            Line::Profile(_) => self.profiles += 1,
            Line::Dashboard(_) => self.dashboards += 1,
            Line::Thing(_) => self.things += 1,
            Line::Reading(_) | Line::RawRow(_) => self.readings += 1,
            Line::State(_)
            | Line::Channel(_)
            | Line::Rule(_)
            | Line::Alert(_)
            | Line::Snooze(_) => self.records += 1,
            Line::Audit(_) => self.audit_entries += 1,
            Line::ThingsteadBackup(_) | Line::Domain(_) | Line::Omitted(_) | Line::End(_) => {}
        }
    }
}

impl std::fmt::Display for Counts {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "Members: {}, things: {}, readings: {}. States, channels, rules and alerts: {}. \
             Audit entries: {}.",
            count(self.members),
            count(self.things),
            count(self.readings),
            count(self.records),
            count(self.audit_entries),
        )?;
        if self.profiles > 0 {
            write!(f, " Profiles: {}.", count(self.profiles))?;
        }
        if self.dashboards > 0 {
            write!(f, " Dashboards: {}.", count(self.dashboards))?;
        }
        Ok(())
    }
}

/// A member of the saved domain.
#[derive(Serialize, Deserialize)]
pub struct Member {
    pub username: Username,
    pub role: Role,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<Scope>,
    /// An id that identifies the same person across installations. See [`restore::people`].
    pub person: Option<String>,
    /// The display name, email address, preferences and date of joining, if the backup's token
    /// could read them.
    pub profile: Option<Box<RawValue>>,
}

/// One line of a backup. The variants are in the order of the file, where each thing is followed by
/// its own state and readings. JSON that can hold numbers of more than 64 bits is kept as text, so
/// that no digit is lost.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Line<'a> {
    /// The first line, with the format's version.
    ThingsteadBackup(u32),
    Domain(#[serde(borrow)] &'a RawValue),
    /// A part of the domain that the backup's token could not read.
    Omitted(String),
    Member(Member),
    Profile(Value),
    Dashboard(Value),
    Thing(#[serde(borrow)] &'a RawValue),
    State(Value),
    Reading(#[serde(borrow)] &'a RawValue),
    /// A row exactly as it is stored, for a thing whose rows cannot be saved as readings.
    RawRow(#[serde(borrow)] &'a RawValue),
    Channel(Value),
    Rule(Value),
    Alert(Value),
    Snooze(Value),
    /// An entry of the audit log. The newest entry comes first.
    Audit(#[serde(borrow)] &'a RawValue),
    /// The last line, whose counts show that the file is complete.
    End(Counts),
}

/// The size and the identity of a backup that was read to its end.
#[derive(Default, PartialEq)]
pub struct Summary {
    pub counts: Counts,
    /// The SHA-256 of the lines, which is the same whether or not the file is compressed.
    pub fingerprint: String,
}

/// Passes each line to `visit` with its line number, except for the first line and the `End` line.
/// Fails if the file is damaged or incomplete. The file may have been decompressed.
pub fn read(path: &Path, mut visit: impl FnMut(usize, Line) -> Result<()>) -> Result<Summary> {
    let mut counts = Counts::default();
    let mut declared_counts = None;
    let mut hash = Sha256::new();
    for (text, line_number) in open(path)?.lines().zip(1..) {
        let damaged = || {
            if line_number == 1 {
                format!("{} is not a backup", path.display())
            } else {
                format!("the backup is damaged at line {line_number}")
            }
        };
        let text = text.with_context(damaged)?;
        // An editor may have added a byte order mark, other line endings or empty lines.
        let text = text.trim_start_matches('\u{feff}').trim();
        if text.is_empty() {
            continue;
        }
        hash.update(text);
        let line: Line = serde_json::from_str(text).with_context(damaged)?;
        match line {
            Line::ThingsteadBackup(version) if line_number == 1 => ensure!(
                (1..=FORMAT_VERSION).contains(&version),
                "the backup has format {version}; restore it with a newer release"
            ),
            _ if line_number == 1 => bail!(damaged()),
            Line::End(declared) if declared_counts.is_none() => declared_counts = Some(declared),
            line => {
                ensure!(is_in_order(&line, line_number, &counts), damaged());
                counts.add(&line);
                visit(line_number, line)?;
            }
        }
    }
    ensure!(
        declared_counts == Some(counts),
        "the backup is not whole: its last line must count what it holds"
    );
    Ok(Summary {
        counts,
        fingerprint: hex::encode(hash.finalize()),
    })
}

/// Opens the file, and decompresses it if it is gzipped.
fn open(path: &Path) -> Result<Box<dyn BufRead>> {
    let file = File::open(path).with_context(|| format!("{} cannot be read", path.display()))?;
    let mut file = BufReader::new(file);
    if file.fill_buf()?.starts_with(GZIP_MAGIC) {
        Ok(Box::new(BufReader::new(MultiGzDecoder::new(file))))
    } else {
        Ok(Box::new(file))
    }
}

/// Whether a line of content may follow the lines that `earlier` counts.
fn is_in_order(line: &Line, line_number: usize, earlier: &Counts) -> bool {
    match line {
        Line::ThingsteadBackup(_) | Line::End(_) => false,
        Line::Domain(_) => line_number == 2,
        Line::Reading(_) | Line::RawRow(_) | Line::State(_) => earlier.things > 0,
        _ => true,
    }
}

/// The name that a saved entity has in `property`.
pub fn name_in(entity: &Value, property: &str) -> Result<Name> {
    Name::deserialize(&entity[property])
        .with_context(|| format!("an entry has no valid `{property}`"))
}

pub fn thing_name(thing: &RawValue) -> Result<Name> {
    name_in(&serde_json::from_str(thing.get())?, "thing")
}
