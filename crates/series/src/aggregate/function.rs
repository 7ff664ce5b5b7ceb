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
}

const NAMES: [(&str, Function); 7] = [
    ("count", Function::Count),
    ("sum", Function::Sum),
    ("mean", Function::Mean),
    ("min", Function::Min),
    ("max", Function::Max),
    ("first", Function::First),
    ("last", Function::Last),
];

impl Function {
    /// Whether text and lists are left out of it.
    pub fn needs_numbers(self) -> bool {
        !matches!(self, Self::Count | Self::First | Self::Last)
    }
}

impl FromStr for Function {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        NAMES.iter().find(|(name, _)| *name == text).map(|(_, function)| *function).ok_or_else(|| {
            format!("{} is not a function; choose from {}", quote(text), NAMES.map(|(name, _)| name).join(", "))
        })
    }
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(NAMES.iter().find(|(_, function)| function == self).map_or("", |(name, _)| name))
    }
}
