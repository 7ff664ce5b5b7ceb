//! The flags of `thingstead import`.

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

/// What to do when a field has several values at one instant.
#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Duplicates {
    /// Keep the later value, and overwrite a stored value
    Last,
    /// Keep the earlier value, or the stored value if there is one
    First,
    /// Store nothing if the file repeats a time, even with equal values
    Refuse,
}

#[derive(clap::Args)]
pub struct Args {
    /// The file, or - for standard input. The format is detected from the content
    pub file: PathBuf,
    /// The domain
    #[arg(long, short, required_unless_present = "dry_run")]
    pub domain: Option<Name>,
    /// The thing that all readings belong to
    #[arg(long, short, conflicts_with = "thing_field")]
    pub thing: Option<Name>,
    /// What to do if a field has different values at one instant, within the file or between the
    /// file and the stored readings [default: stop]
    #[arg(long, value_enum)]
    pub duplicates: Option<Duplicates>,
    /// Overwrite whole stored readings instead of merging fields into them. This is faster,
    /// because the stored readings are not compared with the file
    #[arg(long)]
    pub replace: bool,
    /// Store the valid rows even if other rows are invalid
    #[arg(long)]
    pub partial: bool,
    /// Print the summary and the cost on AWS, and store nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Continue an interrupted import of the same file with the same settings
    #[arg(long, conflicts_with = "dry_run")]
    pub resume: bool,
    #[command(flatten)]
    pub file_flags: FileFlags,
    #[command(flatten)]
    pub client: client::Args,
}

// The `Debug` output is part of the fingerprint that `--resume` looks for, so renaming or
// reordering a field makes interrupted imports start again.
#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "How to read the file")]
pub struct FileFlags {
    /// The time zone of times that have none, such as Europe/Berlin or +01:00 [default: the
    /// domain's]
    #[arg(long, allow_hyphen_values = true, value_name = "ZONE")]
    pub tz: Option<Zone>,
    /// The column with the time, or DATE,TIME if the date and the time are in two columns
    #[arg(long, value_name = "COLUMN")]
    time_field: Option<String>,
    /// The unit of Unix timestamps [default: detected from their size]
    #[arg(long, value_parser = parse_setting::<Precision>, value_name = "s|ms|us|ns")]
    precision: Option<Precision>,
    /// The order of day, month and year in dates such as 03/04/2025
    #[arg(long, value_parser = parse_setting::<DateOrder>, value_name = "dmy|mdy|ymd")]
    date_order: Option<DateOrder>,
    /// The column or tag that names the thing [default without --thing: thing, device_id, DeviceId
    /// or device]
    #[arg(long, value_name = "COLUMN")]
    thing_field: Option<String>,
    /// For a file with one value per row: the column that names the field
    #[arg(long, value_name = "COLUMN")]
    key_field: Option<String>,
    /// For a file with one value per row: the column with the value. If repeated, the first of
    /// these columns that is not empty is used
    #[arg(long, requires = "key_field", value_name = "COLUMN")]
    value_field: Vec<String>,
    /// Treat this value, such as -9999, as missing; can be repeated
    #[arg(long, allow_hyphen_values = true, value_name = "VALUE")]
    missing: Vec<String>,
    /// Store a suspect value such as -9999, or a suspect column such as sensor, unchanged; can be
    /// repeated
    #[arg(long, allow_hyphen_values = true, value_name = "VALUE|COLUMN")]
    keep: Vec<String>,
    /// Keep this column as text; can be repeated
    #[arg(long, value_name = "COLUMN")]
    text: Vec<String>,
    /// Read this column as numbers, even if they have leading zeros or are JSON strings; can be
    /// repeated
    #[arg(long, value_name = "COLUMN")]
    number: Vec<String>,
    /// Leave this column out; can be repeated
    #[arg(long, value_name = "COLUMN")]
    ignore: Vec<String>,
    /// The decimal separator
    #[arg(long, value_parser = parse_setting::<Decimal>, value_name = "point|comma")]
    decimal: Option<Decimal>,
    /// The character between cells
    #[arg(long, value_parser = parse_setting::<Delimiter>, value_name = "comma|semicolon|tab|bar")]
    delimiter: Option<Delimiter>,
    /// The text encoding, such as utf-8, windows-1250 or shift_jis
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// The line that names the columns, counted from 1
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
    /// The sheet to import, if the workbook has several
    #[arg(long, value_name = "NAME")]
    pub sheet: Option<String>,
}

/// Parses a flag's value, which is spelled like the value of the API's parameter.
fn parse_setting<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    T::deserialize(text.into_deserializer())
        .map_err(|error: Error| error.to_string().replace("variant", "value"))
}

impl FileFlags {
    /// The parser's options. `default_zone` applies unless `--tz` is given.
    pub fn to_options(&self, default_zone: Zone, many_things: bool) -> FileOptions {
        let flags = self.clone();
        FileOptions {
            zone_is_given: flags.tz.is_some(),
            entry: Options {
                zone: flags.tz.unwrap_or(default_zone),
                precision: flags.precision,
                time_field: flags.time_field,
                thing_field: flags.thing_field,
                many_things,
            },
            encoding: flags.encoding,
            delimiter: flags.delimiter,
            decimal: flags.decimal,
            date_order: flags.date_order,
            header_line: flags.header_line,
            columns: flags.columns,
            missing: flags.missing,
            keep: flags.keep,
            // The import looks for repeated times itself, in bounded memory.
            duplicates: None,
            text: flags.text,
            number: flags.number,
            ignore: flags.ignore,
            key_field: flags.key_field,
            value_field: flags.value_field,
        }
    }
}
