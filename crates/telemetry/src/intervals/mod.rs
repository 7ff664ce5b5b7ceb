//! The intervals between one thing's values, for `increase`, `integral`, `time_above`, `time_below` and `max_gap`.
//!
//! An interval can start before a range and end after it, so this reads past both ends. The figure of a
//! period is then the same whatever range, bucket size or page is asked for around it.

mod lookback;
mod warnings;

use std::{collections::BTreeMap, ops};

use jiff::Timestamp;
use series::{
    Range,
    aggregate::{Interval, IntervalTracker, Plan, PriorValues},
    frame::Frame,
    time::{from_nanos, just_after},
};
use shared::metrics::{Order, ThingReadings};
use store::Error;

use self::lookback::Lookback;
use crate::{
    FieldFilter,
    latest::{NewestValues, newest_values},
    search::{Search, search_deadline},
};

pub use self::warnings::IntervalWarnings;

/// Is handed a field and some of its intervals, in time order. They can lie outside the range.
pub trait TakeIntervals<E>: FnMut(&str, &[Interval]) -> Result<(), E> {}
impl<E, F: FnMut(&str, &[Interval]) -> Result<(), E>> TakeIntervals<E> for F {}

/// Goes along with a scan of `range`: call [`Self::add`] with each frame, and then [`Self::finish`].
pub struct IntervalReader<'a> {
    history: &'a ThingReadings,
    fields: &'a FieldFilter,
    plan: Plan,
    range: Range,
    /// The times at which values count, within the range or not.
    context: Range,
    lookback: Lookback<'a>,
    /// `None` for a field whose values before the range could not be found in time.
    trackers: BTreeMap<String, Option<IntervalTracker>>,
    /// Read only when the first page on either side of the range leaves a question open.
    newest: Option<NewestValues>,
    /// Every reading before this time has been added.
    position: Timestamp,
    notes: IntervalWarnings,
}

impl<'a> IntervalReader<'a> {
    /// Values count within `context`, which holds `range`.
    pub async fn start(
        thing_readings: &'a ThingReadings,
        range: Range,
        context: Range,
        fields: &'a FieldFilter,
        plan: Plan,
    ) -> store::Result<Self> {
        let mut reader = Self {
            history: thing_readings,
            fields,
            plan,
            range,
            context,
            lookback: Lookback::new(
                thing_readings,
                context.before(range.from),
                fields,
                plan,
                search_deadline(thing_readings),
            ),
            trackers: BTreeMap::new(),
            newest: None,
            position: range.from,
            notes: IntervalWarnings::default(),
        };
        if !range.is_empty() {
            reader.track_fields_from_before().await?;
        }
        Ok(reader)
    }

    /// A field needs no value within the range for an interval to cross it.
    async fn track_fields_from_before(&mut self) -> store::Result<()> {
        self.lookback.read_page().await?;
        let nearby = Vec::from_iter(self.lookback.fields().cloned());
        let may_be_more = !self.lookback.is_done() && !self.fields.is_complete(nearby.len());
        for name in &nearby {
            self.track(name).await?;
        }
        if !may_be_more {
            return Ok(());
        }
        let newest = newest_values(self.history, self.fields).await?;
        for (name, newest) in &newest.fields {
            let Some(number) = newest
                .value
                .numeric()
                .filter(|_| !self.trackers.contains_key(name))
            else {
                continue;
            };
            if newest.timestamp >= self.range.from {
                self.track(name).await?;
            } else if self.plan.measures_silence {
                let mut past = PriorValues::default();
                past.push_older(newest.timestamp.as_nanosecond(), &number);
                self.trackers
                    .insert(name.clone(), Some(IntervalTracker::new(&self.plan, past)));
            }
        }
        if !newest.is_complete {
            for name in Vec::from_iter(
                self.fields
                    .names()
                    .filter(|name| !newest.fields.contains_key(*name)),
            ) {
                self.track(name).await?;
            }
        }
        self.newest = Some(newest);
        Ok(())
    }

    async fn track(&mut self, field: &str) -> store::Result<()> {
        if !self.trackers.contains_key(field) {
            let past = self.lookback.take_past(field).await?;
            self.trackers.insert(
                field.to_owned(),
                past.map(|past| IntervalTracker::new(&self.plan, past)),
            );
        }
        Ok(())
    }

