//! How far the edges of buckets are moved on the local calendar and clock.

use std::str::FromStr;

use serde_with::DeserializeFromStr;

use crate::{Period, Unit, quote};

/// The length of the shortest month. A longer offset would not give the same date in every month.
const SHORTEST_MONTH_SECONDS: i64 = 28 * 86_400;

/// An offset such as `9h`, `-1d` or `3mo`. A positive offset makes buckets start later.
#[derive(Debug, Clone, Copy, Default, PartialEq, DeserializeFromStr)]
pub struct Offset {
    pub(super) months: i64,
    /// Seconds on the local clock, so a day is always 86,400 of them.
    pub(super) seconds: i64,
}

impl Offset {
    pub fn from_seconds(seconds: i64) -> Self {
        Self { months: 0, seconds }
    }

    /// Fails if the offset cannot move buckets of the size `every`.
    pub fn check(self, every: Period) -> Result<(), &'static str> {
        let is_in_months = every.months().is_some();
        if is_in_months && self.seconds.abs() >= SHORTEST_MONTH_SECONDS {
            return Err(
                "months differ in length, so buckets of months or years take an offset below 28d, or one \
                 in months such as 3mo",
            );
        }
        if !is_in_months && self.months != 0 {
            return Err("an offset in months or years needs an `every` in months or years");
        }
        Ok(())
    }

    /// An offset that gives the same edges. For buckets of a fixed length, it is less than that length.
    pub(super) fn reduced(self, every: Period) -> Self {
        match every.unit() {
            Unit::Month | Unit::Year => self,
            _ => Self::from_seconds(self.seconds.rem_euclid(every.seconds())),
        }
    }
}

impl FromStr for Offset {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (sign, length) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
        let period: Period = length.parse().map_err(|_| {
            format!(
                "{} is not an offset; write a whole number and a unit, such as 9h, 570m, -1d or 3mo",
                quote(text)
            )
        })?;
        Ok(match period.months() {
            Some(months) => Self {
                months: sign * months,
                seconds: 0,
            },
            None => Self::from_seconds(sign * period.seconds()),
        })
    }
}
