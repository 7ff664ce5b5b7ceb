//! Sums the records of a domain's things into the month's total.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use shared::{
    access::System,
    domains,
    jobs::{self, JobOutcome, Task},
    models::Domain,
};
use store::{Key, Name, Query, Result, SortKeyCondition, records::DomainRecords, schema::Table};

use crate::{cursor, keys, month::Month, schedule, thing_month::ThingMonth, total::Total};

/// A month with up to this many records is summed after each change. That takes one write unit,
/// while a job would take seven.
const MAX_RECORDS_WITHOUT_JOB: u64 = 50;

/// The job that sums one month of a large domain.
#[derive(Debug, Serialize, Deserialize)]
pub struct SumUsage {
    domain: Name,
    month: Month,
    /// Part of the job's name, so that a later change never restarts a sum that is under way.
    due: Timestamp,
}

impl Task for SumUsage {
    const KIND: &'static str = "sum_usage";

    fn subject(&self) -> String {
        format!("{}#{}#{}", self.domain, self.month, self.due)
    }
}

/// How far a sum has got.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Sum {
    /// The sum so far, with the revision that the stored total had when the sum began.
    total: Total,
    /// The sort key of the last record in `total`. `None` before the first page.
    after: Option<String>,
}

impl Sum {
    /// Reads the month's records and stores their total. Returns `false` if the time was up first.
    pub async fn run(
        &mut self,
        records: &DomainRecords,
        month: Month,
        until: Timestamp,
    ) -> Result<bool> {
        let store = &records.store;
        loop {
            let stored = records.get::<Total>(keys::total(month)).await?;
            let old = stored.value.clone().unwrap_or_default();
            // A total that was written meanwhile may be newer than the pages read so far.
            if self.after.is_none() || self.total.revision != old.revision {
                *self = Self::default();
                self.total.revision = old.revision;
            }
            self.add_page(records, month).await?;
            if self.after.is_none() {
                let new = Total {
                    revision: old.revision + 1,
                    ..self.total.clone()
                };
                if self.total == old || store.write(stored.put(&new, None)?).await? {
                    return Ok(true);
                }
            }
            if store.now() >= until {
                return Ok(false);
            }
        }
    }

    async fn add_page(&mut self, records: &DomainRecords, month: Month) -> Result<()> {
        let query = Query {
            after: self
                .after
                .as_deref()
                .map(|sort| records.key(sort).to_item()),
            ..records.query(SortKeyCondition::Prefix(keys::thing(month, "")))
        };
        let page = records.store.query(&query).await?;
        for thing in records.decode_all::<ThingMonth>(&page.items)? {
            self.total.add(&thing);
        }
        self.after = page
            .next
            .map(|key| Key::from_item(Table::Records, &key).sort);
        Ok(())
    }
}

/// Brings the month's total up to date: at once in a small domain, and otherwise through a job.
pub(crate) async fn update_total(
    records: &DomainRecords,
    month: Month,
    until: Timestamp,
) -> Result<()> {
    let total = records.get::<Total>(keys::total(month)).await?.value;
    let is_small = total.is_none_or(|total| total.records <= MAX_RECORDS_WITHOUT_JOB);
    if is_small && Sum::default().run(records, month, until).await? {
        return Ok(());
    }
    let task = SumUsage {
        domain: records.domain.clone(),
        month,
        due: schedule::next_sum_time(records.store.now()),
    };
    jobs::queue_no_later_than(&records.store, &task, task.due).await
}

/// Runs a [`SumUsage`] job. A deleted domain is summed by its purge instead.
pub async fn sum_usage(
    system: &System,
    task: &SumUsage,
    cursor: &mut Option<String>,
    until: Timestamp,
) -> Result<JobOutcome> {
    let store = system.store();
    let Some(domain) = domains::find_live(store, &task.domain).await? else {
        return Ok(JobOutcome::Done);
    };
    let mut sum: Sum = cursor::load(cursor)?;
    if sum
        .run(&Domain::records(store, &domain), task.month, until)
        .await?
    {
        return Ok(JobOutcome::Done);
    }
    cursor::save(cursor, &sum)?;
    Ok(JobOutcome::RunAgainAt(store.now()))
}
