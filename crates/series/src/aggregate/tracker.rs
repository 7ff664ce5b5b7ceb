//! Follows one field of one thing from value to value, for the functions that work on intervals.

use std::mem::take;

use super::{
    Interval, Plan,
    counter::{Counter, CounterEvent, PriorRuns},
    segments::Segments,
};
use crate::Number;

/// A field's numbers before a range, gathered from the newest to the oldest. Times are nanoseconds since 1970.
#[derive(Debug, Default)]
pub struct Past {
    /// The newest two.
    recent: Vec<(i128, f64)>,
    counter: PriorRuns,
}

impl Past {
    pub fn push_older(&mut self, time: i128, number: &Number) {
        if self.recent.len() < 2 {
            self.recent.push((time, number.to_f64()));
        }
        self.counter.push_older(time, number);
    }

    /// Whether older values can change no figure of the range.
    pub fn is_enough_for(&self, plan: &Plan) -> bool {
        let needed = if plan.interpolates { 2 } else { 1 };
        self.recent.len() >= needed && (!plan.tracks_counter || self.counter.is_enough())
    }
}

/// Takes numbers in time order, and gives the intervals between them. An interval can depend on the values after
/// it, so a reader goes on past its range until [`Self::is_settled_before`] the range's end.
#[derive(Debug)]
pub struct Tracker {
    segments: Option<Segments>,
    counter: Option<Counter>,
}

impl Tracker {
    pub fn new(plan: &Plan, prior: Past) -> Self {
        let mut segments = plan.tracks_segments.then(|| Segments::new(plan.interpolates));
        if let Some(segments) = &mut segments {
            prior.recent.iter().rev().for_each(|(time, value)| segments.push(*time, *value));
        }
        Self { segments, counter: plan.tracks_counter.then(|| Counter::new(prior.counter)) }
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

    /// Call this when no value follows. `max_gap` counts the silence until `silent_until`, if that is given.
    pub fn finish(&mut self, silent_until: Option<i128>) {
        if let Some(segments) = &mut self.segments {
            segments.finish(silent_until);
        }
        if let Some(counter) = &mut self.counter {
            counter.finish();
        }
    }

    /// All intervals before this time have been given. `None` until there is a value.
    pub fn settled_until(&self) -> Option<i128> {
        let from_segments = self.segments.as_ref().and_then(Segments::settled_until);
        let from_counter = self.counter.as_ref().and_then(Counter::settled_until);
        from_segments.into_iter().chain(from_counter).min()
    }

    /// Whether no later value can change an interval before `end`.
    pub fn is_settled_before(&self, end: i128) -> bool {
        self.settled_until().is_none_or(|time| time >= end)
    }

    /// The intervals that were settled since the last call: those of the values, and those of the counter's growth.
    /// Each list is in time order.
    pub fn take_intervals(&mut self) -> [Vec<Interval>; 2] {
        let from_segments = self.segments.as_mut().map(|segments| take(&mut segments.ready));
        let from_counter = self.counter.as_mut().map(|counter| take(&mut counter.ready));
        [from_segments.unwrap_or_default(), from_counter.unwrap_or_default()]
    }

    pub fn take_events(&mut self) -> Vec<CounterEvent> {
        self.counter.as_mut().map(|counter| take(&mut counter.events)).unwrap_or_default()
    }
}
