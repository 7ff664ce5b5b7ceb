//! Finds out what a domain's things measure, from a sample of their latest values.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use series::Value;
use shared::{
    access::{Access, View},
    metrics::ProfileSource,
    models::Thing,
};
use store::{Name, PageRequest, Result};
use telemetry::{FieldFilter, LatestValues, ThingFilter};

use crate::{coordinates, inventory::Inventory};

/// Bounds the cost, since each thing's latest values take a query.
const SAMPLE_SIZE: usize = 100;
/// Fields that describe the radio link, and not what the thing measures. The console's `fields.js`
/// has the same list.
const RADIO_FIELDS: &[&str] = &[
    "rssi",
    "rsrp",
    "rsrq",
    "snr",
    "lqi",
    "linkquality",
    "fcnt",
    "f_cnt",
    "fport",
    "f_port",
    "dr",
    "spreading_factor",
];

/// A numeric field that means the same in several things. A field `total` is two measures if it is
/// in kWh for some things and in m³ for others.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Measure {
    pub field: String,
    pub unit: Option<String>,
    /// The field's display name.
    pub name: Option<String>,
    pub is_counter: bool,
    order: Option<i32>,
}

impl Measure {
    /// Whether someone has given the field a setting, and so takes an interest in it.
    fn is_described(&self) -> bool {
        self.is_counter || self.name.is_some() || self.unit.is_some() || self.order.is_some()
    }

    fn is_about_radio(&self) -> bool {
        let field = self.field.to_lowercase();
        let mut prefixes = RADIO_FIELDS
            .iter()
            .filter_map(|name| field.strip_suffix(name));
        prefixes.any(|prefix| prefix.is_empty() || prefix.ends_with(['.', '_']))
    }
}

/// What the sample shows.
pub struct Survey<'a> {
    /// Each measure with the things that have it, the most important first.
    pub measures: Vec<(Measure, Vec<&'a Thing>)>,
    /// Whether a thing reports its position.
    pub has_trackers: bool,
    /// Whether the sample has every thing of the domain.
    pub is_complete: bool,
}

impl<'a> Survey<'a> {
    pub async fn take(access: &Access<View>, inventory: &'a Inventory) -> Result<Self> {
        let source = ProfileSource::new(access.records(), access.stored_domain());
        let profiles = source.load().await?;
        let mut things_by_measure = BTreeMap::<Measure, Vec<&Thing>>::new();
        let sample = sample_things(access, inventory).await?;
        for (name, sampled) in &sample {
            let Some(thing) = inventory.things.get(name) else {
                continue;
            };
            let model = thing.field_model(&profiles);
            for field in &sampled.measured_fields {
                let settings = model.settings(field).cloned().unwrap_or_default();
                if settings.hidden == Some(true) {
                    continue;
                }
                let measure = Measure {
                    field: field.clone(),
                    unit: model.unit(field).map(str::to_owned),
                    name: settings.name,
                    is_counter: settings.counter.is_some(),
                    order: settings.order,
                };
                things_by_measure.entry(measure).or_default().push(thing);
            }
        }
        let mut measures = Vec::from_iter(things_by_measure);
        let watched = watched_fields(access).await?;
        measures.retain(|(measure, _)| {
            !measure.is_about_radio() || measure.is_described() || watched.contains(&measure.field)
        });
        measures.sort_by_key(|(measure, things)| {
            let order = measure.order.unwrap_or(i32::MAX);
            let is_watched = watched.contains(&measure.field);
            (
                order,
                !is_watched,
                !measure.is_described(),
                Reverse(things.len()),
            )
        });
        Ok(Self {
            measures,
            has_trackers: sample.values().any(|sampled| sampled.is_tracker),
            is_complete: inventory.is_complete && sample.len() == inventory.things.len(),
        })
    }
}

/// The fields that the domain's first rules watch.
async fn watched_fields(access: &Access<View>) -> Result<BTreeSet<String>> {
    let request = PageRequest {
        limit: SAMPLE_SIZE,
        after: None,
    };
    let rules = alerting::rules::list(access, &request).await?.items;
    Ok(rules
        .into_iter()
        .filter_map(|rule| rule.item.field)
        .collect())
}

/// What one thing's latest values show.
struct SampledThing {
    is_tracker: bool,
    /// The fields whose value is a number, other than those of a position.
    measured_fields: Vec<String>,
}

impl SampledThing {
    fn new(latest: &LatestValues) -> Self {
        let is_tracker = coordinates::find_fields(&latest.fields).is_some();
        let measured = latest.fields.iter().filter(|(field, newest)| {
            let is_position = is_tracker && coordinates::is_coordinate(field);
            matches!(newest.value, Value::Number(_)) && !is_position
        });
        Self {
            is_tracker,
            measured_fields: measured.map(|(field, _)| field.clone()).collect(),
        }
    }
}

/// Reads the latest values of a sample that is spread over the things' names.
async fn sample_things(
    access: &Access<View>,
    inventory: &Inventory,
) -> Result<BTreeMap<Name, SampledThing>> {
    let mut sampled = BTreeMap::new();
    if inventory.things.is_empty() {
        return Ok(sampled);
    }
    let step = inventory.things.len().div_ceil(SAMPLE_SIZE);
    let sample = ThingFilter {
        names: inventory.things.keys().step_by(step).cloned().collect(),
        ..ThingFilter::default()
    };
    let request = PageRequest {
        limit: SAMPLE_SIZE,
        after: None,
    };
    let note = |latest: &LatestValues| {
        sampled.insert(latest.thing.clone(), SampledThing::new(latest));
        true
    };
    telemetry::latest_of_things(access, &sample, &request, &FieldFilter::default(), note).await?;
    Ok(sampled)
}
