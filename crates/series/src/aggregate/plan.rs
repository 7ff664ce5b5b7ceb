//! Decides which optional state a set of aggregate functions needs.

use super::Function;

/// The optional state that must be tracked to compute a set of functions.
#[derive(Debug, Clone, Copy, Default)]
pub struct Plan {
    pub(super) tracks_variance: bool,
    /// Whether every number is kept, for a percentile.
    pub keeps_numbers: bool,
    /// Whether the value between readings is tracked.
    pub(super) tracks_segments: bool,
    /// Whether the value may be interpolated between readings. Otherwise it stays constant.
    pub(super) interpolates: bool,
    /// Whether the field's growth as a counter is tracked.
    pub(super) tracks_counter: bool,
    /// Whether the time since the newest value counts as a gap, for `max_gap`.
    pub measures_silence: bool,
    pub(super) threshold: f64,
}

impl Plan {
    pub fn new(functions: &[Function], threshold: Option<f64>) -> Self {
        use Function::*;
        let has_any = |predicate: fn(&Function) -> bool| functions.iter().any(predicate);
        Self {
            tracks_variance: functions.contains(&Stddev),
            keeps_numbers: has_any(|function| matches!(function, Median | Percentile(_))),
            tracks_segments: has_any(|function| {
                matches!(function, Integral | TimeAbove | TimeBelow | MaxGap)
            }),
            interpolates: functions.contains(&Integral),
            tracks_counter: functions.contains(&Increase),
            measures_silence: functions.contains(&MaxGap),
            threshold: threshold.unwrap_or_default(),
        }
    }

    /// Whether each field needs an [`IntervalTracker`](super::IntervalTracker).
    pub fn uses_intervals(&self) -> bool {
        self.tracks_segments || self.tracks_counter
    }
}
