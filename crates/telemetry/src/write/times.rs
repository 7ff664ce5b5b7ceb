//! Works out the times that a single reading leaves unclear, from the other readings of its thing
//! and from the times that the domain accepts.

use std::collections::BTreeMap;

use formats::{
    Entry, ParsedEntries,
    entry::{self, TimeHint},
};
use jiff::Timestamp;
use series::{InputError, quote};
use shared::access::{Access, WriteReadings};
use store::Name;

use super::targets::WriteTarget;

/// `things` has an element for each reading that could be parsed. If a reading's time stays
/// unclear, its element is replaced with an error.
pub(super) fn resolve(
    access: &Access<WriteReadings>,
    parsed: &mut ParsedEntries,
    things: &mut [Result<Name, InputError>],
    targets: &BTreeMap<Name, WriteTarget>,
    arrival: Timestamp,
) {
    let mut by_thing = BTreeMap::<Name, Vec<&mut Entry>>::new();
    for (entry, thing) in parsed.iter_mut().flatten().zip(things.iter()) {
        if let Ok(thing) = thing {
            by_thing.entry(thing.clone()).or_default().push(entry);
        }
    }
    let domain = access.domain();
    let now = access.now();
    let latest_allowed = domain.max_future.after(now, &domain.timezone);
    let mut unknown_keys = BTreeMap::new();
    for (thing, mut entries) in by_thing {
        let retention = targets[&thing].retention(domain);
        let is_accepted = |at| {
            domain.rejection_reason(at, latest_allowed).is_none()
                && retention.rejection_reason(at, now).is_none()
        };
        entry::take_times_from_fields(&mut entries, is_accepted);
        entry::resolve_repeated_times(&mut entries, arrival);
        unknown_keys.extend(entry::unknown_time_key(&entries).map(|key| (thing, key)));
    }
    refuse_unclear_times(parsed, things, &unknown_keys);
}

/// `unknown_keys` has, for some things, a key that seems to hold the time but is not known as one.
fn refuse_unclear_times(
    parsed: &ParsedEntries,
    things: &mut [Result<Name, InputError>],
    unknown_keys: &BTreeMap<Name, String>,
) {
    for (entry, thing) in parsed.iter().flatten().zip(things) {
        let unknown_key = thing
            .as_ref()
            .ok()
            .and_then(|thing| unknown_keys.get(thing));
        match (&entry.time_hint, unknown_key) {
            (TimeHint::Repeated(time), _) if thing.is_ok() => *thing = Err(time.error.clone()),
            (TimeHint::MaybeInFields, Some(key)) => {
                let detail = format!(
                    "these readings have no time, and {} seems to hold it; name that key with `time_field`, \
                     or give each reading a `timestamp`",
                    quote(key)
                );
                *thing = Err(InputError::for_field("timestamp", detail));
            }
            _ => {}
        }
    }
}
