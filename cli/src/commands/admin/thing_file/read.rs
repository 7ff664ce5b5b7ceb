//! Reads a file of things.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::Path,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use formats::{
    BodyError,
    source::DecodedText,
    table::{self, Line, strip_apostrophe},
};
use runtime::escape_for_terminal;
use serde_json::{Value, json};
use series::{InputError, quote};
use store::Name;

use super::{
    column::Column,
    totals::{IsTotal, is_total_line},
};
use crate::{commands::import::Input, output::plain};

const NAME_COLUMNS: [&str; 6] = ["thing", "device_id", "deviceid", "device", "id", "name"];

/// One thing of the file.
pub struct FileRow {
    /// Where the row is, for error messages.
    pub place: String,
    pub name: Name,
    /// The whole thing as it should be: the existing thing, if any, with the row's changes.
    pub thing: Value,
}

/// Reads one thing from each row of the file. A row's filled cells override `settings`.
///
/// `existing` holds the things that rows may change, by name.
pub fn read(
    file: &Path,
    settings: &Value,
    existing: &BTreeMap<String, Value>,
) -> Result<Vec<FileRow>> {
    let input = Input::new(file, None)?;
    let lines = table::read_all_lines(decode_text(&input)?)?;
    let (at, name_column) = find_header(&lines)
        .context("no column is called `thing`; the first line must name the columns")?;
    let header = Header::new(parse_columns(&lines[at].cells)?, name_column);
    let mut rows = Vec::new();
    let mut first_lines = HashMap::new();
    let mut above = Vec::new();
    // Files that were concatenated repeat the header.
    let is_header = |line: &Line| line.cells == lines[at].cells;
    for line in lines.iter().skip(at).filter(|line| !is_header(line)) {
        let place = format!("line {}", line.number);
        let written = strip_apostrophe(line.cells.get(name_column).map_or("", String::as_str));
        let old = existing.get(written);
        let is_surely_a_thing = old.is_some() || header.sets_disabled(line);
        match is_total_line(line, name_column, &above) {
            IsTotal::Yes if !is_surely_a_thing => {
                eprintln!("{place} adds up the lines above it, and is left out.");
                continue;
            }
            IsTotal::Maybe if !is_surely_a_thing => bail!(
                "{place}: {} may be a total and not a thing. Remove the line; if it is a thing, create it on its own",
                shown(written)
            ),
            _ => above.push(line),
        }
        let name: Name = written
            .parse()
            .map_err(|why: String| anyhow!("{place}: {}", escape_for_terminal(&why)))?;
        if let Some(first) = first_lines.insert(name.clone(), line.number) {
            bail!("{place}: `{name}` is in line {first} too");
        }
        let old = old.cloned().unwrap_or_else(|| json!({"thing": name}));
        header.check_case_of_keys(&old)?;
        let thing = header.apply(line, settings, old)?;
        rows.push(FileRow { place, name, thing });
    }
    ensure!(!rows.is_empty(), "the file has no things below its header");
    Ok(rows)
}

struct Header {
    columns: Vec<Column>,
    /// The index of the column of thing names.
    name_column: usize,
    /// The group and the key of each column that sets a part of an object, such as a label.
    keys: BTreeSet<(&'static str, String)>,
}

impl Header {
    fn new(columns: Vec<Column>, name_column: usize) -> Self {
        let targets = columns.iter().filter_map(Column::target);
        let keys = targets
            .filter_map(|(group, key)| Some((group, key?.to_owned())))
            .collect();
        Self {
            keys,
            columns,
            name_column,
        }
    }

    /// Whether the line has a value for `disabled`, as every line of an export has and no total does.
    fn sets_disabled(&self, line: &Line) -> bool {
        let mut cells = self.columns.iter().zip(&line.cells);
        cells.any(|(column, cell)| matches!(column, Column::Disabled) && !cell.is_empty())
    }

    /// Fails if a column differs only in case from a key that the thing has. Keys are case-sensitive,
    /// so the thing would silently get both.
    fn check_case_of_keys(&self, thing: &Value) -> Result<()> {
        for (group, key) in &self.keys {
            let Some(own) = thing[*group]
                .as_object()
                .filter(|own| !own.contains_key(key))
            else {
                continue;
            };
            let lowercase = key.to_lowercase();
            let mut similar = own.keys().filter(|own| own.to_lowercase() == lowercase);
            if let Some(own) = similar.find(|own| !self.keys.contains(&(*group, own.to_string()))) {
                bail!(
                    "the file has the column {}, but `{}` has {} in its {group}; spell the column \
                     the same, or give the file both columns",
                    shown(key),
                    plain(&thing["thing"]),
                    shown(own)
                );
            }
        }
        Ok(())
    }

    /// Changes `thing` as the line says. A line that ends early leaves its last columns as they are.
    fn apply(&self, line: &Line, settings: &Value, mut thing: Value) -> Result<Value> {
        let mut cleared = json!({});
        let mut filled = Vec::new();
        for (index, cell) in line.cells.iter().enumerate() {
            if index == self.name_column {
                continue;
            }
            let column = self.columns.get(index).unwrap_or(&Column::Unnamed);
            let value = column.parse(cell, &thing).map_err(|why| {
                let cell = shown(cell);
                anyhow!("line {}, column {}: {cell} {why}", line.number, index + 1)
            })?;
            match column.target() {
                Some(target) if value.is_null() => *slot(&mut cleared, target) = value,
                Some(target) => filled.push((target, value)),
                None => {}
            }
        }
        json_patch::merge(&mut thing, &cleared);
        json_patch::merge(&mut thing, settings);
        for (target, value) in filled {
            *slot(&mut thing, target) = value;
        }
        if thing["location"] == json!({}) {
            thing["location"] = Value::Null;
        }
        Ok(thing)
    }
}

/// The place of a [`Column::target`] in a thing. It is added if it is missing.
fn slot<'a>(thing: &'a mut Value, (property, key): (&str, Option<&str>)) -> &'a mut Value {
    match key {
        Some(key) => &mut thing[property][key],
        None => &mut thing[property],
    }
}

fn shown(cell: &str) -> String {
    escape_for_terminal(&quote(cell))
}

/// The error of `formats` for invalid text suggests the option `encoding`, which this command does
/// not have.
fn decode_text(input: &Input) -> Result<DecodedText<'_>> {
    match DecodedText::new(input, None) {
        Err(BodyError::Malformed(InputError {
            location: Some(location),
            ..
        })) => bail!("{location}: the text is not valid UTF-8; save the file as UTF-8"),
        result => Ok(result?),
    }
}

/// Returns the index of the header line, and the index of its column of thing names.
fn find_header(lines: &[Line]) -> Option<(usize, usize)> {
    let name_column = |line: &Line| {
        NAME_COLUMNS.iter().find_map(|name| {
            let mut cells = line.cells.iter();
            cells.position(|cell| strip_apostrophe(cell).eq_ignore_ascii_case(name))
        })
    };
    lines
        .iter()
        .take(20)
        .enumerate()
        .find_map(|(at, line)| Some((at, name_column(line)?)))
}

/// Fails if two columns set the same property.
fn parse_columns(header: &[String]) -> Result<Vec<Column>> {
    let names = header.iter().map(|name| strip_apostrophe(name));
    let columns: Vec<Column> = names.map(Column::named).collect();
    let mut targets = BTreeSet::new();
    for (column, name) in columns.iter().zip(header) {
        let is_new = column.target().is_none_or(|target| targets.insert(target));
        ensure!(is_new, "two columns set the same as {}", shown(name));
    }
    Ok(columns)
}
