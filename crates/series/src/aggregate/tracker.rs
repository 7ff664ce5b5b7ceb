//! Turns the values of one field of one thing into intervals.

use std::mem::take;

use super::{
    Interval, Plan,
    counter::{Counter, CounterEvent, PriorRuns},
    segments::Segments,
};
use crate::Number;

/// A field's numbers from before a query's range, added from the newest to the oldest. Times are
/// nanoseconds since 1970.
#[derive(Debug, Default)]
pub struct PriorValues {
    /// The two newest numbers, with their times.
    recent: Vec<(i128, f64)>,
    counter: PriorRuns,
}

impl PriorValues {
    pub fn push_older(&mut self, time: i128, number: &Number) {
        if self.recent.len() < 2 {
            self.recent.push((time, number.to_f64()));
        }
        self.counter.push_older(time, number);
    }

    /// Whether enough values have been added, so that older ones cannot change any result.
    pub fn is_enough_for(&self, plan: &Plan) -> bool {
        let needed = if plan.interpolates { 2 } else { 1 };
        self.recent.len() >= needed && (!plan.tracks_counter || self.counter.is_enough())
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
    pub fn new(plan: &Plan, prior: PriorValues) -> Self {
        let mut segments = plan
            .tracks_segments
            .then(|| Segments::new(plan.interpolates));
        if let Some(segments) = &mut segments {
            prior
                .recent
                .iter()
                .rev()
                .for_each(|(time, value)| segments.push(*time, *value));
        }
        Self {
            segments,
            counter: plan.tracks_counter.then(|| Counter::new(prior.counter)),
        }
    }

    pub fn extend(&mut self, numbers: impl Iterator<Item = (i128, Number)>) {
        for (time, number) in numbers {
            if let Some(segments) = &mut self.segments {
                segments.push(time, number.to_f64());
            }
            if let Some(counter) = &mut self.counter {
                counter.push(time, &number);
            }
        }
        if let Some(counter) = &mut self.counter {
            counter.advance();
        }
    }

    /// Call this after the last value. With `silent_until`, `max_gap` counts the time from the last
    /// value to that time as a gap.
    pub fn finish(&mut self, silent_until: Option<i128>) {
        if let Some(segments) = &mut self.segments {
            segments.finish(silent_until);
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
        let from_counter = self
            .counter
            .as_mut()
            .map(|counter| take(&mut counter.ready));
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
