//! Writes CSV for people: local times, display names and units.

use std::{borrow::Cow, collections::HashMap};

use anyhow::{Context, Result, ensure};
use formats::{
    json::members,
    table::write::{defuse_formula, write_line},
};
use jiff::Timestamp;
use series::{Zone, aggregate::Function};

use super::catalog::{Catalog, RowSource};
use crate::{
    aggregate_flags::AggregateFlags,
    client::{Client, paths},
    selection::ReadingFilter,
};

/// What a column of values holds. Things share a column only if all of this is equal.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Column {
    field: String,
    function: Option<String>,
    name: Option<String>,
    unit: Option<String>,
}

/// Columns are sorted by the position in `--field`, whether the field is hidden, its `order`, and
/// the first column of the same field.
type SortKey = (usize, bool, i64, usize);

/// The thing's name or the labels' values that an item has.
type Group = Vec<Option<String>>;

/// A reading or a bucket.
struct Item<'a> {
    at: Timestamp,
    group: Group,
    /// Each value's name and JSON.
    values: Vec<(String, &'a str)>,
}

/// Pass every item to [`Self::add`] before writing any, because the header needs all columns.
pub struct ReadableCsv {
    zone: Zone,
    catalog: Catalog,
    named_fields: Vec<String>,
    is_aggregate: bool,
    /// The members that name an item's group.
    group_members: Vec<String>,
    label_keys: Vec<String>,
    /// The thing of all items, if the items do not name it.
    only_thing: Option<String>,
    /// In the order in which they were first seen.
    columns: Vec<(Column, SortKey)>,
    indexes: HashMap<Column, usize>,
    /// For each group, the index in `columns` of each of its values, by the value's name.
    indexes_by_group: HashMap<Group, HashMap<String, usize>>,
    /// The indexes in `columns`, in the order of the file. It is set with the header.
    file_order: Vec<usize>,
}

impl ReadableCsv {
    pub fn new(
        client: &Client,
        selection: &ReadingFilter,
        aggregate: &AggregateFlags,
        group_members: Vec<String>,
    ) -> Result<Self> {
        let label_keys = Vec::from_iter(aggregate.label_keys().into_iter().map(str::to_owned));
        let only_thing = selection.only_thing().filter(|_| group_members.is_empty());
        Ok(Self {
            zone: zone(client, selection)?,
            catalog: Catalog::load(client, selection, !label_keys.is_empty())?,
            named_fields: selection.field_names().map(str::to_owned).collect(),
            is_aggregate: aggregate.is_given(),
            group_members,
            label_keys,
            only_thing: only_thing.map(ToString::to_string),
            columns: Vec::new(),
            indexes: HashMap::new(),
            indexes_by_group: HashMap::new(),
            file_order: Vec::new(),
        })
    }

    pub fn width(&self) -> usize {
        self.leading_headings().len() + self.columns.len()
    }

