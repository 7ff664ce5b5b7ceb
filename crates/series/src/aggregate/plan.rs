//! What a set of functions needs.

use super::Function;

/// What a summary must keep for a set of functions, beyond what it always does.
#[derive(Debug, Clone, Copy, Default)]
pub struct Plan {
    pub(super) tracks_variance: bool,
    /// Every number, for a percentile.
    pub keeps_numbers: bool,
    /// How the value stands between readings.
    pub(super) tracks_segments: bool,
    /// Whether it moves in a line there, or holds.
    pub(super) interpolates: bool,
    /// A counter's growth.
    pub(super) tracks_counter: bool,
    /// The silence after the newest value.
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
            tracks_segments: has_any(|function| matches!(function, Integral | TimeAbove | TimeBelow | MaxGap)),
            interpolates: functions.contains(&Integral),
            tracks_counter: functions.contains(&Increase),
            measures_silence: functions.contains(&MaxGap),
            threshold: threshold.unwrap_or_default(),
        }
    }

    /// Whether a [`super::Tracker`] must follow each field.
    pub fn uses_intervals(&self) -> bool {
        self.tracks_segments || self.tracks_counter
    }
}
