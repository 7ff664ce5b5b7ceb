//! The `retention` setting of a domain or a thing.

use std::{fmt, str::FromStr};

use serde_with::{DeserializeFromStr, SerializeDisplay};
use series::{Period, Unit};

/// How long readings are kept. It is written as `forever` or as a period such as `90d`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, SerializeDisplay, DeserializeFromStr)]
pub enum Retention {
    Forever,
    /// Months and years count at their mean length, so that the cut-off never moves backwards.
    For(Period),
}

impl Retention {
    /// Says why this retention is probably a mistake, if it is under a day.
    pub fn too_short_warning(self) -> Option<String> {
        let Self::For(period) = self else { return None };
        if period.seconds() >= 86_400 {
            return None;
        }
        let count = period.count();
        let unit = match period.unit() {
            Unit::Second => "second",
            Unit::Minute => "minute",
            _ => "hour",
        };
        let plural = if count == 1 { "" } else { "s" };
        Some(format!(
            "{period} keeps readings for only {count} {unit}{plural}; months are written `mo`, as in 6mo"
        ))
    }
}

impl FromStr for Retention {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text == "forever" {
            return Ok(Self::Forever);
        }
        let period: Period = text.parse().map_err(|why| format!("{why}, or `forever`"))?;
        if period.count() == 0 {
            return Err("this would keep nothing; for no limit write `forever`".into());
        }
        Ok(Self::For(period))
    }
}

impl fmt::Display for Retention {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Forever => f.write_str("forever"),
            Self::For(period) => period.fmt(f),
        }
    }
}
