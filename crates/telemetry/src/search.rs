//! A scan for values that are usually in the next few rows, but can be years away.

use std::ops;

use jiff::{SignedDuration, Timestamp};
use series::{Range, frame::Frame};
use shared::metrics::{Order, ThingReadings};
use store::Result;

use crate::{FieldFilter, ROWS_PER_PAGE, scan::ReadingScan};

const FIRST_PAGE: usize = 16;
/// A search gets this much time even after the request's time is up, because a page cannot be
/// finished without it.
const MIN_SEARCH_TIME: SignedDuration = SignedDuration::from_secs(2);

/// The deadline for a search that starts now. It leaves half of the request's remaining time for
/// other work.
pub(crate) fn search_deadline(thing_readings: &ThingReadings) -> Timestamp {
    let now = thing_readings.budget_time();
    now + (thing_readings.deadline().duration_since(now) / 2).max(MIN_SEARCH_TIME)
}

/// Reads pages of growing size, until the end of its range or its deadline. The first page is
/// always read.
pub(crate) struct Search<'a> {
    thing_readings: &'a ThingReadings,
    pub scan: ReadingScan<'a>,
    page_size: usize,
    deadline: Timestamp,
}

impl<'a> Search<'a> {
    pub fn new(
        thing_readings: &'a ThingReadings,
        range: Range,
        order: Order,
        fields: &'a FieldFilter,
        deadline: Timestamp,
    ) -> Self {
        Self {
            thing_readings,
            scan: ReadingScan::new(thing_readings, range, order, fields),
            page_size: FIRST_PAGE,
            deadline,
        }
    }

    /// The next rows, of which there is at least one. After `None`, [`Self::is_done`] tells whether
    /// the range or the time has ended.
    pub async fn next(&mut self) -> Result<Option<(Frame, ops::Range<usize>)>> {
        if self.page_size > FIRST_PAGE && self.thing_readings.budget_time() >= self.deadline {
            return Ok(None);
        }
        while let Some((frame, rows)) = Box::pin(self.scan.frame_of(self.page_size)).await? {
            if !rows.is_empty() {
                self.page_size = (self.page_size * 4).min(ROWS_PER_PAGE);
                return Ok(Some((frame, rows)));
            }
        }
        Ok(None)
    }

    pub fn is_done(&self) -> bool {
        self.scan.is_done()
    }
}
