//! Ranges of time.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::time::{END, FIRST};

/// A range of time that includes `from` and excludes `to`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Range {
    pub from: Timestamp,
    pub to: Timestamp,
}

impl Range {
    /// All supported times.
    pub const ALL: Self = Self {
        from: FIRST,
        to: END,
    };

    pub fn contains(&self, at: Timestamp) -> bool {
        self.from <= at && at < self.to
    }

    pub fn is_empty(&self) -> bool {
        self.from >= self.to
    }

    /// The range in nanoseconds since 1970.
    pub fn nanoseconds(&self) -> std::ops::Range<i128> {
        self.from.as_nanosecond()..self.to.as_nanosecond()
    }

    /// The part of the range at or after `at`.
    #[must_use]
    pub fn since(self, at: Timestamp) -> Self {
        Self {
            from: self.from.max(at),
            ..self
        }
    }

    /// The intersection of the two ranges.
    #[must_use]
    pub fn intersection(self, other: Self) -> Self {
        self.since(other.from).before(other.to)
    }

    /// The part of the range before `at`.
    #[must_use]
    pub fn before(self, at: Timestamp) -> Self {
        Self {
            to: self.to.min(at),
            ..self
        }
    }
}
