//! Lists things by the time of their newest reading, with the longest silence first.
//!
//! Nothing stores that time, because storing it would double the cost of a write. So each page reads
//! the newest row of every selected thing, and sorts the things in memory.

use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use series::time::just_after;
use shared::{
    access::{Access, View},
    metrics::{Order, Row, ThingReadings, skew},
};
use store::{Error, Name, PageRequest, Result};
use utoipa::ToSchema;

use crate::{PageInfo, ThingFilter, ThingSearch, thing_filter::find_things, warnings};

/// The most things that one list sorts.
pub const MAX_LAST_SEEN_THINGS: usize = 10_000;
const CONCURRENT_READS: usize = 32;

/// A thing, and when it last reported.
#[derive(Debug, Serialize, ToSchema)]
pub struct LastSeen {
    pub thing: Name,
    /// The display name.
    #[schema(required)]
    pub name: Option<String>,
    /// The time of the newest reading, or null if the thing has no readings.
    #[schema(value_type = Option<String>, format = DateTime, required)]
    pub last_seen: Option<Timestamp>,
}

impl LastSeen {
    fn position(&self) -> (Option<Timestamp>, &Name) {
        (self.last_seen, &self.thing)
    }
}

/// The last thing of a page.
#[derive(Debug, Serialize, Deserialize)]
pub struct LastSeenCursor {
    /// When the first page was read. Later pages ignore the readings that have arrived since,
    /// because a thing that reports would otherwise move to the end and be listed again.
    as_of: Timestamp,
    last_seen: Option<Timestamp>,
    thing: Name,
}

/// Hands up to `limit` things to `take`, until it declines one. Things without readings come first,
/// and things with equal times are ordered by name.
pub async fn list_last_seen(
    access: &Access<View>,
    thing_filter: &ThingFilter,
    search: &ThingSearch,
    cursor: Option<LastSeenCursor>,
    limit: usize,
    mut take: impl FnMut(&LastSeen) -> bool,
) -> Result<PageInfo<LastSeenCursor>> {
    let whole_list = PageRequest {
        limit: MAX_LAST_SEEN_THINGS,
        after: None,
    };
    let selected = find_things(access, thing_filter, search, &whole_list).await?;
    if selected.next.is_some() {
        return Err(Error::QueryTooLarge(format!(
            "at most {MAX_LAST_SEEN_THINGS} things, out of a list of about 20,000, are sorted by \
             when they were last seen; select fewer with `things`, `label` or `search`"
        )));
    }

    let as_of = cursor.as_ref().map_or(access.now(), |cursor| cursor.as_of);
    let mut reads = Vec::new();
    for readings in &selected.things {
        reads.push(read_last_seen(readings, as_of));
    }
    let results = stream::iter(reads).buffer_unordered(CONCURRENT_READS);
    let mut things: Vec<LastSeen> = results.try_collect().await?;
    if let Some(cursor) = &cursor {
        things.retain(|thing| thing.position() > (cursor.last_seen, &cursor.thing));
    }
    things.sort_by(|a, b| a.position().cmp(&b.position()));

    let page = things.iter().take(limit);
    let taken = page.take_while(|thing| take(thing)).count();
    let last_before_more = things[..taken].last().filter(|_| taken < things.len());
    Ok(PageInfo {
        next: last_before_more.map(|last| LastSeenCursor {
            as_of,
            last_seen: last.last_seen,
            thing: last.thing.clone(),
        }),
        warnings: warnings::for_selected_things(&selected),
    })
}

async fn read_last_seen(readings: &ThingReadings, as_of: Timestamp) -> Result<LastSeen> {
    if readings.is_budget_spent() {
        let detail = "these things cannot all be read in one request; select fewer with `things`, \
                      `label` or `search`";
        return Err(Error::QueryTooLarge(detail.into()));
    }
    let thing = readings.thing();
    Ok(LastSeen {
        thing: thing.thing.clone(),
        name: thing.name.clone(),
        last_seen: Box::pin(newest_time(readings, as_of)).await?,
    })
}

/// The time of one thing's newest reading, which costs less than its latest values.
pub async fn last_seen(readings: &ThingReadings) -> Result<Option<Timestamp>> {
    newest_time(readings, readings.now()).await
}

/// The time of the newest reading that had arrived at `as_of`.
async fn newest_time(readings: &ThingReadings, as_of: Timestamp) -> Result<Option<Timestamp>> {
    let Some(newest) = newest_row(readings).await? else {
        return Ok(None);
    };
    // The rows' times come from the device's clock, which may be fast or slow.
    let skew = skew::decode(newest.skew_micros);
    let as_of_on_device = as_of.checked_add(skew).unwrap_or(as_of);
    if newest.reading.at <= as_of_on_device {
        return Ok(Some(newest.reading.at));
    }
    let arrived = readings
        .retained_range()
        .before(just_after(as_of_on_device));
    let reading = readings.first_row(arrived, Order::Desc).await?;
    Ok(reading.map(|reading| reading.at))
}

async fn newest_row(readings: &ThingReadings) -> Result<Option<Row>> {
    let mut rows = readings.rows(readings.retained_range(), Order::Desc);
    while let Some(page) = rows.next(1).await? {
        if let Some(row) = page.into_iter().next() {
            return Ok(Some(row));
        }
    }
    Ok(None)
}
