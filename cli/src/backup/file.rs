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
use shared::{Name, Username, memberships::Role};

/// Format 1 is the same without states, channels, rules and alerts.
pub const FORMAT: u32 = 2;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    pub members: usize,
    pub things: usize,
    pub readings: usize,
    /// States, channels, rules and alerts.
    #[serde(default)]
    pub records: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Member {
    pub username: Username,
    pub role: Role,
    /// The display name, mail address and preferences, if the backup's token could read them.
    pub profile: Value,
}

/// In the order of the file. A thing's state and readings follow it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Line<'a> {
    ThingsteadBackup(u32),
    Domain(Value),
    Member(Member),
    Thing(Value),
    State(Value),
    Reading(#[serde(borrow)] &'a RawValue),
    Channel(Value),
    Rule(Value),
    Alert(Value),
    End(Counts),
}

/// Hands each line to `visit` with its number, and fails unless the file is whole. It may have been unpacked.
pub fn read(path: &Path, mut visit: impl FnMut(usize, Line) -> Result<()>) -> Result<Counts> {
    let mut file = BufReader::new(File::open(path).with_context(|| format!("{} cannot be read", path.display()))?);
    let is_gzip = file.fill_buf()?.starts_with(&[0x1f, 0x8b]);
    let bytes: Box<dyn Read> = if is_gzip { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
    let (mut counts, mut end, not_one) = (Counts::default(), None, || format!("{} is not a backup", path.display()));
    for (text, number) in BufReader::new(bytes).lines().zip(1..) {
        let damaged = || if number == 1 { not_one() } else { format!("the backup is damaged at line {number}") };
        let text = text.with_context(damaged)?;
        if text.trim().is_empty() {
            continue;
        }
        match (serde_json::from_str(text.trim_start_matches('\u{feff}')).with_context(damaged)?, number) {
            (Line::ThingsteadBackup(1..=FORMAT), 1) => {}
            (Line::ThingsteadBackup(format), 1) => {
                bail!("the backup has format {format}; restore it with a newer release")
            }
            (_, 1) => bail!(not_one()),
            (Line::End(written), _) if end.is_none() => end = Some(written),
            (line, _) => {
                match line {
                    Line::Domain(_) if number == 2 => {}
                    Line::Member(_) => counts.members += 1,
                    Line::Thing(_) => counts.things += 1,
                    Line::Reading(_) if counts.things > 0 => counts.readings += 1,
                    Line::State(_) if counts.things > 0 => counts.records += 1,
                    Line::Channel(_) | Line::Rule(_) | Line::Alert(_) => counts.records += 1,
                    _ => bail!(damaged()),
                }
                visit(number, line)?;
            }
        }
    }
    ensure!(end.as_ref() == Some(&counts), "the backup is not whole: its last line must count what it holds");
    Ok(counts)
}

pub fn name(entity: &Value, kind: &str) -> Result<Name> {
    Name::deserialize(&entity[kind]).with_context(|| format!("an entry has no valid `{kind}`"))
}
