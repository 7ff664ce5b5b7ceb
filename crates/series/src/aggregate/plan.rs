//! Decides which optional state a set of aggregate functions needs.

use super::{Function, IntervalSettings};

const NANOS_PER_SECOND: i128 = 1_000_000_000;

/// The optional state that must be tracked to compute a set of functions.
#[derive(Debug, Clone, Copy, Default)]
pub struct Plan {
    pub(super) tracks_variance: bool,
    pub(super) tracks_angles: bool,
    /// Whether every number is kept, for a percentile.
    pub keeps_numbers: bool,
    /// Whether the value between readings is tracked.
    pub(super) tracks_segments: bool,
    /// Whether the value may be interpolated between readings. Otherwise it stays constant.
    pub(super) interpolates: bool,
    /// Whether the field's growth as a counter is tracked.
    pub tracks_counter: bool,
    /// Whether the time since the newest value counts as a gap, for `max_gap`.
    pub measures_silence: bool,
    pub(super) threshold: f64,
    pub(super) settings: IntervalSettings,
}

impl Plan {
    pub fn new(functions: &[Function], threshold: Option<f64>) -> Self {
        use Function::*;
        let has_any = |predicate: fn(&Function) -> bool| functions.iter().any(predicate);
        Self {
            tracks_variance: functions.contains(&Stddev),
            tracks_angles: functions.contains(&CircularMean),
            keeps_numbers: has_any(|function| matches!(function, Median | Percentile(_))),
            tracks_segments: has_any(|function| function.uses_intervals() && *function != Increase),
            interpolates: has_any(|function| matches!(function, Integral | TimeMean)),
            tracks_counter: functions.contains(&Increase),
            measures_silence: functions.contains(&MaxGap),
            threshold: threshold.unwrap_or_default(),
            settings: IntervalSettings::default(),
        }
    }

    /// Adds the settings that the plan does not have yet. Add a query's settings before a field's.
    #[must_use]
    pub fn with_settings(self, settings: IntervalSettings) -> Self {
        Self {
            settings: self.settings.or(settings),
            ..self
        }
    }

    /// The setting `hold` in nanoseconds, if a function of the plan can depend on it.
    pub fn hold(&self) -> Option<i128> {
        let hold = self.settings.hold.filter(|_| self.tracks_segments)?;
        Some(i128::from(hold.seconds()) * NANOS_PER_SECOND)
    }

    /// Whether the lengths of an interval's neighbours decide how the value moves within it.
    pub(super) fn infers_interpolation(&self) -> bool {
        self.interpolates && self.settings.interpolation.is_none()
    }

    /// Whether each field needs an [`IntervalTracker`](super::IntervalTracker).
    pub fn uses_intervals(&self) -> bool {
        self.tracks_segments || self.tracks_counter
    }
}
