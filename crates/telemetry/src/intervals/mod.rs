//! Finds the intervals between one thing's consecutive values, for functions such as `increase`
//! and `integral`.
//!
//! An interval can start before a range or end after it, so this reads past both ends. The result
//! for a period then does not depend on the range, the bucket size or the page of the query. It also
//! reads past the ends of a caller's tenancy, so that the caller's figures equal everyone else's.

mod field_plans;
mod lookback;
mod warnings;

use std::{collections::BTreeMap, ops};

use jiff::Timestamp;
use series::{
    Range,
    aggregate::{Interval, IntervalTracker, Plan},
    frame::Frame,
    time::{FIRST, from_nanos, just_after},
};
use shared::metrics::{Order, ThingReadings};
use store::Error;

use self::lookback::Lookback;
use crate::{
    FieldFilter,
    latest::{NewestValues, newest_values},
    search::{Search, search_deadline},
};

pub(crate) use self::field_plans::FieldPlans;
pub use self::warnings::IntervalWarnings;

/// Receives a field's name and some of its intervals, in time order. The intervals can lie outside
/// the range.
pub trait TakeIntervals<E>: FnMut(&str, &[Interval]) -> Result<(), E> {}
impl<E, F: FnMut(&str, &[Interval]) -> Result<(), E>> TakeIntervals<E> for F {}

/// Turns the frames of a scan of `range` into intervals. Call [`Self::add`] with each frame, and
/// then [`Self::finish`].
pub struct IntervalReader<'a> {
    thing_readings: &'a ThingReadings,
    fields: &'a FieldFilter,
    plan: Plan,
    plans: FieldPlans<'a>,
    range: Range,
    /// The wider range in which values may be read, to complete the intervals at both ends.
    context: Range,
    /// The times that the caller may see. Warnings name no value or time outside them.
    tenancy: Range,
    lookback: Lookback<'a>,
    /// `None` for a field whose values before the range could not be found in time.
    trackers: BTreeMap<String, Option<IntervalTracker>>,
    /// The thing's latest values. They are read only if one page on either side of the range is not
    /// enough.
    newest: Option<NewestValues>,
    /// Every reading before this time has been added.
    position: Timestamp,
    warnings: IntervalWarnings,
}

impl<'a> IntervalReader<'a> {
    /// Reads the values just before `range`. No value outside `context`, which must contain
    /// `range`, is used. The caller must book no interval outside the thing's tenancy.
    pub async fn start(
        thing_readings: &'a ThingReadings,
        range: Range,
        context: Range,
        fields: &'a FieldFilter,
        plan: Plan,
    ) -> store::Result<Self> {
        let tenancy = thing_readings.tenancy();
        let thing_readings = thing_readings.beyond_tenancy();
        let plans = FieldPlans::load(thing_readings, fields, plan, context).await?;
        let mut reader = Self {
            thing_readings,
            fields,
            plan,
            plans,
            range,
            context,
            tenancy,
            lookback: Lookback::new(
                thing_readings,
                context,
                range.from,
                fields,
                plans,
                search_deadline(thing_readings),
            ),
            trackers: BTreeMap::new(),
            newest: None,
            position: range.from,
            warnings: IntervalWarnings::default(),
        };
        if !range.is_empty() {
            reader.track_fields_from_before().await?;
            if plan.measures_silence && tenancy.from > FIRST {
                Box::pin(reader.forget_fields_before_tenancy()).await?;
            }
        }
        Ok(reader)
    }

    /// Drops the fields that ended before the tenancy. The length of their silence would give away
    /// their names and the times of their last values.
    async fn forget_fields_before_tenancy(&mut self) -> store::Result<()> {
        let newest = match self.newest.take() {
            Some(newest) => newest,
            None => newest_values(self.thing_readings, self.fields).await?,
        };
        for (field, value) in &newest.fields {
            if self.plans.held_until(field, value.timestamp) < self.tenancy.from {
                self.trackers.remove(field);
            }
        }
        self.newest = Some(newest);
        Ok(())
    }

