//! Creates many things at once from a CSV file, and prints their keys as CSV.

use std::{collections::HashMap, io::Write, path::Path};

use anyhow::{Context, Result, anyhow, bail, ensure};
use formats::{
    BodyError,
    source::DecodedText,
    table::{self, write::CsvWriter},
};
use runtime::escape_for_terminal;
use serde_json::{Value, json};
use series::{InputError, quote};
use store::Name;

use super::Admin;
use crate::{
    client::{ApiError, Client},
    commands::import::Input,
    output::{count, plain},
};

pub const HELP: &str =
    "The file has a header. The column `thing` is needed. `name`, `lat`, `lon`, `retention`,
`disabled`, `units.FIELD` and `attributes.KEY` set those. Any other column is a label.

Example:
  thingstead thing create --domain acme --from things.csv --keys > keys.csv";

/// The columns of a printed list of things.
pub const THING_COLUMNS: [&str; 5] = ["thing", "name", "labels", "retention", "disabled"];

const NAME_COLUMNS: [&str; 6] = ["thing", "device_id", "deviceid", "device", "id", "name"];
const SECRET_ENDINGS: [&str; 7] = [
    "token",
    "password",
    "secret",
    "apikey",
    "appkey",
    "nwkkey",
    "privatekey",
];
const SECRET_REFUSAL: &str = "seems to be a secret, and any viewer can read labels; remove the column, or call it \
    `labels.NAME` if it is none. `thingstead key create --adopt` takes on a device's token";
const MAX_THINGS_PER_REQUEST: usize = 1_000;
const MAX_REQUEST_BYTES: usize = 900_000;

/// A thing to create: its place in the input, for error messages, and its request body.
pub type NewThing = (String, Value);

/// A thing with this name and the settings from the command line.
pub fn named(name: &Name, settings: &Value) -> NewThing {
    let mut thing = settings.clone();
    thing["thing"] = json!(name);
    (name.to_string(), thing)
}

