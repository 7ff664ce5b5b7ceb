//! What a user has said about a counter: its kind, its fastest growth, and its corrections. Times
//! are nanoseconds since 1970.

use super::run::Run;
use crate::aggregate::{
    CounterKind, IntervalSettings,
    interval::{Interval, IntervalKind},
};

const NANOS_PER_HOUR: f64 = 3.6e12;

/// The corrections that change a counter's growth.
#[derive(Debug, Default)]
pub struct CounterCorrections {
    /// The start and the scale of each calibration, oldest first.
    pub scales: Vec<(i128, f64)>,
    /// Oldest first, with at most one break at any time.
    pub breaks: Vec<CounterBreak>,
}

/// A time from which a counter's values cannot be compared with its earlier values.
#[derive(Debug, Clone, Copy)]
pub struct CounterBreak {
    pub time: i128,
    /// Set if the meter was replaced. Otherwise an input of a computed counter was corrected.
    pub meters: Option<MeterReadings>,
}

/// What the two meters showed at a replacement.
#[derive(Debug, Clone, Copy)]
pub struct MeterReadings {
    pub old: f64,
    pub new: f64,
}

/// How the differences between a counter's values become growth.
#[derive(Debug, Default)]
pub(super) struct CounterRules {
    pub kind: Option<CounterKind>,
    pub max_rate: Option<f64>,
    /// Each time at which the scale changes, with the new scale.
    scales: Vec<(i128, f64)>,
}

impl CounterRules {
    pub fn new(settings: IntervalSettings, mut scales: Vec<(i128, f64)>) -> Self {
        // A calibration that keeps the scale must not split an interval.
        let mut current = 1.0;
        scales.retain(|(_, scale)| std::mem::replace(&mut current, *scale) != *scale);
        let may_be_meter = matches!(settings.counter, None | Some(CounterKind::Meter));
        Self {
            kind: settings.counter,
            max_rate: settings.max_rate.filter(|_| may_be_meter),
            scales,
        }
    }

    pub fn is_net(&self) -> bool {
        self.kind == Some(CounterKind::Net)
    }

    /// Whether the rise is faster than `max_rate`. The time counts from the last change, because a
    /// meter's value can be stuck and then catch up. It is at least an hour, because a meter counts
    /// in whole steps, and one step can follow a reading at once.
    pub fn is_too_fast(&self, previous: &Run, run: &Run) -> bool {
        self.max_rate.is_some_and(|max_rate| {
            let hours = (run.first_time - previous.first_time) as f64 / NANOS_PER_HOUR;
            let (scale, _) = self.scale_at(run.first_time - 1);
            (run.value - previous.value) * scale.abs() > max_rate * hours.max(1.0)
        })
    }

    /// The scale at `time`, and the time at which that scale ends.
    fn scale_at(&self, time: i128) -> (f64, i128) {
        let (earlier, later) = self
            .scales
            .split_at(self.scales.partition_point(|(from, _)| *from <= time));
        let scale = earlier.last().map_or(1.0, |(_, scale)| *scale);
        (scale, later.first().map_or(i128::MAX, |(from, _)| *from))
    }

    /// Multiplies the growth by the scale of its time. An interval is split where the scale changes.
    pub fn calibrate(&self, growth: Vec<Interval>) -> Vec<Interval> {
        if self.scales.is_empty() {
            return growth;
        }
        let mut calibrated = Vec::with_capacity(growth.len());
        for interval in growth {
            let mut start = interval.start;
            while let IntervalKind::Growth(amount) = interval.kind
                && start < interval.end
            {
                let (scale, scale_end) = self.scale_at(start);
                let end = interval.end.min(scale_end);
                let share = interval.fraction_at(end) - interval.fraction_at(start);
                let kind = IntervalKind::Growth(amount.scaled(share * scale));
                calibrated.push(Interval { start, end, kind });
                start = end;
            }
        }
        calibrated
    }
}
