//! Readings in a range, by thing and then by time.
//!
//! A page reads only the things that it returns, and the start of a few more. So paging costs in proportion to the
//! things and their readings, and there is no limit on the number of things.

use futures_util::future::try_join_all;
use series::{Range, Reading, time::just_after};
use shared::{
    access::{Access, View},
    metrics::{Order, RowWarnings, ThingReadings},
};
use store::{Error, Name, PageRequest, Result};

use super::{RangeCursor, RangeQuery, Take};
use crate::{
    PageInfo, ROWS_PER_PAGE, ThingFilter, scan::ReadingScan, select_things,
    thing_set::CONCURRENT_THINGS, warnings,
};

/// How many things are listed first. The number doubles while the page has room.
const FIRST_LIST: usize = 100;
const MAX_LIST: usize = 1_000;
/// The longest key that DynamoDB takes.
const MAX_POSITION_BYTES: usize = 1_024;

struct Page<'a> {
    access: &'a Access<View>,
    query: &'a RangeQuery,
    take: Take<'a>,
    /// How many more readings it takes.
    room: usize,
    /// Where the next page would start now.
    next: RangeCursor,
    /// How many things are read at once. It starts at one, since a single thing may fill the page.
    at_once: usize,
    oddities: RowWarnings,
    warnings: Vec<String>,
}

/// Goes on until `take` declines a reading, the limit is reached or time is up.
pub async fn range_by_thing(
    access: &Access<View>,
    thing_filter: &ThingFilter,
    query: &RangeQuery,
    take: Take<'_>,
) -> Result<PageInfo<RangeCursor>> {
    let mut page = Page {
        access,
        query,
        take,
        room: query.limit,
        next: query.start.clone(),
        at_once: 1,
        oddities: RowWarnings::default(),
        warnings: Vec::new(),
    };
    let has_more = page.fill(thing_filter).await?;
    page.warnings.extend(warnings::for_rows(page.oddities));
    Ok(PageInfo {
        next: has_more.then_some(page.next),
        warnings: page.warnings,
    })
}

fn forged_cursor() -> Error {
    Error::malformed("cursor", "this is not a `next` of this query")
}

impl Page<'_> {
    /// A page that has not moved on does not end, since it would lead to itself.
    fn is_over(&self) -> bool {
        self.room == 0 || (self.access.is_budget_spent() && self.next != self.query.start)
    }

    /// Returns whether there may be a next page.
    async fn fill(&mut self, thing_filter: &ThingFilter) -> Result<bool> {
        if self.next.thing.len() > MAX_POSITION_BYTES {
            return Err(forged_cursor());
        }
        let mut limit = FIRST_LIST;
        while !self.is_over() {
            // A thing that the last page left unfinished is looked up by name, which costs less than a list.
            let mut unfinished = None;
            let mut after = None;
            if self.next.rest.is_some() {
                let name: Name = self.next.thing.parse().map_err(|_| forged_cursor())?;
                unfinished = Some(ThingFilter {
                    names: [name].into(),
                    labels: thing_filter.labels.clone(),
                });
            } else if !self.next.thing.is_empty() {
                after = Some(self.next.thing.clone());
            }
            let request = PageRequest { limit, after };
            let chosen = Box::pin(select_things(
                self.access,
                unfinished.as_ref().unwrap_or(thing_filter),
                &request,
            ))
            .await?;
            if unfinished.is_none() {
                self.warnings.extend(warnings::for_selected_things(&chosen));
            }
            if !self.read(&chosen.things).await? {
                return Ok(true);
            }
            self.next.rest = None;
            if unfinished.is_none() {
                let Some(last_listed) = chosen.next else {
                    return Ok(false);
                };
                self.next.thing = last_listed;
                limit = (limit * 2).min(MAX_LIST);
            }
        }
        Ok(true)
    }

    /// Returns whether the page took all readings of these things.
    async fn read(&mut self, mut things: &[ThingReadings]) -> Result<bool> {
        let query = self.query;
        let range = self.next.rest.unwrap_or(self.next.range);
        while !things.is_empty() {
            if self.is_over() {
                return Ok(false);
            }
            let (batch, later) = things.split_at(self.at_once.min(things.len()));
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
                let is_whole = self.take_thing(thing, range, scan, first_page).await?;
                self.oddities += scan.row_warnings();
                if !is_whole {
                    return Ok(false);
                }
            }
            things = later;
            self.at_once = (self.at_once * 2).min(CONCURRENT_THINGS);
        }
        Ok(true)
    }

    /// Hands on `readings` and what `scan` has after them. Returns whether the page took them all.
    async fn take_thing(
        &mut self,
        thing: &ThingReadings,
        range: Range,
        scan: &mut ReadingScan<'_>,
        mut readings: Option<Vec<Reading>>,
    ) -> Result<bool> {
        let name = &thing.thing().thing;
        self.next.thing = name.to_string();
        self.next.rest = Some(range);
        while let Some(found) = readings {
            for reading in found {
                if self.query.wants(&reading) {
                    if self.room == 0 || !(self.take)(name, &reading) {
                        return Ok(false);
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
            if self.is_over() {
                return Ok(false);
            }
            // With a selection, the next reading of interest may be far off.
            let want = if self.query.fields.is_all() {
                self.room.min(ROWS_PER_PAGE)
            } else {
                ROWS_PER_PAGE
            };
            readings = Box::pin(scan.next_readings(want)).await?;
        }
        self.next.rest = None;
        Ok(true)
    }
}
