//! Writes things as a CSV file that reads back to the same things.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use formats::table::write::CsvWriter;
use serde_json::{Map, Value};

use super::column::JSON_ATTRIBUTES;
use crate::output::{count, plain};

const FIRST_COLUMNS: [&str; 7] = [
    "thing",
    "name",
    "aliases",
    "lat",
    "lon",
    "retention",
    "disabled",
];
/// The properties that have a column for each of their keys.
const GROUPS: [&str; 3] = ["labels", "units", "attributes"];
/// Spreadsheets and this program read no more columns than this.
const MAX_COLUMNS: usize = 16_384;

/// The column name for each group and key.
type KeyColumns<'a> = BTreeMap<(usize, &'a str), String>;

/// Writes a header, and a row for each thing.
pub fn write_csv(things: &[Value], out: &mut impl std::io::Write) -> Result<()> {
    let columns = key_columns(things);
    let mut writer = CsvWriter::default();
    writer.add_columns(FIRST_COLUMNS);
    writer.add_columns(columns.values().map(String::as_str));
    ensure!(
        writer.width() <= MAX_COLUMNS,
        "these things have too many different labels, units and attributes for {} columns; export \
         fewer things at a time",
        count(MAX_COLUMNS)
    );
    let rows = Vec::from_iter(things.iter().map(|thing| row(thing, &columns).to_string()));
    for row in &rows {
        writer.add(row)?;
    }
    let mut line = Vec::new();
    writer.write_header(&mut line);
    out.write_all(&line)?;
    for row in &rows {
        line.clear();
        writer.write_row(row, &mut line)?;
        out.write_all(&line)?;
    }
    Ok(out.flush()?)
}

/// The labels, units and attributes of a thing, each with the index of its group and its key.
fn members(thing: &Value) -> impl Iterator<Item = ((usize, &str), &Value)> {
    GROUPS.iter().enumerate().flat_map(move |(index, group)| {
        let members = thing[*group].as_object().into_iter().flatten();
        members.map(move |(key, value)| ((index, key.as_str()), value))
    })
}

/// An attribute gets a column of JSON if any thing has a value for it that is not text.
fn key_columns(things: &[Value]) -> KeyColumns<'_> {
    let mut columns = KeyColumns::new();
    for ((group, key), value) in things.iter().flat_map(members) {
        if value.is_string() {
            let name = || format!("{}.{key}", GROUPS[group]);
            columns.entry((group, key)).or_insert_with(name);
        } else if !value.is_null() {
            columns.insert((group, key), format!("{JSON_ATTRIBUTES}.{key}"));
        }
    }
    columns
}

/// The thing as a flat object, with a property for each of its cells.
fn row<'a>(thing: &'a Value, columns: &KeyColumns<'a>) -> Value {
    let mut cells = Map::new();
    for property in ["thing", "name", "retention", "disabled"] {
        cells.insert(property.to_owned(), thing[property].clone());
    }
    for axis in ["lat", "lon"] {
        cells.insert(axis.to_owned(), thing["location"][axis].clone());
    }
    if let Some(aliases) = thing["aliases"].as_array() {
        let aliases: Vec<String> = aliases.iter().map(plain).collect();
        cells.insert("aliases".to_owned(), aliases.join(" ").into());
    }
    for (key, value) in members(thing) {
        if let Some(column) = columns.get(&key) {
            cells.insert(column.clone(), value.clone());
        }
    }
    Value::Object(cells)
}
