//! Reads the numbers before a range, only as far back as the range's results depend on them.

use std::{collections::BTreeMap, ops};

use jiff::Timestamp;
use series::{Range, aggregate::PriorValues, frame::Frame};
use shared::metrics::{Order, ThingReadings};
use store::Result;

use super::FieldPlans;
use crate::{FieldFilter, search::Search};

/// A newest-first search of the readings before a range.
pub(super) struct Lookback<'a> {
    search: Search<'a>,
    plans: FieldPlans<'a>,
    /// The start of the range.
    from: Timestamp,
    /// The values of every field seen so far, so that a field that is asked for later needs no
    /// second search.
    found: BTreeMap<String, PriorValues>,
}

impl<'a> Lookback<'a> {
    pub fn new(
        thing_readings: &'a ThingReadings,
        context: Range,
        from: Timestamp,
        fields: &'a FieldFilter,
        plans: FieldPlans<'a>,
        deadline: Timestamp,
    ) -> Self {
        let before = context.before(from);
        Self {
            search: Search::new(thing_readings, before, Order::Desc, fields, deadline),
            plans,
            from,
            found: BTreeMap::new(),
        }
    }

    /// Reads one more page. Returns `false` if there is none, or if the search has run out of time.
    pub async fn read_page(&mut self) -> Result<bool> {
        let Some((frame, rows)) = self.search.next().await? else {
            return Ok(false);
        };
        self.add(&frame, rows);
        Ok(true)
    }

    fn add(&mut self, frame: &Frame, rows: ops::Range<usize>) {
        for (name, cells) in frame.cells(rows.clone()) {
            let uncalibrated = frame.uncalibrated_cells(name, rows.clone());
            let uncalibrated = uncalibrated.as_ref().unwrap_or(&cells).numbers();
            for ((time, number), (_, uncalibrated)) in cells.numbers().rev().zip(uncalibrated.rev())
            {
                let empty = || self.plans.prior_values(name, self.from);
                let prior = self.found.entry(name.clone()).or_insert_with(empty);
                if prior.is_enough() {
                    break;
                }
                prior.push_older(time, &number, &uncalibrated);
            }
        }
    }

    /// The fields that have a number in what was read so far.
    pub fn fields(&self) -> impl Iterator<Item = &String> {
        self.found.keys()
    }

    /// Whether everything before the range has been read.
    pub fn is_done(&self) -> bool {
        self.search.is_done()
    }

    /// Searches until it has enough of the field's values, or has read everything. `None` if it
    /// runs out of time first.
    pub async fn take_prior_values(&mut self, field: &str) -> Result<Option<PriorValues>> {
        while !self.found.get(field).is_some_and(PriorValues::is_enough) && !self.is_done() {
            if !self.read_page().await? && !self.is_done() {
                return Ok(None);
            }
        }
        let empty = || self.plans.prior_values(field, self.from);
        Ok(Some(self.found.remove(field).unwrap_or_else(empty)))
    }
}
