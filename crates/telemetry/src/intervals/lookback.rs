//! Reads the numbers before a range, only as far back as the range's results depend on them.

use std::collections::BTreeMap;

use jiff::Timestamp;
use series::{
    Range,
    aggregate::{Plan, PriorValues},
};
use shared::metrics::{Order, ThingReadings};
use store::Result;

use crate::{FieldFilter, search::Search};

/// A newest-first search of the readings before a range.
pub(super) struct Lookback<'a> {
    search: Search<'a>,
    plan: Plan,
    /// The values of every field seen so far, so that a field that is asked for later needs no
    /// second search.
    found: BTreeMap<String, PriorValues>,
}

impl<'a> Lookback<'a> {
    pub fn new(
        thing_readings: &'a ThingReadings,
        before: Range,
        fields: &'a FieldFilter,
        plan: Plan,
        deadline: Timestamp,
    ) -> Self {
        Self {
            search: Search::new(thing_readings, before, Order::Desc, fields, deadline),
            plan,
            found: BTreeMap::new(),
        }
    }

    /// Reads one more page. Returns `false` if there is none, or if the search has run out of time.
    pub async fn read_page(&mut self) -> Result<bool> {
        let Some((frame, rows)) = self.search.next().await? else {
            return Ok(false);
        };
        for (name, cells) in frame.cells(rows) {
            for (time, number) in cells.numbers().rev() {
                let prior = self.found.entry(name.clone()).or_default();
                if prior.is_enough_for(&self.plan) {
                    break;
                }
                prior.push_older(time, &number);
            }
        }
        Ok(true)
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
        while !self
            .found
            .get(field)
            .is_some_and(|prior| prior.is_enough_for(&self.plan))
            && !self.is_done()
        {
            if !self.read_page().await? && !self.is_done() {
                return Ok(None);
            }
        }
        Ok(Some(self.found.remove(field).unwrap_or_default()))
    }
}
