//! The time that a dashboard or a widget shows, relative to the present.

use std::str::FromStr;

use jiff::Timestamp;
use series::{Period, Range, Unit, Zone, bucket::Buckets, quote};

const NAMED: [(&str, DashboardRange); 8] = [
    ("today", DashboardRange::Current(Unit::Day)),
    ("yesterday", DashboardRange::Previous(Unit::Day)),
    ("this_week", DashboardRange::Current(Unit::Week)),
    ("last_week", DashboardRange::Previous(Unit::Week)),
    ("this_month", DashboardRange::Current(Unit::Month)),
    ("last_month", DashboardRange::Previous(Unit::Month)),
    ("this_year", DashboardRange::Current(Unit::Year)),
    ("last_year", DashboardRange::Previous(Unit::Year)),
];

/// A parsed `range`. The default is `-1d`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum DashboardRange {
    /// This long, up to now.
    Span(Period),
    /// From the start of the present day, week, month or year, up to now.
    Current(Unit),
    /// The whole day, week, month or year before the present one.
    Previous(Unit),
}

impl Default for DashboardRange {
    fn default() -> Self {
        Self::Span(Period::new(1, Unit::Day))
    }
}

impl FromStr for DashboardRange {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Some((_, range)) = NAMED.iter().find(|(name, _)| *name == text) {
            return Ok(*range);
        }
        let span = text.strip_prefix('-').map(str::parse::<Period>);
        match span {
            Some(Ok(span)) if span.count() > 0 => Ok(Self::Span(span)),
            _ => Err(format!(
                "{} is not a range; write a span up to now such as -7d, or one of {}",
                quote(text),
                NAMED.map(|(name, _)| name).join(", ")
            )),
        }
    }
}

impl DashboardRange {
    /// The times that the range means at `now`. Days and longer units follow the zone's calendar.
    pub fn resolve(self, now: Timestamp, zone: &Zone) -> Range {
        let start_of = |unit, at| {
            let periods = Buckets::new(Period::new(1, unit), zone.clone());
            periods.map_or(at, |periods| periods.containing(at).from)
        };
        let range = match self {
            Self::Span(span) => Range {
                from: span.before(now, zone),
                to: now,
            },
            Self::Current(unit) => Range {
                from: start_of(unit, now),
                to: now,
            },
            Self::Previous(unit) => {
                let to = start_of(unit, now);
                let last_second = Period::new(1, Unit::Second).before(to, zone);
                Range {
                    from: start_of(unit, last_second),
                    to,
                }
            }
        };
        range.intersection(Range::ALL)
    }
}
