//! Turns the values of one field of one thing into intervals.

use std::mem::take;

use super::{
    Interval, Plan,
    counter::{Counter, CounterCorrections, CounterEvent, PriorRuns},
    segments::Segments,
};
use crate::Number;

/// A field's numbers from before a query's range, added from the newest to the oldest. Times are
/// nanoseconds since 1970.
#[derive(Debug)]
pub struct PriorValues {
    plan: Plan,
    /// The two newest numbers, with their times.
    recent: Vec<(i128, f64)>,
    counter: PriorRuns,
}

impl PriorValues {
    /// `plan` has the field's own settings, and the range starts at `from`.
    pub fn new(plan: Plan, corrections: CounterCorrections, from: i128) -> Self {
        Self {
            plan,
            recent: Vec::new(),
            counter: PriorRuns::new(plan.settings, corrections, from),
        }
    }

    /// `uncalibrated` is what `number` was before its calibration.
    pub fn push_older(&mut self, time: i128, number: &Number, uncalibrated: &Number) {
        if self.recent.len() < 2 {
            self.recent.push((time, number.to_f64()));
        }
        self.counter.push_older(time, uncalibrated);
    }

    /// Whether enough values have been added, so that older ones cannot change any result.
    pub fn is_enough(&self) -> bool {
        let needed = if self.plan.infers_interpolation() {
            2
        } else {
            1
        };
        self.recent.len() >= needed && (!self.plan.tracks_counter || self.counter.is_enough())
    }
}

/// Takes a field's numbers in time order, and emits the intervals between them.
///
/// An interval can depend on later values. The caller must therefore keep reading past the end of
/// its range, until [`Self::is_settled_before`] is true for that end.
#[derive(Debug)]
pub struct IntervalTracker {
    segments: Option<Segments>,
    counter: Option<Counter>,
}

impl IntervalTracker {
    pub fn new(prior: PriorValues) -> Self {
        let plan = prior.plan;
        let mut segments = plan.tracks_segments.then(|| Segments::new(&plan));
        if let Some(segments) = &mut segments {
            prior
                .recent
                .iter()
                .rev()
                .for_each(|(time, value)| segments.push(*time, *value));
        }
        Self {
            segments,
            counter: plan.tracks_counter.then(|| prior.counter.into_counter()),
        }
    }

    /// Adds the next numbers. `uncalibrated` has the same numbers before their calibration. A
    /// counter uses those, because the start of a calibration is no growth.
    pub fn extend<I: Iterator<Item = (i128, Number)>>(&mut self, numbers: I, uncalibrated: I) {
        if let Some(segments) = &mut self.segments {
            for (time, number) in numbers {
                segments.push(time, number.to_f64());
            }
        }
        if let Some(counter) = &mut self.counter {
            for (time, number) in uncalibrated {
                counter.push(time, &number);
            }
            counter.advance();
        }
    }

    /// Call this after the last value. The time from that value until `now` can count for `hold`
    /// and for `max_gap`.
    pub fn finish(&mut self, now: i128) {
        if let Some(segments) = &mut self.segments {
            segments.finish(now);
        }
        if let Some(counter) = &mut self.counter {
            counter.finish();
        }
    }

    /// The time before which all intervals have been emitted. `None` until there is a value.
    pub fn settled_until(&self) -> Option<i128> {
        let from_segments = self.segments.as_ref().and_then(Segments::settled_until);
        let from_counter = self.counter.as_ref().and_then(Counter::settled_until);
        from_segments.into_iter().chain(from_counter).min()
    }

    /// Whether no later value can change an interval before `end`.
    pub fn is_settled_before(&self, end: i128) -> bool {
        self.settled_until().is_none_or(|time| time >= end)
    }

    /// Takes the intervals emitted since the last call, as two lists in time order: the segments
    /// between values, and the counter's growth.
    pub fn take_intervals(&mut self) -> [Vec<Interval>; 2] {
        let from_segments = self
            .segments
            .as_mut()
            .map(|segments| take(&mut segments.ready));
        let from_counter = self.counter.as_mut().map(Counter::take_growth);
        [
            from_segments.unwrap_or_default(),
            from_counter.unwrap_or_default(),
        ]
    }

    /// Takes the counter events found since the last call.
    pub fn take_events(&mut self) -> Vec<CounterEvent> {
        self.counter
            .as_mut()
            .map(|counter| take(&mut counter.events))
            .unwrap_or_default()
    }
}
