//! A scan for values that are usually close by, but can be years away.

use std::ops;

use jiff::{SignedDuration, Timestamp};
use series::{Range, frame::Frame};
use shared::metrics::{Order, ThingReadings};
use store::Result;

use crate::{FieldFilter, ROWS_PER_PAGE, scan::ReadingScan};

const FIRST_PAGE: usize = 16;
/// A search gets this long even when the request's time is up, since a page cannot end without it.
const MIN_SEARCH_TIME: SignedDuration = SignedDuration::from_secs(2);

/// When a search that starts now must end, so that half of the request's remaining time is left for the rest.
pub(crate) fn search_deadline(thing_readings: &ThingReadings) -> Timestamp {
    let now = thing_readings.budget_time();
    now + (thing_readings.deadline().duration_since(now) / 2).max(MIN_SEARCH_TIME)
}

/// Reads pages of growing size until its range or its time ends.
pub(crate) struct Search<'a> {
    history: &'a ThingReadings,
    pub scan: ReadingScan<'a>,
    page_size: usize,
    give_up: Timestamp,
}

impl<'a> Search<'a> {
    pub fn new(
        thing_readings: &'a ThingReadings,
        range: Range,
        order: Order,
        fields: &'a FieldFilter,
        give_up: Timestamp,
    ) -> Self {
        Self {
            history: thing_readings,
            scan: ReadingScan::new(thing_readings, range, order, fields),
            page_size: FIRST_PAGE,
            give_up,
        }
    }

    /// The next rows that are not empty. `None` is the end of the range if [`Self::is_done`], and else of the time.
    pub async fn next(&mut self) -> Result<Option<(Frame, ops::Range<usize>)>> {
        if self.page_size > FIRST_PAGE && self.history.budget_time() >= self.give_up {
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
