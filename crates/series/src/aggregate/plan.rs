//! What a set of functions needs.

use super::Function;

/// What a summary must keep for a set of functions, beyond what it always does.
#[derive(Debug, Clone, Copy, Default)]
pub struct Plan {
    pub(super) spread: bool,
    /// Every number, for a percentile.
    pub ranks: bool,
    /// How the value stands between readings.
    pub(super) follows_values: bool,
    /// Whether it moves in a line there, or holds.
    pub(super) interpolates: bool,
    /// A counter's growth.
    pub(super) counts: bool,
    /// The silence after the newest value.
    pub measures_silence: bool,
    pub(super) threshold: f64,
}

impl Plan {
    pub fn new(functions: &[Function], threshold: Option<f64>) -> Self {
        use Function::*;
        let any = |is: fn(&Function) -> bool| functions.iter().any(is);
        Self {
            spread: functions.contains(&Stddev),
            ranks: any(|function| matches!(function, Median | Percentile(_))),
            follows_values: any(|function| matches!(function, Integral | TimeAbove | TimeBelow | MaxGap)),
            interpolates: functions.contains(&Integral),
            counts: functions.contains(&Increase),
            measures_silence: functions.contains(&MaxGap),
            threshold: threshold.unwrap_or_default(),
        }
    }

    /// Whether a [`super::Tracker`] must follow each field.
    pub fn uses_intervals(&self) -> bool {
        self.follows_values || self.counts
    }
}
