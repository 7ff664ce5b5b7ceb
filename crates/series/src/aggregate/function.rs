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
    /// Each reading with the one before it.
    pub pairs: bool,
    /// Of those, a counter's growth, which depends on more than one reading before.
    pub counter: bool,
    pub(super) threshold: f64,
}

impl Plan {
    pub fn new(functions: &[Function], threshold: Option<f64>) -> Self {
        use Function::*;
        let any = |is: fn(&Function) -> bool| functions.iter().any(is);
        Self {
            spread: any(|function| *function == Stddev),
            ranks: any(|function| matches!(function, Median | Percentile(_))),
            pairs: any(|function| matches!(function, Increase | Integral | TimeAbove | TimeBelow | MaxGap)),
            counter: any(|function| *function == Increase),
            threshold: threshold.unwrap_or_default(),
        }
    }
}
