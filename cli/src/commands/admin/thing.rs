//! `thingstead thing`: manages the things of a domain.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};
use store::{Name, hardware_address::normalized};

use super::{
    Admin,
    bulk_edit::{self, Plan},
    confirm_delete, delete_readings, onboard, retention, settings, thing_file, thing_list,
    transfer,
};

const ALIASES_NEED_ONE_THING: &str =
    "--alias and --remove-alias need the name of one thing; a file has the column `aliases`";

#[derive(clap::Subcommand)]
pub enum Command {
    /// List a domain's things
    List {
        #[command(flatten)]
        filter: thing_list::Filter,
        /// List the things that have been quiet longest first, with the time of their last reading
        #[arg(long, conflicts_with = "prefix")]
        by_last_seen: bool,
    },
    /// Write a domain's things to standard output, as a CSV file that `create` and `update` read
    Export(thing_list::Filter),
    /// Show a thing
    Show(Thing),
    /// Create things, by name or from a CSV file
    #[command(after_help = thing_file::HELP)]
    Create {
        /// The things' names in the API
        #[arg(required_unless_present = "from")]
        things: Vec<Name>,
        /// The domain
        #[arg(long, short)]
        domain: Name,
        /// A table with a row for each thing, or - for standard input
        #[arg(long, conflicts_with = "things", value_name = "FILE")]
        from: Option<PathBuf>,
        /// Update the file's things that exist, instead of refusing the file
        #[arg(long, requires = "from", conflicts_with = "things")]
        update: bool,
        /// Show what --update would create and change, and change nothing
        #[arg(long, requires = "update", conflicts_with = "things")]
        dry_run: bool,
        /// Issue a key for each new thing and print the keys as CSV. They are shown only once
        #[arg(long)]
        keys: bool,
        #[command(flatten)]
        settings: Settings,
    },
    /// Change one thing, many things, or the things of a CSV file. An empty value clears a setting
    #[command(after_help = thing_file::HELP)]
    Update {
        #[command(flatten)]
        selection: bulk_edit::Selection,
        /// Show what would change, and change nothing
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        settings: Settings,
        /// Stop a device id from writing to the thing; can be repeated
        #[arg(long, value_name = "ID")]
        remove_alias: Vec<Name>,
    },
    /// Delete a thing's readings in a time range, or only some of their fields
    DeleteReadings(delete_readings::Args),
    /// Remove attributes that another tool stored in the thing's item
    RemoveExtra {
        #[command(flatten)]
        thing: Thing,
        /// The attributes' names, as `show` lists them under `extra`
        #[arg(required = true)]
        names: Vec<String>,
    },
    #[command(flatten)]
    Transfer(transfer::Command),
    /// Delete a thing, with its readings and keys
    Delete {
        #[command(flatten)]
        thing: Thing,
        /// Do not ask for confirmation
        #[arg(long)]
        yes: bool,
    },
}

#[derive(clap::Args)]
pub struct Thing {
    /// The thing's name in the API
    thing: Name,
    /// The domain
    #[arg(long, short)]
    domain: Name,
}

impl Thing {
    fn path(&self) -> String {
        format!("/v1/domains/{}/things/{}", self.domain, self.thing)
    }
}

#[derive(clap::Args)]
pub struct Settings {
    /// The display name
    #[arg(long)]
    name: Option<String>,
    /// A label to select the thing by; can be repeated
    #[arg(long, value_parser = parse_pair, value_name = "KEY:VALUE")]
    label: Vec<(String, String)>,
    /// The unit of a field; can be repeated
    #[arg(long, value_parser = parse_pair, value_name = "FIELD:UNIT")]
    unit: Vec<(String, String)>,
    /// Any other fact about the thing; can be repeated
    #[arg(long, value_parser = parse_pair, value_name = "KEY:VALUE")]
    attribute: Vec<(String, String)>,
    /// Add another device id that writes to the thing; can be repeated
    #[arg(long, value_name = "ID")]
    alias: Vec<Name>,
    /// The thing's latitude and longitude, in degrees
    #[arg(long, value_parser = location, allow_hyphen_values = true, value_name = "LAT,LON")]
    location: Option<Value>,
    /// How long its readings are kept, such as 90d, 6mo or forever. A shortening can be undone for
    /// 7 days
    #[arg(long, value_name = "DURATION")]
    retention: Option<String>,
    /// Whether the thing's readings are refused
    #[arg(long, num_args = 0..=1, default_missing_value = "true")]
    disabled: Option<bool>,
    /// Do not ask before setting a retention that removes readings or is shorter than a day
    #[arg(long)]
    yes: bool,
}

