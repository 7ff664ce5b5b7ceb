//! The counter values from before a query's range, which are needed to classify falls near its
//! start.

use super::{
    classify::{CONTEXT_RUNS, CONTEXT_VALUES, MAX_GLITCH_VALUES},
    run::Run,
};
use crate::Number;

/// The classification of one fall can affect the next, so this many extra runs are read.
const WARM_UP_RUNS: usize = 24;

/// A counter's runs from before a query's range, from the newest to the oldest.
#[derive(Debug, Default)]
pub(in crate::aggregate) struct PriorRuns(Vec<Run>);

impl PriorRuns {
    pub(super) fn into_oldest_first(self) -> Vec<Run> {
        self.0.into_iter().rev().collect()
    }

    pub fn push_older(&mut self, time: i128, number: &Number) {
        Run::append(&mut self.0, time, number);
    }

    /// Whether older values cannot change any classification that affects the range.
    pub fn is_enough(&self) -> bool {
        // An outage close to the range must be read back to its start, so its values do not count
        // toward the limit.
        let is_close_outage =
            |index: usize, run: &Run| index <= 2 * MAX_GLITCH_VALUES && run.may_be_outage();
        let counted = self
            .0
            .iter()
            .enumerate()
            .filter(|(index, run)| !is_close_outage(*index, run));
        let value_count: usize = counted.map(|(_, run)| run.count).sum();
        self.0.len() > CONTEXT_RUNS + WARM_UP_RUNS || value_count > CONTEXT_VALUES
    }
}
