//! The aggregate functions and their names.

use std::{fmt, str::FromStr};

use crate::quote;

/// An aggregate function, as named in a query's `fn` parameter.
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
    /// A percentile from 0 to 100.
    Percentile(f64),
    CircularMean,
    Increase,
    Integral,
    TimeMean,
    Coverage,
    TimeAbove,
    TimeBelow,
    MaxGap,
}

const NAMES: [(&str, Function); 17] = [
    ("count", Function::Count),
    ("sum", Function::Sum),
    ("mean", Function::Mean),
    ("min", Function::Min),
    ("max", Function::Max),
    ("first", Function::First),
    ("last", Function::Last),
    ("stddev", Function::Stddev),
    ("median", Function::Median),
    ("circular_mean", Function::CircularMean),
    ("increase", Function::Increase),
    ("integral", Function::Integral),
    ("time_mean", Function::TimeMean),
    ("coverage", Function::Coverage),
    ("time_above", Function::TimeAbove),
    ("time_below", Function::TimeBelow),
    ("max_gap", Function::MaxGap),
];

impl Function {
    /// Whether the function ignores values that are not numeric, such as text and lists.
    pub fn needs_numbers(self) -> bool {
        !matches!(self, Self::Count | Self::First | Self::Last)
    }

    pub fn needs_threshold(self) -> bool {
        matches!(self, Self::TimeAbove | Self::TimeBelow)
    }

    /// Whether the function works on the intervals between values, and so has a result even in
    /// buckets without a reading.
    pub fn uses_intervals(self) -> bool {
        matches!(
            self,
            Self::Increase
                | Self::Integral
                | Self::TimeMean
                | Self::Coverage
                | Self::TimeAbove
                | Self::TimeBelow
                | Self::MaxGap
        )
    }

    /// Whether `fill=previous` may copy the result into empty buckets. Amounts such as sums are not
    /// copied, because a total would then count them twice.
    pub fn can_be_repeated(self) -> bool {
        self == Self::TimeMean
            || !(self.uses_intervals() || matches!(self, Self::Count | Self::Sum))
    }

    /// Whether the results of several periods, or of several things, add up to the result of the whole.
    pub fn is_amount(self) -> bool {
        matches!(
            self,
            Self::Count
                | Self::Sum
                | Self::Increase
                | Self::Integral
                | Self::Coverage
                | Self::TimeAbove
                | Self::TimeBelow
        )
    }

    /// For a mean: the amount by which the means of several periods are weighted.
    pub fn weight(self) -> Option<Self> {
        match self {
            Self::Mean => Some(Self::Count),
            Self::TimeMean => Some(Self::Coverage),
            _ => None,
        }
    }

    /// Whether the result is meaningless if the values have different units.
    pub fn depends_on_unit(self) -> bool {
        !matches!(self, Self::Count | Self::Coverage | Self::MaxGap)
    }
}

impl FromStr for Function {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let digits = text
            .strip_prefix('p')
            .filter(|rest| rest.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.')));
        let percentile = digits
            .and_then(|digits| digits.parse().ok())
            .filter(|rank| *rank <= 100.0);
        let named = NAMES
            .iter()
            .find(|(name, _)| *name == text)
            .map(|(_, function)| *function);
        named.or(percentile.map(Self::Percentile)).ok_or_else(|| {
            let names = NAMES.map(|(name, _)| name).join(", ");
            format!(
                "{} is not a function; choose from {names}, and p0 to p100",
                quote(text)
            )
        })
    }
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Percentile(rank) => write!(f, "p{rank}"),
            _ => f.write_str(
                NAMES
                    .iter()
                    .find(|(_, function)| function == self)
                    .map_or("", |(name, _)| name),
            ),
        }
    }
}
