//! The first pass over a backup: it checks that the file is whole, and keeps all but the readings and the audit log.

use std::path::Path;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};
use store::entity::extra::MASK;
use telemetry::foreign::RawRow;

use super::{
    alerting::Alerting,
    file::{self, Line, Member, Summary},
};

#[derive(Default)]
pub struct Contents {
    pub summary: Summary,
    pub domain: Box<RawValue>,
    pub omitted: Vec<String>,
    pub members: Vec<Member>,
    pub things: Vec<SavedThing>,
    pub alerting: Alerting,
}

/// An item of `POST .../restore/things`.
#[derive(Serialize)]
pub struct SavedThing {
    #[serde(skip)]
    pub line: usize,
    thing: Box<RawValue>,
    state: Option<Value>,
    newest: Option<Timestamp>,
}

#[derive(Deserialize)]
struct Dated {
    timestamp: Timestamp,
}

impl Contents {
    pub fn read(path: &Path) -> Result<Self> {
        let mut contents = Self::default();
        let summary = file::read(path, |number, line| {
            contents
                .keep(number, line)
                .with_context(|| format!("the backup is damaged at line {number}"))
        })?;
        Ok(Self {
            summary,
            ..contents
        })
    }

    fn keep(&mut self, number: usize, line: Line) -> Result<()> {
        match line {
            Line::Domain(domain) => self.domain = domain.to_owned(),
            Line::Omitted(part) => self.omitted.push(part),
            Line::Member(member) => self.members.push(member),
            Line::Thing(thing) => {
                file::thing_name(thing)?;
                self.things.push(SavedThing {
                    line: number,
                    thing: thing.to_owned(),
                    state: None,
                    newest: None,
                });
            }
            Line::State(state) => self.last_thing()?.state = Some(state),
            Line::Reading(reading) => {
                let Dated { timestamp } = serde_json::from_str(reading.get())?;
                let thing = self.last_thing()?;
                thing.newest = thing.newest.max(Some(timestamp));
            }
            Line::RawRow(row) => {
                let row: RawRow = serde_json::from_str(row.get())?;
                let thing = self.last_thing()?;
                thing.newest = thing.newest.max(row.instant());
            }
            Line::Channel(channel) => self.alerting.channels.push((number, channel)),
            Line::Rule(rule) => self.alerting.rules.push((number, rule)),
            Line::Alert(alert) => self.alerting.alerts.push((number, alert)),
            Line::ThingsteadBackup(_) | Line::Audit(_) | Line::End(_) => {}
        }
        Ok(())
    }

    /// Whether `extra` of the domain or of a thing has a mask in place of a value.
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
