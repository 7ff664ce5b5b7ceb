//! The display names, units and labels of the things of an export.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Deserialize;

use crate::{
    client::{Client, paths},
    selection::ReadingFilter,
};

/// How a field is presented, after profiles are merged in.
#[derive(Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct FieldInfo {
    pub name: Option<String>,
    pub unit: Option<String>,
    pub order: Option<i32>,
    pub hidden: bool,
}

#[derive(Deserialize)]
struct ThingInfo {
    thing: String,
    name: Option<String>,
    fields: BTreeMap<String, FieldInfo>,
}

#[derive(Deserialize)]
struct ThingLabels {
    thing: String,
    labels: BTreeMap<String, String>,
}

/// The things whose values a row holds.
pub enum RowSource<'a> {
    Thing(&'a str),
    /// The things that have these values of these labels. Without labels, that is all things.
    Labels(&'a [String], &'a [Option<String>]),
}

/// Both maps are keyed by the thing's name.
#[derive(Default)]
pub struct Catalog {
    things: BTreeMap<String, ThingInfo>,
    labels: BTreeMap<String, BTreeMap<String, String>>,
}

impl Catalog {
    pub fn load(client: &Client, selection: &ReadingFilter, needs_labels: bool) -> Result<Self> {
        let mut catalog = Self::default();
        let path = selection.list_path(&paths::fields(&selection.domain), true);
        client.each_item(&path, |item| {
            let thing: ThingInfo = client.parse(item.get())?;
            catalog.things.insert(thing.thing.clone(), thing);
            Ok(())
        })?;
        if needs_labels {
            let path = selection.list_path(&paths::things(&selection.domain), false);
            client.each_item(&path, |item| {
                let ThingLabels { thing, labels } = client.parse(item.get())?;
                catalog.labels.insert(thing, labels);
                Ok(())
            })?;
        }
        Ok(catalog)
    }

    /// The thing's display name, or else its name.
    pub fn display_name<'a>(&'a self, thing: &'a str) -> &'a str {
        let name = self.things.get(thing).and_then(|info| info.name.as_deref());
        name.filter(|name| !name.is_empty()).unwrap_or(thing)
    }

    /// How the field is presented. A setting on which the row's things disagree is left out.
    pub fn field(&self, source: &RowSource<'_>, field: &str) -> FieldInfo {
        let things = match source {
            RowSource::Thing(thing) => Vec::from_iter(self.things.get(*thing)),
            RowSource::Labels(keys, values) => {
                let is_in_group = |thing: &&ThingInfo| {
                    let labels = self.labels.get(&thing.thing);
                    let own = keys.iter().map(|key| labels?.get(key));
                    own.eq(values.iter().map(Option::as_ref))
                };
                Vec::from_iter(self.things.values().filter(is_in_group))
            }
        };
        let infos = Vec::from_iter(things.iter().filter_map(|thing| thing.fields.get(field)));
        let names = infos.iter().map(|info| info.name.clone());
        // The server pools a thing without a unit with things that have one.
        let units = infos.iter().filter_map(|info| info.unit.clone());
        FieldInfo {
            name: agreed(names).flatten().filter(|name| !name.is_empty()),
            unit: agreed(units.filter(|unit| !unit.is_empty())),
            order: infos.iter().filter_map(|info| info.order).min(),
            hidden: agreed(infos.iter().map(|info| info.hidden)).unwrap_or(false),
        }
    }
}

/// The value, if there is at least one and all are equal.
fn agreed<T: PartialEq>(mut values: impl Iterator<Item = T>) -> Option<T> {
    let first = values.next()?;
    values.all(|value| value == first).then_some(first)
}
