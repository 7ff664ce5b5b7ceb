//! Resolves local times in the hour that occurs twice when the clocks go back.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::{Entry, TimeHint, repeated_time::RepeatedTime};

/// A sender's clock may be this far ahead. A time that is further ahead has not happened yet.
const MAX_CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(10);
/// A reading that arrives at most this long after the later instant is assumed to be live, and not
/// an hour old.
const MAX_LIVE_DELAY: SignedDuration = SignedDuration::from_mins(30);

/// Resolves the local times that occur twice, where the order of the readings or the time of
/// `arrival` shows which instant is meant. The other readings keep their [`TimeHint::Repeated`].
///
/// `entries` are the readings of one thing, in the order of the body.
pub fn resolve_repeated_times(entries: &mut [&mut Entry], arrival: Timestamp) {
    if entries.iter().all(|entry| entry.repeated_time().is_none()) {
        return;
    }
    let mut dated: Vec<&mut Entry> = entries
        .iter_mut()
        .map(|entry| &mut **entry)
        .filter(|entry| earliest_instant(entry).is_some())
        .collect();
    if is_newest_first(&dated) {
        dated.reverse();
    }
    let mut start = 0;
    while start < dated.len() {
        let times = leading_run(&dated[start..]);
        let end = start + times.len();
        let before = start.checked_sub(1).and_then(|index| dated[index].at);
        let after = dated.get(end).and_then(|entry| entry.at);
        let steps = steps_back(&dated[start..end]);
        if let Some(second_pass_start) =
            first_of_second_pass(&times, &steps, before, after, arrival)
        {
            for (index, (entry, time)) in dated[start..end].iter_mut().zip(&times).enumerate() {
                entry.at = Some(if index < second_pass_start {
                    time.earlier
                } else {
                    time.later
                });
                entry.time_hint = TimeHint::None;
            }
        }
        start = end.max(start + 1);
    }
}

fn earliest_instant(entry: &Entry) -> Option<Timestamp> {
    entry.at.or(entry.repeated_time().map(|time| time.earlier))
}

fn is_newest_first(dated: &[&mut Entry]) -> bool {
    let Some((first, last)) = dated.first().zip(dated.last()) else {
        return false;
    };
    if first.at.is_some() || last.at.is_some() {
        return earliest_instant(first) > earliest_instant(last);
    }
    // A single step backward can be the clock change itself.
    let steps_backward = dated
        .windows(2)
        .filter(|pair| earliest_instant(pair[0]) > earliest_instant(pair[1]))
        .count();
    let steps_forward = dated
        .windows(2)
        .filter(|pair| earliest_instant(pair[0]) < earliest_instant(pair[1]))
        .count();
    steps_backward > steps_forward.max(1)
}

/// The times of the readings at the start of `dated` that are all in one repeated hour.
fn leading_run(dated: &[&mut Entry]) -> Vec<RepeatedTime> {
    let Some(first) = dated.first().and_then(|entry| entry.repeated_time()) else {
        return Vec::new();
    };
    let times = dated.iter().map_while(|entry| entry.repeated_time());
    times
        .take_while(|time| time.is_in_same_hour(first))
        .cloned()
        .collect()
}

/// The indices at which the local time goes backward, or at which a field repeats the same local
/// time.
fn steps_back(run: &[&mut Entry]) -> Vec<usize> {
    let mut steps = Vec::new();
    let mut previous = None;
    let mut fields_at_instant = BTreeSet::new();
    for (index, entry) in run.iter().enumerate() {
        let time = earliest_instant(entry);
        let repeats_field = time == previous
            && entry
                .fields
                .keys()
                .any(|name| fields_at_instant.contains(name));
        if time < previous || repeats_field {
            steps.push(index);
        }
        if time != previous || repeats_field {
            fields_at_instant.clear();
        }
        fields_at_instant.extend(entry.fields.keys());
        previous = time;
    }
    steps
}

