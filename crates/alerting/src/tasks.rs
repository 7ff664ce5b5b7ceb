//! The jobs that evaluate rules. A delivery is a job too.

use serde::{Deserialize, Serialize};
use shared::jobs::{Lane, Task};
use store::Name;

/// Applies a rule to all its things after a change. For a silence rule, the job repeats for as long as the rule exists.
#[derive(Debug, Serialize, Deserialize)]
pub struct ApplyRule {
    pub domain: Name,
    pub rule: Name,
}

impl Task for ApplyRule {
    const KIND: &'static str = "rule";
    const LANE: Lane = Lane::Rules;

    fn subject(&self) -> String {
        format!("{}#{}", self.domain, self.rule)
    }
}

/// Evaluates one rule for one thing when its state is due to change.
#[derive(Debug, Serialize, Deserialize)]
pub struct RuleTimer {
    pub domain: Name,
    pub rule: Name,
    pub thing: Name,
}

impl Task for RuleTimer {
    const KIND: &'static str = "watch";
    const LANE: Lane = Lane::Rules;

    fn subject(&self) -> String {
        format!("{}#{}#{}", self.domain, self.rule, self.thing)
    }
}