fn parse_pair(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text
        .split_once(':')
        .or(text.split_once('='))
        .ok_or("write it as KEY:VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}

fn location(text: &str) -> Result<Value, &'static str> {
    match text
        .split(',')
        .map(|part| part.trim().parse())
        .collect::<Result<Vec<f64>, _>>()
        .as_deref()
    {
        Ok([lat, lon]) => Ok(json!({"lat": lat, "lon": lon})),
        _ if text.is_empty() => Ok(json!("")),
        _ => Err("write it as 52.52,13.40"),
    }
}

impl Settings {
    fn body(&self) -> Value {
        let object = |pairs: &[(String, String)]| {
            let members = pairs.iter().map(|(key, value)| {
                (
                    key.clone(),
                    json!(Some(value).filter(|value| !value.is_empty())),
                )
            });
            if pairs.is_empty() {
                Value::Null
            } else {
                members.collect()
            }
        };
        settings([
            ("name", json!(self.name)),
            ("labels", object(&self.label)),
            ("units", object(&self.unit)),
            ("attributes", object(&self.attribute)),
            (
                "aliases",
                json!(Some(&self.alias).filter(|aliases| !aliases.is_empty())),
            ),
            ("location", json!(self.location)),
            ("retention", json!(self.retention)),
            ("disabled", json!(self.disabled)),
        ])
    }
}

/// The thing's aliases after the change. A patch replaces the whole list, so it must repeat the
/// aliases that stay.
fn changed_aliases(
    admin: &Admin,
    thing: &Thing,
    added: &[Name],
    removed: &[Name],
) -> Result<Vec<Name>> {
    let stored = admin.client.get(&thing.path())?;
    let stored: Option<Vec<Name>> = serde_json::from_value(stored["aliases"].clone())?;
    let mut aliases = stored.unwrap_or_default();
    let is_same = |one: &Name, other: &Name| normalized(one) == normalized(other);
    for alias in removed {
        let count = aliases.len();
        aliases.retain(|own| !is_same(own, alias));
        ensure!(
            aliases.len() < count,
            "`{alias}` is not an alias of `{}`",
            thing.thing
        );
    }
    for alias in added {
        if !aliases.iter().any(|own| is_same(own, alias)) {
            aliases.push(alias.clone());
        }
    }
    Ok(aliases)
}

pub fn run(admin: &Admin, command: Command) -> Result<()> {
    match command {
        Command::List {
            filter,
            by_last_seen: false,
        } => admin.list(&filter.things_path(), &onboard::THING_COLUMNS),
        Command::List { filter, .. } => thing_list::print_last_seen(admin, &filter),
        Command::Export(filter) => thing_list::export(admin, &filter),
        Command::Show(thing) => admin.show("GET", &thing.path(), &Value::Null),
        Command::Create {
            domain,
            from: Some(file),
            update: true,
            dry_run,
            keys,
            settings,
            ..
        } => {
            ensure!(settings.alias.is_empty(), ALIASES_NEED_ONE_THING);
            let plan = Plan::of_file(admin, &domain, &file, &settings.body())?;
            plan.create_and_update(admin, keys, dry_run, settings.yes)
        }
        Command::Create {
            things,
            domain,
            from,
            keys,
            settings,
            ..
        } => create(admin, &domain, &things, from.as_deref(), keys, &settings),
        Command::Update {
            selection,
            dry_run,
            settings,
            remove_alias,
        } => update(admin, &selection, &settings, &remove_alias, dry_run),
        Command::DeleteReadings(args) => delete_readings::run(admin, &args),
        Command::RemoveExtra { thing, names } => admin.remove_extra(&thing.path(), &names),
        Command::Transfer(command) => transfer::run(admin, command),
        Command::Delete { thing, yes } => {
            confirm_delete("thing", &thing.thing, yes)?;
            admin.delete(
                &thing.path(),
                &format!("Deleted the thing {}.", thing.thing),
            )
        }
    }
}

/// Creates the named things, or those of `file`. It changes no thing that exists.
fn create(
    admin: &Admin,
    domain: &Name,
    names: &[Name],
    file: Option<&Path>,
    keys: bool,
    settings: &Settings,
) -> Result<()> {
    let body = settings.body();
    let mut things = Vec::from_iter(names.iter().map(|name| onboard::named(name, &body)));
    if let Some(file) = file {
        let rows = thing_file::read(file, &body, &BTreeMap::new())?;
        things.extend(rows.into_iter().map(|row| (row.place, row.thing)));
    }
    retention::confirm_new(things.iter_mut().map(|(_, body)| body), settings.yes)?;
    match onboard::create(admin, domain, &things, keys) {
        Err(error) if file.is_some() && onboard::is_name_taken(&error) => Err(anyhow!(
            "{error:#}. Add --update to change the things that exist, and --dry-run to see those \
             changes first"
        )),
        outcome => outcome,
    }
}

fn update(
    admin: &Admin,
    selection: &bulk_edit::Selection,
    settings: &Settings,
    removed_aliases: &[Name],
    is_dry_run: bool,
) -> Result<()> {
    let domain = &selection.domain;
    let mut patch = settings.body();
    if !settings.alias.is_empty() || !removed_aliases.is_empty() {
        let name = selection.only_thing().context(ALIASES_NEED_ONE_THING)?;
        let thing = Thing {
            thing: name.clone(),
            domain: domain.clone(),
        };
        let aliases = changed_aliases(admin, &thing, &settings.alias, removed_aliases)?;
        patch["aliases"] = json!(aliases);
    }
    match selection.only_thing() {
        Some(thing) if !is_dry_run => {
            retention::update(admin, domain, Some(thing), patch, settings.yes)
        }
        _ => {
            let plan = selection.plan(admin, &patch)?;
            plan.update(admin, is_dry_run, settings.yes)
        }
    }
}
