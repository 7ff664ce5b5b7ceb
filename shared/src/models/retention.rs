//! The `retention` setting of a domain or a thing.

use std::{fmt, str::FromStr};

use series::Period;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Retention {
    Forever,
    /// Months and years count at their mean length, so that the cut-off never steps back.
    For(Period),
}

impl FromStr for Retention {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text == "forever" {
            return Ok(Self::Forever);
        }
        match text
            .parse::<Period>()
            .map_err(|why| format!("{why}, or `forever`"))?
        {
            period if period.count() == 0 => {
                Err("this would keep nothing; for no limit write `forever`".into())
            }
            period => Ok(Self::For(period)),
        }
    }
}

impl fmt::Display for Retention {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Self::For(period) = self {
            period.fmt(f)
        } else {
            f.write_str("forever")
        }
    }
}

series::serde_as_text!(Retention);
