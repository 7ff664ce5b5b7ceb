//! A local time that occurs twice because the clocks go back.

use jiff::{SignedDuration, Timestamp};
use series::{
    InputError, Zone,
    time::{TimeError, parse_bound, parse_instant},
};

/// The two instants that a local time can mean.
#[derive(Debug, Clone, PartialEq)]
pub struct RepeatedTime {
    pub(super) earlier: Timestamp,
    pub(super) later: Timestamp,
    /// The error to report if nothing shows which instant is meant.
    pub error: InputError,
}

impl RepeatedTime {
    /// `None` unless `text`, the value of `key`, is a local time that happens twice in `zone`.
    pub fn parse(key: &str, text: &str, zone: &Zone) -> Option<Self> {
        let Err(error @ TimeError::Repeated(..)) = parse_instant(text, zone, None) else {
            return None;
        };
        let earlier = parse_bound(text.trim(), zone, Timestamp::UNIX_EPOCH).ok()?;
        let later = zone
            .tz()
            .to_ambiguous_timestamp(zone.tz().to_datetime(earlier))
            .later()
            .ok()?;
        (earlier < later).then(|| Self {
            earlier,
            later,
            error: InputError::for_field(key, error),
        })
    }

    /// How far the clocks go back.
    pub(super) fn shift(&self) -> SignedDuration {
        self.later.duration_since(self.earlier)
    }

    pub(super) fn is_in_same_hour(&self, other: &Self) -> bool {
        self.earlier.duration_since(other.earlier).abs() < self.shift()
    }
}
