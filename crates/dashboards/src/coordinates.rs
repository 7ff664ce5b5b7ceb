//! Recognises the fields of a position by their names.

use std::collections::BTreeMap;

use telemetry::TimedValue;

use crate::Position;

const LATITUDE_NAMES: [&str; 2] = ["latitude", "lat"];
const LONGITUDE_NAMES: [&str; 4] = ["longitude", "lon", "lng", "long"];

/// If the field's name ends in one of `names`, in any case, returns what comes before it, such as `gps.`.
fn prefix_before<'a>(field: &'a str, names: &[&str]) -> Option<&'a str> {
    let (prefix, last) = field.split_at(field.rfind(['.', '_']).map_or(0, |index| index + 1));
    names
        .iter()
        .any(|name| last.eq_ignore_ascii_case(name))
        .then_some(prefix)
}

/// Whether the field has one of the usual names of a latitude or a longitude.
pub fn is_coordinate(field: &str) -> bool {
    prefix_before(field, &LATITUDE_NAMES)
        .or(prefix_before(field, &LONGITUDE_NAMES))
        .is_some()
}

/// The pair of fields with the usual names that has the newest latitude.
pub fn find_fields(latest: &BTreeMap<String, TimedValue>) -> Option<Position> {
    let pairs = latest.iter().filter_map(|(latitude, newest)| {
        let prefix = prefix_before(latitude, &LATITUDE_NAMES)?;
        let mut fields = latest.keys();
        let longitude =
            fields.find(|field| prefix_before(field, &LONGITUDE_NAMES) == Some(prefix))?;
        Some((newest.timestamp, latitude, longitude))
    });
    let (_, latitude, longitude) = pairs.max()?;
    Some(Position {
        latitude: latitude.clone(),
        longitude: longitude.clone(),
    })
}
