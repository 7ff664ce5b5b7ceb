//! The jobs that evaluate rules. The job that sends a notice is [`crate::Delivery`].

use serde::{Deserialize, Serialize};
use shared::{
    access::System,
    jobs::{self, Lane, Task},
};
use store::{Name, Result};

/// The job that applies a rule to all its things after a change. For a silence rule, the job
/// repeats for as long as the rule exists.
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

/// The job that evaluates one rule for one thing when a transition or a notice is due.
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

/// Queues a job for each task, due now, and marks the jobs as urgent.
pub(crate) async fn queue_urgent<T: Task>(system: &System, tasks: &[T]) -> Result<()> {
    let store = system.store();
    let writes = tasks
        .iter()
        .map(|task| jobs::queue(task, store.now()))
        .collect::<Result<_>>()?;
    store.write_each(writes).await?;
    system.mark_urgent(tasks.iter().map(Task::name));
    Ok(())
}
