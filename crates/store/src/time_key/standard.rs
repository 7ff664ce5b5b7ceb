//! Thingstead's own format for the sort key of a reading: RFC 3339 in UTC, with nine decimal
//! places.

use jiff::Timestamp;
use series::{
    Range,
    time::{END, FIRST, floor_second, from_second},
};

/// Formats an instant as a sort key. The width is fixed because keys sort by bytes, and `00Z` would
/// sort after `00.5Z`.
pub fn sort_key(at: Timestamp) -> String {
    format!("{at:.9}")
}

/// Parses a sort key that is an RFC 3339 time in UTC. Whichever tool wrote such a key, it sorts
/// correctly among Thingstead's keys, to the second.
pub fn parse_sort_key(sort: &str) -> Option<Timestamp> {
    let start = sort.as_bytes().get(..20)?;
    let has_standard_separators = [(4, b'-'), (7, b'-'), (10, b'T'), (13, b':'), (16, b':')]
        .iter()
        .all(|&(index, separator)| start[index] == separator);
    let is_utc = ["Z", "z", "+00:00", "-00:00", "+0000", "+00"]
        .iter()
        .any(|zone| sort.ends_with(zone));
    sort.parse()
        .ok()
        .filter(|at| has_standard_separators && is_utc && Range::ALL.contains(*at))
}

/// The lower and the upper bound of the keys in `range` that [`parse_sort_key`] accepts. `None` is
/// an open end.
///
/// The bounds are prefixes of whole seconds, because other tools' keys can be out of order within a
/// second. A bound at midnight is only the date, so that a query for a day also finds malformed
/// keys that start with its date.
pub fn sort_key_bounds(range: Range) -> (Option<String>, Option<String>) {
    let prefix = |second: i64| {
        let is_midnight = second % 86_400 == 0;
        let pattern = if is_midnight {
            "YYYY-MM-DD"
        } else {
            "YYYY-MM-DDThh:mm:ss"
        };
        sort_key(from_second(second))[..pattern.len()].to_owned()
    };
    let end_second = floor_second(range.to) + i64::from(range.to.subsec_nanosecond() != 0);
    let low = (range.from > FIRST).then(|| prefix(floor_second(range.from)));
    let high = (range.to < END).then(|| prefix(end_second));
    (low, high)
}
