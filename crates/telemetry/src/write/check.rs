//! Holds each reading against its domain's rules, and sorts the good ones by thing.

use std::collections::BTreeMap;

use formats::{Entry, Parsed};
use jiff::{Timestamp, TimestampRound, Unit};
use series::{Flaw, FlawCode, Place, Reading, quote};
use shared::{
    Name,
    access::{Access, WriteReadings},
    domains::Domain,
    retention::Keep,
};

pub(super) type Placed = (Place, Reading);

#[derive(Default)]
pub(super) struct Checked {
    /// In the order of the body.
    pub by_thing: BTreeMap<Name, Vec<Placed>>,
    pub errors: Vec<Flaw>,
    pub warnings: Vec<String>,
}

/// The time that a reading gets which comes now without one.
pub fn arrival(now: Timestamp) -> Timestamp {
    now.round(TimestampRound::new().smallest(Unit::Microsecond).mode(jiff::RoundMode::Floor)).unwrap_or(now)
}

pub(super) fn check(access: &Access<WriteReadings>, parsed: Parsed, path_thing: Option<&Name>) -> Checked {
    let (domain, now) = (access.domain(), access.now());
    let (arrival, latest) = (arrival(now), domain.max_future.after(now, &domain.timezone));
    let (mut checked, mut undated) = (Checked::default(), BTreeMap::<Name, Vec<Place>>::new());
    let (mut empty, mut doubtful, mut has_dated) = (0, None, false);
    for entry in parsed {
        let accepted = entry.and_then(|entry| {
            let thing = thing_of(&entry, path_thing, access.own_thing());
            let in_time = check_time(entry.at.unwrap_or(arrival), domain, latest);
            in_time.and(thing).map_err(|flaw| flaw.at(entry.place)).map(|thing| (thing, entry))
        });
        match accepted {
            Err(flaw) => checked.errors.push(flaw),
            Ok((_, entry)) if entry.fields.is_empty() => empty += 1,
            Ok((thing, entry)) => {
                doubtful = doubtful.or_else(|| entry.doubtful_field().map(quote));
                has_dated |= entry.at.is_some();
                if entry.at.is_none() {
                    undated.entry(thing.clone()).or_default().push(entry.place);
                }
                let reading = Reading { at: entry.at.unwrap_or(arrival), fields: entry.fields };
                checked.by_thing.entry(thing).or_default().push((entry.place, reading));
            }
        }
    }
    if let Some(place) = undated.values().filter(|places| has_dated && places.len() == 1).flatten().min() {
        checked.warnings.push(format!("{place} has no time, though other readings do; it got the time of arrival"));
    }
    for (thing, places) in undated.into_iter().filter(|(_, places)| places.len() > 1) {
        let detail = format!(
            "{} readings of `{thing}` have no time, and would overwrite each other; give each a `timestamp`, \
             or name the key that holds it with `time_field`",
            places.len()
        );
        checked.errors.extend(places.iter().map(|place| Flaw::of("timestamp", &detail).at(*place)));
        checked.by_thing.entry(thing).or_default().retain(|(place, _)| places.binary_search(place).is_err());
    }
    if empty > 0 {
        checked.warnings.push(format!("readings not stored because all their values are null: {empty}"));
    }
    if let Some(key) = doubtful {
        checked.warnings.push(format!("{key} was not taken as the time: it is a field, and the reading got the time of arrival. `time_field` names the time"));
    }
    checked
}

/// The rest go to `errors`.
pub(super) fn within_retention(
    mut entries: Vec<Placed>,
    keep: Keep,
    now: Timestamp,
    errors: &mut Vec<Flaw>,
) -> Vec<Placed> {
    entries.retain(|(place, reading)| {
        let refusal = keep.refusal(reading.at, now);
        let flaw = refusal.as_ref().map(|detail| Flaw::of("timestamp", detail).with_code(FlawCode::PastRetention));
        errors.extend(flaw.map(|flaw| flaw.at(*place)));
        refusal.is_none()
    });
    entries
}

fn thing_of(entry: &Entry, path_thing: Option<&Name>, own_thing: Option<&Name>) -> Result<Name, Flaw> {
    match (&entry.thing, path_thing) {
        (Some(named), Some(path)) if named != &**path => Err(Flaw::of(
            "thing",
            format!("{} is not the thing of the path, and `thing` cannot be a field", quote(named)),
        )),
        (Some(named), _) => named.parse().map_err(|detail: String| Flaw::of("thing", detail)),
        (None, _) => path_thing.or(own_thing).cloned().ok_or_else(|| {
            Flaw::of("thing", "name the thing with `thing`, `device_id`, `DeviceId` or `device`, or set `thing_field`")
        }),
    }
}

fn check_time(at: Timestamp, domain: &Domain, latest: Timestamp) -> Result<(), Flaw> {
    let Some(detail) = domain.refusal(at, latest) else { return Ok(()) };
    let code = if at < domain.earliest { FlawCode::TooEarly } else { FlawCode::TooFarAhead };
    let detail = format!("{detail}; check the sender's clock, `tz` and `precision`, or change the setting");
    Err(Flaw::of("timestamp", detail).with_code(code))
}
