//! Figures that come from each of a thing's values and the one before it.

use super::{Function, sum::Sum};
use crate::{Number, Value};

const SECOND: f64 = 1e9;

/// Where one field of one thing stood at its last number.
#[derive(Debug, Clone, Default)]
pub struct Trail {
    last: Option<(i128, f64)>,
    /// The last value that was no glitch.
    counter: Option<Number>,
}

impl Trail {
    /// Moves on without booking anything: for the readings before a range.
    pub fn pass(&mut self, time: i128, number: &Number) {
        Pairs::default().add(self, time, number, 0.0);
    }
}

/// One bucket's share. Times are in nanoseconds.
#[derive(Debug, Clone, Default)]
pub(super) struct Pairs {
    increase: Sum,
    /// In value-seconds.
    integral: Sum,
    above: i128,
    below: i128,
    max_gap: Option<i128>,
}

impl Pairs {
    pub fn add(&mut self, trail: &mut Trail, time: i128, number: &Number, threshold: f64) {
        let value = number.to_f64();
        if let Some((then, before)) = trail.last.replace((time, value)) {
            let gap = time - then;
            self.integral.add((before + value) / 2.0 * (gap as f64 / SECOND));
            self.above += if before > threshold { gap } else { 0 };
            self.below += if before < threshold { gap } else { 0 };
            self.max_gap = self.max_gap.max(Some(gap));
        }
        match &trail.counter {
            None => {}
            Some(counter) if number.compare(counter).is_ge() => {
                self.increase.add_number(number);
                self.increase.subtract_number(counter);
            }
            Some(counter) if value == 0.0 || (counter.to_f64() - value) * 10.0 < counter.to_f64().abs() => return,
            Some(_) => self.increase.add_number(number),
        }
        trail.counter = Some(number.clone());
    }

    pub fn merge(&mut self, other: &Self) {
        self.increase.merge(other.increase);
        self.integral.merge(other.integral);
        (self.above, self.below) = (self.above + other.above, self.below + other.below);
        self.max_gap = self.max_gap.max(other.max_gap);
    }

    pub fn result(&self, function: Function) -> Option<Value> {
        let seconds = |nanos: i128| Value::from(nanos as f64 / SECOND);
        match function {
            Function::Increase => Some(Value::Number(self.increase.to_number())),
            Function::Integral => Some((self.integral.to_f64() / 3_600.0).into()),
            Function::TimeAbove => Some(seconds(self.above)),
            Function::TimeBelow => Some(seconds(self.below)),
            Function::MaxGap => self.max_gap.map(seconds),
            _ => None,
        }
    }
}
