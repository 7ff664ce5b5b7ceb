//! The backup file: gzipped NDJSON, each line an object with one key that says what it holds.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read},
    path::Path,
};

use anyhow::{Context, Result, bail, ensure};
use flate2::read::MultiGzDecoder;
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};
use sha2::{Digest, Sha256};
use shared::models::Role;
use store::{Name, Username};

use crate::output::count;

/// Format 2 has no audit log and no person ids. Format 1 also has no states, channels, rules and alerts.
pub const FORMAT: u32 = 3;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    pub members: usize,
    pub things: usize,
    pub readings: usize,
    /// States, channels, rules and alerts.
    #[serde(default)]
    pub records: usize,
    #[serde(default)]
    pub audit_entries: usize,
}

impl Counts {
    pub fn add(&mut self, line: &Line) {
        match line {
            Line::Member(_) => self.members += 1,
            Line::Thing(_) => self.things += 1,
            Line::Reading(_) | Line::RawRow(_) => self.readings += 1,
            Line::State(_) | Line::Channel(_) | Line::Rule(_) | Line::Alert(_) => self.records += 1,
            Line::Audit(_) => self.audit_entries += 1,
            Line::ThingsteadBackup(_) | Line::Domain(_) | Line::Omitted(_) | Line::End(_) => {}
        }
    }
}

impl std::fmt::Display for Counts {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "Members: {}, things: {}, readings: {}. States, channels, rules and alerts: {}. Audit entries: {}.",
            count(self.members),
            count(self.things),
            count(self.readings),
            count(self.records),
            count(self.audit_entries),
        )
    }
}

#[derive(Serialize, Deserialize)]
pub struct Member {
    pub username: Username,
    pub role: Role,
    /// See [`restore::people`].
    pub person: Option<String>,
    /// The display name, mail address, preferences and date of joining, if the backup's token could read them.
    pub profile: Option<Box<RawValue>>,
}

/// In the order of the file. A thing's state and readings follow it. What can hold numbers of more than 64 bits stays
/// as text, so that no digit is lost.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Line<'a> {
    ThingsteadBackup(u32),
    Domain(#[serde(borrow)] &'a RawValue),
    /// A part of the domain that the backup's token could not read.
    Omitted(String),
    Member(Member),
    Thing(#[serde(borrow)] &'a RawValue),
    State(Value),
    Reading(#[serde(borrow)] &'a RawValue),
    /// A row as it is stored, in place of a reading.
    RawRow(#[serde(borrow)] &'a RawValue),
    Channel(Value),
    Rule(Value),
    Alert(Value),
    /// Newest first.
    Audit(#[serde(borrow)] &'a RawValue),
    End(Counts),
}

#[derive(Default, PartialEq)]
pub struct Summary {
    pub counts: Counts,
    /// The SHA-256 of the lines, which is the same whether or not the file is packed.
    pub fingerprint: String,
}

/// Hands each line to `visit` with its number, and fails unless the file is whole. It may have been unpacked.
pub fn read(path: &Path, mut visit: impl FnMut(usize, Line) -> Result<()>) -> Result<Summary> {
    let mut file = BufReader::new(
        File::open(path).with_context(|| format!("{} cannot be read", path.display()))?,
    );
    let is_gzip = file.fill_buf()?.starts_with(&[0x1f, 0x8b]);
    let bytes: Box<dyn Read> = if is_gzip {
        Box::new(MultiGzDecoder::new(file))
    } else {
        Box::new(file)
    };
    let not_a_backup = || format!("{} is not a backup", path.display());
    let mut counts = Counts::default();
    let mut end = None;
    let mut hash = Sha256::new();
    for (text, number) in BufReader::new(bytes).lines().zip(1..) {
        let damaged = || {
            if number == 1 {
                not_a_backup()
            } else {
                format!("the backup is damaged at line {number}")
            }
        };
        let text = text.with_context(damaged)?;
        let text = text.trim_start_matches('\u{feff}').trim();
        if text.is_empty() {
            continue;
        }
        hash.update(text);
        match (serde_json::from_str(text).with_context(damaged)?, number) {
            (Line::ThingsteadBackup(1..=FORMAT), 1) => {}
            (Line::ThingsteadBackup(format), 1) => {
                bail!("the backup has format {format}; restore it with a newer release")
            }
            (_, 1) => bail!(not_a_backup()),
            (Line::End(written), _) if end.is_none() => end = Some(written),
            (line, _) => {
                let is_in_place = match line {
                    Line::ThingsteadBackup(_) | Line::End(_) => false,
                    Line::Domain(_) => number == 2,
                    Line::Reading(_) | Line::RawRow(_) | Line::State(_) => counts.things > 0,
                    _ => true,
                };
                ensure!(is_in_place, damaged());
                counts.add(&line);
                visit(number, line)?;
            }
        }
    }
    ensure!(
        end == Some(counts),
        "the backup is not whole: its last line must count what it holds"
    );
    Ok(Summary {
        counts,
        fingerprint: hex::encode(hash.finalize()),
    })
}

pub fn name(entity: &Value, kind: &str) -> Result<Name> {
    Name::deserialize(&entity[kind]).with_context(|| format!("an entry has no valid `{kind}`"))
}

pub fn thing_name(thing: &RawValue) -> Result<Name> {
    name(&serde_json::from_str(thing.get())?, "thing")
}