/// Reads one thing from each row of the file. A row's cells override `settings`.
pub fn read(file: &Path, settings: &Value) -> Result<Vec<NewThing>> {
    let input = Input::new(file, None)?;
    let lines = table::read_all_lines(decode_text(&input)?)?;
    let (at, name_column) = find_header(&lines)
        .context("no column is called `thing`; the first line must name the columns")?;
    let header = &lines[at].cells;
    let mut things = Vec::new();
    let mut seen = HashMap::new();
    let columns = parse_columns(header)?;
    let mut rows = Vec::new();
    // Files that were concatenated repeat the header.
    for line in lines[at + 1..].iter().filter(|line| line.cells != *header) {
        let place = format!("line {}", line.number);
        let written = line.cells.get(name_column).map_or("", String::as_str);
        match is_total_line(line, name_column, &rows) {
            IsTotal::No => rows.push(line),
            IsTotal::Yes => {
                eprintln!("{place} adds up the lines above it, and is left out.");
                continue;
            }
            IsTotal::Maybe => bail!(
                "{place}: {} may be a total and not a thing. Remove the line; if it is a thing, create it on its own",
                escape_for_terminal(&quote(written))
            ),
        }
        let name: Name = written
            .parse()
            .map_err(|why: String| anyhow!("{place}: {}", escape_for_terminal(&why)))?;
        if let Some(first) = seen.insert(name.clone(), line.number) {
            bail!("{place}: `{name}` is in line {first} too");
        }
        let (_, mut thing) = named(&name, settings);
        for (column, cell) in line
            .cells
            .iter()
            .enumerate()
            .filter(|(at, cell)| *at != name_column && !cell.is_empty())
        {
            let outcome = set_property(
                &mut thing,
                columns.get(column).unwrap_or(&Column::Unnamed),
                cell,
            );
            outcome.map_err(|why| {
                anyhow!(
                    "{place}, column {}: {} {why}",
                    column + 1,
                    escape_for_terminal(&quote(cell))
                )
            })?;
        }
        things.push((place, thing));
    }
    ensure!(
        !things.is_empty(),
        "the file has no things below its header"
    );
    Ok(things)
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
fn find_header(lines: &[table::Line]) -> Option<(usize, usize)> {
    let name_column = |line: &table::Line| {
        NAME_COLUMNS.iter().find_map(|name| {
            line.cells
                .iter()
                .position(|cell| cell.eq_ignore_ascii_case(name))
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
    let columns = Vec::from_iter(header.iter().map(|name| Column::named(name)));
    if let Some(at) = (0..header.len())
        .find(|at| !header[*at].is_empty() && columns[..*at].contains(&columns[*at]))
    {
        bail!(
            "two columns set the same as {}",
            escape_for_terminal(&quote(&header[at]))
        );
    }
    Ok(columns)
}

/// Whether a line is a spreadsheet's row of totals.
enum IsTotal {
    No,
    Maybe,
    Yes,
}

/// A line with a name like "Total" is a row of totals if its other cells have no letters and one of
/// them is the sum of its column. If only one of these two conditions holds, the answer is `Maybe`.
fn is_total_line(line: &table::Line, name_column: usize, above: &[&table::Line]) -> IsTotal {
    let name = line.cells.get(name_column).map_or("", String::as_str);
    let label = name
        .trim_end_matches([':', ' '])
        .rsplit(' ')
        .next()
        .unwrap_or_default();
    if above.is_empty() || !label.chars().all(char::is_alphabetic) || !table::is_total(label) {
        return IsTotal::No;
    }
    let mut others = line
        .cells
        .iter()
        .enumerate()
        .filter(|(column, cell)| *column != name_column && !cell.is_empty());
    let has_only_numbers = others
        .clone()
        .all(|(_, cell)| !cell.contains(char::is_alphabetic));
    let is_sum = |column: usize, cell: &str, thousands_mark: char| {
        let number = |cell: &str| {
            cell.replace([thousands_mark, ' '], "")
                .replace(',', ".")
                .parse::<f64>()
                .ok()
        };
        let sum: f64 = above
            .iter()
            .filter_map(|row| number(row.cells.get(column)?))
            .sum();
        number(cell).is_some_and(|total| total != 0.0 && (total - sum).abs() <= 1e-6 * total.abs())
    };
    let has_sum =
        others.any(|(column, cell)| is_sum(column, cell, ',') || is_sum(column, cell, '.'));
    match (has_only_numbers, has_sum) {
        (true, true) => IsTotal::Yes,
        (false, false) => IsTotal::No,
        _ => IsTotal::Maybe,
    }
}

/// The property that a column sets. The names of properties are matched in any letter case.
#[derive(PartialEq)]
enum Column {
    Unnamed,
    Secret,
    Disabled,
    Text(&'static str),
    Location(&'static str),
    /// A key of `labels`, `units` or `attributes`.
    Member(&'static str, String),
}

impl Column {
    fn named(name: &str) -> Self {
        let (group, key) = name.split_once(['.', ':']).unwrap_or(("", name));
        let member = |group| Self::Member(group, key.trim().to_owned());
        match (
            group.trim().to_lowercase().trim_end_matches('s'),
            key.trim().to_lowercase().as_str(),
        ) {
            ("", "") => Self::Unnamed,
            ("", "name") => Self::Text("name"),
            ("", "retention") => Self::Text("retention"),
            ("", "disabled") => Self::Disabled,
            ("" | "location", "lat" | "latitude") => Self::Location("lat"),
            ("" | "location", "lon" | "lng" | "longitude") => Self::Location("lon"),
            ("", other) if is_secret(other) => Self::Secret,
            ("label", _) => member("labels"),
            ("unit", _) => member("units"),
            ("attribute", _) => member("attributes"),
            _ => Self::Member("labels", name.to_owned()),
        }
    }
}

fn is_secret(lowercase_name: &str) -> bool {
    let letters = lowercase_name.replace([' ', '_', '-'], "");
    SECRET_ENDINGS
        .iter()
        .any(|ending| letters.ends_with(ending))
}

fn set_property(thing: &mut Value, column: &Column, cell: &str) -> Result<(), &'static str> {
    match column {
        Column::Unnamed => return Err("is in a column with no name"),
        Column::Secret => return Err(SECRET_REFUSAL),
        Column::Disabled => {
            thing["disabled"] = json!(
                cell.to_lowercase()
                    .parse::<bool>()
                    .map_err(|_| "is neither true nor false")?
            );
        }
        Column::Text(property) => thing[*property] = json!(cell),
        Column::Location(_) if table::is_missing_number(cell) => {}
        Column::Location(axis) => {
            let degrees = cell
                .replace(',', ".")
                .parse::<f64>()
                .ok()
                .filter(|value| value.is_finite());
            thing["location"][*axis] = json!(degrees.ok_or("is not a number of degrees")?);
        }
        Column::Member(group, key) => thing[*group][key] = json!(cell),
    }
    Ok(())
}

/// Creates the things in batches, and passes each created batch to `created`. The server validates
/// a whole batch before it creates any of its things.
pub fn create_all(
    client: &Client,
    domain: &Name,
    things: &[NewThing],
    keys: bool,
    mut created: impl FnMut(&[Value]),
) -> Result<()> {
    let mut remaining = things;
    while !remaining.is_empty() {
        let sizes = remaining
            .iter()
            .take(MAX_THINGS_PER_REQUEST)
            .scan(0, |bytes, (_, thing)| {
                *bytes += thing.to_string().len();
                Some(*bytes)
            });
        let batch_len = sizes
            .take_while(|bytes| *bytes < MAX_REQUEST_BYTES)
            .count()
            .max(1);
        let (batch, rest) = remaining.split_at(batch_len);
        let body = batch.iter().map(|(_, thing)| thing.clone()).collect();
        let reply = client
            .call(
                "POST",
                &format!("/v1/domains/{domain}/things?keys={keys}"),
                &body,
            )
            .map_err(|error| {
                let error = locate_faults(error, batch);
                match things.len() - remaining.len() {
                    0 => error,
                    done => error.context(format!(
                        "only the first {} things were created",
                        count(done)
                    )),
                }
            })?;
        created(
            reply["items"]
                .as_array()
                .context("the reply is not a list")?,
        );
        remaining = rest;
    }
    Ok(())
}

/// Replaces the server's refusal of `batch` with a list that says where in the input each problem is.
fn locate_faults(error: anyhow::Error, batch: &[NewThing]) -> anyhow::Error {
    let problems = error
        .downcast_ref::<ApiError>()
        .into_iter()
        .flat_map(|refusal| &refusal.errors)
        .take(10);
    let lines: Vec<String> = problems
        .filter_map(|problem| {
            let (place, _) = batch.get(problem.index?)?;
            let field = problem
                .field
                .as_deref()
                .map_or_else(String::new, |field| format!(", `{field}`"));
            Some(escape_for_terminal(&format!(
                "{place}{field}: {}",
                problem.detail
            )))
        })
        .collect();
    if lines.is_empty() {
        error
    } else {
        anyhow!(lines.join("\n"))
    }
}

/// Creates the things and prints them. With `keys`, prints their new keys as CSV, unless `--json`
/// is given.
pub fn create(admin: &Admin, domain: &Name, things: &[NewThing], keys: bool) -> Result<()> {
    let mut all = Vec::new();
    let outcome = create_all(&admin.client, domain, things, keys, |created| {
        all.extend_from_slice(created)
    });
    // Print even after a failure, because the keys of the things that were created are shown only
    // once.
    if keys && !admin.json && !all.is_empty() {
        let mut writer = CsvWriter::default();
        let mut csv = Vec::new();
        writer.add_columns(["thing", "token"]);
        writer.write_header(&mut csv);
        for thing in &all {
            writer.write_row(
                &json!({"thing": plain(&thing["thing"]), "token": thing["token"]}).to_string(),
                &mut csv,
            )?;
        }
        std::io::stdout().write_all(&csv)?;
        eprintln!(
            "Things created: {}. Their keys are shown only this once.",
            count(all.len())
        );
    } else if !all.is_empty() {
        admin.print_list(&all, &THING_COLUMNS);
    }
    outcome
}
