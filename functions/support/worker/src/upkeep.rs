//! The jobs that keep digests, TTLs and the time index up to date.
//!
//! These jobs identify a thing by its name and not by its id, so they work on whichever live thing
//! has the name when they run.

use jiff::Timestamp;
use series::{Day, Range};
use shared::{access::System, jobs::JobOutcome, metrics};
use store::{Name, Result};
use telemetry::{
    digest::{self, CHECKPOINT_LAG, Digests, closed_days, read_status},
    foreign, time_index,
};

/// Builds the blocks of the closed days among `days`, and counts those days for the usage report.
pub async fn pack(
    system: &System,
    domain: &Name,
    thing: &Name,
    days: Range,
    until: Timestamp,
) -> Result<JobOutcome> {
    let Some(thing_access) = metrics::system_thing_access(system, domain, thing).await? else {
        return Ok(JobOutcome::Done);
    };
    let readings = thing_access.readings();
    // Writers already queue this job for a day that is about to close. Such a day cannot be packed
    // yet, so the job has to run again when the day has closed.
    let first_open = Day::first_open(readings.now());
    let includes_closing_day = days
        .intersection(closed_days(readings))
        .contains(first_open.start());
    let packed = digest::pack(Digests::of(&thing_access), days, until).await?;
    if packed.remaining.is_some() {
        return Ok(JobOutcome::RunAgainAt(readings.now()));
    }
    usage::count_days(system, domain, thing, days, until).await?;
    Ok(if includes_closing_day {
        JobOutcome::RunAgainAt(first_open.closes_at())
    } else {
        JobOutcome::Done
    })
}

/// Advances a thing's checkpoint, and runs again later if the checkpoint is still far behind.
pub async fn checkpoint(
    system: &System,
    domain: &Name,
    thing: &Name,
    until: Timestamp,
) -> Result<JobOutcome> {
    let Some(thing_access) = metrics::system_thing_access(system, domain, thing).await? else {
        return Ok(JobOutcome::Done);
    };
    let digests = Digests::of(&thing_access);
    let readings = thing_access.readings();
    digest::advance_checkpoint(digests, until).await?;
    let status = read_status(readings).await?;
    let is_behind = digest::is_checkpoint_far_behind(digests, &status, readings.now()).await?;
    Ok(if is_behind {
        JobOutcome::RunAgainAt(readings.now() + CHECKPOINT_LAG)
    } else {
        JobOutcome::Done
    })
}

/// Looks for rows of the thing that another tool wrote under an unescaped partition key.
pub async fn find_rows(
    system: &System,
    domain: &Name,
    thing: &Name,
    cursor: &mut Option<String>,
    until: Timestamp,
) -> Result<JobOutcome> {
    *cursor = foreign::find_unescaped_rows(system, domain, thing, cursor.as_deref(), until).await?;
    Ok(continue_from(system, cursor.as_deref()))
}

/// Adds a domain's existing rows to the time index.
pub async fn fill_time_index(
    system: &System,
    domain: &Name,
    cursor: &mut Option<String>,
    until: Timestamp,
) -> Result<JobOutcome> {
    let is_complete = time_index::backfill(system, domain, cursor, until).await?;
    Ok(if is_complete {
        JobOutcome::Done
    } else {
        JobOutcome::RunAgainAt(system.store().now())
    })
}

/// Queues a job to update the TTLs of each thing that uses the domain's retention, for one page of
/// things in each run.
pub async fn restamp_domain(
    system: &System,
    domain: &Name,
    cursor: &mut Option<String>,
) -> Result<JobOutcome> {
    *cursor = digest::restamp_domain(system, domain, cursor.clone()).await?;
    Ok(continue_from(system, cursor.as_deref()))
}

/// Updates the TTLs of a thing's stored data after its retention has changed.
pub async fn restamp_thing(
    system: &System,
    domain: &Name,
    thing: &Name,
    cursor: &mut Option<String>,
    until: Timestamp,
) -> Result<JobOutcome> {
    let Some(thing_access) = metrics::system_thing_access(system, domain, thing).await? else {
        return Ok(JobOutcome::Done);
    };
    let digests = Digests::of(&thing_access);
    let readings = thing_access.readings();
    while let Some(next) = digests.restamp(cursor.as_deref()).await? {
        *cursor = Some(next);
        if readings.now() >= until {
            return Ok(JobOutcome::RunAgainAt(readings.now()));
        }
    }
    // The retention decides how long the thing's bytes count as stored.
    usage::count_days(system, domain, thing, Range::ALL, until).await?;
    Ok(JobOutcome::Done)
}

/// The outcome of a paginated job: it runs again at once if it has a cursor, and is done otherwise.
fn continue_from(system: &System, cursor: Option<&str>) -> JobOutcome {
    match cursor {
        Some(_) => JobOutcome::RunAgainAt(system.store().now()),
        None => JobOutcome::Done,
    }
}
