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
    nanos_above: i128,
    nanos_below: i128,
    max_gap: Option<i128>,
    /// Whether the bucket overlaps any interval other than the silence after the newest value.
    lies_between_values: bool,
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
                    let mean_value = start_value + (end_value - start_value) * middle;
                    let seconds = (to - from) as f64 / NANOS_PER_SECOND;
                    self.integral.add(mean_value * seconds);
                    self.nanos_above += if start_value > threshold {
                        to - from
                    } else {
                        0
                    };
                    self.nanos_below += if start_value < threshold {
                        to - from
                    } else {
                        0
                    };
                    self.max_gap = self.max_gap.max(Some(to - interval.start));
                }
                IntervalKind::Silence => self.max_gap = self.max_gap.max(Some(to - interval.start)),
                // Avoids converting to a double, so that integers stay exact beyond 2^53.
                IntervalKind::Growth(amount) if interval.lies_within(&bucket.window) => {
                    self.increase.merge(amount)
                }
                IntervalKind::Growth(amount) => {
                    let grown_by = |time| amount.to_f64() * interval.fraction_at(time);
                    self.increase.add(grown_by(to) - grown_by(from));
                }
                IntervalKind::Unknown => self.is_unknown = true,
            }
            self.lies_between_values |= !matches!(interval.kind, IntervalKind::Silence);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.increase.merge(other.increase);
        self.integral.merge(other.integral);
        self.nanos_above += other.nanos_above;
        self.nanos_below += other.nanos_below;
        self.max_gap = self.max_gap.max(other.max_gap);
        self.lies_between_values |= other.lies_between_values;
        self.is_unknown |= other.is_unknown;
    }

    /// `has_numbers` says whether any reading in the bucket has a numeric value.
    pub fn result(&self, function: Function, has_numbers: bool) -> Option<Value> {
        let seconds = |nanos: i128| Value::from(nanos as f64 / NANOS_PER_SECOND);
        match function {
            _ if self.is_unknown => Some(Value::Null),
            Function::MaxGap => self.max_gap.map(seconds),
            _ if !has_numbers && !self.lies_between_values => None,
            Function::Increase => Some(Value::Number(self.increase.to_number())),
            Function::Integral => Some((self.integral.to_f64() / 3_600.0).into()),
            Function::TimeAbove => Some(seconds(self.nanos_above)),
            Function::TimeBelow => Some(seconds(self.nanos_below)),
            _ => None,
        }
    }
}
