//! The sort keys that Thingstead writes for an instant, and the ranges of them that hold a span of time.

use jiff::Timestamp;
use series::{
    Range,
    time::{END, FIRST, floor_second, from_second},
};

/// Fixed width, because string keys sort by bytes: `00Z` would follow `00.5Z`.
pub fn sort_key(at: Timestamp) -> String {
    format!("{at:.9}")
}

/// The instant of a sort key that is in UTC and so sorts with ours, to the second.
pub fn parse_sort_key(sort: &str) -> Option<Timestamp> {
    let shape = sort.as_bytes().get(..20)?;
    let sorts_with_ours = [(4, b'-'), (7, b'-'), (10, b'T'), (13, b':'), (16, b':')]
        .iter()
        .all(|&(at, mark)| shape[at] == mark);
    let is_utc = ["Z", "z", "+00:00", "-00:00", "+0000", "+00"]
        .iter()
        .any(|zone| sort.ends_with(zone));
    sort.parse()
        .ok()
        .filter(|at| sorts_with_ours && is_utc && Range::ALL.contains(*at))
}

/// Sort keys around every row of `range`, whoever wrote it. `None` is an open end.
///
/// They are the prefixes of whole seconds, since other tools' keys are out of order within one. At
/// midnight it is the date alone, so that an unreadable key is met by queries of the day it names.
pub fn sort_key_bounds(range: Range) -> (Option<String>, Option<String>) {
    let prefix = |second: i64| {
        sort_key(from_second(second))[..if second % 86_400 == 0 { 10 } else { 19 }].to_owned()
    };
    let end = floor_second(range.to) + i64::from(range.to.subsec_nanosecond() != 0);
    (
        (range.from > FIRST).then(|| prefix(floor_second(range.from))),
        (range.to < END).then(|| prefix(end)),
    )
}
