//! Follows one field of one thing from value to value, for the functions that work on intervals.

use std::mem::take;

use super::{
    Interval, Plan,
    counter::{Counter, CounterEvent, CounterPast},
    segments::Spans,
};
use crate::Number;

/// A field's numbers before a range, gathered from the newest to the oldest. Times are nanoseconds since 1970.
#[derive(Debug, Default)]
pub struct Past {
    /// The newest two.
    recent: Vec<(i128, f64)>,
    counter: CounterPast,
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
        self.recent.len() >= needed && (!plan.counts || self.counter.is_enough())
    }
}

/// Takes numbers in time order, and gives the intervals between them. An interval can depend on the values after
/// it, so a reader goes on past its range until [`Self::is_settled_before`] the range's end.
#[derive(Debug)]
pub struct Tracker {
    spans: Option<Spans>,
    counter: Option<Counter>,
}

impl Tracker {
    pub fn new(plan: &Plan, past: Past) -> Self {
        let mut spans = plan.follows_values.then(|| Spans::new(plan.interpolates));
        if let Some(spans) = &mut spans {
            past.recent.iter().rev().for_each(|(time, value)| spans.push(*time, *value));
        }
        Self { spans, counter: plan.counts.then(|| Counter::new(past.counter)) }
    }

    pub fn extend(&mut self, numbers: impl Iterator<Item = (i128, Number)>) {
        for (time, number) in numbers {
            if let Some(spans) = &mut self.spans {
                spans.push(time, number.to_f64());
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
        if let Some(spans) = &mut self.spans {
            spans.finish(silent_until);
        }
        if let Some(counter) = &mut self.counter {
            counter.finish();
        }
    }

    /// All intervals before this time have been given. `None` until there is a value.
    pub fn settled_until(&self) -> Option<i128> {
        let of_spans = self.spans.as_ref().and_then(Spans::settled_until);
        let of_counter = self.counter.as_ref().and_then(Counter::settled_until);
        of_spans.into_iter().chain(of_counter).min()
    }

    /// Whether no later value can change an interval before `end`.
    pub fn is_settled_before(&self, end: i128) -> bool {
        self.settled_until().is_none_or(|time| time >= end)
    }

    /// The intervals that were settled since the last call: those of the values, and those of the counter's growth.
    /// Each list is in time order.
    pub fn take_intervals(&mut self) -> [Vec<Interval>; 2] {
        let of_spans = self.spans.as_mut().map(|spans| take(&mut spans.ready));
        let of_counter = self.counter.as_mut().map(|counter| take(&mut counter.ready));
        [of_spans.unwrap_or_default(), of_counter.unwrap_or_default()]
    }

    pub fn take_events(&mut self) -> Vec<CounterEvent> {
        self.counter.as_mut().map(|counter| take(&mut counter.events)).unwrap_or_default()
    }
}
