//! The jobs that keep digests up to date.

use serde::{Deserialize, Serialize};
use series::{Day, Range};
use shared::jobs::Task;
use store::Name;

/// The job that builds a thing's blocks for the closed days in a range of whole days.
#[derive(Debug, Serialize, Deserialize)]
pub struct PackDays {
    pub domain: Name,
    pub thing: Name,
    pub days: Range,
}

impl Task for PackDays {
    const KIND: &'static str = "pack";

    fn subject(&self) -> String {
        format!(
            "{}#{}#{}#{}",
            self.domain,
            self.thing,
            Day::of(self.days.from),
            Day::before(self.days.to)
        )
    }
}

/// The job that advances a thing's checkpoint of latest values.
#[derive(Debug, Serialize, Deserialize)]
pub struct UpdateCheckpoint {
    pub domain: Name,
    pub thing: Name,
}

impl Task for UpdateCheckpoint {
    const KIND: &'static str = "checkpoint";

    fn subject(&self) -> String {
        format!("{}#{}", self.domain, self.thing)
    }
}
