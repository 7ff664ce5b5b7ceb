//! The first pass of a restore over the backup, which checks that the file is complete before
//! anything is sent.

use std::path::Path;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};
use store::entity::extra::MASK;
use telemetry::foreign::RawRow;

use super::file::{self, Line, Member, Summary};

/// Everything in a backup except the readings and the audit log, which may not fit in memory.
#[derive(Default)]
pub struct Contents {
    pub summary: Summary,
    /// The domain's settings.
    pub domain: Box<RawValue>,
    /// The parts of the domain that the backup's token could not read.
    pub omitted: Vec<String>,
    pub members: Vec<Member>,
    pub profiles: Vec<SavedRecord>,
    pub dashboards: Vec<SavedRecord>,
    pub things: Vec<SavedThing>,
    pub alerting: SavedAlerting,
}

/// A backup's channels, rules, alerts and snoozes.
#[derive(Default)]
pub struct SavedAlerting {
    pub channels: Vec<SavedRecord>,
    pub rules: Vec<SavedRecord>,
    pub alerts: Vec<SavedRecord>,
    pub snoozes: Vec<SavedRecord>,
}

/// A profile, a dashboard, a channel, a rule, an alert or a snooze, with its line in the backup.
#[derive(Clone)]
pub struct SavedRecord {
    pub line_number: usize,
    pub body: Value,
}

/// An item of `POST .../restore/things`.
#[derive(Serialize)]
pub struct SavedThing {
    #[serde(skip)]
    pub line_number: usize,
    thing: Box<RawValue>,
    state: Option<Value>,
    /// The time of the thing's newest reading.
    newest: Option<Timestamp>,
}

#[derive(Deserialize)]
struct ReadingTime {
    timestamp: Timestamp,
}

impl Contents {
    pub fn read(path: &Path) -> Result<Self> {
        let mut contents = Self::default();
        let summary = file::read(path, |line_number, line| {
            contents
                .add(line_number, line)
                .with_context(|| format!("the backup is damaged at line {line_number}"))
        })?;
        Ok(Self {
            summary,
            ..contents
        })
    }

    fn add(&mut self, line_number: usize, line: Line) -> Result<()> {
        let record = |body| SavedRecord { line_number, body };
        match line {
            Line::Domain(domain) => self.domain = domain.to_owned(),
            Line::Omitted(part) => self.omitted.push(part),
            Line::Member(member) => self.members.push(member),
            Line::Profile(profile) => self.profiles.push(record(profile)),
            Line::Dashboard(dashboard) => self.dashboards.push(record(dashboard)),
            Line::Thing(thing) => {
                file::thing_name(thing)?;
                self.things.push(SavedThing {
                    line_number,
                    thing: thing.to_owned(),
                    state: None,
                    newest: None,
                });
            }
            Line::State(state) => self.last_thing()?.state = Some(state),
            Line::Reading(reading) => {
                let ReadingTime { timestamp } = serde_json::from_str(reading.get())?;
                let thing = self.last_thing()?;
                thing.newest = thing.newest.max(Some(timestamp));
            }
            Line::RawRow(row) => {
                let row: RawRow = serde_json::from_str(row.get())?;
                let thing = self.last_thing()?;
                thing.newest = thing.newest.max(row.instant());
            }
            Line::Channel(channel) => self.alerting.channels.push(record(channel)),
            Line::Rule(rule) => self.alerting.rules.push(record(rule)),
            Line::Snooze(snooze) => self.alerting.snoozes.push(record(snooze)),
            Line::Alert(alert) => self.alerting.alerts.push(record(alert)),
            Line::ThingsteadBackup(_) | Line::Audit(_) | Line::End(_) => {}
        }
        Ok(())
    }

    /// Whether the API masked a value under `extra`, of the domain or of a thing, when the backup
    /// was made.
    pub fn has_hidden_values(&self) -> bool {
        let mut entities = self
            .things
            .iter()
            .map(|saved| &saved.thing)
            .chain([&self.domain]);
        entities.any(|entity| {
            entity
                .get()
                .split_once(r#""extra":"#)
                .is_some_and(|(_, extra)| extra.contains(MASK))
        })
    }

    fn last_thing(&mut self) -> Result<&mut SavedThing> {
        self.things
            .last_mut()
            .context("no thing comes before this line")
    }
}
