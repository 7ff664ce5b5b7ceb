//! Keys that often hold a JSON reading's time, and sometimes hold something else.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use series::{
    Value, Zone,
    time::{Precision, parse_instant},
};

use super::{Entry, MIN_PLAUSIBLE_TIME, TimeHint};

/// Keys that usually hold the time, in lower case, without separators, and in order of precedence.
const TIME_KEYS: [&str; 27] = [
    "timestamp",
    "time",
    "ts",
    "datetime",
    "epoch",
    "unixtime",
    "epochtime",
    "epochms",
    "unixtimestamp",
    "timestampms",
    "timems",
    "tsms",
    "unix",
    "utc",
    "timestamputc",
    "timeutc",
    "utctime",
    "datetimeutc",
    "eventtime",
    "readingtime",
    "sampletime",
    "measurementtime",
    "measuredat",
    "observedat",
    "recordedat",
    "sampledat",
    CREATED_AT,
];
/// This key can also hold the time at which the device was registered. Using that as the time would
/// put all of the device's readings into one row.
const CREATED_AT: &str = "createdat";
/// Short keys under which an epoch number may be the time. Under other unknown keys, so large a
/// number is more likely a counter.
const AMBIGUOUS_EPOCH_KEYS: [&str; 6] = ["t", "at", "dt", "date", "when", "stamp"];

fn normalise(key: &str) -> String {
    key.replace(['_', '-', ' ', '@'], "").to_ascii_lowercase()
}

/// The instant of an epoch number, or of a time with an offset. `None` for a local time, because
/// its zone is unknown.
fn absolute_instant(value: &Value, precision: Option<Precision>) -> Option<Timestamp> {
    let text = match value {
        Value::Text(text) => text.clone(),
        Value::Number(number) => number.to_string(),
        _ => return None,
    };
    let at = parse_instant(&text, &Zone::UTC, precision).ok()?;
    if text.trim().parse::<f64>().is_ok() {
        return (at >= MIN_PLAUSIBLE_TIME).then_some(at);
    }
    let other_zone: Zone = "+01:00".parse().ok()?;
    (parse_instant(&text, &other_zone, None) == Ok(at)).then_some(at)
}

/// A field that may be its reading's time.
struct Candidate {
    /// The key's index in [`TIME_KEYS`].
    rank: usize,
    key: String,
    at: Timestamp,
}

impl Candidate {
    fn is_created_at(&self) -> bool {
        TIME_KEYS[self.rank] == CREATED_AT
    }
}

fn candidates(entry: &Entry) -> Vec<Candidate> {
    // If a reading has only one field, that field is its value and not its time.
    if entry.time_hint != TimeHint::MaybeInFields || entry.fields.len() < 2 {
        return Vec::new();
    }
    let candidate = |(key, value): (&String, &Value)| {
        let normalised = normalise(key);
        let rank = TIME_KEYS.iter().position(|known| *known == normalised)?;
        // An uptime of some weeks in milliseconds has the size of an epoch in seconds.
        let precision = normalised.ends_with("ms").then_some(Precision::Ms);
        Some(Candidate {
            rank,
            key: key.clone(),
            at: absolute_instant(value, precision)?,
        })
    };
    entry.fields.iter().filter_map(candidate).collect()
}

/// Moves the time out of the fields of each undated reading that has it under a well-known key, if
/// `is_accepted` allows that time. `entries` are the readings of one thing.
pub fn take_times_from_fields(entries: &mut [&mut Entry], is_accepted: impl Fn(Timestamp) -> bool) {
    let found: Vec<Vec<Candidate>> = entries.iter().map(|entry| candidates(entry)).collect();
    let creation_times: BTreeSet<Timestamp> = found
        .iter()
        .flatten()
        .filter(|candidate| candidate.is_created_at())
        .map(|candidate| candidate.at)
        .collect();
    let is_usable = |candidate: &Candidate| {
        is_accepted(candidate.at) && (!candidate.is_created_at() || creation_times.len() > 1)
    };
    for (entry, candidates) in entries.iter_mut().zip(found) {
        if let Some(best) = candidates
            .into_iter()
            .filter(is_usable)
            .min_by_key(|candidate| candidate.rank)
        {
            entry.fields.remove(&best.key);
            entry.at = Some(best.at);
            entry.time_hint = TimeHint::None;
        }
    }
}

/// Finds an unrecognised key under which one thing's undated readings hold different times. Such a
/// batch is probably history, which must not be stored at its time of arrival.
pub fn unknown_time_key(entries: &[&mut Entry]) -> Option<String> {
    let undated: Vec<_> = entries
        .iter()
        .filter(|entry| entry.time_hint == TimeHint::MaybeInFields)
        .collect();
    if undated.len() < 2 {
        return None;
    }
    let mut first_values = BTreeMap::new();
    for (key, value) in undated.into_iter().flat_map(|entry| &entry.fields) {
        let is_time = match value {
            Value::Text(text) if text.contains(':') => {
                parse_instant(text, &Zone::UTC, None).is_ok()
            }
            _ => {
                AMBIGUOUS_EPOCH_KEYS.contains(&key.as_str())
                    && absolute_instant(value, None).is_some()
            }
        };
        let is_unknown = is_time && !TIME_KEYS.contains(&normalise(key).as_str());
        if is_unknown && *first_values.entry(key).or_insert(value) != value {
            return Some(key.clone());
        }
    }
    None
}
