//! Run-length encoding of a counter's values, so that a counter that stands still takes no extra
//! memory.

use crate::Number;

/// How a run affects the counter's growth.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// The counter grew to this value from the last value that was not skipped.
    Rise,
    /// The counter started again from 0.
    Reset,
    /// The meter was replaced, and counting continues from this value.
    Replacement,
    /// A wrong value, which is skipped.
    Glitch,
    /// A large jump in the newest value, which counts only after the next value confirms it.
    Unconfirmed,
}

/// Consecutive equal values. Times are nanoseconds since 1970.
#[derive(Debug, Clone)]
pub(super) struct Run {
    pub number: Number,
    /// `number` as the nearest double.
    pub value: f64,
    pub first_time: i128,
    pub last_time: i128,
    pub count: usize,
    pub role: Role,
    /// If the run includes a reading of a recorded replacement: what the other meter showed.
    pub other_meter: Option<f64>,
}

impl Run {
    /// Adds a value to the last of `runs`, or starts a new run. The values may come in either time order.
    pub fn append(runs: &mut Vec<Self>, time: i128, number: &Number) {
        match runs
            .last_mut()
            .filter(|run| run.number.compare(number).is_eq())
        {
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
                other_meter: None,
            }),
        }
    }

    /// Like [`Self::append`], for one of the two readings of a recorded replacement.
    pub fn append_recorded(runs: &mut Vec<Self>, time: i128, value: f64, other_meter: f64) {
        Self::append(runs, time, &Number::from_f64(value));
        if let Some(run) = runs.last_mut() {
            run.other_meter = Some(other_meter);
        }
    }

    /// Whether the value is known only from a recorded replacement, and no reading repeats it.
    pub fn is_recorded(&self) -> bool {
        self.other_meter.is_some() && self.count == 1
    }

    pub fn is_below(&self, other: &Self) -> bool {
        self.number.compare(&other.number).is_lt()
    }

    /// Whether the run may be an outage. A device that cannot read its meter sends 0 or a negative
    /// error code, for any length of time.
    pub fn may_be_outage(&self) -> bool {
        self.value <= 0.0
    }
}

/// The total number of values in the runs.
pub(super) fn count_values(runs: &[Run]) -> usize {
    runs.iter().map(|run| run.count).sum()
}
