//! Counts the closed days of a live thing.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use series::{Day, Range};
use shared::{
    access::System,
    jobs::{self, JobOutcome, Task},
};
use store::{Name, Result};

use crate::{
    cursor,
    row_walk::{RowWalk, Step},
    thing_records::ThingRecords,
};

/// The job for a count that takes more than one time slice.
#[derive(Debug, Serialize, Deserialize)]
pub struct CountThing {
    pub(crate) domain: Name,
    pub(crate) thing: Name,
    pub(crate) days: Range,
}

impl Task for CountThing {
    const KIND: &'static str = "count_thing";

    fn subject(&self) -> String {
        let first = Day::of(self.days.from);
        let last = Day::before(self.days.to);
        format!("{}#{}#{first}#{last}", self.domain, self.thing)
    }
}

/// Counts the closed days among the whole `days`, as part of another job. If that is not finished
/// by `until`, it queues a job of its own.
pub async fn count_days(
    system: &System,
    domain: &Name,
    thing: &Name,
    days: Range,
    until: Timestamp,
) -> Result<()> {
    let task = CountThing {
        domain: domain.clone(),
        thing: thing.clone(),
        days,
    };
    if let JobOutcome::RunAgainAt(due) =
        Box::pin(count_thing(system, &task, &mut None, until)).await?
    {
        system.store().write(jobs::queue(&task, due)?).await?;
    }
    Ok(())
}

/// Runs a [`CountThing`] job. A deleted thing is counted by its purge instead.
pub async fn count_thing(
    system: &System,
    task: &CountThing,
    cursor: &mut Option<String>,
    until: Timestamp,
) -> Result<JobOutcome> {
    let found = ThingRecords::load(system.store(), &task.domain, &task.thing).await?;
    let Some(thing) = found.filter(ThingRecords::is_live) else {
        return Ok(JobOutcome::Done);
    };
    let now = thing.now();
    let settings = thing.settings();
    let closed = task.days.before(Day::first_open(now).start());
    let mut walk: RowWalk = cursor::load(cursor)?;
    loop {
        match thing.count_month(&mut walk, closed, until).await? {
            Step::Counted(rows) => {
                thing
                    .change(rows.month, until, |record| {
                        record.update(&rows, &settings, now)
                    })
                    .await?;
            }
            Step::OutOfTime => {
                cursor::save(cursor, &walk)?;
                return Ok(JobOutcome::RunAgainAt(thing.now()));
            }
            Step::Finished => return Ok(JobOutcome::Done),
        }
    }
}
