//! Compensated summation: the rounding error is tracked, so sums do not drift and large integers
//! stay exact.

use crate::{Number, number::MAX_EXACT_INTEGER};

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Sum {
    rounded: f64,
    error: f64,
}

impl Sum {
    /// Uses Knuth's two-sum algorithm to find the rounding error of the addition.
    pub fn add(&mut self, value: f64) {
        let total = self.rounded + value;
        let rounded_value = total - self.rounded;
        self.error += (self.rounded - (total - rounded_value)) + (value - rounded_value);
        self.rounded = total;
    }

    pub fn add_number(&mut self, number: &Number) {
        let nearest = number.to_f64();
        self.add(nearest);
        if let Number::Int(int) = number {
            self.error += (int - nearest as i128) as f64;
        }
    }

    pub fn subtract_number(&mut self, number: &Number) {
        let mut other = Self::default();
        other.add_number(number);
        self.merge(Self {
            rounded: -other.rounded,
            error: -other.error,
        });
    }

    pub fn merge(&mut self, other: Self) {
        self.add(other.rounded);
        self.error += other.error;
    }

    /// The sum times `factor`. A factor of 1 keeps large integers exact.
    pub fn scaled(self, factor: f64) -> Self {
        if factor == 1.0 {
            return self;
        }
        Self {
            rounded: self.to_f64() * factor,
            error: 0.0,
        }
    }

    pub fn to_f64(self) -> f64 {
        self.rounded + self.error
    }

    pub fn to_number(self) -> Number {
        let beyond_doubles = (MAX_EXACT_INTEGER as f64..1e30).contains(&self.rounded.abs());
        if beyond_doubles && self.error.fract() == 0.0 {
            Number::Int(self.rounded as i128 + self.error as i128)
        } else {
            Number::from_f64(self.to_f64())
        }
    }
}
