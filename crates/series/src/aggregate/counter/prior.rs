//! The counter values from before a query's range, which are needed to classify falls near its
//! start.

use super::{
    Counter, CounterBreak, CounterCorrections,
    classify::{CONTEXT_RUNS, CONTEXT_VALUES, MAX_GLITCH_VALUES},
    event::UncountedGap,
    rules::CounterRules,
    run::Run,
};
use crate::{Number, aggregate::IntervalSettings};

/// The classification of one fall can affect the next, so this many extra runs are read.
const WARM_UP_RUNS: usize = 24;

/// A counter's runs from before a query's range, back to its last break.
#[derive(Debug)]
pub(in crate::aggregate) struct PriorRuns {
    /// From the newest to the oldest.
    runs: Vec<Run>,
    rules: CounterRules,
    /// The breaks after the start of the range, newest first.
    upcoming: Vec<CounterBreak>,
    last_break: Option<CounterBreak>,
    /// The time of the newest value before `last_break`, once that value has been added.
    before_break: Option<i128>,
}

impl PriorRuns {
    /// The range starts at `from`.
    pub fn new(settings: IntervalSettings, corrections: CounterCorrections, from: i128) -> Self {
        let mut breaks = corrections.breaks;
        let mut upcoming = breaks.split_off(breaks.partition_point(|past| past.time <= from));
        upcoming.reverse();
        Self {
            runs: Vec::new(),
            rules: CounterRules::new(settings, corrections.scales),
            upcoming,
            last_break: breaks.pop(),
            before_break: None,
        }
    }

    /// Call this once there are enough values, or once all values have been added.
    pub fn into_counter(mut self) -> Counter {
        let mut gap = None;
        if let Some(CounterBreak { time, meters }) = self.last_break
            && !self.has_enough_runs()
        {
            if let Some(meters) = meters {
                Run::append_recorded(&mut self.runs, time, meters.new, meters.old);
            } else if self.runs.is_empty() {
                gap = self.before_break.map(|start| UncountedGap {
                    start,
                    corrected_at: time,
                });
            }
        }
        self.runs.reverse();
        Counter {
            runs: self.runs,
            rules: self.rules,
            upcoming: self.upcoming,
            gap,
            ..Counter::default()
        }
    }

    pub fn push_older(&mut self, time: i128, number: &Number) {
        if self.last_break.is_some_and(|last| time < last.time) {
            self.before_break.get_or_insert(time);
        } else {
            Run::append(&mut self.runs, time, number);
        }
    }

    /// Whether older values cannot change any classification that affects the range.
    pub fn is_enough(&self) -> bool {
        self.before_break.is_some() || self.has_enough_runs()
    }

    fn has_enough_runs(&self) -> bool {
        if self.rules.is_net() {
            return !self.runs.is_empty();
        }
        self.has_context() && (self.rules.max_rate.is_none() || self.has_last_change())
    }

    /// Whether the start of the newest run that is no glitch is known. `max_rate` counts from there.
    fn has_last_change(&self) -> bool {
        // The oldest run may have started before the values that were read.
        let whole_runs = self.runs.iter().rev().skip(1);
        let counts = whole_runs.map(|run| if run.may_be_outage() { 1 } else { run.count });
        counts.sum::<usize>() > 2 * MAX_GLITCH_VALUES
    }

    fn has_context(&self) -> bool {
        // An outage close to the range must be read back to its start, so its values do not count
        // toward the limit.
        let is_close_outage =
            |index: usize, run: &Run| index <= 2 * MAX_GLITCH_VALUES && run.may_be_outage();
        let counted = self
            .runs
            .iter()
            .enumerate()
            .filter(|(index, run)| !is_close_outage(*index, run));
        let value_count: usize = counted.map(|(_, run)| run.count).sum();
        self.runs.len() > CONTEXT_RUNS + WARM_UP_RUNS || value_count > CONTEXT_VALUES
    }
}
