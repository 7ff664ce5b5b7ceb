//! Reads the numbers before a range, only as far back as the figures of the range depend on them.

use std::collections::BTreeMap;

use jiff::Timestamp;
use series::{
    Range,
    aggregate::{Plan, PriorValues},
};
use shared::metrics::{Order, ThingReadings};
use store::Result;

use crate::{FieldFilter, search::Search};

pub(super) struct Lookback<'a> {
    search: Search<'a>,
    plan: Plan,
    /// Of every field that the search has met, so that a field which is asked for later needs no second search.
    found: BTreeMap<String, PriorValues>,
}

impl<'a> Lookback<'a> {
    pub fn new(
        thing_readings: &'a ThingReadings,
        before: Range,
        fields: &'a FieldFilter,
        plan: Plan,
        give_up: Timestamp,
    ) -> Self {
        Self {
            search: Search::new(thing_readings, before, Order::Desc, fields, give_up),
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
                let past = self.found.entry(name.clone()).or_default();
                if past.is_enough_for(&self.plan) {
                    break;
                }
                past.push_older(time, &number);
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

    /// `None` if the search ran out of time first.
    pub async fn take_past(&mut self, field: &str) -> Result<Option<PriorValues>> {
        while !self
            .found
            .get(field)
            .is_some_and(|past| past.is_enough_for(&self.plan))
            && !self.is_done()
        {
            if !self.read_page().await? && !self.is_done() {
                return Ok(None);
            }
        }
        Ok(Some(self.found.remove(field).unwrap_or_default()))
    }
}
