//! The jobs that keep digests and TTLs up to date. Each works on whatever live thing has the name now.

use jiff::Timestamp;
use series::{Day, Range};
use shared::{access::System, jobs::JobOutcome, metrics};
use store::{Name, Result};
use telemetry::{
    digest::{self, CHECKPOINT_LAG, Digests, closed_days, read_status},
    foreign, time_index,
};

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
    // Writers already queue a day that is about to close, and this run would be too early for it.
    let closing = Some(Day::first_open(thing_access.readings().now())).filter(|day| {
        days.intersection(closed_days(thing_access.readings()))
            .contains(day.start())
    });
    Ok(
        match (
            digest::pack(Digests::of(&thing_access), days, until)
                .await?
                .remaining,
            closing,
        ) {
            (Some(_), _) => JobOutcome::RunAgainAt(thing_access.readings().now()),
            (None, Some(day)) => JobOutcome::RunAgainAt(day.closes_at()),
            (None, None) => JobOutcome::Done,
        },
    )
}

pub async fn checkpoint(
    system: &System,
    domain: &Name,
    thing: &Name,
    until: Timestamp,
) -> Result<JobOutcome> {
    let Some(thing_access) = metrics::system_thing_access(system, domain, thing).await? else {
        return Ok(JobOutcome::Done);
    };
    digest::advance_checkpoint(Digests::of(&thing_access), until).await?;
    let has_more = digest::is_checkpoint_far_behind(
        Digests::of(&thing_access),
        &read_status(thing_access.readings()).await?,
        thing_access.readings().now(),
    )
    .await?;
    Ok(if has_more {
        JobOutcome::RunAgainAt(thing_access.readings().now() + CHECKPOINT_LAG)
    } else {
        JobOutcome::Done
    })
}

pub async fn find_rows(
    system: &System,
    domain: &Name,
    thing: &Name,
    cursor: &mut Option<String>,
    until: Timestamp,
) -> Result<JobOutcome> {
    *cursor = foreign::find_unescaped_rows(system, domain, thing, cursor.as_deref(), until).await?;
    Ok(if cursor.is_some() {
        JobOutcome::RunAgainAt(system.store().now())
    } else {
        JobOutcome::Done
    })
}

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

pub async fn restamp_domain(
    system: &System,
    domain: &Name,
    cursor: &mut Option<String>,
) -> Result<JobOutcome> {
    *cursor = digest::restamp_domain(system, domain, cursor.clone()).await?;
    Ok(if cursor.is_some() {
        JobOutcome::RunAgainAt(system.store().now())
    } else {
        JobOutcome::Done
    })
}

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
    while let Some(next) = Digests::of(&thing_access)
        .restamp(cursor.as_deref())
        .await?
    {
        *cursor = Some(next);
        if thing_access.readings().now() >= until {
            return Ok(JobOutcome::RunAgainAt(thing_access.readings().now()));
        }
    }
    Ok(JobOutcome::Done)
}