    /// Starts to track the fields that have values before the range, because their intervals can
    /// cross the range even if it holds none of their values.
    async fn track_fields_from_before(&mut self) -> store::Result<()> {
        self.lookback.read_page().await?;
        let mut names = Vec::from_iter(self.lookback.fields().cloned());
        let may_be_more = !self.lookback.is_done() && !self.fields.is_complete(names.len());
        // A counter grows up to a recorded replacement and on from it, even without a value on
        // the other side.
        for (name, _) in self.plans.replacements() {
            names.push(name.to_owned());
        }
        for name in &names {
            self.track(name).await?;
        }
        if !may_be_more {
            return Ok(());
        }
        let newest = newest_values(self.thing_readings, self.fields).await?;
        for (name, newest) in &newest.fields {
            let Some(number) = newest
                .value
                .numeric()
                .filter(|_| !self.trackers.contains_key(name))
            else {
                continue;
            };
            if self.plans.held_until(name, newest.timestamp) >= self.range.from {
                self.track(name).await?;
            } else if self.plan.measures_silence {
                let mut prior = self.plans.prior_values(name, self.range.from);
                prior.push_older(newest.timestamp.as_nanosecond(), &number, &number);
                self.trackers
                    .insert(name.clone(), Some(IntervalTracker::new(prior)));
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

    /// Starts to track the field from its values before the range, unless it is already tracked.
    async fn track(&mut self, field: &str) -> store::Result<()> {
        if !self.trackers.contains_key(field) {
            let prior = self.lookback.take_prior_values(field).await?;
            self.trackers
                .insert(field.to_owned(), prior.map(IntervalTracker::new));
        }
        Ok(())
    }

    /// Adds the next rows of the range, and hands the intervals that they complete to `take`.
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
        self.add_to_trackers(frame, rows, take)
    }

    fn add_to_trackers<E>(
        &mut self,
        frame: &Frame,
        rows: ops::Range<usize>,
        take: &mut impl TakeIntervals<E>,
    ) -> Result<(), E> {
        if let Some(last) = frame.times[rows.clone()].last() {
            self.position = just_after(from_nanos(*last));
        }
        for (name, cells) in frame.cells(rows.clone()) {
            if let Some(Some(tracker)) = self.trackers.get_mut(name) {
                let uncalibrated = frame.uncalibrated_cells(name, rows.clone());
                let uncalibrated = uncalibrated.as_ref().unwrap_or(&cells);
                tracker.extend(cells.numbers(), uncalibrated.numbers());
                self.emit_intervals(name, take)?;
            }
        }
        Ok(())
    }

    fn emit_intervals<E>(
        &mut self,
        field: &str,
        take: &mut impl TakeIntervals<E>,
    ) -> Result<(), E> {
        let Some(Some(tracker)) = self.trackers.get_mut(field) else {
            return Ok(());
        };
        let span = self.range.nanoseconds();
        let tenancy = self.tenancy.nanoseconds();
        let events = tracker.take_events().into_iter().filter(|event| {
            let ops::Range { start, end } = event.affected;
            let is_visible = self.tenancy == Range::ALL
                || [event.time, start, end]
                    .iter()
                    .all(|time| tenancy.contains(time));
            is_visible && start < span.end && span.start < end
        });
        self.warnings
            .add_events(&self.thing_readings.thing().thing, field, events);
        // Even intervals that are not booked would tell the receiver of the field's name.
        let is_visible = |interval: &Interval| {
            interval.span().start < tenancy.end && tenancy.start < interval.span().end
        };
        tracker
            .take_intervals()
            .iter()
            .filter(|intervals| intervals.iter().any(is_visible))
            .try_for_each(|intervals| take(field, intervals))
    }

    /// Reads past `end` until every interval before `end` is final. All rows of the range before
    /// `end` must have been added.
    pub async fn finish<E: From<Error>>(
        mut self,
        end: Timestamp,
        take: &mut impl TakeIntervals<E>,
    ) -> Result<IntervalWarnings, E> {
        self.range = self.range.before(end);
        if self.range.is_empty() {
            return Ok(self.warnings);
        }
        self.position = self.position.max(self.range.to);
        let after = self.context.since(self.position);
        let mut search = Search::new(
            self.thing_readings,
            after,
            Order::Asc,
            self.fields,
            search_deadline(self.thing_readings),
        );
        while self.trackers.keys().any(|field| self.awaits_values(field))
            && let Some((frame, rows)) = search.next().await?
        {
            self.add_to_trackers(&frame, rows, take)?;
            if self.newest.is_none()
                && !search.is_done()
                && self.trackers.keys().any(|field| self.awaits_values(field))
            {
                self.newest = Some(newest_values(self.thing_readings, self.fields).await?);
            }
        }
        for field in Vec::from_iter(self.trackers.keys().cloned()) {
            let is_cut_short = !search.is_done() && self.awaits_values(&field);
            self.finish_field(&field, is_cut_short, take)?;
        }
        Ok(self.warnings)
    }

    /// Whether a value that has not been read yet can change one of the field's intervals within
    /// the range.
    fn awaits_values(&self, field: &str) -> bool {
        let Some(Some(tracker)) = self.trackers.get(field) else {
            return false;
        };
        // The checkpoint lags behind late writes, so trust the latest values only after reading one
        // page past the range.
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
        let unknown_from = match self.trackers.get_mut(field).and_then(Option::as_mut) {
            None => Some(span.start),
            Some(tracker) if is_cut_short => tracker.settled_until(),
            Some(tracker) => {
                tracker.finish(self.thing_readings.now().as_nanosecond());
                None
            }
        };
        if let Some(start) = unknown_from {
            self.warnings.unknown.insert(field.to_owned());
            take(field, &[Interval::unknown(start..span.end)])?;
        }
        self.emit_intervals(field, take)
    }
}
