//! Merges readings from several sources into one page, sorted by time and then by thing.
//!
//! Each source offers its readings, and the page keeps the earliest. Once the page is full, its
//! cut-off tells the other sources where to stop, so each reads little more than it contributes.

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

use series::Reading;
use shared::metrics::RowWarnings;

use super::query::{RangeCursor, RangeQuery, Rank, TakeReading};
use crate::{PageInfo, time_index::IndexedRow, warnings};

/// About the size of a reply. Readings beyond it are dropped, and read again for the next page.
const MAX_BYTES: usize = 4 << 20;

/// The earliest readings that have been offered so far.
pub(super) struct Page<'a> {
    pub query: &'a RangeQuery,
    readings: BTreeMap<Rank, Reading>,
    bytes: usize,
    /// Readings from this rank on are left for the next page.
    pub cutoff: Option<Rank>,
    pub row_warnings: RowWarnings,
}

pub(super) fn lock<'a, 'b>(page: &'a Mutex<Page<'b>>) -> MutexGuard<'a, Page<'b>> {
    page.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<'a> Page<'a> {
    pub fn new(query: &'a RangeQuery) -> Mutex<Self> {
        Mutex::new(Self {
            query,
            readings: BTreeMap::new(),
            bytes: 0,
            cutoff: None,
            row_warnings: RowWarnings::default(),
        })
    }

    /// Adds the reading if it belongs on the page, and then drops the last readings while the page
    /// is too large.
    pub fn offer(&mut self, thing: &str, reading: Reading) {
        let rank = (self.query.rank(reading.at), thing.to_owned());
        let is_wanted = self.query.wants(&reading);
        if is_wanted
            && rank >= self.query.first_rank()
            && self.cutoff.as_ref().is_none_or(|cutoff| rank < *cutoff)
        {
            self.bytes += reading.stored_size();
            self.readings.insert(rank, reading);
        }
        while (self.readings.len() > self.query.limit
            || (self.bytes > MAX_BYTES && self.readings.len() > 1))
            && let Some((rank, dropped)) = self.readings.pop_last()
        {
            self.bytes -= dropped.stored_size();
            self.cutoff = Some(rank);
        }
    }

    /// Like [`Self::offer`], but first merges the row with any other row of the same thing and
    /// instant.
    pub fn offer_indexed(
        &mut self,
        IndexedRow {
            thing,
            mut reading,
            has_standard_key,
        }: IndexedRow,
    ) {
        if let Some(other) = self
            .readings
            .remove(&(self.query.rank(reading.at), thing.to_string()))
        {
            self.bytes -= other.stored_size();
            for (name, value) in other.fields {
                if !has_standard_key || !reading.fields.contains_key(&name) {
                    reading.fields.insert(name, value);
                }
            }
        }
        self.offer(&thing, reading);
    }

    /// Called by a source that has offered all its readings before `time`. If the source is to stop
    /// early, this moves the cut-off to `time`.
    pub fn should_continue(&mut self, time: i128, is_out_of_time: bool) -> bool {
        if self
            .cutoff
            .as_ref()
            .is_some_and(|(cutoff, _)| *cutoff < time)
        {
            return false;
        }
        // With a field filter, the next matching reading may be far away, so a full page does not
        // search for it.
        let is_full = self.readings.len() == self.query.limit
            && self
                .readings
                .last_key_value()
                .is_some_and(|((last, _), _)| *last < time && !self.query.fields.is_all());
        let stops = is_full || (is_out_of_time && time > self.query.first_rank().0);
        if stops {
            self.cutoff = Some((time, String::new()));
        }
        !stops
    }

    /// Hands the readings to `take` in order, and works out the next cursor.
    pub fn finish(self, take: TakeReading<'_>) -> PageInfo<RangeCursor> {
        let mut cutoff = self.cutoff;
        for (rank, reading) in self.readings {
            if cutoff.as_ref().is_some_and(|cutoff| rank >= *cutoff) {
                break;
            }
            if !take(&rank.1, &reading) {
                cutoff = Some(rank);
            }
        }
        let next = cutoff.map(|(time, thing)| RangeCursor {
            range: self.query.split(time).1,
            thing,
            rest: None,
        });
        PageInfo {
            next,
            warnings: warnings::for_rows(self.row_warnings),
        }
    }
}
