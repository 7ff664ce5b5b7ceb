//! The settings that say how a field behaves between two of its values.

use serde::{Deserialize, Serialize};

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
