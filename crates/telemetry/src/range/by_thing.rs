//! Reads the readings in a range, sorted by thing and then by time.
//!
//! A page reads only the things that it returns, and the start of a few more. So the cost of paging
//! is proportional to the things and their readings, and there is no limit on the number of things.

use futures_util::future::try_join_all;
use series::{Range, Reading, time::just_after};
use shared::{
    access::{Access, View},
    metrics::{Order, RowWarnings, ThingReadings},
};
use store::{Error, Name, PageRequest, Result};

use super::query::{RangeCursor, RangeQuery, TakeReading};
use crate::{
    PageInfo, ROWS_PER_PAGE, ThingFilter, scan::ReadingScan, select_things,
    thing_set::CONCURRENT_THINGS, warnings,
};

/// How many things the first list call asks for. The number doubles while the page has room.
const FIRST_LIST_LIMIT: usize = 100;
const MAX_LIST_LIMIT: usize = 1_000;
/// The longest sort key that DynamoDB accepts.
const MAX_POSITION_BYTES: usize = 1_024;

/// A page that is being filled.
struct Page<'a> {
    access: &'a Access<View>,
    query: &'a RangeQuery,
    take: TakeReading<'a>,
    /// How many more readings the page can take.
    room: usize,
    /// Where the next page would start if this page ended now.
    next: RangeCursor,
    /// How many things are read at once. It starts at one, because a single thing may fill the
    /// page.
    concurrency: usize,
    row_warnings: RowWarnings,
    warnings: Vec<String>,
}

/// Hands readings to `take`, until it declines one, the limit is reached or the request's time is
/// up.
pub async fn range_by_thing(
    access: &Access<View>,
    thing_filter: &ThingFilter,
    query: &RangeQuery,
    take: TakeReading<'_>,
) -> Result<PageInfo<RangeCursor>> {
    let mut page = Page {
        access,
        query,
        take,
        room: query.limit,
        next: query.start.clone(),
        concurrency: 1,
        row_warnings: RowWarnings::default(),
        warnings: Vec::new(),
    };
    let has_more = page.fill(thing_filter).await?;
    page.warnings.extend(warnings::for_rows(page.row_warnings));
    Ok(PageInfo {
        next: has_more.then_some(page.next),
        warnings: page.warnings,
    })
}

fn invalid_cursor() -> Error {
    Error::malformed("cursor", "this is not a `next` of this query")
}

/// Whether the page took all the readings that it was offered.
#[derive(PartialEq, Eq)]
enum Progress {
    TookAll,
    /// The page is full, or the request's time is up.
    PageEnded,
}

impl Page<'_> {
    /// Running out of time ends a page only after its cursor has advanced. Otherwise a client would
    /// fetch the same page forever.
    fn should_end(&self) -> bool {
        self.room == 0 || (self.access.is_budget_spent() && self.next != self.query.start)
    }

    /// Returns whether there may be a next page.
    async fn fill(&mut self, thing_filter: &ThingFilter) -> Result<bool> {
        if self.next.thing.len() > MAX_POSITION_BYTES {
            return Err(invalid_cursor());
        }
        let mut limit = FIRST_LIST_LIMIT;
        while !self.should_end() {
            // A thing that the last page left unfinished is looked up by name, which costs less
            // than a list.
            let mut unfinished = None;
            let mut after = None;
            if self.next.rest.is_some() {
                let name: Name = self.next.thing.parse().map_err(|_| invalid_cursor())?;
                unfinished = Some(ThingFilter {
                    names: [name].into(),
                    labels: thing_filter.labels.clone(),
                });
            } else if !self.next.thing.is_empty() {
                after = Some(self.next.thing.clone());
            }
            let request = PageRequest { limit, after };
            let selected = Box::pin(select_things(
                self.access,
                unfinished.as_ref().unwrap_or(thing_filter),
                &request,
            ))
            .await?;
            if unfinished.is_none() {
                self.warnings
                    .extend(warnings::for_selected_things(&selected));
            }
            if self.read(&selected.things).await? == Progress::PageEnded {
                return Ok(true);
            }
            self.next.rest = None;
            if unfinished.is_none() {
                let Some(last_listed) = selected.next else {
                    return Ok(false);
                };
                self.next.thing = last_listed;
                limit = (limit * 2).min(MAX_LIST_LIMIT);
            }
        }
        Ok(true)
    }

    /// Hands the readings of these things to the reply, one thing after another.
    async fn read(&mut self, mut things: &[ThingReadings]) -> Result<Progress> {
        let query = self.query;
        let range = self.next.rest.unwrap_or(self.next.range);
        while !things.is_empty() {
            if self.should_end() {
                return Ok(Progress::PageEnded);
            }
            let (batch, later) = things.split_at(self.concurrency.min(things.len()));
            let mut scans = Vec::new();
            for thing in batch {
                scans.push(ReadingScan::new(
                    thing,
                    range.intersection(thing.retained_range()),
                    query.order,
                    &query.fields,
                ));
            }
            let want = self.room.div_ceil(batch.len()).min(ROWS_PER_PAGE);
            let mut reads = Vec::new();
            for scan in &mut scans {
                reads.push(Box::pin(scan.next_readings(want)));
            }
            let first_pages = try_join_all(reads).await?;
            for ((thing, scan), first_page) in batch.iter().zip(&mut scans).zip(first_pages) {
                let progress = self.take_thing(thing, range, scan, first_page).await?;
                self.row_warnings += scan.row_warnings();
                if progress == Progress::PageEnded {
                    return Ok(Progress::PageEnded);
                }
            }
            things = later;
            self.concurrency = (self.concurrency * 2).min(CONCURRENT_THINGS);
        }
        Ok(Progress::TookAll)
    }

    /// Hands `readings` to the reply, and then the rest of `scan`.
    async fn take_thing(
        &mut self,
        thing: &ThingReadings,
        range: Range,
        scan: &mut ReadingScan<'_>,
        mut readings: Option<Vec<Reading>>,
    ) -> Result<Progress> {
        let name = &thing.thing().thing;
        self.next.thing = name.to_string();
        self.next.rest = Some(range);
        while let Some(found) = readings {
            for reading in found {
                if self.query.wants(&reading) {
                    if self.room == 0 || !(self.take)(name, &reading) {
                        return Ok(Progress::PageEnded);
                    }
                    self.room -= 1;
                }
                self.next.rest = Some(match self.query.order {
                    Order::Asc => range.since(just_after(reading.at)),
                    Order::Desc => range.before(reading.at),
                });
            }
            if scan.is_done() {
                break;
            }
            if self.should_end() {
                return Ok(Progress::PageEnded);
            }
            // With a field filter, the next matching reading may be far away, so read full pages.
            let want = if self.query.fields.is_all() {
                self.room.min(ROWS_PER_PAGE)
            } else {
                ROWS_PER_PAGE
            };
            readings = Box::pin(scan.next_readings(want)).await?;
        }
        self.next.rest = None;
        Ok(Progress::TookAll)
    }
}
