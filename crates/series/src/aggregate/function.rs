//! The names that `fn=` takes.

use std::{fmt, str::FromStr};

use crate::quote;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Function {
    Count,
    Sum,
    Mean,
    Min,
    Max,
    First,
    Last,
    Stddev,
    Median,
    /// From 0 to 100.
    Percentile(f64),
    Increase,
    Integral,
    TimeAbove,
    TimeBelow,
    MaxGap,
}

const NAMES: [(&str, Function); 14] = [
    ("count", Function::Count),
    ("sum", Function::Sum),
    ("mean", Function::Mean),
    ("min", Function::Min),
    ("max", Function::Max),
    ("first", Function::First),
    ("last", Function::Last),
    ("stddev", Function::Stddev),
    ("median", Function::Median),
    ("increase", Function::Increase),
    ("integral", Function::Integral),
    ("time_above", Function::TimeAbove),
    ("time_below", Function::TimeBelow),
    ("max_gap", Function::MaxGap),
];

impl Function {
    /// Whether text and lists are left out of it.
    pub fn needs_numbers(self) -> bool {
        !matches!(self, Self::Count | Self::First | Self::Last)
    }

    pub fn needs_threshold(self) -> bool {
        matches!(self, Self::TimeAbove | Self::TimeBelow)
    }

    /// Whether it works on the intervals between values, and so has a figure in buckets that hold no reading.
    pub fn uses_intervals(self) -> bool {
        matches!(self, Self::Increase | Self::Integral | Self::TimeAbove | Self::TimeBelow | Self::MaxGap)
    }

    /// Whether `fill=previous` may repeat it. A repeated amount would count twice in a total.
    pub fn can_be_repeated(self) -> bool {
        !self.uses_intervals() && !matches!(self, Self::Count | Self::Sum)
    }

    /// Whether its figure is meaningless for values in different units.
    pub fn depends_on_unit(self) -> bool {
        !matches!(self, Self::Count | Self::MaxGap)
    }
}

impl FromStr for Function {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let digits = text.strip_prefix('p').filter(|rest| rest.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.')));
        let percentile = digits.and_then(|digits| digits.parse().ok()).filter(|rank| *rank <= 100.0);
        let named = NAMES.iter().find(|(name, _)| *name == text).map(|(_, function)| *function);
        named.or(percentile.map(Self::Percentile)).ok_or_else(|| {
            let names = NAMES.map(|(name, _)| name).join(", ");
            format!("{} is not a function; choose from {names}, and p0 to p100", quote(text))
        })
    }
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Percentile(rank) => write!(f, "p{rank}"),
            _ => f.write_str(NAMES.iter().find(|(_, function)| function == self).map_or("", |(name, _)| name)),
        }
    }
}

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
