//! Why an expression is refused.

use std::fmt;

/// An error in an expression, and where it is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ExpressionError {
    /// The number of the character at which the error starts, counted from 1.
    pub position: usize,
    pub detail: String,
}

impl ExpressionError {
    /// `index` counts characters from 0.
    pub(super) fn at(index: usize, detail: impl ToString) -> Self {
        Self {
            position: index + 1,
            detail: detail.to_string(),
        }
    }
}

impl fmt::Display for ExpressionError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "position {}: {}", self.position, self.detail)
    }
}
