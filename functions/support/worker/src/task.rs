//! Every kind of job that the worker runs.

use alerting::{ApplyRule, Delivery, RuleTimer, SendOutbox};
use serde::{Deserialize, Serialize};
use shared::{
    jobs::{Lane, Task},
    tasks,
};
use telemetry::digest::{PackDays, UpdateCheckpoint};

macro_rules! any_task {
    ($($variant:ident($task:ty),)*) => {
        /// The task of a stored job. A variant's name in snake case is its task's `KIND`.
        #[derive(Debug, Serialize, Deserialize)]
        #[serde(tag = "kind", rename_all = "snake_case")]
        pub enum AnyTask {
            $($variant(Box<$task>),)*
        }

        impl AnyTask {
            pub fn lane(&self) -> Lane {
                match self {
                    $(Self::$variant(_) => <$task>::LANE,)*
                }
            }
        }

        /// The lane of the job with this name. `None` for a kind of job that this release does not know.
        pub fn lane_of(job: &str) -> Option<Lane> {
            match job.split('#').next()? {
                $(<$task>::KIND => Some(<$task>::LANE),)*
                _ => None,
            }
        }
    };
}

any_task! {
    PurgeUser(tasks::PurgeUser),
    PurgeDomain(tasks::PurgeDomain),
    PurgeThing(tasks::PurgeThing),
    FindRows(tasks::FindRows),
    RestampDomain(tasks::RestampDomain),
    RestampThing(tasks::RestampThing),
    FillTimeIndex(tasks::FillTimeIndex),
    Transfer(transfer::CopyThing),
    Pack(PackDays),
    Checkpoint(UpdateCheckpoint),
    CountThing(usage::CountThing),
    CountAllThings(usage::CountAllThings),
    SumUsage(usage::SumUsage),
    Review(tasks::ReviewRules),
    Rule(ApplyRule),
    Watch(RuleTimer),
    Deliver(Delivery),
    Send(SendOutbox),
}
