//! The task that a switch queues.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use shared::{jobs::Task, models::Thing};
use store::{Name, Stored};

use crate::model::Kind;

/// Copies the source's rows to the target, and then has the source purged.
#[derive(Debug, Serialize, Deserialize)]
pub struct CopyThing {
    /// A random id, which both things carry as their `$transfer` until the job has ended.
    pub(crate) id: String,
    pub(crate) operation: Kind,
    pub(crate) source: ThingRef,
    pub(crate) target: ThingRef,
    /// The time of the switch.
    pub(crate) started: Timestamp,
    /// Rows before this time are not copied, because they have expired or are to be discarded.
    pub(crate) from: Timestamp,
    /// The version of the state's item that the switch copied, if there was one.
    pub(crate) state_version: Option<String>,
}

/// Identifies a thing, also among other things that have had its name.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct ThingRef {
    pub domain: Name,
    pub thing: Name,
    pub id: String,
}

impl ThingRef {
    pub fn of(thing: &Stored<Thing>) -> Self {
        Self {
            domain: thing.value.domain.clone(),
            thing: thing.value.thing.clone(),
            id: thing.id().to_owned(),
        }
    }

    /// A thing whose item another tool has overwritten has no id, and counts as the same thing.
    pub fn is(&self, thing: &Stored<Thing>) -> bool {
        thing.id().is_empty() || thing.id() == self.id
    }
}

impl Task for CopyThing {
    const KIND: &'static str = "transfer";

    fn subject(&self) -> String {
        format!("{}#{}#{}", self.source.domain, self.source.thing, self.id)
    }
}