/// The index of the first time that belongs to the second pass through the hour. It is
/// `times.len()` if all belong to the first pass, and `None` if that cannot be decided.
///
/// `steps` comes from [`steps_back`]. `before` and `after` are the times of the neighbouring
/// readings.
fn first_of_second_pass(
    times: &[RepeatedTime],
    steps: &[usize],
    before: Option<Timestamp>,
    after: Option<Timestamp>,
    arrival: Timestamp,
) -> Option<usize> {
    let (first, last) = times.first().zip(times.last())?;
    if last.earlier.duration_since(arrival) > MAX_LIVE_DELAY {
        return None;
    }
    let second_pass = &times[steps.first().copied().unwrap_or(0)..];
    if second_pass
        .iter()
        .any(|time| time.later.duration_since(arrival) > MAX_CLOCK_SKEW)
    {
        return Some(times.len());
    }
    match steps {
        [] => {}
        [step] => return Some(*step),
        _ => return None,
    }
    let is_short = |gap: SignedDuration| gap.is_positive() && gap <= first.shift();
    let continues_before =
        before.is_some_and(|before| is_short(first.earlier.duration_since(before)));
    let leads_to_after = after.is_some_and(|after| is_short(after.duration_since(last.later)));
    match (continues_before, leads_to_after) {
        (true, false) => Some(times.len()),
        (false, true) => Some(0),
        // An hour is missing, either before these readings or after them.
        (true, true) => None,
        (false, false) => (arrival.duration_since(last.later) <= MAX_LIVE_DELAY).then_some(0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Options;

    /// Berlin's clocks went from 03:00 back to 02:00 on that day, at 01:00 UTC. The result is in
    /// UTC.
    fn resolve(local_times: &str, arrival: &str) -> String {
        let options = Options {
            zone: "Europe/Berlin".parse().unwrap(),
            ..Options::default()
        };
        let reading = |time| format!(r#"{{"time": "2025-10-26T{time}", "v": 1}}"#);
        let body: String = local_times.split(' ').map(reading).collect();
        let mut parsed = crate::json::parse(&body, &options, false, false).unwrap();
        let mut entries: Vec<_> = parsed.iter_mut().flatten().collect();
        resolve_repeated_times(
            &mut entries,
            format!("2025-10-26T{arrival}Z").parse().unwrap(),
        );
        let shown = |entry: &&mut Entry| {
            entry
                .at
                .map_or("?".to_owned(), |at| at.strftime("%H:%M").to_string())
        };
        entries.iter().map(shown).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn the_arrival_time_resolves_a_live_reading() {
        assert_eq!(resolve("02:30", "00:30"), "00:30");
        assert_eq!(resolve("02:30", "01:30"), "01:30");
        assert_eq!(resolve("02:30", "01:27"), "01:30");
        assert_eq!(resolve("02:55", "01:05"), "00:55");
        assert_eq!(resolve("02:05 02:55", "01:56"), "01:05 01:55");
        assert_eq!(resolve("02:20 02:10", "00:21"), "00:20 00:10");
    }

    #[test]
    fn the_order_resolves_a_batch() {
        assert_eq!(
            resolve("02:15 02:45 02:15 02:45", "12:00"),
            "00:15 00:45 01:15 01:45"
        );
        assert_eq!(
            resolve("01:00 02:00 02:00 03:00", "12:00"),
            "23:00 00:00 01:00 02:00"
        );
        assert_eq!(
            resolve("03:00 02:30 02:00 02:30 02:00", "12:00"),
            "02:00 01:30 01:00 00:30 00:00"
        );
        assert_eq!(
            resolve("02:45 02:15 02:45 02:15", "12:00"),
            "01:45 01:15 00:45 00:15"
        );
        assert_eq!(resolve("01:50 02:00 02:10", "12:00"), "23:50 00:00 00:10");
        assert_eq!(resolve("02:40 02:50 03:00", "12:00"), "01:40 01:50 02:00");
    }

    #[test]
    fn a_time_stays_ambiguous_if_neither_order_nor_arrival_resolves_it() {
        assert_eq!(resolve("02:30", "12:00"), "?");
        assert_eq!(resolve("02:10 02:20", "12:00"), "? ?");
        assert_eq!(resolve("01:30 02:30 03:30", "12:00"), "23:30 ? 02:30");
        assert_eq!(resolve("02:00 02:00 02:30 02:30", "12:00"), "? ? ? ?");
    }
}
