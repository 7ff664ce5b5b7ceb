//! `thingstead field`: shows and changes the settings of a thing's fields.
//!
//! A change is a merge patch of only the given settings, so it keeps a concurrent change of others.

use anyhow::{Result, ensure};
use serde_json::{Number, Value, json};
use store::Name;

use super::{Admin, settings};
use crate::{client::paths, output};

const COLUMNS: [&str; 11] = [
    "field",
    "name",
    "unit",
    "decimals",
    "order",
    "hidden",
    "counter",
    "max_rate",
    "interpolation",
    "hold",
    "expression",
];

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the units and settings that apply to a thing, including those of its profiles
    List(Thing),
    /// Change a field's own settings. An empty value clears a setting
    Set {
        #[command(flatten)]
        thing: Thing,
        /// The field's name in the readings
        field: String,
        #[command(flatten)]
        settings: Box<Settings>,
    },
    /// Remove a field's own unit and settings. Its readings and corrections stay
    Clear {
        #[command(flatten)]
        thing: Thing,
        /// The field's name in the readings
        field: String,
    },
}

#[derive(clap::Args)]
pub struct Thing {
    /// The thing's name in the API
    pub(super) thing: Name,
    /// The domain
    #[arg(long, short)]
    pub(super) domain: Name,
}

impl Thing {
    pub(super) fn path(&self) -> String {
        paths::thing(&self.domain, &self.thing)
    }
}

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Settings {
    /// The display name
    #[arg(long)]
    name: Option<String>,
    /// The unit
    #[arg(long)]
    unit: Option<String>,
    /// How many decimals people see
    #[arg(long, value_parser = number_or_empty)]
    decimals: Option<Value>,
    /// Fields with a lower order are shown first
    #[arg(long, value_parser = number_or_empty)]
    order: Option<Value>,
    /// Whether the console leaves the field out
    #[arg(long, value_parser = flag_or_empty, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    hidden: Option<Value>,
    /// How `increase` treats a fall of the value: resets, meter or net
    #[arg(long)]
    counter: Option<String>,
    /// For a meter: the fastest real growth, in units an hour
    #[arg(long, value_parser = number_or_empty)]
    max_rate: Option<Value>,
    /// How the value moves until the next value: linear or step
    #[arg(long)]
    interpolation: Option<String>,
    /// The longest time that one value stands for, such as 1h
    #[arg(long, value_name = "DURATION")]
    hold: Option<String>,
    /// Computes the field from others, as in 'volts * amps / 1000'
    #[arg(long, allow_hyphen_values = true)]
    expression: Option<String>,
}

pub(super) fn number(text: &str) -> Result<Number, &'static str> {
    let whole = text.parse::<i64>().ok().map(Number::from);
    whole
        .or_else(|| Number::from_f64(text.parse().ok()?))
        .ok_or("write a number such as 1250 or -0.4, without a thousands separator")
}

fn number_or_empty(text: &str) -> Result<Value, &'static str> {
    match text {
        "" => Ok(json!("")),
        _ => number(text).map(Value::Number),
    }
}

fn flag_or_empty(text: &str) -> Result<Value, &'static str> {
    match text {
        "" => Ok(json!("")),
        _ => text.parse().map(Value::Bool).or(Err("write true or false")),
    }
}

impl Settings {
    /// The merge patch of a thing that makes these changes to `field`.
    fn patch(&self, field: &str) -> Value {
        let changes = settings([
            ("name", json!(self.name)),
            ("decimals", json!(self.decimals)),
            ("order", json!(self.order)),
            ("hidden", json!(self.hidden)),
            ("counter", json!(self.counter)),
            ("max_rate", json!(self.max_rate)),
            ("interpolation", json!(self.interpolation)),
            ("hold", json!(self.hold)),
            ("expression", json!(self.expression)),
        ]);
        let mut patch = json!({});
        if changes != json!({}) {
            patch["fields"] = json!({field: changes});
        }
        if let Some(unit) = &self.unit {
            patch["units"] = settings([(field, json!(unit))]);
        }
        patch
    }
}

pub fn run(admin: &Admin, command: Command) -> Result<()> {
    match command {
        Command::List(thing) => list(admin, &thing),
        Command::Set {
            thing,
            field,
            settings,
        } => {
            let patch = settings.patch(&field);
            ensure!(
                patch != json!({}),
                "give a setting to change; --help lists them"
            );
            admin.client.call("PATCH", &thing.path(), &patch)?;
            list(admin, &thing)
        }
        Command::Clear { thing, field } => {
            let patch = json!({"fields": {&field: null}, "units": {&field: null}});
            admin.client.call("PATCH", &thing.path(), &patch)?;
            list(admin, &thing)
        }
    }
}

/// Prints the effective settings. The table leaves out the settings that no field has.
fn list(admin: &Admin, thing: &Thing) -> Result<()> {
    let path = paths::thing_fields(&thing.domain, &thing.thing);
    let reply = admin.client.get(&path)?;
    let warnings = reply["warnings"].as_array().into_iter().flatten();
    warnings.filter_map(Value::as_str).for_each(output::warning);
    if admin.json {
        output::json(format!("{reply:#}"));
        return Ok(());
    }
    let mut rows = Vec::new();
    for (field, settings) in reply["fields"].as_object().into_iter().flatten() {
        let mut row = settings.as_object().cloned().unwrap_or_default();
        row.insert("field".into(), json!(field));
        rows.push(Value::Object(row));
    }
    let is_used =
        |column: &&str| *column == "field" || rows.iter().any(|row| !row[*column].is_null());
    admin.print_list(&rows, &Vec::from_iter(COLUMNS.into_iter().filter(is_used)));
    Ok(())
}
