//! A counter's values as runs of equal ones, so that a long standstill takes no memory.

use crate::Number;

/// What a run means for the count.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// The counter grew to this value from the last one that is kept.
    Rise,
    /// The counter started again from 0.
    Reset,
    /// Another meter took over, and counting goes on from this value.
    Replacement,
    /// A wrong value, which is skipped.
    Glitch,
    /// A final leap, which counts once the next value confirms it.
    Unconfirmed,
}

/// Consecutive equal values. Times are nanoseconds since 1970.
#[derive(Debug, Clone)]
pub(super) struct Run {
    pub number: Number,
    pub value: f64,
    pub first_time: i128,
    pub last_time: i128,
    pub count: usize,
    pub role: Role,
}

impl Run {
    /// Adds a value to the last of `runs`, or starts a new run. The values may come in either time order.
    pub fn append(runs: &mut Vec<Self>, time: i128, number: &Number) {
        match runs.last_mut().filter(|run| run.number.compare(number).is_eq()) {
            Some(run) => {
                run.first_time = run.first_time.min(time);
                run.last_time = run.last_time.max(time);
                run.count += 1;
            }
            None => runs.push(Self {
                number: number.clone(),
                value: number.to_f64(),
                first_time: time,
                last_time: time,
                count: 1,
                role: Role::Rise,
            }),
        }
    }

    pub fn is_below(&self, other: &Self) -> bool {
        self.number.compare(&other.number).is_lt()
    }

    /// A device that cannot read its meter sends 0 or a negative code, for however long that lasts.
    pub fn may_be_outage(&self) -> bool {
        self.value <= 0.0
    }
}

/// How many values the runs stand for.
pub(super) fn count_values(runs: &[Run]) -> usize {
    runs.iter().map(|run| run.count).sum()
}