    fn parse<'a>(&self, json: &'a str) -> Result<Item<'a>> {
        let mut at = None;
        let mut group = Vec::new();
        let mut values = Vec::new();
        for (name, value) in members(json)? {
            if name == "timestamp" {
                at = Some(serde_json::from_str(value.get())?);
            } else if self.group_members.contains(&name) {
                group.push(serde_json::from_str(value.get())?);
            } else {
                values.push((name, value.get()));
            }
        }
        let at = at.context("the server sent an item without a time")?;
        Ok(Item { at, group, values })
    }

    fn source<'a>(&'a self, group: &'a Group) -> RowSource<'a> {
        let named = group.first().filter(|_| self.label_keys.is_empty());
        match named.unwrap_or(&self.only_thing) {
            Some(thing) => RowSource::Thing(thing),
            None => RowSource::Labels(&self.label_keys, group),
        }
    }

    /// Adds the columns that the item needs.
    pub fn add(&mut self, json: &str) -> Result<()> {
        let Item { group, values, .. } = self.parse(json)?;
        let mut indexes = self.indexes_by_group.remove(&group).unwrap_or_default();
        for (name, _) in values {
            indexes
                .entry(name)
                .or_insert_with_key(|name| self.column_index(&group, name));
        }
        self.indexes_by_group.insert(group, indexes);
        Ok(())
    }

    fn column_index(&mut self, group: &Group, value_name: &str) -> usize {
        let (field, function) = if self.is_aggregate {
            split_function(value_name)
        } else {
            (value_name, None)
        };
        let info = self.catalog.field(&self.source(group), field);
        let column = Column {
            field: field.to_owned(),
            function: function.map(|function| function.to_string()),
            name: info.name,
            unit: unit_of(function, info.unit),
        };
        if let Some(index) = self.indexes.get(&column) {
            return *index;
        }
        let index = self.columns.len();
        let named = self.named_fields.iter().position(|name| name == field);
        let sibling = self
            .columns
            .iter()
            .position(|(other, _)| other.field == field);
        let sort_key = (
            named.unwrap_or(0),
            info.hidden,
            info.order.map_or(i64::MAX, i64::from),
            sibling.unwrap_or(index),
        );
        self.indexes.insert(column.clone(), index);
        self.columns.push((column, sort_key));
        index
    }

    fn leading_headings(&self) -> Vec<String> {
        // Without the offset, the hour that a clock change repeats would be ambiguous.
        let mut headings = vec![format!("Time ({})", self.zone), "UTC offset".into()];
        if !self.label_keys.is_empty() {
            headings.extend(self.label_keys.clone());
        } else if self.only_thing.is_some() || !self.group_members.is_empty() {
            headings.extend(["Thing".into(), "Name".into()]);
        }
        headings
    }

    pub fn write_header(&mut self, out: &mut Vec<u8>) {
        self.file_order = Vec::from_iter(0..self.columns.len());
        self.file_order.sort_by_key(|index| self.columns[*index].1);

        let mut headings = self.leading_headings();
        let mut uses = HashMap::<String, usize>::new();
        let plain = self.columns.iter().map(|(column, _)| column.heading());
        for heading in plain.chain(headings.clone()) {
            *uses.entry(heading).or_default() += 1;
        }
        for index in &self.file_order {
            let column = &self.columns[*index].0;
            let heading = column.heading();
            headings.push(match uses[&heading] {
                1 => heading,
                _ => format!("{heading} [{}]", column.field),
            });
        }
        write_line(headings.iter().map(|text| defuse_formula(text)), out);
    }

    pub fn write_row(&self, json: &str, out: &mut Vec<u8>) -> Result<()> {
        let item = self.parse(json)?;
        let local = item.at.to_zoned_datetime(self.zone.tz().clone());
        let mut cells: Vec<Cow<'_, str>> = vec![
            local.strftime("%Y-%m-%d %H:%M:%S%.f").to_string().into(),
            local.strftime("UTC%:z").to_string().into(),
        ];
        match self.source(&item.group) {
            RowSource::Thing(thing) => {
                cells.extend([thing, self.catalog.display_name(thing)].map(defuse_formula));
            }
            RowSource::Labels(_, values) => {
                let texts = values.iter().map(|value| value.as_deref().unwrap_or(""));
                cells.extend(texts.map(defuse_formula));
            }
        }
        let indexes = &self.indexes_by_group[&item.group];
        let mut values = vec![Cow::Borrowed(""); self.columns.len()];
        for (name, json) in &item.values {
            values[indexes[name]] = value_cell(json)?;
        }
        for index in &self.file_order {
            cells.push(std::mem::take(&mut values[*index]));
        }
        write_line(cells, out);
        Ok(())
    }
}

impl Column {
    fn heading(&self) -> String {
        let mut heading = self.name.as_ref().unwrap_or(&self.field).clone();
        if let Some(function) = &self.function {
            heading += &format!(" {function}");
        }
        if let Some(unit) = &self.unit {
            heading += &format!(" ({unit})");
        }
        heading
    }
}

/// The zone in `--tz`, or else the domain's zone.
fn zone(client: &Client, selection: &ReadingFilter) -> Result<Zone> {
    let zone: Zone = match &selection.tz {
        Some(name) => name.parse().map_err(anyhow::Error::msg)?,
        None => {
            let domain = client.get(&paths::domain(&selection.domain))?;
            let name = domain["timezone"].as_str().unwrap_or_default();
            name.parse().unwrap_or(Zone::UNKNOWN)
        }
    };
    ensure!(
        !zone.is_unknown(),
        "local times need a known time zone; give one with --tz"
    );
    Ok(zone)
}

/// Splits `FIELD.FUNCTION`. Both parts can contain a dot, as in `air.temp.p99.5`.
fn split_function(name: &str) -> (&str, Option<Function>) {
    let mut dots = name.rmatch_indices('.');
    let split = dots.find_map(|(dot, _)| Some((&name[..dot], name[dot + 1..].parse().ok()?)));
    split.map_or((name, None), |(field, function)| (field, Some(function)))
}

/// The unit of a function's result, for a field that has `unit`.
fn unit_of(function: Option<Function>, unit: Option<String>) -> Option<String> {
    match function {
        Some(Function::Count) => None,
        Some(Function::Coverage | Function::MaxGap | Function::TimeAbove | Function::TimeBelow) => {
            Some("s".into())
        }
        Some(Function::Integral) => unit.map(|unit| format!("{unit}·h")),
        _ => unit,
    }
}

fn value_cell(json: &str) -> Result<Cow<'_, str>> {
    if json.starts_with('"') {
        let text: String = serde_json::from_str(json)?;
        return Ok(defuse_formula(&text).into_owned().into());
    }
    Ok(if json == "null" { "" } else { json }.into())
}
