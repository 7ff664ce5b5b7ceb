use std::path::PathBuf;

use formats::{
    Options,
    options::{DateOrder, Decimal, Delimiter, FileOptions},
};
use serde::de::{DeserializeOwned, IntoDeserializer, value::Error};
use series::{Zone, time::Precision};
use store::Name;

use crate::client;

pub const EXAMPLES: &str = "Examples:
  thingstead import logger.csv --domain acme --thing freezer-1 --tz Europe/Berlin
  thingstead import fleet.xlsx --domain acme --thing-field Device --dry-run
  thingstead import history.csv --domain home --thing house --key-field entity_id --value-field state";

/// The settings that messages name in backticks, and that are flags here.
const SETTINGS: [&str; 18] = [
    "tz",
    "precision",
    "time_field",
    "thing_field",
    "key_field",
    "value_field",
    "date_order",
    "decimal",
    "delimiter",
    "encoding",
    "header_line",
    "columns",
    "missing",
    "keep",
    "duplicates",
    "text",
    "number",
    "ignore",
];

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Duplicates {
    /// The later value wins, also over a stored one
    Last,
    /// The earlier value wins, and so does a stored one
    First,
    /// Nothing is stored if the file repeats a time, even with equal values
    Refuse,
}

#[derive(clap::Args)]
pub struct Args {
    /// The file, or - for standard input. Its content tells its format
    pub file: PathBuf,
    /// The domain
    #[arg(long, short, required_unless_present = "dry_run")]
    pub domain: Option<Name>,
    /// The thing that all readings are of
    #[arg(long, short, conflicts_with = "thing_field")]
    pub thing: Option<Name>,
    /// What to do where a field has differing values at one instant, in the file or in the domain [default: stop]
    #[arg(long, value_enum)]
    pub duplicates: Option<Duplicates>,
    /// Overwrite whole stored readings without comparing them, in place of merging fields into them. It is faster
    #[arg(long)]
    pub replace: bool,
    /// Store the good rows even if others are bad
    #[arg(long)]
    pub partial: bool,
    /// Print the summary and the cost on AWS, and store nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Go on where the same import was interrupted
    #[arg(long, conflicts_with = "dry_run")]
    pub resume: bool,
    #[command(flatten)]
    pub file_flags: FileFlags,
    #[command(flatten)]
    pub client: client::Args,
}

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Where the file leaves a doubt")]
pub struct FileFlags {
    /// The zone of times that have none, such as Europe/Berlin or +01:00 [default: the domain's]
    #[arg(long, allow_hyphen_values = true, value_name = "ZONE")]
    pub tz: Option<Zone>,
    /// The column of the time, or DATE,TIME for two
    #[arg(long, value_name = "COLUMN")]
    time_field: Option<String>,
    /// The unit of epoch numbers [default: told by their size]
    #[arg(long, value_parser = word::<Precision>, value_name = "s|ms|us|ns")]
    precision: Option<Precision>,
    /// For dates such as 03/04/2025
    #[arg(long, value_parser = word::<DateOrder>, value_name = "dmy|mdy|ymd")]
    date_order: Option<DateOrder>,
    /// The column or tag that names the thing [default without --thing: thing, device_id, DeviceId or device]
    #[arg(long, value_name = "COLUMN")]
    thing_field: Option<String>,
    /// With one value a row: the column that names the field
    #[arg(long, value_name = "COLUMN")]
    key_field: Option<String>,
    /// With one value a row: the column that has it. If repeated, the first that is filled
    #[arg(long, requires = "key_field", value_name = "COLUMN")]
    value_field: Vec<String>,
    /// A further spelling of a missing value, such as -9999; can be repeated
    #[arg(long, allow_hyphen_values = true, value_name = "VALUE")]
    missing: Vec<String>,
    /// Store a suspect value such as -9999, or a suspect column such as sensor, as it stands; can be repeated
    #[arg(long, allow_hyphen_values = true, value_name = "VALUE|COLUMN")]
    keep: Vec<String>,
    /// Keep this column as text; can be repeated
    #[arg(long, value_name = "COLUMN")]
    text: Vec<String>,
    /// Read this column as numbers, though they have leading zeros or are JSON text; can be repeated
    #[arg(long, value_name = "COLUMN")]
    number: Vec<String>,
    /// Leave this column out; can be repeated
    #[arg(long, value_name = "COLUMN")]
    ignore: Vec<String>,
    /// The mark before a fraction
    #[arg(long, value_parser = word::<Decimal>, value_name = "point|comma")]
    decimal: Option<Decimal>,
    /// What stands between cells
    #[arg(long, value_parser = word::<Delimiter>, value_name = "comma|semicolon|tab|bar")]
    delimiter: Option<Delimiter>,
    /// Such as utf-8, windows-1250 or shift_jis
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// The line that names the columns, from 1
    #[arg(long, value_name = "LINE")]
    header_line: Option<usize>,
    /// For a file with no header: the names of the columns
    #[arg(
        long,
        value_delimiter = ',',
        conflicts_with = "header_line",
        value_name = "A,B"
    )]
    columns: Vec<String>,
    /// The sheet of a workbook that has several
    #[arg(long, value_name = "NAME")]
    pub sheet: Option<String>,
}

/// As the API spells it.
fn word<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    T::deserialize(text.into_deserializer())
        .map_err(|error: Error| error.to_string().replace("variant", "value"))
}

impl FileFlags {
    pub fn options(self, zone: Zone, many_things: bool) -> FileOptions {
        let Self {
            tz,
            time_field,
            precision,
            date_order,
            thing_field,
            key_field,
            value_field,
            missing,
            keep,
            text,
            number,
            ignore,
            decimal,
            delimiter,
            encoding,
            header_line,
            columns,
            sheet: _,
        } = self;
        let zone_is_given = tz.is_some();
        let entry = Options {
            zone: tz.unwrap_or(zone),
            precision,
            time_field,
            thing_field,
            many_things,
        };
        FileOptions {
            entry,
            zone_is_given,
            encoding,
            delimiter,
            decimal,
            date_order,
            header_line,
            columns,
            missing,
            keep,
            duplicates: None,
            text,
            number,
            ignore,
            key_field,
            value_field,
        }
    }
}

/// A message about a file, with flags in place of the settings that it names.
pub fn with_flags(message: &impl ToString) -> String {
    let message = runtime::escape_for_terminal(&message.to_string());
    // A list of columns, and the column that a message is about, are the file's own words.
    let (message, list) = message.split_at(message.find("columns are `").unwrap_or(message.len()));
    let (place, advice) = message.split_at(message.find("`: ").map_or(0, |at| at + 1));
    let flag = |advice: String, setting: &&str| {
        advice.replace(
            &format!("`{setting}`"),
            &format!("--{}", setting.replace('_', "-")),
        )
    };
    [
        place,
        &SETTINGS
            .iter()
            .chain(&["sheet"])
            .fold(advice.to_owned(), flag),
        list,
    ]
    .concat()
}
