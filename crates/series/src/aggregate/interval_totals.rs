//! Computes the interval functions for one bucket.

use super::{BucketIntervals, Function, interval::IntervalKind, sum::Sum};
use crate::Value;

const NANOS_PER_SECOND: f64 = 1e9;

/// The totals of one field's intervals in one bucket.
#[derive(Debug, Clone, Default)]
pub(super) struct IntervalTotals {
    increase: Sum,
    /// The sum of value times seconds.
    integral: Sum,
    /// The lowest and the highest mean value of any interval.
    extremes: Option<(f64, f64)>,
    nanos_covered: i128,
    nanos_above: i128,
    nanos_below: i128,
    max_gap: Option<i128>,
    /// Whether the bucket overlaps a line or a gap between two values.
    has_segments: bool,
    /// Whether the bucket overlaps a counter's growth, which can be 0.
    has_growth: bool,
    is_unknown: bool,
}

impl IntervalTotals {
    pub fn add(&mut self, bucket: &BucketIntervals<'_>, threshold: f64) {
        for interval in bucket.intervals {
            let from = interval.start.max(bucket.window.start);
            let to = interval.end.min(bucket.window.end);
            match interval.kind {
                IntervalKind::Line {
                    start_value,
                    end_value,
                } => {
                    let middle = (interval.fraction_at(from) + interval.fraction_at(to)) / 2.0;
                    self.add_line(start_value + (end_value - start_value) * middle, to - from);
                    if start_value > threshold {
                        self.nanos_above += to - from;
                    } else if start_value < threshold {
                        self.nanos_below += to - from;
                    }
                    self.max_gap = self.max_gap.max(Some(to - interval.start));
                }
                IntervalKind::Gap { since } => {
                    self.has_segments = true;
                    self.max_gap = self.max_gap.max(Some(to - since));
                }
                IntervalKind::Silence { since } => {
                    self.max_gap = self.max_gap.max(Some(to - since));
                }
                // Avoids converting to a double, so that integers stay exact beyond 2^53.
                IntervalKind::Growth(amount) if interval.lies_within(&bucket.window) => {
                    self.has_growth = true;
                    self.increase.merge(amount);
                }
                IntervalKind::Growth(amount) => {
                    let grown_by = |time| amount.to_f64() * interval.fraction_at(time);
                    self.has_growth = true;
                    self.increase.add(grown_by(to) - grown_by(from));
                }
                IntervalKind::Unknown => self.is_unknown = true,
            }
        }
    }

    fn add_line(&mut self, mean_value: f64, nanos: i128) {
        self.has_segments = true;
        self.integral.add(mean_value * to_seconds(nanos));
        self.nanos_covered += nanos;
        self.widen_extremes(mean_value, mean_value);
    }

    fn widen_extremes(&mut self, low: f64, high: f64) {
        let (lowest, highest) = self.extremes.unwrap_or((low, high));
        self.extremes = Some((lowest.min(low), highest.max(high)));
    }

    pub fn merge(&mut self, other: &Self) {
        self.increase.merge(other.increase);
        self.integral.merge(other.integral);
        if let Some((low, high)) = other.extremes {
            self.widen_extremes(low, high);
        }
        self.nanos_covered += other.nanos_covered;
        self.nanos_above += other.nanos_above;
        self.nanos_below += other.nanos_below;
        self.max_gap = self.max_gap.max(other.max_gap);
        self.has_segments |= other.has_segments;
        self.has_growth |= other.has_growth;
        self.is_unknown |= other.is_unknown;
    }

    /// `has_numbers` says whether any reading in the bucket has a numeric value.
    pub fn result(&self, function: Function, has_numbers: bool) -> Option<Value> {
        let seconds = |nanos: i128| Value::from(to_seconds(nanos));
        match function {
            _ if self.is_unknown => Some(Value::Null),
            Function::MaxGap => self.max_gap.map(seconds),
            Function::Increase => {
                (has_numbers || self.has_growth).then(|| Value::Number(self.increase.to_number()))
            }
            _ if !has_numbers && !self.has_segments => None,
            Function::Integral => Some((self.integral.to_f64() / 3_600.0).into()),
            Function::TimeMean => self.time_mean().map(Value::from),
            Function::Coverage => Some(seconds(self.nanos_covered)),
            Function::TimeAbove => Some(seconds(self.nanos_above)),
            Function::TimeBelow => Some(seconds(self.nanos_below)),
            _ => None,
        }
    }

    fn time_mean(&self) -> Option<f64> {
        let (lowest, highest) = self.extremes?;
        let mean = self.integral.to_f64() / to_seconds(self.nanos_covered);
        // Rounding could otherwise make the mean of a constant differ from that constant.
        Some(mean.max(lowest).min(highest))
    }
}

fn to_seconds(nanos: i128) -> f64 {
    nanos as f64 / NANOS_PER_SECOND
}
