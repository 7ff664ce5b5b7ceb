//! The jobs that keep digests and TTLs up to date. Each works on whatever live thing has the name now.

use jiff::Timestamp;
use series::{Day, Range};
use shared::{access::System, jobs::Step, metrics};
use store::{Name, Result};
use telemetry::{
    digest::{self, Digests, LAG, closing_days, read_status},
    foreign, time_index,
};

pub async fn pack(system: &System, domain: &Name, thing: &Name, days: Range, until: Timestamp) -> Result<Step> {
    let Some(series) = metrics::system_series(system, domain, thing).await? else { return Ok(Step::Done) };
    // Writers already queue a day that is about to close, and this run would be too early for it.
    let closing = Some(Day::first_open(series.history().now()))
        .filter(|day| days.within(closing_days(series.history())).contains(day.start()));
    Ok(match (digest::pack(Digests::of(&series), days, until).await?.rest, closing) {
        (Some(_), _) => Step::Again(series.history().now()),
        (None, Some(day)) => Step::Again(day.closes()),
        (None, None) => Step::Done,
    })
}

pub async fn checkpoint(system: &System, domain: &Name, thing: &Name, until: Timestamp) -> Result<Step> {
    let Some(series) = metrics::system_series(system, domain, thing).await? else { return Ok(Step::Done) };
    digest::catch_up(Digests::of(&series), until).await?;
    let has_more =
        digest::has_long_tail(Digests::of(&series), &read_status(series.history()).await?, series.history().now())
            .await?;
    Ok(if has_more { Step::Again(series.history().now() + LAG) } else { Step::Done })
}

pub async fn find_rows(
    system: &System,
    domain: &Name,
    thing: &Name,
    cursor: &mut Option<String>,
    until: Timestamp,
) -> Result<Step> {
    *cursor = foreign::find_unescaped_rows(system, domain, thing, cursor.as_deref(), until).await?;
    Ok(if cursor.is_some() { Step::Again(system.store().now()) } else { Step::Done })
}

pub async fn fill_time_index(
    system: &System,
    domain: &Name,
    cursor: &mut Option<String>,
    until: Timestamp,
) -> Result<Step> {
    let is_complete = time_index::fill(system, domain, cursor, until).await?;
    Ok(if is_complete { Step::Done } else { Step::Again(system.store().now()) })
}

pub async fn restamp_domain(system: &System, domain: &Name, cursor: &mut Option<String>) -> Result<Step> {
    *cursor = digest::restamp_domain(system, domain, cursor.clone()).await?;
    Ok(if cursor.is_some() { Step::Again(system.store().now()) } else { Step::Done })
}

pub async fn restamp_thing(
    system: &System,
    domain: &Name,
    thing: &Name,
    cursor: &mut Option<String>,
    until: Timestamp,
) -> Result<Step> {
    let Some(series) = metrics::system_series(system, domain, thing).await? else { return Ok(Step::Done) };
    while let Some(next) = Digests::of(&series).restamp(cursor.as_deref()).await? {
        *cursor = Some(next);
        if series.history().now() >= until {
            return Ok(Step::Again(series.history().now()));
        }
    }
    Ok(Step::Done)
}
