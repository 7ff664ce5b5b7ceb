//! The settings that say how a field behaves between two of its values.

use serde::{Deserialize, Serialize};

use crate::Period;

/// The settings of the functions that work on intervals. They come from a query, or from a field.
#[derive(Debug, Clone, Copy, Default)]
pub struct IntervalSettings {
    pub interpolation: Option<Interpolation>,
    /// The longest time that one value stands for.
    pub hold: Option<Period>,
    pub counter: Option<CounterKind>,
    /// The fastest real growth of a meter, in calibrated units an hour.
    pub max_rate: Option<f64>,
}

impl IntervalSettings {
    /// Takes each setting that is not set from `fallback`.
    #[must_use]
    pub fn or(self, fallback: Self) -> Self {
        Self {
            interpolation: self.interpolation.or(fallback.interpolation),
            hold: self.hold.or(fallback.hold),
            counter: self.counter.or(fallback.counter),
            max_rate: self.max_rate.or(fallback.max_rate),
        }
    }
}

/// How a value moves until the next value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Interpolation {
    /// The value moves in a straight line.
    Linear,
    /// The value stays the same.
    Step,
}

/// What a fall of a counter's value means.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CounterKind {
    /// The counter starts again from zero, as a daily total does.
    Resets,
    /// The counter never falls, so the meter has been replaced.
    Meter,
    /// The meter runs both ways, so a fall is negative growth.
    Net,
}
