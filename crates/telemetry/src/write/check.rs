//! Checks each reading, gives the time of arrival to readings without a time, and groups the valid
//! readings by thing.

use std::collections::BTreeMap;

use formats::{
    Entry, ParsedEntries,
    entry::{TimeHint, TimestampSpacer},
    json::find_overwrites,
};
use jiff::{RoundMode, Timestamp, TimestampRound, Unit};
use series::{InputError, InputErrorCode, InputLocation, Reading, quote};
use shared::{
    access::{Access, WriteReadings},
    models::Domain,
    retention::EffectiveRetention,
};
use store::Name;

use super::options::OverwritePolicy;

/// A reading, and where it stands in the request's body.
pub(super) type LocatedReading = (InputLocation, Reading);

/// The readings that passed [`check`], and an error for each reading that did not.
pub(super) struct CheckedReadings {
    /// Each thing's readings, in the order of the body.
    pub by_thing: BTreeMap<Name, Vec<LocatedReading>>,
    pub errors: Vec<InputError>,
    pub warnings: Vec<String>,
}

/// The time for a reading that arrives without one: `now`, rounded down to a microsecond.
pub fn arrival_time(now: Timestamp) -> Timestamp {
    let rounding = TimestampRound::new()
        .smallest(Unit::Microsecond)
        .mode(RoundMode::Floor);
    now.round(rounding).unwrap_or(now)
}

/// `things` has an element for each reading that could be parsed: its thing, or the reason why an
/// earlier step refused it.
pub(super) fn check(
    access: &Access<WriteReadings>,
    parsed: ParsedEntries,
    things: Vec<Result<Name, InputError>>,
    arrival: Timestamp,
) -> CheckedReadings {
    let domain = access.domain();
    let latest_allowed = domain.max_future.after(access.now(), &domain.timezone);
    let (entries, mut errors) = split_off_parse_errors(parsed);
    let mut by_thing = BTreeMap::<Name, Vec<LocatedReading>>::new();
    let mut spacers = BTreeMap::<Name, TimestampSpacer>::new();
    let mut warnings = CheckWarnings::default();

    for (entry, thing) in entries.into_iter().zip(things) {
        let time = entry.at.unwrap_or(arrival);
        let time_check =
            check_time(time, domain, latest_allowed).and_then(|()| check_in_scope(time, access));
        let thing = match time_check.and(thing) {
            Ok(thing) => thing,
            Err(error) => {
                errors.push(error.at(entry.place));
                continue;
            }
        };
        if entry.fields.is_empty() {
            warnings.empty_readings += 1;
            continue;
        }
        warnings.note_time_of(&entry);

        // Readings without a time are spaced out, so that they do not overwrite each other.
        let at = entry.at.unwrap_or_else(|| {
            let spacer = spacers.entry(thing.clone()).or_default();
            spacer.next_free(arrival, &entry.fields)
        });
        let reading = Reading {
            at,
            fields: entry.fields,
        };
        by_thing
            .entry(thing)
            .or_default()
            .push((entry.place, reading));
    }
    CheckedReadings {
        by_thing,
        errors,
        warnings: warnings.into_messages(),
    }
}

fn split_off_parse_errors(parsed: ParsedEntries) -> (Vec<Entry>, Vec<InputError>) {
    let mut entries = Vec::with_capacity(parsed.len());
    let mut errors = Vec::new();
    for entry in parsed {
        match entry {
            Ok(entry) => entries.push(entry),
            Err(error) => errors.push(error),
        }
    }
    (entries, errors)
}

/// Refuses a time before the domain's `earliest`, or beyond its `max_future`.
fn check_time(at: Timestamp, domain: &Domain, latest_allowed: Timestamp) -> Result<(), InputError> {
    let Some(detail) = domain.rejection_reason(at, latest_allowed) else {
        return Ok(());
    };
    let code = if at < domain.earliest {
        InputErrorCode::TooEarly
    } else {
        InputErrorCode::TooFarAhead
    };
    let detail =
        format!("{detail}; check the sender's clock, `tz` and `precision`, or change the setting");
    Err(InputError::for_field("timestamp", detail).with_code(code))
}

/// Refuses a time outside the caller's scope, where a write would change what the caller cannot see.
fn check_in_scope(at: Timestamp, access: &Access<WriteReadings>) -> Result<(), InputError> {
    let times = access.visible_times();
    let detail = match access.scope() {
        Some(_) if at < times.from => format!("{at} is before your scope's `from`, {}", times.from),
        Some(_) if at >= times.to => format!("{at} is not before your scope's `to`, {}", times.to),
        _ => return Ok(()),
    };
    Err(InputError::for_field("timestamp", detail))
}

/// Marks in `things` each reading that would overwrite an earlier reading of the same request, as
/// far as `policy` forbids that.
pub(super) fn refuse_overwrites(
    parsed: &ParsedEntries,
    things: &mut [Result<Name, InputError>],
    policy: OverwritePolicy,
) {
    if policy == OverwritePolicy::Allow {
        return;
    }
    for (index, error) in find_overwrites(parsed, policy == OverwritePolicy::RefuseAll) {
        things[index] = Err(error);
    }
}

/// Removes the readings that are older than the retention allows, and adds an error for each.
pub(super) fn refuse_past_retention(
    readings: &mut Vec<LocatedReading>,
    retention: EffectiveRetention,
    now: Timestamp,
    errors: &mut Vec<InputError>,
) {
    readings.retain(|(location, reading)| {
        let Some(reason) = retention.rejection_reason(reading.at, now) else {
            return true;
        };
        let error = InputError::for_field("timestamp", reason);
        errors.push(error.with_code(InputErrorCode::PastRetention).at(*location));
        false
    });
}

/// Likely mistakes of the sender, which refuse no reading.
#[derive(Default)]
struct CheckWarnings {
    empty_readings: usize,
    has_reading_with_time: bool,
    first_without_time: Option<InputLocation>,
    /// The first field that looks like a time, in a reading that has no time. It is quoted.
    possible_time_field: Option<String>,
}

impl CheckWarnings {
    fn note_time_of(&mut self, entry: &Entry) {
        self.has_reading_with_time |= entry.at.is_some();
        if entry.time_hint == TimeHint::MaybeInFields {
            self.first_without_time.get_or_insert(entry.place);
        }
        if self.possible_time_field.is_none() {
            self.possible_time_field = entry.possible_time_field().map(quote);
        }
    }

    fn into_messages(self) -> Vec<String> {
        let mut messages = Vec::new();
        if let Some(location) = self.first_without_time
            && self.has_reading_with_time
        {
            messages.push(format!(
                "{location} has no time, though other readings do; it got the time of arrival"
            ));
        }
        if self.empty_readings > 0 {
            messages.push(format!(
                "readings not stored because all their values are null: {}",
                self.empty_readings
            ));
        }
        if let Some(field) = self.possible_time_field {
            messages.push(format!(
                "{field} was not taken as the time: it is a field, and the reading got the time of arrival. \
                 `time_field` names the time"
            ));
        }
        messages
    }
}
