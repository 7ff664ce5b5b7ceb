//! Time zones.

use std::{fmt, str::FromStr};

use jiff::{Timestamp, fmt::temporal::DateTimeParser, tz::TimeZone};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::quote;

/// The name that Unicode's CLDR reserves for a zone that is not known.
const UNKNOWN_ZONE: &str = "Etc/Unknown";

/// An IANA time zone or a fixed offset.
#[derive(Debug, Clone, PartialEq, SerializeDisplay, DeserializeFromStr)]
pub struct Zone(pub(crate) TimeZone);

impl Zone {
    pub const UTC: Self = Self(TimeZone::UTC);
    /// Stands for a stored zone that cannot be parsed, such as `PST`. Local times in this zone are
    /// refused.
    pub const UNKNOWN: Self = Self(TimeZone::unknown());

    pub fn is_unknown(&self) -> bool {
        self.0.is_unknown()
    }

    pub fn tz(&self) -> &TimeZone {
        &self.0
    }

    /// Formats `at` as RFC 3339, with the zone's offset at that instant, or with `Z` for UTC.
    pub fn format(&self, at: Timestamp) -> String {
        let offset = self.0.to_offset(at);
        // Some zones had offsets with seconds until the 1970s, which RFC 3339 cannot express.
        if self.0 == TimeZone::UTC || self.is_unknown() || offset.seconds() % 60 != 0 {
            at.to_string()
        } else {
            at.display_with_offset(offset).to_string()
        }
    }
}

impl Default for Zone {
    fn default() -> Self {
        Self::UTC
    }
}

impl FromStr for Zone {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text == UNKNOWN_ZONE {
            return Ok(Self::UNKNOWN);
        }
        // A `+` that was not escaped in a query arrives as a space.
        let name = text.replace(' ', "+");
        let zone = if name.starts_with(['+', '-']) {
            DateTimeParser::new().parse_time_zone(&name)
        } else {
            TimeZone::get(&name)
        };
        zone.ok().filter(|zone| !zone.is_unknown()).map(Self).ok_or_else(|| {
            format!(
                "{} is not a time zone; write a name such as Europe/Berlin, or an offset such as +02:00",
                quote(text)
            )
        })
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.iana_name() {
            Some(name) => f.write_str(name),
            None if self.is_unknown() => f.write_str(UNKNOWN_ZONE),
            None => {
                let offset = self.0.to_offset(Timestamp::UNIX_EPOCH).seconds();
                let sign = if offset < 0 { '-' } else { '+' };
                let seconds = offset.abs();
                write!(f, "{sign}{:02}:{:02}", seconds / 3_600, seconds / 60 % 60)?;
                if seconds % 60 == 0 {
                    Ok(())
                } else {
                    write!(f, ":{:02}", seconds % 60)
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn zones_print_as_they_parse() {
        for name in ["UTC", "Asia/Kathmandu", "+05:45", "-03:30", "Etc/GMT+2"] {
            assert_eq!(name.parse::<Zone>().unwrap().to_string(), name);
        }
    }
}
