//! A SenML pack as readings, with its units kept on the things.

use formats::{ParsedEntries, senml};
use jiff::Timestamp;
use shared::access::{Access, WriteReadings};
use store::Name;
use telemetry::MetadataUpdates;
use web::{Body, Result};

pub fn is_pack(body: &Body) -> bool {
    ["senml+json", "senml+cbor", "sensml+json", "sensml+cbor"]
        .iter()
        .any(|end| body.media_type.ends_with(end))
}

pub async fn read(
    access: &Access<WriteReadings>,
    path_thing: Option<&Name>,
    body: &Body,
    arrival: Timestamp,
) -> Result<(ParsedEntries, MetadataUpdates)> {
    let only = access.own_thing().or(path_thing).map(|name| &**name);
    let mut measures = senml::parse(
        body.bytes(),
        body.media_type.ends_with("cbor"),
        only.is_none(),
        arrival,
    )?;
    let named = measures
        .iter()
        .flatten()
        .filter_map(|measure| measure.thing.as_deref());
    let mut metadata = MetadataUpdates::read(access, named.chain(only).collect()).await?;
    for measure in measures.iter_mut().flatten() {
        if let (Some(thing), Some(unit)) = (
            metadata.thing_mut(measure.thing.as_deref().or(only).unwrap_or_default()),
            &measure.unit,
        ) {
            // One name can stand for several quantities, as with `lat` and `lon`. A field has one unit.
            if thing
                .units
                .get(&measure.field)
                .is_some_and(|known| known != unit)
            {
                measure.field = format!("{}{{unit={unit}}}", measure.field);
            }
            thing
                .units
                .entry(measure.field.clone())
                .or_insert_with(|| unit.clone());
        }
        measure.thing = measure
            .thing
            .as_deref()
            .map(|written| metadata.thing_name(written).to_string());
    }
    Ok((senml::readings(measures)?, metadata))
}
