//! Computes a counter's growth for `increase`, allowing for glitches, resets and replaced meters.

mod breaks;
mod classify;
mod event;
mod prior;
mod rules;
mod run;
#[cfg(test)]
mod tests;
mod usual_step;

pub(super) use self::prior::PriorRuns;
use self::{
    classify::{
        CONTEXT_RUNS, CONTEXT_VALUES, MAX_GLITCH_VALUES, classify_fall, classify_recorded_rise,
        ends_in_jump,
    },
    event::UncountedGap,
    rules::CounterRules,
    run::{Role, Run, count_values},
};
pub use self::{
    event::{CounterEvent, CounterEventKind},
    rules::{CounterBreak, CounterCorrections, MeterReadings},
};
use super::{
    interval::{Interval, IntervalKind},
    sum::Sum,
};
use crate::Number;

/// Takes a counter's uncalibrated values in time order, and emits its growth as soon as no later value can
/// change that growth.
#[derive(Debug, Default)]
pub(super) struct Counter {
    rules: CounterRules,
    /// The breaks that the values have not reached yet, newest first.
    upcoming: Vec<CounterBreak>,
    /// Set from a correction of the counter's inputs until the next value.
    gap: Option<UncountedGap>,
    /// The runs since the last break.
    runs: Vec<Run>,
    /// The number of runs that have been given a role. A later fall may still reclassify the last
    /// few as a glitch.
    classified: usize,
    /// The number of runs that have been turned into intervals or events.
    emitted: usize,
    counted: Option<Counted>,
    ready: Vec<Interval>,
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
    pub fn push(&mut self, time: i128, number: &Number) {
        self.cross_breaks_until(time);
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
        let last_replacement = self.upcoming_replacements().last();
        if let Some(time) = last_replacement {
            self.cross_breaks_until(time);
        }
        self.emit_all(Role::Unconfirmed);
    }

    /// The time before which all growth has been emitted. `None` if no growth can have started.
    pub fn settled_until(&self) -> Option<i128> {
        self.counted
            .map(|counted| counted.until)
            .or(self.runs.first().map(|run| run.first_time))
            .or(self.gap.map(|gap| gap.start))
            .or_else(|| self.upcoming_replacements().next())
    }

    /// Takes the calibrated growth that was emitted since the last call.
    pub fn take_growth(&mut self) -> Vec<Interval> {
        self.rules.calibrate(std::mem::take(&mut self.ready))
    }

    /// Classifies and emits all runs. If they end in a large jump, that run gets `role_of_jump`.
    fn emit_all(&mut self, role_of_jump: Role) {
        self.classify_runs(true);
        let doubts_jumps = !self.rules.is_net() && self.rules.max_rate.is_none();
        if doubts_jumps
            && ends_in_jump(&self.runs)
            && let Some(last) = self.runs.last_mut()
        {
            last.role = role_of_jump;
        }
        while self.emitted < self.classified {
            self.emit_next();
        }
        self.emit_flat_interval();
    }

    fn classify_runs(&mut self, is_at_end: bool) {
        while self.classified < self.runs.len() {
            let index = self.classified;
            if index == 0 || self.rules.is_net() {
                self.classified += 1;
                continue;
            }
            let is_fall = self.runs[index].is_below(&self.runs[index - 1]);
            let is_recorded = self.runs[index - 1..=index].iter().any(Run::is_recorded);
            if !is_fall && !is_recorded {
                self.classified += 1;
            } else if !is_at_end && !self.has_enough_values_after(index) {
                return;
            } else if is_fall {
                self.classified = classify_fall(&mut self.runs, index, self.rules.kind);
            } else {
                classify_recorded_rise(&mut self.runs, index, self.rules.max_rate.is_some());
                self.classified += 1;
            }
        }
    }

    fn has_enough_values_after(&self, fall: usize) -> bool {
        let later = &self.runs[fall + usize::from(self.runs[fall].may_be_outage())..];
        later.len() > CONTEXT_RUNS || count_values(later) > CONTEXT_VALUES
    }

    /// Whether the run is too far back to become part of a glitch.
    fn is_final(&self, index: usize) -> bool {
        self.rules.is_net()
            || self.classified - index > MAX_GLITCH_VALUES
            || count_values(&self.runs[index..self.classified]) > MAX_GLITCH_VALUES
    }

    fn emit_next(&mut self) {
        self.emit_flat_interval();
        let index = self.emitted;
        self.emitted += 1;
        let previous = self.counted.map(|counted| counted.run_index);
        if let Some(previous) = previous
            && self.runs[index].role == Role::Rise
            && self
                .rules
                .is_too_fast(&self.runs[previous], &self.runs[index])
        {
            self.runs[index].role = Role::Replacement;
        }
        let previous = previous.map(|previous| &self.runs[previous]);
        let run = &self.runs[index];
        self.events.extend(CounterEvent::for_run(previous, run));
        if !matches!(run.role, Role::Glitch | Role::Unconfirmed) {
            self.emit_growth(index);
        }
    }

    fn emit_growth(&mut self, index: usize) {
        let run = &self.runs[index];
        let time = run.first_time;
        let counted = Counted {
            run_index: index,
            until: time,
        };
        let Some(previous) = self.counted.replace(counted) else {
            return;
        };
        let mut amount = Sum::default();
        amount.add_number(&run.number);
        match run.role {
            Role::Rise => {
                amount.subtract_number(&self.runs[previous.run_index].number);
                self.emit_interval(previous.until, time, amount);
            }
            // The growth since a reset is counted at the instant of the reading, so that no part of
            // a daily total's first reading is attributed to the previous day.
            Role::Reset => {
                self.emit_interval(previous.until, time, Sum::default());
                self.emit_interval(time, time, amount);
            }
            _ => self.emit_interval(previous.until, time, Sum::default()),
        }
    }

    /// Emits zero growth for the time during which the newest counted value was repeated.
    fn emit_flat_interval(&mut self) {
        if let Some(counted) = &mut self.counted {
            let end = self.runs[counted.run_index].last_time;
            let start = std::mem::replace(&mut counted.until, end);
            if start < end {
                self.emit_interval(start, end, Sum::default());
            }
        }
    }

    /// If `end` equals `start`, the growth belongs to that instant.
    fn emit_interval(&mut self, start: i128, end: i128, amount: Sum) {
        self.ready.push(Interval {
            start,
            end: end.max(start + 1),
            kind: IntervalKind::Growth(amount),
        });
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
