//! Turns a SenML pack into readings, and collects the pack's units for the things.

use formats::{
    ParsedEntries,
    senml::{self, Measure},
};
use jiff::Timestamp;
use shared::{
    access::{Access, WriteReadings},
    models::Thing,
};
use store::Name;
use telemetry::MetadataUpdates;
use web::{Body, Result};

/// Whether the body's media type is SenML or its streaming variant, SenSML.
pub fn is_pack(body: &Body) -> bool {
    ["senml+json", "senml+cbor", "sensml+json", "sensml+cbor"]
        .iter()
        .any(|suffix| body.media_type.ends_with(suffix))
}

/// Returns the readings, and the units that the caller must save after writing the readings.
pub async fn read(
    access: &Access<WriteReadings>,
    path_thing: Option<&Name>,
    body: &Body,
    arrival: Timestamp,
) -> Result<(ParsedEntries, MetadataUpdates)> {
    // A thing's key or the request's path limits the pack to one thing.
    let only_thing = access.own_thing().or(path_thing).map(|name| &**name);
    let is_cbor = body.media_type.ends_with("cbor");
    let mut measures = senml::parse(body.bytes(), is_cbor, only_thing.is_none(), arrival)?;

    let thing_names = measures
        .iter()
        .flatten()
        .filter_map(|measure| measure.thing.as_deref())
        .chain(only_thing)
        .collect();
    let mut metadata = MetadataUpdates::read(access, thing_names).await?;

    for measure in measures.iter_mut().flatten() {
        let sent_name = measure.thing.as_deref().or(only_thing).unwrap_or_default();
        if let Some(thing) = metadata.thing_mut(sent_name) {
            record_unit(thing, measure);
        }
        if let Some(name) = &mut measure.thing {
            *name = metadata.thing_name(name).to_string();
        }
    }
    Ok((senml::readings(measures)?, metadata))
}

/// Records the measure's unit on the thing.
///
/// One SenML name can stand for several quantities, such as `lat` and `lon`, but a field has only
/// one unit. So a measure with a second unit moves to the field `NAME{unit=UNIT}`.
fn record_unit(thing: &mut Thing, measure: &mut Measure) {
    let Some(unit) = &measure.unit else { return };
    let known_unit = thing.units.get(&measure.field);
    if known_unit.is_some_and(|known| known != unit) {
        measure.field = format!("{}{{unit={unit}}}", measure.field);
    }
    thing
        .units
        .entry(measure.field.clone())
        .or_insert_with(|| unit.clone());
}
