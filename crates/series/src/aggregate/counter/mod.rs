//! Computes a counter's growth for `increase`, allowing for glitches, resets and replaced meters.

mod classify;
mod event;
mod prior;
mod run;
#[cfg(test)]
mod tests;
mod usual_step;

pub use self::event::{CounterEvent, CounterEventKind};
pub(super) use self::prior::PriorRuns;
use self::{
    classify::{CONTEXT_RUNS, CONTEXT_VALUES, MAX_GLITCH_VALUES, classify_fall, ends_in_jump},
    run::{Role, Run, count_values},
};
use super::{
    interval::{Interval, IntervalKind},
    sum::Sum,
};
use crate::Number;

/// Takes a counter's values in time order, and emits its growth as soon as no later value can
/// change that growth.
#[derive(Debug, Default)]
pub(super) struct Counter {
    runs: Vec<Run>,
    /// The number of runs that have been given a role. A later fall may still reclassify the last
    /// few as a glitch.
    classified: usize,
    /// The number of runs that have been turned into intervals or events.
    emitted: usize,
    counted: Option<Counted>,
    pub ready: Vec<Interval>,
    pub events: Vec<CounterEvent>,
}

/// How far the counter's growth has been emitted.
#[derive(Debug, Clone, Copy)]
struct Counted {
    /// The newest emitted run that was not skipped.
    run_index: usize,
    /// The end of the emitted growth.
    until: i128,
}

impl Counter {
    pub fn new(prior: PriorRuns) -> Self {
        Self {
            runs: prior.into_oldest_first(),
            ..Self::default()
        }
    }

    pub fn push(&mut self, time: i128, number: &Number) {
        Run::append(&mut self.runs, time, number);
    }

    /// Classifies and emits everything that no later value can change.
    pub fn advance(&mut self) {
        self.classify_runs(false);
        while self.emitted < self.classified && self.is_final(self.emitted) {
            self.emit_next();
        }
        self.emit_flat_interval();
        self.drop_old_runs();
    }

    /// Call this after the last value.
    pub fn finish(&mut self) {
        self.classify_runs(true);
        if ends_in_jump(&self.runs)
            && let Some(last) = self.runs.last_mut()
        {
            last.role = Role::Unconfirmed;
        }
        while self.emitted < self.classified {
            self.emit_next();
        }
        self.emit_flat_interval();
    }

    /// The time before which all growth has been emitted. `None` until there is a value.
    pub fn settled_until(&self) -> Option<i128> {
        self.counted
            .map(|counted| counted.until)
            .or(self.runs.first().map(|run| run.first_time))
    }

    fn classify_runs(&mut self, is_at_end: bool) {
        while self.classified < self.runs.len() {
            let index = self.classified;
            if index == 0 || !self.runs[index].is_below(&self.runs[index - 1]) {
                self.classified += 1;
            } else if is_at_end || self.has_enough_values_after(index) {
                self.classified = classify_fall(&mut self.runs, index);
            } else {
                return;
            }
        }
    }

    fn has_enough_values_after(&self, fall: usize) -> bool {
        let later = &self.runs[fall + usize::from(self.runs[fall].may_be_outage())..];
        later.len() > CONTEXT_RUNS || count_values(later) > CONTEXT_VALUES
    }

    /// Whether the run is too far back to become part of a glitch.
    fn is_final(&self, index: usize) -> bool {
        self.classified - index > MAX_GLITCH_VALUES
            || count_values(&self.runs[index..self.classified]) > MAX_GLITCH_VALUES
    }

    fn emit_next(&mut self) {
        self.emit_flat_interval();
        let index = self.emitted;
        self.emitted += 1;
        let run = &self.runs[index];
        self.events.extend(CounterEvent::for_run(run));
        if !matches!(run.role, Role::Glitch | Role::Unconfirmed) {
            self.emit_growth(index);
        }
    }

    fn emit_growth(&mut self, index: usize) {
        let run = &self.runs[index];
        let counted = Counted {
            run_index: index,
            until: run.first_time,
        };
        let Some(previous) = self.counted.replace(counted) else {
            return;
        };
        let mut amount = Sum::default();
        if run.role == Role::Rise {
            amount.add_number(&run.number);
            amount.subtract_number(&self.runs[previous.run_index].number);
        }
        self.ready.push(Interval {
            start: previous.until,
            end: run.first_time,
            kind: IntervalKind::Growth(amount),
        });
        if run.role == Role::Reset {
            // The growth since a reset is counted at the instant of the reading, so that no part of
            // a daily total's first reading is attributed to the previous day.
            amount.add_number(&run.number);
            self.ready.push(Interval {
                start: run.first_time,
                end: run.first_time + 1,
                kind: IntervalKind::Growth(amount),
            });
        }
    }

    /// Emits zero growth for the time during which the newest counted value was repeated.
    fn emit_flat_interval(&mut self) {
        if let Some(counted) = &mut self.counted {
            let end = self.runs[counted.run_index].last_time;
            if counted.until < end {
                self.ready.push(Interval {
                    start: counted.until,
                    end,
                    kind: IntervalKind::Growth(Sum::default()),
                });
                counted.until = end;
            }
        }
    }

    /// Bounds memory by dropping the runs that no later classification can look at.
    fn drop_old_runs(&mut self) {
        if let Some(counted) = &mut self.counted {
            let dropped = counted.run_index.saturating_sub(CONTEXT_RUNS);
            self.runs.drain(..dropped);
            self.runs.shrink_to(4 * CONTEXT_RUNS);
            counted.run_index -= dropped;
            self.classified -= dropped;
            self.emitted -= dropped;
        }
    }
}