    /// Takes the next rows of the range.
    pub async fn add<E: From<Error>>(
        &mut self,
        frame: &Frame,
        rows: ops::Range<usize>,
        take: &mut impl TakeIntervals<E>,
    ) -> Result<(), E> {
        let with_numbers = frame
            .cells(rows.clone())
            .filter(|(_, cells)| cells.numbers().next().is_some());
        for name in Vec::from_iter(with_numbers.map(|(name, _)| name)) {
            self.track(name).await?;
        }
        self.feed(frame, rows, take)
    }

    fn feed<E>(
        &mut self,
        frame: &Frame,
        rows: ops::Range<usize>,
        take: &mut impl TakeIntervals<E>,
    ) -> Result<(), E> {
        if let Some(last) = frame.times[rows.clone()].last() {
            self.position = just_after(from_nanos(*last));
        }
        for (name, cells) in frame.cells(rows) {
            if let Some(Some(tracker)) = self.trackers.get_mut(name) {
                tracker.extend(cells.numbers());
                self.hand_over(name, take)?;
            }
        }
        Ok(())
    }

    fn hand_over<E>(&mut self, field: &str, take: &mut impl TakeIntervals<E>) -> Result<(), E> {
        let Some(Some(tracker)) = self.trackers.get_mut(field) else {
            return Ok(());
        };
        let events = tracker
            .take_events()
            .into_iter()
            .filter(|event| self.range.contains(from_nanos(event.time)));
        self.notes
            .add_events(&self.history.thing().thing, field, events);
        tracker
            .take_intervals()
            .iter()
            .try_for_each(|intervals| take(field, intervals))
    }

    /// Reads on until every interval before `end` is settled. All rows of the range before `end` must have been added.
    pub async fn finish<E: From<Error>>(
        mut self,
        end: Timestamp,
        take: &mut impl TakeIntervals<E>,
    ) -> Result<IntervalWarnings, E> {
        self.range = self.range.before(end);
        if self.range.is_empty() {
            return Ok(self.notes);
        }
        self.position = self.position.max(self.range.to);
        let after = self.context.since(self.position);
        let mut search = Search::new(
            self.history,
            after,
            Order::Asc,
            self.fields,
            search_deadline(self.history),
        );
        while self.trackers.keys().any(|field| self.awaits_values(field))
            && let Some((frame, rows)) = search.next().await?
        {
            self.feed(&frame, rows, take)?;
            if self.newest.is_none()
                && !search.is_done()
                && self.trackers.keys().any(|field| self.awaits_values(field))
            {
                self.newest = Some(newest_values(self.history, self.fields).await?);
            }
        }
        for field in Vec::from_iter(self.trackers.keys().cloned()) {
            let is_cut_short = !search.is_done() && self.awaits_values(&field);
            self.finish_field(&field, is_cut_short, take)?;
        }
        Ok(self.notes)
    }

    /// Whether a value that has not been read yet can change one of the field's intervals within the range.
    fn awaits_values(&self, field: &str) -> bool {
        let Some(Some(tracker)) = self.trackers.get(field) else {
            return false;
        };
        // The checkpoint lags behind late writes, so it is believed only after one page past the range.
        let has_read_ahead = self.position > self.range.to;
        let has_ended = self
            .newest
            .as_ref()
            .is_some_and(|newest| newest.has_none_since(field, self.position));
        !(tracker.is_settled_before(self.range.to.as_nanosecond()) || (has_read_ahead && has_ended))
    }

    fn finish_field<E>(
        &mut self,
        field: &str,
        is_cut_short: bool,
        take: &mut impl TakeIntervals<E>,
    ) -> Result<(), E> {
        let span = self.range.nanoseconds();
        let silent_until = self
            .plan
            .measures_silence
            .then(|| self.history.now().as_nanosecond());
        let unknown_from = match self.trackers.get_mut(field).and_then(Option::as_mut) {
            None => Some(span.start),
            Some(tracker) if is_cut_short => tracker.settled_until(),
            Some(tracker) => {
                tracker.finish(silent_until);
                None
            }
        };
        if let Some(start) = unknown_from {
            self.notes.unknown.insert(field.to_owned());
            take(field, &[Interval::unknown(start..span.end)])?;
        }
        self.hand_over(field, take)
    }
}
